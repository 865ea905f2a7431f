"""One round of upkeep, and the timers that are part of it."""

import asyncio
import contextlib
import logging

import msgspec

from node.context import Context, Task
from node.errors import HomeTrouble, NodeError
from node.services.post import Fetch, Flush, RunTimers, Sync, Synced, Trouble
from node.state.timers import Timer

log = logging.getLogger(__name__)

TIMERS_AT_ONCE = 16


async def sync(task: Task, action: Sync) -> Synced:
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

    if action.hurry:
        await task.transact(lambda ctx: ctx.timers.hurry())
    start = task.node.world.clock()
    while timers := await task.transact(lambda ctx: ctx.timers.claim(TIMERS_AT_ONCE, start)):
        await asyncio.gather(*map(fire, timers))
