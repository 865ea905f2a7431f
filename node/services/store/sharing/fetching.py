"""A peer's file on its way here. It is pulled into the home, checked block by block, and released once read.

What has come stays through any stop, so a rerun asks only for the rest.
"""

import asyncio
import contextlib
from typing import Any

import msgspec

from dag import codec
from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid
from node import transfers
from node.context import Context, Later, Task
from node.errors import BadInput, Denied, NodeError, NotFound
from node.services.store import Entry
from node.services.store.sharing import (
    MAX_INLINE,
    AskShared,
    Fetch,
    ReadFetched,
    Release,
    Tidy,
    invoking,
    wire,
)
from node.state.chunks import PASSING
from node.state.directory import Party
from node.units import DAY

KEPT_FOR = 7 * DAY  # after it was last asked for

_File = Entry | Fetch | ReadFetched | Release  # each names a path and its content


def prepare(
    ctx: Context, owner: Party, path: str, said: dict[str, Any], content: bytes | None, *, pull: bool
) -> None:
    """Take the content that came with an answer, or start to pull it. A false answer fails when it is used."""
    with contextlib.suppress(Invalid, BadInput, msgspec.ValidationError):
        entry = msgspec.convert(said, Entry)
        if entry.path == path and content is not None:
            ctx.chunks.offer(_hold(ctx, owner, entry), _blob(entry).cid, content)
        elif entry.path == path and pull:
            _pull(ctx, owner, entry)


def _hold(ctx: Context, owner: Party, entry: _File) -> bytes:
    holder, blob = _holder(ctx, owner, entry), _blob(entry)
    ctx.db.execute("INSERT OR REPLACE INTO fetches VALUES (?, ?)", (holder, ctx.now + KEPT_FOR))
    ctx.timers.set(Tidy(), after=KEPT_FOR)
    ctx.chunks.hold(holder, blob, reuse=False)
    return holder


def _pull(ctx: Context, owner: Party, entry: Entry | Fetch) -> None:
    holder = _hold(ctx, owner, entry)
    if not ctx.chunks.is_whole(holder):
        grant = invoking.choose(ctx, owner, "fetch", entry.path).grant
        token = invoking.sign(ctx, owner, grant, "fetch", wire.Arguments(entry.path, version=entry.version))
        transfers.start(ctx, holder, owner, AskShared(token.block, grant.blocks if grant else []))


async def fetch(task: Task, action: Fetch) -> int | None:
    def begin(ctx: Context) -> tuple[Party, bytes, bool]:
        owner = invoking.owner_of(ctx, action.who)
        holder = _holder(ctx, owner, action)
        if is_new := not transfers.is_under_way(ctx, holder):
            _pull(ctx, owner, action)
        return owner, holder, is_new and not ctx.chunks.is_whole(holder)

    def moved(ctx: Context) -> transfers.State | None:
        state = transfers.state(ctx, holder)
        if state.trouble:
            transfers.stop(ctx, holder)  # what has come is kept, and a rerun asks afresh
        return state if state.whole or state.trouble or state.have > action.have else None

    owner, holder, is_new = await task.transact(begin)
    if is_new or action.how.queue:
        await invoking.send(task, owner.id)
    if not (state := await invoking.wait(task, moved, 0 if action.how.queue else action.how.timeout)):
        if action.how.queue:
            return action.have
        raise await task.transact(lambda ctx: invoking.silence(ctx, owner))
    if state.trouble:
        raise _failure(owner.name, action.path, state.trouble)
    return None if state.whole else state.have


def _failure(name: str, path: str, trouble: str) -> NodeError:
    if trouble.startswith(wire.DENIED):
        message = f"{name} did not let you read {path}. {trouble.removeprefix(wire.DENIED)}"
        return Denied(message, "`passepartout store shared` lists what you may do.")
    hint = "What has come is kept: run the same command again."
    return NotFound(f"{path} could not be fetched from {name}: {trouble}", hint, code="incomplete")


def read(ctx: Context, action: ReadFetched) -> Later[bytes]:
    holder = _holder(ctx, invoking.owner_of(ctx, action.who), action)
    span = ctx.chunks.span(holder, _blob(action), action.offset, action.length)
    return Later(lambda _: asyncio.to_thread(span.read))


async def release(task: Task, action: Release) -> None:
    await task.transact(lambda ctx: drop(ctx, _holder(ctx, invoking.owner_of(ctx, action.who), action)))
    if action.size > MAX_INLINE:
        await task.node.scrub()


def drop(ctx: Context, holder: bytes) -> None:
    invoking.release(ctx, holder)
    ctx.db.execute("DELETE FROM fetches WHERE holder = ?", (holder,))


def _holder(ctx: Context, owner: Party, entry: _File) -> bytes:
    return (
        PASSING + b"fetched/" + ctx.sealer.name(codec.encode([owner.did, entry.path, entry.cid, entry.size]))
    )


def _blob(entry: _File) -> Blob:
    try:
        return Blob(CID.parse(entry.cid), entry.size)
    except Invalid:
        raise BadInput(f"{entry.cid[:80]!r} is not a CID.", "Use an entry from a listing.") from None
