"""A provider's side of each order: admitting it, revealing, and being paid."""

from dag import signed
from dag.cid import CID
from dag.errors import Invalid
from node import transfers
from node.actions import Inbound, Listing, listing
from node.compute import PROFILE, Outcome
from node.context import Context
from node.errors import Denied
from node.market.formats import Answer, Job, Order, Result, Settlement, blob_of
from node.market.orders import Sale
from node.services import market
from node.services.market import Admit, Served, contents, ledger, offering, rows
from node.state.directory import Party
from node.units import DAY, when

MAX_OPEN = 1_024  # orders of one requester
MAX_HELD = 1 << 30  # bytes for them
KEPT = 30 * DAY  # an order, settled or not, and a module that is not used


def get(ctx: Context, order: CID | bytes) -> Sale | None:
    return rows.first(ctx, Sale, "market_sales WHERE id = ?", order)


def requester(ctx: Context, sale: Sale) -> Party:
    (party,) = ctx.db.execute("SELECT party FROM market_sales WHERE id = ?", (sale.id,)).fetchone()
    return ctx.directory[party]


def save(ctx: Context, sale: Sale) -> None:
    query = "UPDATE market_sales SET stage = ?, risk = ?, state = ? WHERE id = ?"
    ctx.db.execute(query, (sale.stage, sale.risk, rows.seal(ctx, sale), sale.id))


def _theirs(ctx: Context, order: CID) -> Sale | None:
    return rows.first(ctx, Sale, "market_sales WHERE id = ? AND party = ?", order, ctx.peer.id)


def take_order(ctx: Context, action: market.TakeOrder) -> None:
    order, job, party, me = signed.verify(action.order, Order), Job.decode(action.job), ctx.peer, ctx.me
    said = order.body
    named = (said.requester, order.key, said.provider, said.job)
    if named != (party.did, ctx.letter.device, me.did, CID.of(action.job)):
        raise Invalid("the order is not from its sender to us, for that job")
    if known := get(ctx, order.cid):
        _repeat(ctx, known, party)
        return
    sale = Sale(order.cid, said, job, order.key)
    if refusal := _refusal(ctx, sale, party):
        ctx.answer(market.Decline(str(sale.id), refusal[0], refusal[1][:300]))
        return
    ctx.db.execute("INSERT INTO market_sales VALUES (?, ?, '', 0, ?, x'')", (sale.id, party.id, ctx.now))
    given = {blob_of(data): data for data in action.contents}
    for blob in job.blobs:
        if blob in given:
            contents.add(ctx, sale.id.raw, party.id, given[blob], blob)
        holder = contents.use(ctx, sale.id.raw, party.id, blob)
        if not ctx.chunks.is_whole(holder) and not transfers.is_under_way(ctx, holder):
            transfers.start(ctx, holder, party, market.AskContent(str(blob.cid)), then=market.Arrived())
    queue_if_whole(ctx, sale, party)
    ctx.timers.ensure(market.Tidy(), after=KEPT)


def _refusal(ctx: Context, sale: Sale, party: Party) -> tuple[str, str] | None:
    own, job, order = offering.stall(ctx), sale.job, sale.order
    if not own or not offering.is_for(ctx, party) or order.device != ctx.me.device:
        return "closed", "They make you no offer."
    if job.profile != PROFILE:
        return "closed", f"Their engine is {PROFILE}."
    size = sum(blob.size for blob in job.blobs)
    facts = (
        job.fuel,
        job.memory,
        size,
        order.price,
        sale.risk,
        str(job.module.cid),
        job.model,
        job.parameters,
    )
    try:
        ctx.dispatch(Admit(*facts))
    except Denied as denial:
        return "denied", denial.message
    if order.price < own.offer.body.price:
        offering.send_terms(ctx, own, party, again=True)
        return "price", f"Their price is now {own.offer.body.price}."
    room = (
        ledger.credit(ctx, party.did)[0] - ledger.balance(ctx, party.did) - sum(ledger.at_risk(ctx, party.id))
    )
    if sale.risk > max(0, room):
        offering.send_terms(ctx, own, party)
        ctx.outbox.hurry(party.id, relayed_too=True)  # a settlement may have been lost
        return "credit", f"The order may cost {sale.risk:,}, and they give you {max(0, room):,} more credit."
    query = "SELECT count(*) FROM market_sales WHERE party = ? AND stage != 'settled'"
    (count,) = ctx.db.execute(query, (party.id,)).fetchone()
    if count >= MAX_OPEN or contents.in_use(ctx, party.id) + size > MAX_HELD:
        return "busy", "They hold too many orders of yours."
    return None


def admit(ctx: Context, action: Admit) -> None:
    """The decision is the whole action."""


def queue_if_whole(ctx: Context, sale: Sale, party: Party) -> None:
    if all(contents.has(ctx, party.id, blob) for blob in sale.job.blobs):
        sale.stage = "queued"
        ctx.timers.set(market.Work(sale.id.raw))
    save(ctx, sale)


def commit(ctx: Context, sale: Sale, outcome: Outcome, answer: Answer) -> None:
    party = requester(ctx, sale)
    sale.commit(answer, ctx.random(32), ctx.me.signer, ctx.now)
    sale.stderr, sale.detail = outcome.stderr, outcome.detail[:1_000]
    contents.add(ctx, sale.id.raw, party.id, outcome.output, answer.output)
    _repeat(ctx, sale, party)


def reveal(ctx: Context, action: market.Reveal) -> None:
    if (sale := _theirs(ctx, CID.parse(action.order))) and sale.reveal():
        _repeat(ctx, sale, ctx.peer)


def _repeat(ctx: Context, sale: Sale, party: Party) -> None:
    """Send what this stage has to say, until it is answered."""
    if sale.stage == "settled" or not sale.result:
        return
    letter: Inbound = market.Commit(str(sale.id), sale.result.body.commitment)
    if sale.stage == "revealed":
        blob = sale.result.body.answer.output
        output = contents.span(ctx, party.id, blob).read() if blob.size <= contents.INLINE else None
        letter = market.TakeResult(str(sale.id), sale.result.block, sale.stderr, sale.detail, output)
    ctx.outbox.withdraw(sale.letter, party.id)
    sale.letter = ctx.post(party, letter, until="answer", device=sale.device).id
    save(ctx, sale)


def serve_output(ctx: Context, action: market.AskOutput) -> None:
    sale = _theirs(ctx, CID.parse(action.order))
    if sale and sale.output and sale.stage == "revealed":
        transfers.serve(ctx, action, contents.holder(ctx, ctx.peer.id, sale.output))
    else:
        transfers.decline(ctx, action, "They have revealed no such output.")


def take_settlement(ctx: Context, action: market.Settle) -> None:
    """A payment carries all that proves it, so it counts even on a device that never saw the order."""
    settlement = signed.verify(action.settlement, Settlement)
    sale, paid = _theirs(ctx, settlement.body.order), settlement.body.result is not None
    if paid:
        ours = sale.result if sale and sale.result and sale.result.block == action.result else None
        ledger.take(ctx, settlement, ours or signed.verify(action.result or b"", Result))
    if sale and (sale.stage != "settled" or (paid and not sale.paid)):
        _close(ctx, sale, ctx.peer, paid=paid)
    if not paid:  # they may think us gone
        ctx.post(ctx.peer, market.Working(), device=ctx.letter.device)


def _close(ctx: Context, sale: Sale, party: Party, *, paid: bool) -> None:
    sale.settle(ctx.now, paid=paid)
    save(ctx, sale)
    ctx.outbox.withdraw(sale.letter, party.id)
    ctx.timers.move(market.Work(sale.id.raw), None)
    job = sale.job
    again = [blob for blob in job.blobs if blob != job.input or blob.size > contents.INLINE]
    contents.release(ctx, sale.id.raw, [contents.holder(ctx, party.id, blob) for blob in again])
    contents.trim(ctx, party.id)
    if sale.lost:
        ctx.timers.set(market.Publish())  # they have less credit now


def tidy(ctx: Context, action: market.Tidy) -> None:
    before = ctx.now - KEPT
    for sale in rows.select(ctx, Sale, "market_sales WHERE stage != 'settled' AND time <= ?", before):
        _close(ctx, sale, requester(ctx, sale), paid=False)
    ctx.db.execute("DELETE FROM market_sales WHERE time <= ? AND NOT risk", (before,))
    contents.trim(ctx, None, before)
    if ctx.db.execute(
        "SELECT 1 FROM market_sales UNION ALL SELECT 1 FROM market_content WHERE party"
    ).fetchone():
        ctx.timers.move(action, DAY)


def list_served(ctx: Context, action: market.ListServed) -> Listing[Served]:
    def served(party: int, time: float, state: bytes) -> Served:
        who, sale = ctx.directory[party], rows.unseal(ctx, Sale, state)
        said = sale.result and sale.result.body
        status, fuel, cost = (said.answer.status, said.answer.fuel, said.cost) if said else (None, 0, 0)
        return Served(who.did, who.name, str(sale.id), sale.stage, status, fuel, cost, sale.paid, when(time))

    query = "SELECT party, time, state FROM market_sales WHERE time >= ? ORDER BY rowid DESC"
    found = ctx.db.execute(query, (action.since.timestamp() if action.since else 0,))
    return listing((served(*row) for row in found), action.limit, reverse=True)
