"""The notary's own log, and how far it has followed each log that it cosigns."""

from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from dag import merkle
from dag.checkpoint import Checkpoint
from dag.errors import Invalid
from relay.storage import Transaction
from relay.wire import DENIED, NOT_FOUND, REWRITTEN, Refused

MAX_COSIGNED = 100_000  # logs followed


class Head(NamedTuple):
    log: str  # the random id in the origin
    size: int
    root: bytes


class Evidence(NamedTuple):
    """The log as it is, with proofs against that."""

    head: Head
    paths: list[list[bytes]]  # of inclusion, for each index asked
    proofs: dict[int, list[bytes]]  # of consistency, by the earlier size


class Behind(Exception):
    """A cosigner was asked to go on from a size other than the one that it last saw."""

    def __init__(self, size: int) -> None:
        self.size = size


async def begin(tx: Transaction, log: str, *, replace: bool) -> None:
    """Start an empty log with this id, if there is none or the old one is to go."""
    ((current,),) = await tx.rows("SELECT id FROM log FOR UPDATE")
    if replace or not current:
        await tx.rows("DELETE FROM hashes")
        await tx.rows("UPDATE log SET id = $1, size = 0", log)


async def append(tx: Transaction, leaves: Sequence[bytes]) -> tuple[str, int]:
    """Gives the log's id and the index of the first new leaf."""
    ((log, size),) = await tx.rows("SELECT id, size FROM log FOR UPDATE")
    made = merkle.append(size, leaves, await _hashes(tx, merkle.root_needs(size)))
    await tx.each("INSERT INTO hashes VALUES ($1, $2)", list(made.items()))
    await tx.rows("UPDATE log SET size = $1", size + len(leaves))
    return log, size


async def evidence(
    tx: Transaction, indexes: Sequence[int] = (), earlier: Sequence[int] = (), size: int | None = None
) -> Evidence:
    """Proofs against the first `size` leaves, or all. Earlier sizes that have no proof are left out."""
    ((log, latest),) = await tx.rows("SELECT id, size FROM log FOR SHARE")
    size = latest if size is None else size
    if size > latest or any(index >= size for index in indexes):
        raise Refused(NOT_FOUND, f"that is beyond the end of the log, which has {latest} leaves")
    earlier = [old for old in earlier if 0 < old <= size]
    needs = set(merkle.root_needs(size))
    needs.update(*(merkle.inclusion_needs(index, size) for index in indexes))
    needs.update(*(merkle.consistency_needs(old, size) for old in earlier))
    hashes = await _hashes(tx, list(needs))
    return Evidence(
        Head(log, size, merkle.root(size, hashes)),
        [merkle.prove_inclusion(index, size, hashes) for index in indexes],
        {old: merkle.prove_consistency(old, size, hashes) for old in earlier},
    )


async def _hashes(tx: Transaction, places: list[int]) -> merkle.Hashes:
    return {
        row[0]: row[1]
        for row in await tx.rows("SELECT place, hash FROM hashes WHERE place = ANY($1)", places)
    }


async def follow(tx: Transaction, checkpoint: Checkpoint, old: int, proof: Sequence[bytes]) -> None:
    """Move on to another log's checkpoint, if it extends the last one that was followed."""
    insert = "INSERT INTO cosigned VALUES ($1, 0, $2) ON CONFLICT DO NOTHING RETURNING 1"
    if await tx.rows(insert, checkpoint.origin, merkle.EMPTY_ROOT):
        ((count,),) = await tx.rows("SELECT count(*) FROM cosigned")
        if count > MAX_COSIGNED:
            raise Refused(DENIED, "this relay follows as many logs as it can")
    query = "SELECT size, root FROM cosigned WHERE origin = $1 FOR UPDATE"
    ((size, root),) = await tx.rows(query, checkpoint.origin)
    if old != size:
        raise Behind(size)
    try:
        if size:
            merkle.check_consistency(size, root, checkpoint.size, checkpoint.root, proof)
        elif proof or (checkpoint.size == 0 and checkpoint.root != root):
            raise Invalid("an empty log has one root, and no proof starts from it")
    except Invalid as error:
        raise Refused(
            REWRITTEN, f"the checkpoint does not follow from the last one cosigned: {error}"
        ) from None
    await tx.rows("UPDATE cosigned SET size = $2, root = $3 WHERE origin = $1", *checkpoint)


async def witness(
    tx: Transaction, checkpoint: Checkpoint, old: int, proof: Sequence[bytes], note: str
) -> None:
    """Follow a checkpoint, and keep its cosigned note for monitors."""
    await follow(tx, checkpoint, old, proof)
    keep = (
        "INSERT INTO witnessed VALUES ($1, $2) ON CONFLICT (origin_hash) DO UPDATE SET note = excluded.note"
    )
    await tx.rows(keep, sha256(checkpoint.origin.encode()).hexdigest(), note)


async def witnessed(tx: Transaction, origin_hash: str) -> str:
    """The note last cosigned for the log whose origin has this SHA-256, in hex."""
    if not (rows := await tx.rows("SELECT note FROM witnessed WHERE origin_hash = $1", origin_hash)):
        raise Refused(NOT_FOUND, "this relay has cosigned no checkpoint of that log")
    return str(rows[0][0])
