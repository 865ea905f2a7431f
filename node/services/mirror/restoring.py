"""What takes the phrase: reading a mirror with no device's keys, and emptying one."""

import contextlib
from collections.abc import AsyncIterator

from dag.errors import Invalid
from identity.didcomm import routes
from identity.phrase import Phrase
from node import units
from node.context import Context, Task
from node.errors import BadInput, Unreachable
from node.root import current_sheet
from node.services.mirror import (
    NAMELESS,
    CaughtUp,
    ClearMirrors,
    Mirror,
    NoteRecovery,
    Restore,
    Restored,
    Source,
    reading,
)
from node.services.mirror.ledger import Ledger, known_epochs
from node.services.mirror.visits import ABSENT, FAILURES, Visit, busy, turn
from relay import client, wire

ATTEMPTS = 3  # at clearing a mirror to which another device is adding

_WHY = "restoring"  # for which a relay is vouched


async def restore(task: Task, action: Restore) -> Restored:
    result = Restored()
    async with _as_root(task, action.phrase, action.sources) as (phrase, visits):
        failures = await _take_all(visits, phrase, result)
    result.troubles = [_unread(*each) for each in failures.items()]
    result.troubles += [each for visit in visits for each in visit.troubles]
    result.unreached = len(failures)
    await task.transact(lambda ctx: _sum_up(ctx, action.sources, result))
    return result


async def _take_all(visits: list[Visit], phrase: Phrase, tally: CaughtUp) -> dict[Visit, Exception]:
    """Gives the visits that failed. Each step is done at every relay, since one may have what another lacks."""
    noted: dict[Visit, int] = {}

    async def keys(visit: Visit) -> None:
        await visit.survey()
        await visit.read_keys(phrase.recovery)
        noted[visit] = len(visit.troubles)

    async def segments(visit: Visit) -> None:
        del visit.troubles[noted[visit] :]
        visit.epochs = await visit.task.transact(known_epochs)
        await reading.merge(visit, [*reading.UNTAKEN, "late"], tally)

    failures: dict[Visit, Exception] = {}
    # Segments twice: an item that was left out may lean on one of which a sound copy came later.
    for step in (keys, segments, segments, reading.fetch_chunks):
        for visit in [visit for visit in visits if visit not in failures]:
            try:
                await step(visit)
            except FAILURES as error:
                failures[visit] = error
    return failures


def _unread(visit: Visit, error: Exception) -> str:
    return f"Cannot read the mirror at {visit.url}: {error}."


@contextlib.asynccontextmanager
async def _as_root(task: Task, text: str, sources: list[Source]) -> AsyncIterator[tuple[Phrase, list[Visit]]]:
    log = await task.transact(lambda ctx: ctx.me.card.log)
    phrase = current_sheet(text, log).phrase
    async with turn(task, reading.PATIENCE) as ours:
        if not ours:
            raise busy()
        await task.transact(lambda ctx: ctx.relays.vouch([source.url for source in sources], _WHY))
        visits = [Visit(task, source.url, source.did, log.did, phrase.root) for source in sources]
        try:
            yield phrase, visits
        finally:
            for visit in visits:
                visit.close()
            await task.transact(lambda ctx: ctx.relays.vouch([], _WHY))


def _sum_up(ctx: Context, sources: list[Source], result: Restored) -> None:
    standings = [Ledger(ctx, source.did).standing for source in sources]
    if dated := [standing for standing in standings if standing.dated]:
        result.dated = units.when(max(standing.dated for standing in dated))
        whole = max((standing.dated for standing in dated if not standing.overflowed), default=0)
        result.overflowed = any(standing.overflowed and standing.dated > whole for standing in dated)
    unfinished = ctx.chunks.unfinished()
    result.missing_files = len(unfinished)
    result.missing_bytes = sum(ctx.chunks.progress(holder).lack for holder in unfinished)
    me = ctx.me
    others = [address for address in me.card.addresses.values() if address.device != me.device]
    for address in others:
        with contextlib.suppress(Invalid):
            result.other_relays += [route.url for route in routes(ctx.node.keys.resolver, address.did)]
    if not me.name and result.unreached < len(sources):  # the bare words do not tell it
        called = next(filter(None, (address.record.body.name for address in others)), NAMELESS)
        ctx.db.execute("UPDATE me SET name = ?", (called,))


def note_recovery(ctx: Context, action: NoteRecovery) -> None:
    ctx.db.execute("DELETE FROM mirror_recovery")
    if not action.finished:
        ctx.db.execute("INSERT INTO mirror_recovery VALUES (?)", (ctx.now,))


async def clear(task: Task, action: ClearMirrors) -> None:
    """Every mirror is read before any is emptied. Each is emptied only as it stood when it was read."""

    def sources(ctx: Context) -> list[Source]:
        keeping = (
            r
            for r in ctx.relays.emptied()
            if not r.device and (r.notary_key or Ledger(ctx, r.did).standing.met)
        )
        return [Source(relay.endpoint, relay.did) for relay in keeping]

    async with _as_root(task, action.phrase, await task.transact(sources)) as (phrase, visits):
        for visit in [visit for visit in visits if await _save(visit, phrase, force=action.force)]:
            for _ in range(ATTEMPTS):
                if await _empty(visit):
                    break
                await _save(visit, phrase, force=action.force)
            else:
                message = f"The mirror at {visit.url} keeps changing, and has not been cleared."
                raise Unreachable(message, "Try again when your other devices are idle.", code="busy")


async def _save(visit: Visit, phrase: Phrase, *, force: bool) -> bool:
    """Take all that only the mirror holds. False if there is no mirror."""
    if error := (await _take_all([visit], phrase, CaughtUp())).get(visit):
        if getattr(error, "code", None) in ABSENT:
            return False
        hint = (
            "It has not been cleared. Try again, or leave that relay with `passepartout relays remove URL`."
        )
        raise Unreachable(_unread(visit, error), hint)
    if visit.troubles and not force:
        hint = "It has not been cleared, as it may hold what this device lacks. --force clears it anyway."
        raise BadInput(visit.troubles[0], hint, code="unreadable")
    return True


async def _empty(visit: Visit) -> bool:
    def prepare(ctx: Context, ledger: Ledger) -> None:
        """Beforehand, so that after any failure `status` tells the truth and a timer puts it right."""
        ledger.forget()
        ctx.timers.set(Mirror())

    await visit.transact(prepare)
    try:
        await visit.client.clear(visit.mark)
    except FAILURES as error:
        if isinstance(error, client.Refused) and error.code == wire.CHANGED:
            return False
        hint = "This device has all that it held. Run `passepartout store mirror` until it succeeds."
        raise Unreachable(f"The mirror at {visit.url} may now be empty: {error}.", hint) from None
    return True
