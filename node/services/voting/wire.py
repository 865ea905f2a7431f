"""The two things that members' nodes send each other: parcels of blocks, and requests for what they lack."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta, Struct

from dag import codec
from dag.cid import CID
from dag.event import Event
from dag.signed import Bytes32, Count, Did
from governance.testimony import MAX_UNSIGNED
from identity.keylog import KeyEntry
from node.services.voting import AskBlocks, TakeBlocks
from node.services.voting.blocks import Row
from node.services.voting.replica import Replica
from node.services.voting.shares import signer
from node.state.directory import Party

PARCEL_BYTES = 256 << 10  # a parcel ends with the block or card that passes this
PARCEL_ITEMS = 2_000
MAX_PARCEL = MAX_UNSIGNED + 2 * PARCEL_BYTES
AT_ONCE = 16  # parcels in answer to one request
MAX_WANTED = 4_096  # blocks, and cards, that one request names
MAX_TIPS = 50_000


class Parcel(Struct, forbid_unknown_fields=True):
    v: Literal[1]
    number: Count  # the last checkpoint that its sender has followed
    blocks: Annotated[list[bytes], Meta(max_length=PARCEL_ITEMS)] = []
    cards: Annotated[list[bytes], Meta(max_length=PARCEL_ITEMS)] = []
    more: Count | None = None  # the `after` with which to ask this device for the rest


class Request(Struct, forbid_unknown_fields=True):
    v: Literal[1]
    number: Count | None  # None from one who lacks even the genesis, and all cards
    tips: Annotated[list[tuple[Bytes32, Count]], Meta(max_length=MAX_TIPS)] = []
    blocks: Annotated[list[CID], Meta(max_length=MAX_WANTED)] = []
    cards: Annotated[list[Did], Meta(max_length=MAX_WANTED)] = []
    after: Count = 0
    in_return: bool = False  # for a request that showed its sender to be ahead; it gets none back


def pack(replica: Replica, cids: Iterable[CID], cards: Iterable[str] = ()) -> list[Parcel]:
    rows = sorted(filter(None, map(replica.blocks.get, set(cids))))
    logs = {row.label.author for row in rows if row.label.type == KeyEntry.TYPE and row.label.author}
    return [parcel for parcel, _ in _parcels(replica, rows, {*cards, *logs})]


def _parcels(replica: Replica, rows: list[Row], dids: set[str]) -> Iterator[tuple[Parcel, int]]:
    """Each with the last row so far. Cards come last, after the checkpoints that make members of their people."""
    parcel, size, last = Parcel(1, replica.state.number), 0, 0
    contents: list[Row | str] = [*rows, *sorted(dids)]
    for each in contents:
        if size > PARCEL_BYTES or len(parcel.blocks) + len(parcel.cards) == PARCEL_ITEMS:
            yield parcel, last
            parcel, size = Parcel(1, replica.state.number), 0
        if isinstance(each, Row):
            parcel.blocks.append(replica.blocks[each.cid])
            size, last = size + each.size, each.id
        elif card := replica.card(each):
            parcel.cards.append(card.encode())
            size += len(parcel.cards[-1])
    if size:
        yield parcel, last


def send(replica: Replica, to: Party, parcels: Iterable[Parcel], device: bytes | None = None) -> None:
    for parcel in parcels:
        replica.ctx.post(to, TakeBlocks(str(replica.cid), codec.encode(parcel)), device=device)


def ask(
    replica: Replica,
    party: Party,
    device: bytes | None,
    *,
    after: int = 0,
    in_return: bool = False,
) -> None:
    state, tips = replica.state, list(replica.blocks.tips().items())[:MAX_TIPS]
    unknown = [did for did in state.concerned if not replica.card(did)]
    request = Request(1, state.number, tips, sorted(replica.wanted), unknown[:MAX_WANTED], after, in_return)
    for each in [device] if device else party.card.addresses if party.card else ():
        replica.ctx.post(party, AskBlocks(str(replica.cid), codec.encode(request)), device=each)


def supply(replica: Replica, request: Request, *, to_witness: bool = False) -> list[Parcel]:
    """What the asker lacks. A witness is also given the votes and seals of the checkpoint to come."""
    tips, number, wanted = (
        dict(request.tips),
        -1 if request.number is None else request.number,
        set(request.blocks),
    )

    def is_lacked(row: Row) -> bool:
        label = row.label
        if label.type == Event.TYPE:
            is_new = (label.number or 0) > tips.get(label.device or b"", 0)
            return is_new and (row.checkpoint is not None or bool(signer(replica, label)))
        if row.checkpoint is not None:
            return row.checkpoint > number
        return to_witness and bool(label.live) and bool(signer(replica, label))

    replica.blocks.live(replica.state)
    rows = [
        row for row in replica.blocks.where("id > ?", request.after) if row.cid in wanted or is_lacked(row)
    ]
    people = {*replica.enrolled, *replica.awaited()}
    named = people if request.number is None else {*request.cards, *(row.label.author for row in rows)}
    made = list(islice(_parcels(replica, rows, people & named), AT_ONCE + 1))
    if len(made) > AT_ONCE:
        parcel, last = made[AT_ONCE - 1]
        parcel.more = max(last, request.after)
    return [parcel for parcel, _ in made[:AT_ONCE]]


def welcome(replica: Replica, newcomers: Iterable[Party]) -> None:
    """Send all that there is unasked: they and we may never be online together."""
    parcels = supply(replica, Request(1, None))
    for party in newcomers:
        send(replica, party, parcels)
