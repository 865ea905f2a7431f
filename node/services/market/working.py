"""Running jobs, others' and our own. Each is a chore, so one that a crash cuts short is started again."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, NamedTuple

from node.compute import Engine, Outcome
from node.context import Context, Task
from node.errors import Unreachable
from node.market.formats import Answer, Job
from node.services.market import Rerun, Work, Working, buying, contents, offering, selling
from node.services.market.jobs import Errand
from node.state.chunks import Span

if TYPE_CHECKING:
    from node.runtime import Node

GLANCE = 1.0  # seconds between looks at whether a running job is still wanted
HEARTBEAT = 8.0  # seconds between signs of life to those whose orders wait


class _Slots:
    """First come, first served. Their number may change while some are taken."""

    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._freed = asyncio.Event()
        self._taken = 0

    @contextlib.asynccontextmanager
    async def one_of(self, count: int) -> AsyncIterator[None]:
        async with self._door:
            while self._taken >= count:
                self._freed.clear()
                await self._freed.wait()
            self._taken += 1
        try:
            yield
        finally:
            self._taken -= 1
            self._freed.set()


class Workshop:
    """A node's engine and its slots. One process at a time sells a home's."""

    def __init__(self, node: "Node") -> None:
        self.engine = Engine(node.home.folder / "cache" / "modules")
        self.sold, self.own = _Slots(), _Slots()
        self.last_beat = 0.0
        self._home = node.home
        self._lock = contextlib.ExitStack()
        self._orders = 0

    @contextlib.asynccontextmanager
    async def slot(self, count: int) -> AsyncIterator[None]:
        if not self._orders:
            if not self._lock.enter_context(self._home.try_lock("jobs")):
                self._lock.close()
                raise Unreachable("Another process is running this home's jobs.")
            self.last_beat = asyncio.get_running_loop().time()
        self._orders += 1
        try:
            async with self.sold.one_of(count):
                yield
        finally:
            self._orders -= 1
            if not self._orders:
                self._lock.close()

    async def close(self) -> None:
        await self.engine.close()


class _Materials(NamedTuple):
    job: Job
    party: int  # who supplied them
    input: Span
    script: Span | None

    @classmethod
    def of(cls, ctx: Context, job: Job, party: int) -> "_Materials":
        script = contents.span(ctx, party, job.script) if job.script else None
        return cls(job, party, contents.span(ctx, party, job.input), script)


async def work(task: Task, action: Work) -> None:
    def goes_on(ctx: Context) -> bool:
        if not (sale := selling.get(ctx, action.order)) or sale.stage != "queued":
            return False
        sale.goes_on(ctx.now)
        selling.save(ctx, sale)
        return True

    def slots(ctx: Context) -> int:
        own = offering.stall(ctx)
        return max(1, own.offer.body.slots if own else 0)

    def start(ctx: Context) -> _Materials | None:
        if not (sale := selling.get(ctx, action.order)) or sale.stage != "queued":
            return None
        sale.running = (ctx.now, ctx.now)
        selling.save(ctx, sale)
        return _Materials.of(ctx, sale.job, selling.requester(ctx, sale).id)

    def finish(ctx: Context) -> None:
        if run and (sale := selling.get(ctx, action.order)) and sale.stage == "queued":
            selling.commit(ctx, sale, *run)
        ctx.timers.move(action, None)

    shop = task.node.resource(Workshop)
    async with shop.slot(await task.transact(slots)):
        materials = await task.transact(start)
        run = await _run(task, materials, goes_on) if materials else None
    await task.transact(finish)
    await _beat(task)


async def rerun(task: Task, action: Rerun) -> None:
    def wanting(ctx: Context) -> Errand | None:
        errand = Errand.get(ctx, action.job)
        return errand if errand and errand.rerunning and not errand.own else None

    def start(ctx: Context) -> _Materials | None:
        return _Materials.of(ctx, errand.job, contents.OURS) if (errand := wanting(ctx)) else None

    def finish(ctx: Context) -> None:
        if run and materials and (errand := wanting(ctx)) and errand.job == materials.job:
            buying.take_own(ctx, errand, *run)
        ctx.timers.move(action, 0 if wanting(ctx) else None)  # it may have been stopped and resumed meanwhile

    async with task.node.resource(Workshop).own.one_of(os.cpu_count() or 1):
        materials = await task.transact(start)
        run = await _run(task, materials, lambda ctx: bool(wanting(ctx))) if materials else None
    await task.transact(finish)


async def _run(
    task: Task, materials: _Materials, wanted: Callable[[Context], bool]
) -> tuple[Outcome, Answer] | None:
    """None if it stopped being wanted."""
    job, party = materials.job, materials.party

    async def module() -> bytes:
        return await _read(await task.transact(lambda ctx: contents.span(ctx, party, job.module)))

    engine, stdin = task.node.resource(Workshop).engine, await _read(materials.input)
    script = await _read(materials.script) if materials.script else None
    running = asyncio.create_task(engine.run(str(job.module.cid), module, stdin, job.limits, script))
    try:
        while not (await asyncio.wait([running], timeout=GLANCE))[0]:
            if not await task.transact(wanted):
                return None
            if party != contents.OURS:
                await _beat(task)
    finally:
        if running.cancel():
            await asyncio.wait([running])
    outcome = running.result()
    small = len(outcome.output) <= contents.INLINE
    return outcome, Answer.of(outcome) if small else await asyncio.to_thread(Answer.of, outcome)


async def _read(span: Span) -> bytes:
    return span.read() if span.size <= contents.INLINE else await asyncio.to_thread(span.read)


async def _beat(task: Task) -> None:
    """Tell those whose orders wait or run that we are still here, if it is time to."""

    def tell(ctx: Context) -> None:
        query = (
            "SELECT min(id) FROM market_sales WHERE stage != 'settled' AND stage = 'queued' GROUP BY party"
        )
        for (order,) in ctx.db.execute(query).fetchall():
            if sale := selling.get(ctx, order):
                ctx.post(selling.requester(ctx, sale), Working(), device=sale.device)

    shop, now = task.node.resource(Workshop), asyncio.get_running_loop().time()
    if now > shop.last_beat + HEARTBEAT:
        shop.last_beat = now
        await task.transact(tell)
