"""Collecting mail. A relay is told to delete an envelope only after what came of it is on disk."""

import asyncio
import contextlib
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from node import inbound
from node.context import Context, Task
from node.errors import Unreachable
from node.opening import Arrival, Rejected
from node.services.post import Fetch, Fetched, Listen, Replay, Trouble
from node.services.post.visits import FAILURES, visit
from node.state.relays import Relay
from node.units import DAY
from relay.client import Live, Mail, Mediator

log = logging.getLogger(__name__)

MAX_BATCHES = 10_000  # in one visit
RECONNECT = 0.25, 30  # seconds: the first wait, doubled up to the last
RETRY_FOR = 7 * DAY  # how long mail that could not be read is tried again
BURST, BURST_BYTES = 2.0, 1 << 20  # live mail is acknowledged after so many seconds, or so much
PARTING = 0.5  # seconds for a last acknowledgement


class _Taken:
    """The live mail from each relay that is on disk and not yet acknowledged, so that a fetch can pass it over."""

    def __init__(self, node: object) -> None:
        self.ids = defaultdict[str, set[str]](set)

    async def close(self) -> None:
        self.ids.clear()


async def fetch(task: Task, action: Fetch) -> Fetched:
    report = Fetched()

    async def collect(relay: Relay) -> None:
        try:
            await visit(task, relay.url, partial(_empty, task, report))
            report.reached += not relay.retires
        except FAILURES as error:
            if relay.retires:  # we left it, perhaps because it is dead
                await task.transact(lambda ctx: ctx.outbox.tried(relay.url, worked=False))
            else:
                report.unreachable.append(Trouble(relay.url, str(error)))

    relays, failing = await task.transact(lambda ctx: (ctx.relays.emptied(), ctx.outbox.failing()))
    await asyncio.gather(
        *(collect(r) for r in relays if action.hurry or not r.retires or r.url not in failing)
    )
    return report


async def _empty(task: Task, report: Fetched, mediator: Mediator) -> None:
    last: set[str] = set()
    for _ in range(MAX_BATCHES):
        batch = await mediator.fetch()
        if (ids := {mail.id for mail in batch}) <= last:  # none, or a mediator that does not delete
            return
        taken = task.node.resource(_Taken).ids[mediator.url]
        await _take(task, [mail for mail in batch if mail.id not in taken], report)
        await mediator.acknowledge(last := ids)


async def listen(task: Task, action: Listen) -> None:
    wait = RECONNECT[0]

    async def take_live(mediator: Mediator) -> None:
        nonlocal wait
        async with mediator.live() as live:
            log.info("Taking live mail from %s", action.url)
            connected = task.node.world.clock()
            await task.transact(_hurry)  # the network is back, so what failed may work now
            try:
                await _follow(task, live, task.node.resource(_Taken).ids[mediator.url])
            finally:
                if task.node.world.clock() > connected + 1:
                    wait = RECONNECT[0]

    while await task.transact(lambda ctx: ctx.relays.get(action.url)):
        try:
            await visit(task, action.url, take_live, register=True)
        except FAILURES as error:
            log.log(logging.WARNING if wait == RECONNECT[0] else logging.DEBUG, "%s: %s", action.url, error)
        if wait > RECONNECT[0]:  # it may be only the WebSocket that is missing
            with contextlib.suppress(*FAILURES):
                await visit(task, action.url, partial(_empty, task, Fetched()))
        await asyncio.sleep(wait * (0.5 + task.node.world.random(1)[0] / 512))
        wait = min(wait * 2, RECONNECT[1])


async def _follow(task: Task, live: Live, taken: set[str]) -> None:
    """An acknowledgement costs both sides about as much as a letter does, so one serves for a burst of them."""
    clock, coming = asyncio.get_running_loop().time, asyncio.ensure_future(anext(live))
    due, size = math.inf, 0
    try:
        while True:
            if (await asyncio.wait([coming], timeout=due - clock() if taken else None))[0]:
                await _take(task, batch := coming.result(), Fetched())
                taken.update(mail.id for mail in batch)
                due, size = min(due, clock() + BURST), size + sum(len(mail.envelope) for mail in batch)
                coming = asyncio.ensure_future(anext(live))
            if clock() >= due or size > BURST_BYTES:
                await live.acknowledge(taken)
                taken.clear()
                due, size = math.inf, 0
    finally:
        last = list(taken)
        taken.clear()
        coming.cancel()
        await asyncio.gather(coming, return_exceptions=True)
        with contextlib.suppress(TimeoutError, *FAILURES):  # it then comes again, which does no harm
            async with asyncio.timeout(PARTING):
                await live.acknowledge(last)


def _hurry(ctx: Context) -> None:
    ctx.outbox.hurry()
    ctx.timers.hurry()


async def _take(task: Task, batch: Sequence[Mail], report: Fetched) -> None:
    now = task.node.world.clock()
    arrivals = [Arrival(mail.envelope, min(mail.accepted or now, now)) for mail in batch]
    outcomes = await inbound.receive(task, arrivals)
    rejections = [
        (mail, arrival, no) for mail, arrival, (_, no) in zip(batch, arrivals, outcomes, strict=True) if no
    ]

    def record(ctx: Context) -> None:
        for mail, arrival, rejected in rejections:
            _note(ctx, rejected)
            if rejected.retry and ctx.mailroom.hold(None, mail.id, *arrival):
                ctx.timers.set(Replay(None), after=60)

    if rejections:
        await task.transact(record)
    report.received += sum(outcome.taken for outcome in outcomes)
    report.rejected += [Trouble(no.sender, no.reason) for *_, no in rejections]


def _note(ctx: Context, rejected: Rejected) -> None:
    noted = ctx.mailroom.reject(rejected.sender, rejected.reason)
    log.warning("Rejected a message from %s: %s", noted.sender or "someone unknown", noted.reason)


async def replay(task: Task, action: Replay) -> None:
    held = await task.transact(lambda ctx: ctx.mailroom.held(action.party))
    outcomes = await inbound.receive(task, [Arrival(envelope, arrived) for _, envelope, arrived in held])

    def release(ctx: Context) -> bool:
        kept = False
        for (number, _, arrived), (_, rejected) in zip(held, outcomes, strict=True):
            if rejected and rejected.retry and ctx.now < arrived + RETRY_FOR:
                kept = True
                continue
            ctx.mailroom.release(number)
            if rejected:
                _note(ctx, rejected)
        return kept

    if await task.transact(release):
        raise Unreachable("Some held mail still cannot be read.")
