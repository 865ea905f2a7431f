"""Seeing our jobs through: each letter from a provider moves its job on, and may make room for the next."""

import msgspec

from dag import signed
from dag.errors import Invalid
from node import transfers
from node.compute import PROFILE, Outcome
from node.context import Context
from node.market import choosing, judging
from node.market.formats import FUEL_UNIT, Answer, Result, blob_of
from node.market.orders import Purchase
from node.services import market
from node.services.market import contents, jobs, purchases, rows, sellers
from node.services.market.contents import OURS
from node.services.market.jobs import Errand, Run, Terms
from node.services.market.reports import Obstacle

TRIES = 3  # orders to one provider for one job, if it declines them for a passing reason
ALONE = 4  # jobs under way here while a batch's providers are absent; the rest are theirs if they come back

_PASSING = ("price", "credit", "busy")
_DECLINED: dict[str, Obstacle] = {"denied": "denied", "credit": "no_credit"}
_REASONS = {
    "over_budget": "What is left of the budget does not cover this job.",
    "no_credit": "No provider gives you enough credit for this job.",
    "no_provider": "No provider is left who could run this job.",
}


def fill(ctx: Context) -> None:
    """Start waiting jobs, oldest first, for as long as there are providers with room and money to pay them."""
    query = "SELECT DISTINCT batch FROM market_jobs WHERE stage = 'waiting'"
    for (batch,) in ctx.db.execute(query).fetchall():
        waiting = "market_jobs WHERE stage = 'waiting' AND batch = ? ORDER BY rowid"
        while (errand := rows.first(ctx, Errand, waiting, batch)) and _start(ctx, errand):
            pass


def _start(ctx: Context, errand: Errand) -> bool:
    """Whether it has stopped waiting."""
    terms = errand.terms(ctx)
    if not errand.staffing.replicas:
        return _start_here(ctx, errand)
    least = min(terms.fuel, max(FUEL_UNIT, terms.appetite)) if terms.flexible else terms.fuel
    orders = errand.orders(ctx)[errand.earlier :]
    candidates = _candidates(ctx, errand, terms, orders)
    runs_here = errand.staffing.here or len(candidates) < errand.staffing.needed
    if runs_here and candidates and all(each.absent for each in candidates):
        query = "SELECT count(*) FROM market_jobs WHERE stage = 'running' AND batch = ?"
        return ctx.db.execute(query, (terms.id,)).fetchone()[0] < ALONE and _start_here(ctx, errand)
    hiring = choosing.hire(candidates, errand.staffing.replicas, terms.fuel, least, terms.budget(ctx))
    if isinstance(hiring, str):
        if hiring == "no_provider" and orders:
            said = " ".join(dict.fromkeys(f"{purchases.provider(ctx, o).name}: {o.reason}" for o in orders))
            stop(ctx, errand, _DECLINED.get(orders[-1].code, hiring), said)
        else:
            stop(ctx, errand, hiring, _REASONS[hiring])
    elif hiring:
        errand.job = msgspec.structs.replace(errand.job, fuel=hiring.fuel)
        errand.stage, errand.short_of = "running", hiring.short_of
        errand.save(ctx)
        for seller in hiring.sellers:
            purchases.place(ctx, errand, terms, seller)
    return hiring is not None


def _start_here(ctx: Context, errand: Errand) -> bool:
    errand.stage, errand.earlier = "running", len(errand.orders(ctx))
    advance(ctx, errand)
    return True


def _candidates(ctx: Context, errand: Errand, terms: Terms, orders: list[Purchase]) -> list[choosing.Seller]:
    """One who has cheated is used only if named since then."""

    def is_untried(did: str) -> bool:
        theirs = [each for each in orders if each.order.provider == did]
        return len(theirs) < TRIES and all(each.code in _PASSING for each in theirs)

    named = errand.staffing.providers
    return [
        each.seller
        for each in sellers.standings(ctx)
        if each.offer.profile == PROFILE
        and (each.party.did in named and each.cheated < terms.time if named else not each.cheated)
        and is_untried(each.party.did)
    ]


def advance(ctx: Context, errand: Errand) -> None:
    """Take every step that a running job can take now."""
    while errand.stage == "running":
        orders = errand.orders(ctx)[errand.earlier :]
        if orders and all(each.verdict == "declined" for each in orders):
            errand.stage = "waiting"
            errand.job = msgspec.structs.replace(errand.job, fuel=errand.terms(ctx).fuel)
            errand.save(ctx)
        elif not _replace(ctx, errand, orders) and not _step(ctx, errand, [o for o in orders if o.is_open]):
            return


def _replace(ctx: Context, errand: Errand, orders: list[Purchase]) -> bool:
    """Find another provider for one who has failed or is late, if there is one."""
    failed = any(each.late or not each.is_open for each in orders)
    active = [each for each in orders if each.is_open and not each.late]
    if not failed or errand.rerunning or len(active) >= errand.staffing.replicas:
        return False
    terms, late = errand.terms(ctx), next((each for each in orders if each.is_open and each.late), None)
    free = budget.free + (late.amount if late else 0) if (budget := terms.budget(ctx)) else None
    if not (seller := choosing.stand_in(_candidates(ctx, errand, terms, orders), errand.job.fuel, free)):
        return False
    if late:
        purchases.close(ctx, late, "silent")
    purchases.place(ctx, errand, terms, seller)
    return True


def _step(ctx: Context, errand: Errand, orders: list[Purchase]) -> bool:
    """Whether another may follow at once."""
    own, staffing = errand.own.answer if errand.own else None, errand.staffing
    step = judging.next_step(
        orders, own, lambda blob: contents.has(ctx, OURS, blob), needed=staffing.needed, here=staffing.here
    )
    match step:
        case judging.Drop(late):
            for purchase in late:
                purchases.close(ctx, purchase, "silent")
            return True
        case judging.Ask(committed):
            for purchase in committed:
                purchases.ask(ctx, purchase)
        case judging.Rerun() if not errand.rerunning:
            errand.rerunning = True
            errand.save(ctx)
            ctx.timers.set(market.Rerun(errand.id))
        case judging.Fetch(source):
            purchases.fetch(ctx, errand, source)
        case judging.Finish():
            _finish(ctx, errand, step)
    return False


def _finish(ctx: Context, errand: Errand, end: judging.Finish) -> None:
    runs = [errand.own, *(Run(o.answer, o.stderr, o.reason) for o, _ in end.verdicts if o.answer)]
    run = next(each for each in runs if each and each.answer == end.answer)
    for purchase, verdict in end.verdicts:
        purchases.close(ctx, purchase, verdict)
    terms, starved = errand.terms(ctx), errand.short_of if run.answer.status == "out-of-fuel" else None
    appetite = errand.job.fuel + 1 if starved else run.answer.fuel
    if appetite > terms.appetite and (starved or run.answer.status == "ok"):
        terms.appetite = appetite
        terms.save(ctx)
    if starved:
        source = "budget" if starved == "over_budget" else "credit"
        stop(
            ctx,
            errand,
            starved,
            f"The {source} covered only {errand.job.fuel:,} fuel, and the job needs more.",
        )
    else:
        errand.run, errand.verified = run, end.verified
        errand.end(ctx, "done")


def stop(ctx: Context, errand: Errand, obstacle: Obstacle, reason: str) -> None:
    for purchase in errand.orders(ctx):
        if purchase.is_open:
            purchases.close(ctx, purchase, "cancelled")
    errand.obstacle, errand.reason = obstacle, reason
    errand.end(ctx, "stopped")


def take_own(ctx: Context, errand: Errand, outcome: Outcome, answer: Answer) -> None:
    contents.add(ctx, errand.id.encode(), OURS, outcome.output, answer.output)
    errand.own = Run(answer, outcome.stderr, outcome.detail)
    errand.save(ctx)
    advance(ctx, errand)
    fill(ctx)


def _awaiting(ctx: Context, order: str, stage: str) -> tuple[Purchase, Errand] | None:
    """The order that a provider's letter is about, if it waits for that letter."""
    sellers.hear(ctx, ctx.peer.id)
    found = jobs.purchase_of_peer(ctx, order)
    if found and not found[0].is_open:
        purchases.send_settlement(ctx, found[0], ctx.peer)
    return found if found and found[0].stage == stage else None


def _moved(ctx: Context, errand: Errand, purchase: Purchase) -> None:
    ctx.outbox.withdraw(purchase.letter, ctx.peer.id)
    purchases.save(ctx, purchase)
    for other in errand.orders(ctx):
        if other.is_awaited:
            other.allow(ctx.now)
            purchases.save(ctx, other)
    advance(ctx, errand)
    fill(ctx)


def take_commitment(ctx: Context, action: market.Commit) -> None:
    if found := _awaiting(ctx, action.order, "ordered"):
        purchase, errand = found
        purchase.commit(action.commitment)
        _moved(ctx, errand, purchase)


def take_result(ctx: Context, action: market.TakeResult) -> None:
    if not (found := _awaiting(ctx, action.order, "asked")):
        return
    purchase, errand = found
    try:
        result = signed.verify(action.result, Result)
        output = result.body.answer.output
        if action.output is not None and blob_of(action.output) != output:
            raise Invalid("the output is not that of the result")
        purchase.reveal(result, action.stderr, errand.job)
    except Invalid as error:
        purchase.reason = f"{str(error).capitalize()}."
        purchases.close(ctx, purchase, "false")
    else:
        purchase.reason = action.detail
        if action.output is not None:
            contents.add(ctx, errand.id.encode(), OURS, action.output, output)
        else:
            contents.use(ctx, errand.id.encode(), OURS, output)
    _moved(ctx, errand, purchase)


def take_decline(ctx: Context, action: market.Decline) -> None:
    sellers.hear(ctx, ctx.peer.id)
    if (found := jobs.purchase_of_peer(ctx, action.order)) and found[0].stage == "ordered":
        purchase, errand = found
        purchase.code, purchase.reason = action.code, action.reason
        purchases.close(ctx, purchase, "declined", tell=False)
        advance(ctx, errand)
        fill(ctx)


def take_sign_of_life(ctx: Context, action: market.Working) -> None:
    sellers.hear(ctx, ctx.peer.id)
    fill(ctx)


def serve_content(ctx: Context, action: market.AskContent) -> None:
    ordered = (
        "market_jobs WHERE id IN (SELECT job FROM market_purchases WHERE party = ? AND stage = 'ordered')"
    )
    blobs = {blob for errand in rows.select(ctx, Errand, ordered, ctx.peer.id) for blob in errand.job.blobs}
    if blob := next((each for each in blobs if str(each.cid) == action.blob), None):
        sellers.hear(ctx, ctx.peer.id)
        transfers.serve(ctx, action, contents.holder(ctx, OURS, blob))
    else:
        transfers.decline(ctx, action, "No open order of theirs needs it.")
