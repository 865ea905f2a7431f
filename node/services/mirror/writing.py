"""Adding to one mirror: keys, then items, then files.

1. Keys always fit, because the relay has spare room for them.
2. Items go in order, as later ones lean on earlier ones. When the next does not fit the rest wait, and a
   note in the spare room tells whoever recovers.
3. Files leave an eighth of the quota to items, small files too: they then leave their items and queue with
   the large. A file is begun only if all of it fits.
4. Nothing is written that the mirror is known to hold, whichever device put it there.
"""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import msgspec

from dag.cid import CID
from node import items
from node.chunk_files import Stored
from node.context import Context
from node.errors import HomeTrouble
from node.items import Item
from node.services.mirror import epochs, segments
from node.services.mirror.epochs import KEYRING, NOTE, SEALING, SEGMENT, Epoch
from node.services.mirror.ledger import Ledger, Standing, keep_epoch, known_epochs
from node.services.mirror.visits import Then, Visit
from relay.mirror_wire import OVERHEAD

RESERVE = 8  # files leave one part in so many of the quota


class _Batch(NamedTuple):
    items: dict[bytes, Item]  # by digest
    upto: int | None  # the last change that is then in the mirror; None if there was no room for all


def room_for_files(standing: Standing) -> int:
    return standing.quota - standing.quota // RESERVE - standing.used


async def write_keys(visit: Visit) -> Epoch:
    """Gives the epoch to write under, once every current reader can find all the epochs in this mirror."""

    def prepare(ctx: Context, ledger: Ledger) -> tuple[Epoch, bytes, bytes | None]:
        log = ctx.me.card.log
        if not (epoch := epochs.current(known_epochs(ctx), log)):
            keep_epoch(ctx, epoch := Epoch.start(log, ctx.me.signer, ctx.random))
        visit.epochs = known_epochs(ctx)
        coverage = epochs.coverage(visit.epochs, log)
        due = coverage != ledger.standing.wrapped
        return epoch, coverage, epochs.wrap(visit.epochs, log, ctx.random) if due else None

    epoch, coverage, keyring = await visit.transact(prepare)
    if keyring:
        name = epochs.fresh_name(KEYRING, visit.task.node.world.random)
        await visit.append(name, keyring, lambda ctx, ledger: ledger.update(wrapped=coverage))
    return epoch


class Outdated(Exception):
    """The key log changed during the visit, and nothing more may be written under its epoch."""


def _require_current(ctx: Context, epoch: Epoch) -> None:
    if not epochs.current([epoch], ctx.me.card.log):
        raise Outdated


async def write_items(visit: Visit, epoch: Epoch) -> AsyncIterator[None]:
    """Pauses after each page."""

    def stored(batch: _Batch, ctx: Context, ledger: Ledger) -> None:
        ledger.note(batch.items)
        ledger.update(dated=max(ledger.standing.dated, int(ctx.now)))
        ledger.update(written=batch.upto or ledger.standing.written, full=not batch.upto, overflowed=False)

    while batch := await visit.transact(partial(_next_batch, epoch)):
        if batch.items:
            await _write_segment(visit, epoch, SEGMENT, list(batch.items.values()), partial(stored, batch))
        if not batch.upto:
            if not (await visit.standing()).overflowed:
                await _write_segment(visit, epoch, NOTE, [])
            await visit.note(full=True, overflowed=True)
            return
        yield


def _next_batch(epoch: Epoch, ctx: Context, ledger: Ledger) -> _Batch | None:
    """None when the mirror is up to date. A page of which it holds everything is passed at once."""
    _require_current(ctx, epoch)
    standing = ledger.standing
    if standing.written >= ctx.changes.latest():
        return None
    page = items.page(ctx, standing.written)
    fresh = ledger.lacking(page.items)
    apart = {
        item.holder
        for item in page.items
        if item.holder and not (item.chunks and ctx.chunks.is_whole(item.holder))
    }
    if is_tight := segments.cost(len(items.encode(list(fresh.values())))) > room_for_files(standing):
        apart |= {item.holder for item in fresh.values() if item.holder}
        fresh = ledger.lacking(msgspec.structs.replace(item, chunks=[]) for item in fresh.values())
    for holder in apart:
        ledger.queue(holder)
    if not fresh:
        ledger.update(written=page.upto, full=False)
    size = 8  # bytes that a page has besides its items
    for count, item in enumerate(fresh.values() if is_tight else ()):
        size += len(items.encode([item]))
        if segments.cost(size) > standing.quota - standing.used:
            return _Batch(dict(islice(fresh.items(), count)), None)
    return _Batch(fresh, page.upto)


async def _write_segment(
    visit: Visit, epoch: Epoch, kind: str, page: list[Item], then: Then | None = None
) -> None:
    world, encoded = visit.task.node.world, items.encode(page)
    *parts, segment = segments.pack(kind, encoded, epoch, visit.did, visit.key, world.clock(), world.random)
    for part in parts:
        await visit.append(*part)
    await visit.append(*segment, then)


async def write_files(visit: Visit, epoch: Epoch) -> AsyncIterator[None]:
    """Pauses after each block. A file that has not all reached this device stays in the queue."""
    node = visit.task.node

    def due(ctx: Context, ledger: Ledger) -> list[bytes]:
        room = room_for_files(ledger.standing)
        return [h for h, need in ledger.files() if (not need or need <= room) and ctx.chunks.is_whole(h)]

    def plan(holder: bytes, ctx: Context, ledger: Ledger) -> list[tuple[CID, Stored]]:
        _require_current(ctx, epoch)
        absent = (each.cid for each in ctx.chunks.held(holder) if not ledger.chunk(each.cid, visit.epochs))
        blocks = [(cid, stored) for cid in absent if (stored := ctx.chunks.find(cid))]
        need = sum(stored.size + SEALING + OVERHEAD for _, stored in blocks)
        if not blocks:
            ledger.finish(holder)
        elif ledger.standing.full or need > room_for_files(ledger.standing):
            ledger.leave_out(holder, need)
            return []
        else:
            ledger.begin(holder)
        return blocks

    def seal(cid: CID, stored: Stored) -> tuple[str, bytes]:
        name = epoch.chunk_name(cid)
        return name, epoch.seal(name, node.chunk_files.read(stored), node.world.random)

    def finish(holder: bytes, ctx: Context, ledger: Ledger) -> None:
        ledger.finish(holder)

    for holder in await visit.transact(due):
        for block in (blocks := await visit.transact(partial(plan, holder))):
            try:
                name, data = await asyncio.to_thread(seal, *block)
            except HomeTrouble as error:  # purged meanwhile, or damaged here: the other files go on
                visit.troubles.append(error.message)
                break
            await visit.append(name, data)
            yield
        else:
            if blocks:
                await visit.transact(partial(finish, holder))
