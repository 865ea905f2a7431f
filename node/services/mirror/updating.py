"""Keeping every mirror up to date, in slices of a few seconds so that other timers get their turn.

The key log goes first and whatever else holds: with the setting off, with the quota full, with another
process at work, and to a relay that we are leaving.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from typing import NamedTuple

from dag.errors import Invalid
from identity.keylog import KeyLog
from node.context import Context, Task
from node.errors import Unreachable
from node.services.mirror import Mirror, Revisit, reading, writing
from node.services.mirror.ledger import Ledger
from node.services.mirror.visits import ABSENT, FAILURES, Visit, as_device, busy, log_digest, turn
from node.services.post import Probe
from node.state.relays import Relay
from node.units import DAY
from relay import client, wire

SLICE = 2.0  # seconds
PATIENCE = 5.0  # seconds for which we wait our turn
REVISIT = DAY


class _Call(NamedTuple):
    visit: Visit
    relay: Relay
    filling: bool  # or else it is only told of the key log, and given the keys that follow from that


async def update(task: Task, action: Mirror) -> bool:
    async with turn(task, PATIENCE) as ours, contextlib.AsyncExitStack() as visiting:
        calls = await task.transact(lambda ctx: _plan(task, ctx))
        for call in calls:
            visiting.callback(call.visit.close)
        if not ours:
            await asyncio.gather(*map(_only_show, calls))
            raise Unreachable(busy().message, busy().hint, code="busy")
        outcomes = await asyncio.gather(*map(_attempt, calls), return_exceptions=True)
    if more := any(outcome is True for outcome in outcomes):
        await task.transact(lambda ctx: ctx.timers.set(Mirror()))
    for outcome in outcomes:
        if isinstance(outcome, BaseException) and not (more and isinstance(outcome, Unreachable)):
            raise outcome
    return more


def revisit(ctx: Context, action: Revisit) -> None:
    ctx.timers.set(Mirror())


def _plan(task: Task, ctx: Context) -> list[_Call]:
    log, calls = ctx.me.card.log, {}
    for relay in sorted(ctx.relays.emptied(), key=lambda relay: bool(relay.retires), reverse=True):
        standing = Ledger(ctx, relay.did).standing
        filling = ctx.settings.is_on("mirror") and not relay.retires
        news = standing.shown != log_digest(log) and (standing.met or _cuts_off(log))
        declined = not relay.notary_key and 0 <= ctx.now - standing.declined < REVISIT
        if (filling or news) and not declined:
            calls[relay.did] = _Call(as_device(task, ctx, relay.endpoint, relay.did), relay, filling)
    return list(calls.values())


def _cuts_off(log: KeyLog) -> bool:
    return any(entry.body.revoke or entry.body.successor for entry in log.entries.values())


async def _only_show(call: _Call) -> None:
    log, standing = await call.visit.transact(lambda ctx, ledger: (ctx.me.card.log, ledger.standing))
    if standing.shown != log_digest(log) and (standing.met or call.relay.notary_key):
        try:
            await call.visit.client.page(standing.listed, log)
        except FAILURES as error:
            if getattr(error, "code", None) not in ABSENT:
                await call.visit.note(trouble=str(error))


async def _attempt(call: _Call) -> bool:
    """Whether there is more to do. Raises `Unreachable` if trying again may help."""
    visit = call.visit
    try:
        more = await _visit(call)
    except writing.Outdated:
        return True
    except FAILURES as error:
        code = error.code if isinstance(error, client.Refused) else None
        if code in ABSENT:
            await visit.transact(lambda ctx, ledger: _decline(ctx, ledger, call, code))
            return False
        await visit.note(trouble=str(error), revoked=code == wire.REVOKED or (await visit.standing()).revoked)
        if code in (wire.REVOKED, wire.BANNED, wire.DENIED):  # `status` tells, and asking again will not help
            return False
        hint = "It is tried again by `passepartout sync` and `serve`."
        raise Unreachable(f"Cannot update the mirror at {call.relay.url}: {error}.", hint) from None
    await visit.transact(lambda ctx, ledger: _conclude(ctx, ledger, call))
    return more


def _decline(ctx: Context, ledger: Ledger, call: _Call, code: str | None) -> None:
    ledger.update(shown=log_digest(ctx.me.card.log), declined=ctx.now if call.filling else 0, trouble=None)
    if call.filling and code == wire.NO_MIRROR:  # it may have room another day
        ctx.timers.set(Revisit(), after=REVISIT)


def _conclude(ctx: Context, ledger: Ledger, call: _Call) -> None:
    ledger.update(trouble=next(iter(call.visit.troubles), None))
    if call.filling:
        ctx.timers.set(Revisit(), after=REVISIT)


async def _visit(call: _Call) -> bool:
    visit = call.visit
    if not (call.relay.notary_key or (await visit.standing()).met or await _keeps_mirrors(visit)):
        raise client.Refused(wire.NOT_FOUND, "it keeps no mirrors")
    try:
        await visit.survey(opening=call.filling)
    except client.Refused as refusal:
        if refusal.code != wire.NOT_ENROLLED:
            raise
        await visit.task.upkeep(Probe(call.relay.url))  # which enrols us again
        await visit.survey(opening=call.filling)
    await visit.read_keys()
    if not call.filling:
        if (await visit.standing()).listed:
            await writing.write_keys(visit)
        return False
    deadline = time.monotonic() + SLICE
    async with contextlib.aclosing(_steps(visit)) as steps:
        async for _ in steps:
            if time.monotonic() > deadline:
                return True
    return False


async def _steps(visit: Visit) -> AsyncGenerator[None, None]:
    epoch = await writing.write_keys(visit)
    for steps in (
        reading.look_through(visit),
        writing.write_items(visit, epoch),
        writing.write_files(visit, epoch),
    ):
        async for _ in steps:
            yield


async def _keeps_mirrors(visit: Visit) -> bool:
    """A relay that was named by its DID may be any mediator, which has no business with our key log."""
    response = await visit.task.network.request("GET", visit.url)
    if response.status >= 500 or response.status == 429:
        raise client.Unreachable(f"{visit.url} is not answering (HTTP {response.status})")
    try:
        return wire.read_json(response.body, wire.Description, "its description").limits.mirror_quota > 0
    except Invalid:
        return False
