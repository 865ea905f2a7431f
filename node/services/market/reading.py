"""Waiting for our jobs, and reading what came of them."""

import asyncio

from node.actions import Listing, listing
from node.context import Context, Task
from node.errors import NotFound
from node.market import evidence
from node.services import market
from node.services.market import Batch, JobReport, contents, jobs, purchases, rows, views
from node.services.market.contents import OURS
from node.services.market.jobs import Errand, Run, Terms
from node.services.post import PATIENCE, Flush
from node.state.chunks import Span


async def wait(task: Task, action: market.Wait) -> Batch:
    def look(ctx: Context) -> Batch:
        return views.batch(ctx, jobs.find_batch(ctx, action.batch))

    def moved_on(ctx: Context) -> Batch | None:
        batch = look(ctx)
        is_over = batch.ended == batch.total or (action.ended is not None and batch.ended > action.ended)
        return batch if is_over else None

    with task.node.chores.welcomed():
        if not task.node.is_online and not await task.transact(moved_on):
            await task.upkeep(Flush(None, hurry=False, patience=PATIENCE))
            await task.transact(lambda ctx: ctx.timers.hurry())  # a killed command may have begun a rerun
        return await task.until(moved_on, action.timeout) or await task.transact(look)


def list_batches(ctx: Context, action: market.ListBatches) -> Listing[Batch]:
    if action.batch is not None:
        return Listing([views.batch(ctx, jobs.find_batch(ctx, action.batch))])
    since = action.since.timestamp() if action.since else 0
    found = ctx.db.execute("SELECT state FROM market_batches WHERE time >= ? ORDER BY time DESC", (since,))
    return listing(
        (views.batch(ctx, rows.unseal(ctx, Terms, s)) for (s,) in found), action.limit, reverse=True
    )


def list_jobs(ctx: Context, action: market.ListJobs) -> Listing[JobReport]:
    def report(batch: str, name: bytes, state: bytes) -> JobReport:
        return views.job(ctx, rows.unseal(ctx, Errand, state), rows.unseal(ctx, str, name), batch)

    found = jobs.find(ctx, action.id)
    whose = (
        "e.batch = ?1"
        if isinstance(found, Terms)
        else "e.rowid = (SELECT max(rowid) FROM market_entries WHERE job = ?1)"
    )
    whose += " AND (failed OR stage = 'stopped')" * action.troubled
    order = "e.rowid" if action.after is None else "turn, e.rowid"
    query = f"""SELECT e.batch, name, state FROM market_entries e JOIN market_jobs ON id = job
                WHERE {whose} AND turn > coalesce(?2, -1) ORDER BY {order} LIMIT -1 OFFSET ?3"""
    entries = ctx.db.execute(query, (found.id, action.after, action.skip))
    listed = listing((report(*row) for row in entries), action.limit)
    if (
        listed.cut and action.after is not None
    ):  # inputs that share a job share a turn, which a page must not split
        last = listed.items[-1].turn
        twins = ctx.db.execute(query.replace("turn >", "turn ="), (found.id, last, 0))
        listed.items = [
            *(each for each in listed.items if each.turn < last),
            *(report(*row) for row in twins),
        ]
    return listed


def _run(ctx: Context, typed: str) -> tuple[Errand, Run]:
    errand = jobs.find_job(ctx, typed)
    if errand.run:
        return errand, errand.run
    if errand.has_ended:
        raise NotFound(f"That job was stopped. {errand.reason}", "Run it again to resume it.", code="stopped")
    hint = f"`passepartout market wait {market.short(errand.id)}` waits for it."
    raise NotFound("That job has not ended yet.", hint, code="unfinished")


async def read_output(task: Task, action: market.ReadOutput) -> bytes:
    def locate(ctx: Context) -> Span | None:
        answer = _run(ctx, action.job)[1].answer
        return (
            contents.span(ctx, OURS, answer.output, action.offset, action.size) if answer.conclusive else None
        )

    span = await task.transact(locate)
    return await asyncio.to_thread(span.read) if span else b""


def read_stderr(ctx: Context, action: market.ReadStderr) -> bytes:
    return _run(ctx, action.job)[1].stderr


def prove(ctx: Context, action: market.Prove) -> bytes:
    errand, _ = _run(ctx, action.job)
    job, results = errand.job, []
    for purchase in errand.orders(ctx)[errand.earlier :]:
        card = purchases.provider(ctx, purchase).card
        if purchase.result and card and purchase.verdict == ("wrong" if action.fraud else "right"):
            results.append((purchase.result.block, card.log))
    if not results:
        which = "wrong" if action.fraud else "conclusive"
        hint = f"`passepartout market jobs {market.short(errand.id)}` shows who ran it."
        raise NotFound(f"No provider signed a {which} result of that job.", hint, code="no_evidence")
    if not action.fraud:
        return evidence.make("receipt", job, results)
    return evidence.make("fraud", job, results, [contents.span(ctx, OURS, blob).read() for blob in job.blobs])
