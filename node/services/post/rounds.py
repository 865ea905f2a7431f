"""One round of upkeep, and the timers that are part of it."""

import asyncio
import contextlib
import logging
from functools import partial

import msgspec

from node.context import Context, Task
from node.errors import HomeTrouble, NodeError
from node.services.post import Fetch, Flush, RunTimers, Sync, Synced, Trouble
from node.state.timers import Timer

log = logging.getLogger(__name__)

TIMERS_AT_ONCE = 16
CHORE_ROUND = 2.0  # seconds between rounds, while a full sync stays for its chores


async def sync(task: Task, action: Sync) -> Synced:
    if action.patience or task.node.is_online:
        return await _round(task, action)
    with task.node.chores.welcomed():
        total = await _round(task, action)
        while await task.node.chores.wait(CHORE_ROUND):
            last = await _round(task, Sync(hurry=False))
            total.received += last.received
            total.rejected += last.rejected
            total.sent += last.sent
            total.waiting = last.waiting
    return total


async def _round(task: Task, action: Sync) -> Synced:
    fetched = await task.dispatch(
        Fetch(action.hurry)
    )  # first, so that nothing is sent again whose receipt is waiting
    with contextlib.suppress(TimeoutError):  # each is already set for its retry
        async with asyncio.timeout(action.patience):
            await task.dispatch(RunTimers(action.hurry))
    sent = await task.dispatch(Flush(None, action.hurry, action.patience))
    return Synced(**msgspec.structs.asdict(fetched), sent=sent, waiting=await task.transact(_waiting))


def _waiting(ctx: Context) -> list[Trouble]:
    reasons = ctx.outbox.obstacles()
    return [Trouble(ctx.directory[party].name, reason) for party, reason in reasons.items()]


async def run_timers(task: Task, action: RunTimers) -> None:
    async def fire(timer: Timer) -> None:
        try:
            await task.upkeep(task.node.registry.decode(timer.action, timer.arguments))
        except HomeTrouble:
            raise
        except NodeError as error:
            log.info("%s will be tried again: %s", timer.action, error.message)
        except Exception:
            log.exception("A fault in %s", timer.action)  # which must not keep the outbox from being sent
        else:
            await task.transact(lambda ctx: ctx.timers.done(timer))

    async def attend(timer: Timer) -> None:
        try:
            await fire(timer)
        except HomeTrouble as error:
            log.warning("%s %s", error.message, error.hint)

    if action.hurry:
        await task.transact(lambda ctx: ctx.timers.hurry())
    start = task.node.world.clock()
    chores, slow = task.node.chores, task.node.registry.chores
    left = () if chores.are_welcome else slow
    while timers := await task.transact(lambda ctx: ctx.timers.claim(TIMERS_AT_ONCE, start, left)):
        for timer in timers:
            if timer.action in slow:
                chores.start((timer.action, timer.arguments), partial(attend, timer))
        quick = [timer for timer in timers if timer.action not in slow]
        if not quick and len(timers) < TIMERS_AT_ONCE:  # so nothing has run that could have set another
            break
        await asyncio.gather(*map(fire, quick))
