"""The offers made to us, and our own record of each provider."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from dag import signed
from dag.errors import Invalid
from node.compute import PROFILE
from node.context import Context
from node.market.choosing import Seller
from node.market.formats import Offer
from node.market.orders import Verdict
from node.services.market import ListOffers, Noted, Offered, Record, TakeTerms, ledger, offering, rows
from node.state.directory import Party
from node.units import MINUTE, when

ABSENCE = 10 * MINUTE  # for which one who missed an order is passed over, unless we hear from them


class _Terms(Struct):
    number: int
    offer: Offer | None
    credit: int


class Standing(NamedTuple):
    party: Party
    offer: Offer
    seller: Seller
    record: Record
    cheated: float  # when last, if ever


def take_terms(ctx: Context, action: TakeTerms) -> None:
    party, device = ctx.peer, ctx.letter.device
    offer = None if action.offer is None else signed.verify(action.offer, Offer)
    if offer and (offer.body.provider, offer.key) != (party.did, device):
        raise Invalid("the offer is not its sender's")
    terms = _Terms(action.number, offer.body if offer else None, action.credit)
    held = rows.first(ctx, _Terms, "market_terms WHERE party = ? AND device = ?", party.id, device)
    if not held or terms.number > held.number:
        row = (party.id, device, rows.seal(ctx, terms))
        ctx.db.execute("INSERT OR REPLACE INTO market_terms VALUES (?, ?, ?)", row)
    hear(ctx, party.id)
    ctx.answer(Noted())


def hear(ctx: Context, party: int) -> None:
    query = "INSERT INTO market_records (party, heard) VALUES (?, ?) ON CONFLICT DO UPDATE SET heard = ?2, missed = 0"
    ctx.db.execute(query, (party, ctx.now))


def last_heard(ctx: Context, party: int) -> float:
    query = "SELECT total(heard) FROM market_records WHERE party = ?"
    return float(ctx.db.execute(query, (party,)).fetchone()[0])


def miss(ctx: Context, party: int) -> None:
    ctx.db.execute("UPDATE market_records SET missed = ? WHERE party = ?", (ctx.now, party))


def note(ctx: Context, party: int, verdict: Verdict) -> None:
    query = """UPDATE market_records SET good = good + ?1, bad = bad + ?2, silent = silent + ?3,
               cheated = iif(?2, ?4, cheated) WHERE party = ?5"""
    counts = (verdict == "right", verdict in ("wrong", "false"), verdict == "silent")
    ctx.db.execute(query, (*counts, ctx.now, party))


def standings(ctx: Context) -> Iterator[Standing]:
    """One for each person: the latest open offer of their live devices."""
    query = "SELECT party, good, bad, silent, cheated, missed FROM market_records ORDER BY party"
    for number, good, bad, silent, cheated, missed in ctx.db.execute(query).fetchall():
        party = ctx.directory[number]
        held = ctx.db.execute("SELECT device, state FROM market_terms WHERE party = ?", (number,))
        live = [
            (key, rows.unseal(ctx, _Terms, s))
            for key, s in held
            if party.card and party.card.log.is_live(key)
        ]
        offers = [
            (key, terms.offer, terms.credit) for key, terms in live if terms.offer and terms.offer.slots
        ]
        if not offers or not offering.may_trade(ctx, party):
            continue
        device, offer, credit = max(offers, key=lambda each: each[1].time)
        query = """SELECT count(*) FILTER (WHERE stage = 'ordered'), coalesce(sum(amount), 0)
                   FROM market_purchases WHERE party = ? AND stage != 'settled'"""
        queued, reserved = ctx.db.execute(query, (number,)).fetchone()
        seller = Seller(
            party=number,
            did=party.did,
            device=device,
            price=offer.price,
            slots=offer.slots,
            queued=queued,
            credit=credit + ledger.balance(ctx, party.did),
            reserved=reserved,
            reliability=(good + 1) / (good + bad + silent + 1),
            absent=ctx.now < missed + ABSENCE,
        )
        yield Standing(party, offer, seller, Record(good, bad, silent), cheated)


def obstacle(standing: Standing) -> str | None:
    if standing.offer.profile != PROFILE:
        return "Their engine is of another release, so their answers could differ."
    if standing.cheated:
        return "They have given a wrong result, and are used only if you name them."
    if standing.seller.price and standing.seller.credit <= 0:
        return "They give you no credit, or you have used it up."
    return None


def list_offers(ctx: Context, action: ListOffers) -> list[Offered]:
    own = offering.stall(ctx)
    found = [offering.describe(ctx, own)] if own and own.offer.body.slots else []
    for each in sorted(standings(ctx), key=lambda each: (each.offer.price, each.seller.rank)):
        offer, room = each.offer, max(0, each.seller.credit - each.seller.reserved)
        terms = (
            each.party.did,
            each.party.name,
            offer.price,
            offer.slots,
            offer.profile,
            when(offer.time / 1000),
        )
        found.append(Offered(*terms, credit=room, record=each.record, obstacle=obstacle(each)))
    return found
