"""What time, and not a letter, brings about: providers who are late, and content that has come."""

from node.context import Context, Task
from node.errors import Unreachable
from node.market.orders import Purchase, Sale
from node.services.market import Arrived, Review, buying, contents, purchases, rows, sellers, selling
from node.services.market.contents import OURS
from node.services.market.jobs import Errand
from node.services.post import Fetch
from node.units import DAY, HOUR

STALLING = HOUR  # beyond a job's wall time, for which signs of life excuse a missing commitment
GIVE_UP = 7 * DAY  # after which a job is run here, although all of its providers may only be away
OFTEN = 5.0  # seconds


def _awaited(ctx: Context) -> list[tuple[Errand, Purchase]]:
    query = """SELECT job, state FROM market_purchases
               WHERE stage != 'settled' AND stage IN ('ordered', 'asked', 'fetching')"""
    found = [
        (Errand.get(ctx, job), rows.unseal(ctx, Purchase, s)) for job, s in ctx.db.execute(query).fetchall()
    ]
    return [(errand, purchase) for errand, purchase in found if errand]


def _deadline(ctx: Context, errand: Errand, purchase: Purchase) -> float:
    since = purchase.since
    if purchase.late:
        return since + max(GIVE_UP, purchase.patience)
    if purchase.stage == "ordered":
        heard = sellers.last_heard(ctx, purchases.provider(ctx, purchase).id)
        since = max(since, min(heard, since + errand.job.limits.seconds + STALLING))
    return since + purchase.patience


async def review(task: Task, action: Review) -> None:
    def is_any_overdue(ctx: Context) -> bool:
        return any(_deadline(ctx, *each) <= ctx.now for each in _awaited(ctx))

    # It may be we who were away, or cut off, with their answers waiting at our relay.
    if (overdue := await task.transact(is_any_overdue)) and not (await task.dispatch(Fetch())).reached:
        raise Unreachable("No relay of ours can be reached, so nobody else can be called late.")
    await task.transact(lambda ctx: _review(ctx, fetched=overdue))


def _review(ctx: Context, *, fetched: bool) -> None:
    changed = []
    for errand, purchase in _awaited(ctx):
        if purchase.stage == "ordered" and not ctx.outbox.of(purchase.letter):
            purchase.code, purchase.reason = "denied", "Their node refused the order, or never took it."
            purchases.close(ctx, purchase, "declined")
        elif not fetched or _deadline(ctx, errand, purchase) > ctx.now or _is_arriving(ctx, purchase):
            continue
        elif purchase.late:
            purchases.close(ctx, purchase, "silent")
        else:
            purchase.late = True
            purchases.save(ctx, purchase)
            sellers.miss(ctx, purchases.provider(ctx, purchase).id)
        changed.append(errand.id)
    _go_on(ctx, changed)
    waits = [
        min(_deadline(ctx, errand, purchase) - ctx.now, max(OFTEN, ctx.now - purchase.since))
        for errand, purchase in _awaited(ctx)
    ]
    ctx.timers.move(Review(), max(0, min(waits)) if waits else None)


def _is_arriving(ctx: Context, purchase: Purchase) -> bool:
    """Whether more of its output has come since we last looked, which earns it more time."""
    if purchase.stage != "fetching" or not purchase.answer:
        return False
    have = ctx.chunks.progress(contents.holder(ctx, OURS, purchase.answer.output)).have
    if is_more := have > purchase.fetched:
        purchase.fetched, purchase.since, purchase.late = have, ctx.now, False
        purchases.save(ctx, purchase)
    return is_more


def arrived(ctx: Context, action: Arrived) -> None:
    for sale in rows.select(
        ctx, Sale, "market_sales WHERE stage != 'settled' AND stage = 'fetching' ORDER BY rowid"
    ):
        selling.queue_if_whole(ctx, sale, selling.requester(ctx, sale))
    changed = []
    for errand, purchase in _awaited(ctx):
        if (
            purchase.stage == "fetching"
            and purchase.answer
            and contents.has(ctx, OURS, purchase.answer.output)
        ):
            purchase.stage, purchase.late = "revealed", False
            purchases.save(ctx, purchase)
            changed.append(errand.id)
    _go_on(ctx, changed)


def _go_on(ctx: Context, changed: list[str]) -> None:
    for job in dict.fromkeys(changed):
        if errand := Errand.get(ctx, job):
            buying.advance(ctx, errand)
    buying.fill(ctx)
