"""The node's side of an archive: giving out items and blocks, and taking them back in."""

import asyncio
from urllib.parse import quote

from dag import blob, signed
from dag.cid import CID
from dag.errors import Invalid
from node import items
from node.archive.format import Ending, Head, items_of, named, page_of
from node.chunk_files import ChunkFiles, Stored
from node.context import Context, Task
from node.errors import BadInput, HomeTrouble
from node.services.archive import (
    Begin,
    Begun,
    Block,
    Correspondent,
    CountUnfinished,
    End,
    Held,
    Lack,
    ListCorrespondents,
    Merged,
    MergePage,
    OfferBlocks,
    Paged,
    ReadBlocks,
    ReadPage,
)

_HANDLE = b"archive"


def begin(ctx: Context, action: Begin) -> Begun:
    me = ctx.me
    relays = [r.url + (f"#{quote(r.token, safe='')}" if r.token else "") for r in ctx.relays.listed()]
    head = Head(int(ctx.now), me.name, me.card.log.blocks, relays)
    return Begun(signed.sign(head, me.signer).block, ctx.changes.latest())


def end(ctx: Context, action: End) -> bytes:
    if len(action.digest) != 32:
        raise BadInput("An archive's digest is 32 bytes.", "Give the SHA-256 of its CIDs.")
    return signed.sign(Ending(action.digest), ctx.me.signer).block


def page(ctx: Context, action: ReadPage) -> Paged:
    found = items.page(ctx, action.after)
    lacks = [Lack(f"{kind} {named(key)}", reason) for kind, key, reason in found.damaged]
    held = []
    for item in found.items:
        if item.holder and not ctx.chunks.is_whole(item.holder):
            lacks.append(Lack(named(item.holder), "Its content has not all arrived on this device."))
        if item.holder and not item.chunks:
            held += [
                Held(ctx.sealer.name(b.cid.raw), ctx.sealer.seal(b.cid.raw, _HANDLE), b.size, item.holder)
                for b in ctx.chunks.held(item.holder)
            ]
    return Paged(page_of(items.encode(found.items)), len(found.items), found.upto, held, lacks)


async def read_blocks(task: Task, action: ReadBlocks) -> list[Block]:
    def find(ctx: Context) -> list[tuple[CID, Stored | None]]:
        try:
            cids = [CID(ctx.sealer.open(handle, _HANDLE)) for handle in action.handles]
        except HomeTrouble:  # they are the caller's, so the home is not what is damaged
            raise BadInput("That is not a handle of this home's.", "Use those from archive.page.") from None
        return [(cid, ctx.chunks.find(cid)) for cid in cids]

    found, files = await task.transact(find), task.node.chunk_files
    return await asyncio.to_thread(lambda: [_read(files, *each) for each in found])


def _read(files: ChunkFiles, cid: CID, stored: Stored | None) -> Block:
    if not stored:
        return Block(cid.raw, None, "It was erased while the archive was being written.")
    try:
        data = files.read(stored)
    except HomeTrouble as error:
        return Block(cid.raw, None, error.message)
    return Block(cid.raw, data) if cid.names(data) else Block(cid.raw, None, "A chunk of it is damaged.")


def merge(ctx: Context, action: MergePage) -> Merged:
    try:
        found, before = items.decode(items_of(action.block)), ctx.changes.latest()
    except Invalid as error:
        raise BadInput(f"That is no page of an archive: {error}.", "Import the whole file.") from None
    faults = items.merge(ctx, found).faults
    for data in (data for item in found for data in item.chunks):
        _mend(ctx, blob.chunk(data).cid, data)
    return Merged(len({(change.kind, change.key) for change in ctx.changes.after(before)}), faults)


def offer(ctx: Context, action: OfferBlocks) -> int:
    taken = 0
    for block in action.blocks:
        try:
            cid, data = CID(block.cid), block.data or b""
            mended = _mend(ctx, cid, data)
            taken += any([mended, *(ctx.chunks.offer(h, cid, data) for h in ctx.chunks.lacking(cid))])
        except Invalid:  # some holder misstates its size, and stays unfinished
            continue
    return taken


def _mend(ctx: Context, cid: CID, data: bytes) -> bool:
    """Write a block anew if our copy cannot be read. The damaged file is left to `gc`."""
    files, stored = ctx.chunks.files, ctx.chunks.find(cid)
    if not stored or _read(files, cid, stored).data is not None or not cid.names(data):
        return False
    ctx.db.execute(
        "UPDATE chunks SET size = ?2, sealed = ?3, file = ?4 WHERE name = ?1", files.write(cid, data)
    )
    return True


def unfinished(ctx: Context, action: CountUnfinished) -> int:
    return len(ctx.chunks.unfinished())


def correspondents(ctx: Context, action: ListCorrespondents) -> list[Correspondent]:
    parties = ctx.directory.all("contact", "request", "blocked", "known", "group")
    return [Correspondent(party.did, party.name, party.state) for party in parties]
