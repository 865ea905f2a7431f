import asyncio
import time

from dag import blob
from node import transfers
from node.context import Context, Task
from node.services.transfer import Abandon, Collected, CollectGarbage, Nudge, Scrub, TakeBlock, Upload


async def upload(task: Task, action: Upload) -> None:
    """Hashing, sealing and writing happen in threads, between two short transactions."""
    pieces = dict(enumerate(blob.split(action.data), action.offset // blob.CHUNK))
    chunks = await asyncio.to_thread(lambda: {number: blob.chunk(data) for number, data in pieces.items()})

    def place_known(ctx: Context) -> list[int]:
        new = [number for number, chunk in chunks.items() if not ctx.chunks.find(chunk.cid)]
        for number in chunks.keys() - new:
            ctx.uploads.place(action.upload, number, chunks[number])
        return new

    def place_new(ctx: Context) -> None:
        for number, stored in zip(new, written, strict=True):
            ctx.chunks.adopt(stored)
            ctx.uploads.place(action.upload, number, chunks[number])

    new, files = await task.transact(place_known), task.node.chunk_files
    written = await asyncio.to_thread(files.write_all, [(chunks[n].cid, pieces[n]) for n in new])
    await task.transact(place_new)


async def abandon(task: Task, action: Abandon) -> None:
    await task.transact(lambda ctx: ctx.uploads.drop(action.upload))
    await task.node.scrub()


async def collect(task: Task, action: CollectGarbage) -> Collected:
    def drop_idle(ctx: Context) -> int:
        for name in (idle := ctx.uploads.idle_since(ctx.now - action.idle)):
            ctx.uploads.drop(name)
        return len(idle)

    node, before = task.node, await asyncio.to_thread(task.node.home.size)
    uploads = await task.transact(drop_idle)
    while await task.transact(lambda ctx: ctx.decisions.prune(ctx.now)):
        pass
    old = await asyncio.to_thread(lambda: set(node.chunk_files.older_than(time.time() - action.idle)))
    named = await task.survey(lambda db: {file for (file,) in db.execute("SELECT file FROM chunks")})
    await asyncio.to_thread(node.chunk_files.erase, old - named)
    await node.scrub(compact=True)
    return Collected(max(0, before - await asyncio.to_thread(node.home.size)), uploads)


async def scrub(task: Task, action: Scrub) -> None:
    await task.node.scrub()


def nudge(ctx: Context, action: Nudge) -> None:
    transfers.advance(ctx, ctx.directory[action.party])


def take_block(ctx: Context, action: TakeBlock) -> None:
    transfers.take(ctx, action)
