"""Batches and jobs, as the owner is shown them."""

from node.context import Context
from node.market.orders import Purchase
from node.services.market import Batch, JobReport, Peer, Placed, purchases
from node.services.market.jobs import Errand, Terms
from node.units import when


def batch(ctx: Context, terms: Terms) -> Batch:
    query = """SELECT stage, count(*), sum(failed) FROM market_entries e JOIN market_jobs ON id = job
               WHERE e.batch = ? GROUP BY stage"""
    stages = ctx.db.execute(query, (terms.id,)).fetchall()
    counts = {stage: count for stage, count, _ in stages}
    query = """SELECT DISTINCT party FROM market_purchases
               WHERE batch = ? AND stage IN ('ordered', 'asked', 'fetching')"""
    awaited = sorted(ctx.directory[party].name for (party,) in ctx.db.execute(query, (terms.id,)).fetchall())
    cost, reserved = terms.spending(ctx)
    return Batch(
        id=terms.id,
        label=terms.label,
        note=terms.note,
        time=when(terms.time),
        total=sum(counts.values()),
        waiting=counts.get("waiting", 0),
        running=counts.get("running", 0),
        done=counts.get("done", 0),
        failed=sum(failed for *_, failed in stages),
        stopped=counts.get("stopped", 0),
        cost=cost,
        reserved=reserved,
        max_cost=terms.max_cost,
        awaited=awaited,
    )


def job(ctx: Context, errand: Errand, name: str, batch: str) -> JobReport:
    orders = [_placed(ctx, each) for each in errand.orders(ctx)]
    answer = errand.run and errand.run.answer
    return JobReport(
        id=errand.id,
        name=name,
        batch=batch,
        state=errand.stage,
        time=when(errand.time),
        status=answer.status if answer else None,
        exit_code=answer.exit_code if answer else None,
        detail=errand.run.detail if errand.run else errand.reason,
        obstacle=errand.obstacle,
        verified=errand.verified,
        local=errand.own is not None,
        fuel=answer.fuel if answer else 0,
        cost=sum(each.cost for each in orders),
        providers=[Peer(each.did, each.name) for each in orders[errand.earlier :] if each.verdict == "right"],
        output_cid=str(answer.output.cid) if answer and answer.conclusive else None,
        output_size=answer.output.size if answer and answer.conclusive else 0,
        orders=orders,
        turn=errand.turn,
    )


def _placed(ctx: Context, purchase: Purchase) -> Placed:
    party, cost = purchases.provider(ctx, purchase), 0 if purchase.is_open else purchase.amount
    return Placed(party.did, party.name, purchase.stage, purchase.verdict, cost, purchase.reason)
