"""A peer's write. Small content comes with the request; larger content is pulled, and stored once it is whole.

The grant is checked again at that moment. Content counts only as far as the peer has really sent it, so naming a
CID neither copies nor reveals anything that is stored here.
"""

import shutil
from collections.abc import Callable
from typing import cast

import msgspec
from msgspec import Struct

from dag import blob as blobs
from dag import codec
from dag.blob import Blob
from dag.cid import CID
from dag.database import savepoint
from dag.errors import Invalid
from identity.didcomm import Message
from node import transfers
from node.context import Context
from node.errors import BadInput, NotFound
from node.services.store.sharing import MAX_INLINE, Answer, AskOffered, Complete, Outcome, invoking, wire
from node.services.store.sharing.audit import Audit, Record
from node.services.store.sharing.grant import Grant
from node.services.store.sharing.judging import Permit
from node.services.store.sharing.ledger import Ledger
from node.services.store.shelf import Asked, Shelf
from node.state.chunks import PASSING
from node.store import paths

MAX_INCOMING = 256  # large writes under way from one person
RESERVE = 64 << 20  # bytes of disk that no peer's write may use

_LABEL = b"incoming"


class _Incoming(Struct):
    record: Record
    blob: Blob
    letter: str
    device: bytes


def attempt(ctx: Context, record: Record, work: Callable[[], Answer]) -> Answer:
    """Do what was permitted, or undo it and record how it failed. Only the asker is told words that quote content."""
    try:
        with savepoint(ctx.db):
            return work()
    except NotFound as error:
        record.outcome = "is_folder" if error.code == "is_folder" else "not_found"
        return answer_for(record)
    except (BadInput, Invalid) as error:
        is_schema = isinstance(error, BadInput) and error.code == "schema"
        record.outcome, record.reason = (
            "refused",
            "It does not meet the schema." if is_schema else str(error)[:300],
        )
        return Answer("refused", str(error)[:1_000])


def answer_for(record: Record) -> Answer:
    return Answer(cast(Outcome, record.outcome), record.reason, msgspec.to_builtins(record.changed) or {})


def put(ctx: Context, permit: Permit, record: Record, content: bytes | None) -> Answer:
    path, blob = paths.path(record.path), Blob(CID.parse(permit.arguments.cid), permit.arguments.size)
    record.size = blob.size
    if ctx.db.execute("SELECT 1 FROM incoming WHERE request = ?", (record.request,)).fetchone():
        record.outcome = "receiving"
        return Answer()
    if shutil.disk_usage(ctx.node.home.folder).free < blob.size + RESERVE:
        raise BadInput("There is no room for it.")
    supersede(ctx, path)
    if content is not None:
        if len(content) > MAX_INLINE or blobs.chunk(content) != blob:
            raise Invalid("The content is not what the request names.")
        return _store(ctx, permit.grant, record, content)
    if not blob.is_chunk:
        Shelf(ctx).check(path, None)
    (count,) = ctx.db.execute("SELECT count(*) FROM incoming WHERE party = ?", (ctx.peer.id,)).fetchone()
    if count >= MAX_INCOMING:
        raise BadInput(f"{MAX_INCOMING} large writes of yours are under way already.")
    sealed = ctx.sealer.seal(
        codec.encode(_Incoming(record, blob, ctx.letter.message.id, ctx.letter.device)), _LABEL
    )
    lasts: float = ctx.settings.seconds("outbox.expiry")
    if permit.expires is not None:
        lasts = min(lasts, permit.expires - ctx.now)
    row = (record.request, ctx.peer.id, path, ctx.now + lasts, sealed)
    ctx.db.execute("INSERT INTO incoming VALUES (?, ?, ?, ?, ?)", row)
    ctx.chunks.hold(_holder(record.request), blob, reuse=False)
    transfers.start(
        ctx, _holder(record.request), ctx.peer, AskOffered(record.request), Complete(record.request)
    )
    ctx.timers.set(Complete(record.request), after=lasts)
    record.outcome = "receiving"
    return Answer()


def _store(ctx: Context, grant: Grant, record: Record, content: bytes | Blob) -> Answer:
    """Someone who may only write is not told that the path held the same already."""
    written = Shelf(ctx).put(record.path, content, Asked(record.who, record.request))
    record.changed = wire.Changed(1, type=written.type)
    if "read" in grant.scope.can:
        record.changed.unchanged, record.changed.version = written.status == "unchanged", written.version
    return answer_for(record)


def supersede(ctx: Context, path: str) -> None:
    """A slow write must not land on top of what the same person did to the path after it."""
    query = "SELECT request FROM incoming WHERE party = ? AND path = ?"
    for (request,) in ctx.db.execute(query, (ctx.peer.id, path)).fetchall():
        _end(ctx, request, "A later write to the path took its place.")


def complete(ctx: Context, action: Complete) -> None:
    query = "SELECT party, expires FROM incoming WHERE request = ?"
    if not (row := ctx.db.execute(query, (action.request,)).fetchone()):
        return
    if ctx.now >= row[1]:
        _end(ctx, action.request, "Its content did not arrive in time.")
    elif ctx.chunks.is_whole(_holder(action.request)) or Audit(ctx).settled(
        action.request, ctx.directory[row[0]].did
    ):
        _end(ctx, action.request)
    else:
        ctx.timers.set(action, after=row[1] - ctx.now)


def _end(ctx: Context, request: str, fault: str = "") -> None:
    query = "DELETE FROM incoming WHERE request = ? RETURNING party, sealed"
    ((number, sealed),) = ctx.db.execute(query, (request,)).fetchall()
    party, incoming = ctx.directory[number], codec.decode_as(ctx.sealer.open(sealed, _LABEL), _Incoming)
    audit, ledger, record = Audit(ctx), Ledger(ctx), incoming.record
    kept, record.time = ledger.get(CID.parse(record.grant or "")), float(ctx.now)
    assert kept
    if earlier := audit.settled(request, record.who):
        answer = answer_for(record := earlier)
    elif (state := ledger.state(kept.grant)) != "active" or not (
        party.card and party.card.log.is_live(incoming.device)
    ):
        why = "The device that asked has been revoked." if state == "active" else f"The grant is {state}."
        record.outcome, record.reason = "denied", why
        answer = answer_for(record)
    elif fault:
        record.outcome, record.reason = "refused", fault
        answer = answer_for(record)
    else:
        answer = attempt(ctx, record, lambda: _store(ctx, kept.grant, record, incoming.blob))
    audit.add(record)
    invoking.release(ctx, _holder(request))
    if party.state != "blocked":
        reply = Message(type=Answer.TYPE, thid=incoming.letter, body=msgspec.to_builtins(answer))
        ctx.queue(party, reply, "relayed", incoming.device)


def _holder(request: str) -> bytes:
    return PASSING + b"incoming/" + request.encode()
