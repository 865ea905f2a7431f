"""Files that are too large to go inside their message, and follow it chunk by chunk.

The message is shown at once. Its event commits to each file's SHA-256, not to its chunks, so the files are
*arriving* until they are whole and that hash is found right. Only then can they be read or passed on, and only
then does the receipt go. If it is wrong, an author's message is dropped. From anyone else only the chunks are,
and the author's next try puts it right.
"""

import asyncio
import hashlib

from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid
from node import transfers
from node.content import Opened
from node.context import Context, Task
from node.errors import BadInput, NotFound, Unreachable
from node.services.messaging import (
    Arrived,
    AskAttachment,
    CheckFiles,
    FetchFiles,
    File,
    ReadAttachment,
    ReadFiles,
)
from node.services.messaging.group import conversation_with
from node.services.messaging.history import History
from node.services.post import Complain, Flush, RunTimers
from node.services.transfer import PIECE
from node.state.chunks import Span
from node.state.directory import DEVICES
from node.units import show_duration, show_size

MAX_AT_ONCE = 128 << 20  # bytes that `ReadFiles` gives
WAIT = 60  # seconds for the next chunk, unless told


def serve(ctx: Context, action: AskAttachment) -> None:
    history, event = History(ctx), CID.parse(action.event)
    if history.is_owed(event, ctx.peer) and not history.is_arriving(event):
        transfers.serve(ctx, action, event.raw)
    else:
        transfers.decline(ctx, action, "They no longer have it.")


async def check(task: Task, action: CheckFiles) -> None:
    event = CID(action.event)

    def unchecked(ctx: Context) -> tuple[list[Blob], list[tuple[Span, str]] | None] | None:
        """The blobs, and each with the hash that it should have; no spans if the blocks do not make them."""
        history = History(ctx)
        if not ctx.chunks.is_whole(event.raw):
            return None
        blobs = history.blobs(event)
        pairs = zip(blobs, history.content(event).files, strict=True) if history.is_arriving(event) else ()
        try:
            return blobs, [(ctx.chunks.span(event.raw, blob), file.sha256) for blob, file in pairs]
        except (NotFound, Invalid):
            return blobs, None

    def conclude(ctx: Context) -> None:
        history = History(ctx)
        row = history.get(event)
        assert row
        if history.blobs(event) != blobs:  # corrected or forgotten while we were hashing
            return
        if right:
            history.vouch(event)
            conversation_with(ctx, ctx.directory[row.party]).acknowledge([ctx.dag[event]])
            return
        reason = "a message's files are not those that it describes"
        if action.secondhand:
            history.begin_again(event, Opened(history.content(event), [], blobs))
            ctx.mailroom.reject(ctx.directory[row.party].name, f"as someone passed them on, {reason}")
            return
        history.forget(event)
        ctx.mailroom.reject(ctx.directory[row.author or row.party].name, reason)
        if row.author:
            ctx.dispatch(Complain(row.author, ctx.dag[event].key, str(event), reason, denied=False))

    if found := await task.transact(unchecked):
        blobs, files = found
        right = files is not None and await asyncio.to_thread(_are_as_stated, files)
        await task.transact(conclude)


def _are_as_stated(files: list[tuple[Span, str]]) -> bool:
    return all(_sha256(span) == stated for span, stated in files)


def _sha256(span: Span) -> str:
    digest = hashlib.sha256()
    for chunk in span.chunks:
        digest.update(span.files.read(chunk))
    return digest.hexdigest()


async def fetch(task: Task, action: FetchFiles) -> Arrived:
    def look(ctx: Context) -> Arrived:
        history = History(ctx)
        state = transfers.state(ctx, _kept(history, action.id).raw)
        if state.trouble:
            raise Unreachable(
                f"Its files cannot be fetched. {state.trouble}", "Ask for them to be sent again."
            )
        return Arrived(state.have, state.have + state.lack, history.has_files(history.find(action.id).event))

    def begin(ctx: Context) -> Arrived:
        history = History(ctx)
        row = history.find(action.id)
        if action.have is None and not history.has_files(row.event):
            history.pull_files(row, ctx.directory[row.author or DEVICES])
        return look(ctx)

    def moved(ctx: Context) -> Arrived | None:
        now = look(ctx)
        return now if now.done or now.have != action.have else None

    arrived = await task.transact(begin)
    if arrived.done or action.have is None:
        return arrived
    if not task.node.is_online:
        await task.upkeep(RunTimers(hurry=False))
        await task.upkeep(Flush(hurry=False))
    if further := await task.until(moved, action.timeout or WAIT):
        return further
    came = f"{show_size(arrived.have)} of {show_size(arrived.size)}"
    message = f"{came} has come, and nothing more in {show_duration(action.timeout or WAIT)}."
    raise Unreachable(
        message, "The rest comes when its sender is online: run this again then.", code="timeout"
    )


async def read(task: Task, action: ReadAttachment) -> bytes:
    def locate(ctx: Context) -> Span:
        event = _readable(history := History(ctx), action.id)
        if action.number >= len(blobs := history.blobs(event)):
            raise NotFound(f"{action.id} has no such file.", "They are numbered from 0.")
        return ctx.chunks.span(event.raw, blobs[action.number], action.offset, min(action.size, PIECE))

    return await asyncio.to_thread((await task.transact(locate)).read)


def read_all(ctx: Context, action: ReadFiles) -> list[File]:
    event = _readable(history := History(ctx), action.id)
    if sum(blob.size for blob in history.blobs(event)) > MAX_AT_ONCE:
        message = f"Its files are more than {show_size(MAX_AT_ONCE)}."
        raise BadInput(message, "Read them in pieces, with `Client.attachment`.", code="too_large")
    return [
        File(f.name, data, f.type)
        for f, data in zip(history.content(event).files, history.data(event), strict=True)
    ]


def _kept(history: History, typed: str) -> CID:
    event = history.find(typed).event
    if history.content(event).text is None:
        raise NotFound(f"The content of {typed} was forgotten.", "Its sender may have it.", code="forgotten")
    return event


def _readable(history: History, typed: str) -> CID:
    if not history.has_files(event := _kept(history, typed)):
        hint = f"`passepartout show {typed} --save DIR` waits for them."
        raise NotFound(f"The files of {typed} have not all arrived.", hint, code="incomplete")
    return event
