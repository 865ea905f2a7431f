"""Taking what a mirror holds. Each batch commits with the note that it was read, so a stop loses nothing.

An object that cannot be read is reported, and the rest goes on. What came from a device after we knew of its
revocation is passed over, unless the owner asks for everything with the phrase.
"""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

from dag.cid import CID
from dag.errors import Invalid
from node import items
from node.context import Context, Task
from node.services.mirror import CatchUp, CaughtUp, epochs, segments
from node.services.mirror.epochs import NOTE, SEGMENT
from node.services.mirror.ledger import Ledger, State
from node.services.mirror.visits import ABSENT, FAILURES, Visit, as_device, busy, turn

PATIENCE = 60  # seconds for which we wait our turn
UNTAKEN: Sequence[State] = ("new", "seen", "locked", "damaged")

_ALL = 2**31


class _Opened(NamedTuple):
    name: str
    head: segments.Head
    items: list[items.Item]


async def catch_up(task: Task, action: CatchUp) -> CaughtUp:
    def plan(ctx: Context) -> list[Visit]:
        keeping = (r for r in ctx.relays.listed() if r.notary_key or Ledger(ctx, r.did).standing.met)
        wanted = (r for r in keeping if ctx.settings.is_on("mirror") or Ledger(ctx, r.did).standing.met)
        return [as_device(task, ctx, relay.endpoint, relay.did) for relay in wanted]

    result = CaughtUp()
    async with turn(task, PATIENCE) as ours:
        if not ours:
            return CaughtUp(troubles=[busy().message])
        for visit in await task.transact(plan):
            try:
                await visit.survey()
                await visit.read_keys()
                await merge(visit, UNTAKEN, result)
                await fetch_chunks(visit)
            except FAILURES as error:
                if getattr(error, "code", None) not in ABSENT:
                    visit.troubles.append(f"Cannot read the mirror at {visit.url}: {error}.")
            finally:
                visit.close()
            result.troubles += visit.troubles
    return result


async def merge(visit: Visit, states: Sequence[State], tally: CaughtUp) -> None:
    def take(batch: list[_Opened], ctx: Context, ledger: Ledger) -> None:
        for each in batch:
            faults = items.merge(ctx, each.items).faults
            _note(ledger, each, "seen" if faults else "taken")
            visit.troubles += [f"An item from {visit.url} was left out ({fault})." for fault in faults]
            tally.segments += 1
            tally.items += len(each.items) - len(faults)

    async for batch in _opened(visit, states):
        await visit.transact(partial(take, batch))


async def look_through(visit: Visit) -> AsyncIterator[None]:
    """Learn which items other devices have stored, so as not to store them again. Pauses after each batch."""

    def note(batch: list[_Opened], ctx: Context, ledger: Ledger) -> None:
        for each in batch:
            _note(ledger, each, "seen")

    async for batch in _opened(visit, ["new"]):
        await visit.transact(partial(note, batch))
        yield


def _note(ledger: Ledger, opened: _Opened, state: State) -> None:
    ledger.mark(opened.name, state)
    ledger.note(map(ledger.digest, opened.items))
    for part in opened.head.parts:
        ledger.mark(part, "taken")
    if opened.head.time >= ledger.standing.dated:
        ledger.update(dated=opened.head.time, overflowed=opened.name.startswith(NOTE))


async def _opened(visit: Visit, states: Sequence[State]) -> AsyncIterator[list[_Opened]]:
    """Segments in the order of arrival, in which each item follows those that it leans on."""
    listed, log = await visit.transact(
        lambda ctx, ledger: (ledger.objects([SEGMENT, NOTE], states), ctx.me.card.log)
    )
    authors = dict(listed)
    async for objects in visit.client.read(list(authors)):
        batch: list[_Opened] = []
        for name, data in objects:
            try:
                head, page = segments.unpack(epochs.unseal(visit.epochs, name, data), authors[name], log)
                async for parts in visit.client.read(head.body.parts):
                    page += b"".join(epochs.unseal(visit.epochs, *part) for part in parts)
                batch.append(_Opened(name, head.body, items.decode(segments.check(head.body, page))))
            except Invalid as error:
                await visit.transact(partial(_spoil, visit, name, error))
                continue
            if head.body.parts:  # it is large, so no more are held beside it
                yield batch
                batch = []
        yield batch


def _spoil(visit: Visit, name: str, error: Invalid, ctx: Context, ledger: Ledger) -> None:
    visit.spoil(ledger, name, error)


async def fetch_chunks(visit: Visit) -> None:
    """Fetch the blocks that we lack and it has. A branch names more, so this goes round until none is new."""
    asked: set[str] = set()

    def lacking(ctx: Context, ledger: Ledger) -> dict[str, CID]:
        blocks = (each.cid for holder in ctx.chunks.unfinished() for each in ctx.chunks.missing(holder, _ALL))
        return {
            name: cid for cid in blocks if (name := ledger.chunk(cid, visit.epochs)) and name not in asked
        }

    def take(batch: list[tuple[str, bytes | None]], ctx: Context, ledger: Ledger) -> None:
        for name, data in batch:
            try:
                block = epochs.unseal(visit.epochs, name, data)
                for holder in ctx.chunks.lacking(wanted[name]):
                    ctx.chunks.offer(holder, wanted[name], block)
                ledger.mark(name, "taken")
            except Invalid as error:  # its name shows that we have its epoch, so it is not merely locked
                visit.spoil(ledger, name, Invalid(str(error)))

    await visit.transact(lambda ctx, ledger: ledger.retry_chunks())
    while wanted := await visit.transact(lacking):
        asked.update(wanted)
        async for batch in visit.client.read(list(wanted)):
            await visit.transact(partial(take, batch))
