"""A requester's letters: each moves one order on, and commits with it."""

from dag import signed
from dag.cid import CID
from node import transfers
from node.context import Context
from node.market.choosing import Seller
from node.market.formats import Order, charge
from node.market.orders import Purchase, Verdict
from node.services import market
from node.services.market import contents, ledger, rows, sellers
from node.services.market.contents import OURS
from node.services.market.jobs import Errand, Terms
from node.state.directory import Party

FIRST_REVIEW = 2.0  # seconds, by which a provider's gate may have refused the letter itself


def provider(ctx: Context, purchase: Purchase) -> Party:
    (party,) = ctx.db.execute("SELECT party FROM market_purchases WHERE id = ?", (purchase.id,)).fetchone()
    return ctx.directory[party]


def save(ctx: Context, purchase: Purchase) -> None:
    query = "UPDATE market_purchases SET stage = ?, amount = ?, state = ? WHERE id = ?"
    ctx.db.execute(query, (purchase.stage, purchase.amount, rows.seal(ctx, purchase), purchase.id))


def place(ctx: Context, errand: Errand, terms: Terms, seller: Seller) -> None:
    me, job, party = ctx.me, errand.job, ctx.directory[seller.party]
    block, small = job.encode(), []
    said = Order(me.did, seller.did, seller.device, CID.of(block), seller.price, ctx.random(32))
    order = signed.sign(said, me.signer)
    for blob in job.blobs:
        row = (party.id, contents.holder(ctx, OURS, blob))
        is_new = ctx.db.execute("INSERT OR IGNORE INTO market_sent VALUES (?, ?)", row).rowcount
        if blob.size <= contents.INLINE and (is_new or blob == job.input):
            small.append(contents.span(ctx, OURS, blob).read())
    purchase = Purchase(order.cid, said, charge(seller.price, job.fuel), ctx.now, ctx.now, terms.patience)
    letter = market.TakeOrder(order.block, block, small)
    purchase.letter = ctx.post(party, letter, until="answer", device=seller.device).id
    query = "INSERT INTO market_purchases VALUES (?, ?, ?, ?, '', 0, x'')"
    ctx.db.execute(query, (purchase.id, errand.id, terms.id, party.id))
    save(ctx, purchase)
    ctx.timers.ensure(market.Review(), after=min(FIRST_REVIEW, terms.patience))


def ask(ctx: Context, purchase: Purchase) -> None:
    purchase.ask(ctx.now)
    letter = market.Reveal(str(purchase.id))
    purchase.letter = ctx.post(
        provider(ctx, purchase), letter, until="answer", device=purchase.order.device
    ).id
    save(ctx, purchase)
    ctx.timers.ensure(market.Review(), after=purchase.patience)


def fetch(ctx: Context, errand: Errand, purchase: Purchase) -> None:
    assert purchase.answer
    purchase.stage = "fetching"
    purchase.allow(ctx.now)
    save(ctx, purchase)
    holder = contents.use(ctx, errand.id.encode(), OURS, purchase.answer.output)
    request = market.AskOutput(str(purchase.id))
    transfers.start(ctx, holder, provider(ctx, purchase), request, then=market.Arrived())
    ctx.timers.ensure(market.Review(), after=purchase.patience)


def close(ctx: Context, purchase: Purchase, verdict: Verdict, *, tell: bool = True) -> None:
    party = provider(ctx, purchase)
    if purchase.stage == "fetching" and purchase.answer:
        transfers.stop(ctx, contents.holder(ctx, OURS, purchase.answer.output))
    purchase.settle(verdict, ctx.me.signer)
    save(ctx, purchase)
    sellers.note(ctx, party.id, verdict)
    ctx.outbox.withdraw(purchase.letter, party.id)
    if verdict == "right" and purchase.result:
        ledger.enter(ctx, purchase.settlement, purchase.result)
    if verdict == "declined":  # so they did not keep what came with it
        ctx.db.execute("DELETE FROM market_sent WHERE party = ?", (party.id,))
    if tell:
        send_settlement(ctx, purchase, party)


def send_settlement(ctx: Context, purchase: Purchase, party: Party) -> None:
    result = purchase.result.block if purchase.result and purchase.verdict == "right" else None
    device = purchase.order.device if party.card and purchase.order.device in party.card.addresses else None
    ctx.post(party, market.Settle(purchase.settlement, result), device=device)
