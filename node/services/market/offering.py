"""This device's offer, and telling it to each device of those whom it is for."""

import os
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from dag import signed
from dag.signed import Signed
from node.actions import Inbound
from node.compute import PROFILE
from node.context import Context
from node.errors import BadInput, NotFound
from node.market.formats import Offer
from node.services import market
from node.services.market import Noted, Offered, Publish, SetOffer, TakeTerms, WithdrawOffer, ledger, rows
from node.services.voting import ListCommunities, ListFellows
from node.state.directory import Party
from node.units import HOUR, when


class Stall(Struct):
    offer: Signed[Offer]
    people: list[str]
    communities: list[str]
    names: list[str]  # of both; none if it is for all contacts


def stall(ctx: Context) -> Stall | None:
    """The last one, which may be withdrawn. One signed with a key that this device has replaced counts as none."""
    found = rows.first(ctx, Stall, "market_offer")
    return found if found and found.offer.key == ctx.me.device else None


def person(ctx: Context, who: str) -> Party:
    """A contact, or a fellow member of a community."""
    party = ctx.directory.require(who)
    if not party.card:
        hint = "Name a person who runs Passepartout. `passepartout contacts` lists them."
        raise BadInput(f"{party.name} is a group or another kind of agent, and cannot trade.", hint)
    return party


def set_offer(ctx: Context, action: SetOffer) -> Offered:
    people, communities, names = [], [], []
    for who in dict.fromkeys(action.to):
        try:
            found = [] if ctx.directory.find(who) else ctx.dispatch(ListCommunities(who))
        except NotFound:
            found = []
        if found:
            communities.append(found[0].id)
            names.append(found[0].name)
        else:
            people.append((party := person(ctx, who)).did)
            names.append(party.name)
    slots = action.slots or min(64, max(1, (os.cpu_count() or 1) // 2))
    return describe(ctx, _open(ctx, action.price, slots, people, communities, names))


def withdraw(ctx: Context, action: WithdrawOffer) -> bool:
    if (current := stall(ctx)) and current.offer.body.slots:
        _open(ctx, 0, 0, [], [], [])
        return True
    return False


def _open(
    ctx: Context, price: int, slots: int, people: list[str], communities: list[str], names: list[str]
) -> Stall:
    me, earlier = ctx.me, stall(ctx)
    time = max(int(ctx.now * 1000), earlier.offer.body.time + 1 if earlier else 0)
    offer = signed.sign(Offer(me.did, price, slots, PROFILE, time), me.signer)
    opened = Stall(offer, people, communities, names)
    query = "INSERT INTO market_offer VALUES (1, 0, ?) ON CONFLICT DO UPDATE SET state = ?1"
    ctx.db.execute(query, (rows.seal(ctx, opened),))
    _announce(ctx, opened)
    return opened


def describe(ctx: Context, own: Stall) -> Offered:
    offer, me = own.offer.body, ctx.me
    terms = (offer.price, offer.slots, offer.profile, when(offer.time / 1000))
    query = "SELECT count(DISTINCT party) FROM market_told WHERE what = 'terms' AND version != 'closed'"
    return Offered(me.did, me.name, *terms, own=True, to=own.names, reach=ctx.db.execute(query).fetchone()[0])


def is_for(ctx: Context, party: Party) -> bool:
    query = "SELECT 1 FROM market_told WHERE party = ? AND what = 'terms' AND version != 'closed'"
    return bool(ctx.db.execute(query, (party.id,)).fetchone())


def _audience(ctx: Context, own: Stall) -> dict[int, Party]:
    if not own.offer.body.slots:
        return {}
    fellows = ctx.dispatch(ListFellows()) if own.communities else []
    dids = [*own.people, *(each.did for each in fellows if set(each.communities) & set(own.communities))]
    parties = filter(None, map(ctx.directory.get, dids)) if own.names else ctx.directory.all("contact")
    return {party.id: party for party in parties if party.card and may_trade(ctx, party)}


def may_trade(ctx: Context, party: Party) -> bool:
    roles = ctx.directory.roles(party)
    return "blocked" not in roles and not roles.isdisjoint({"contact", "fellow"})


def publish(ctx: Context, action: Publish) -> None:
    if own := stall(ctx):
        _announce(ctx, own)
    for (did,) in ctx.db.execute("SELECT DISTINCT did FROM market_ledger").fetchall():
        party = ctx.directory.get(did)  # one who has only ever had one device has missed nothing
        if party and party.card and len(party.card.log.devices) > 1 and may_trade(ctx, party):
            _tell(ctx, party, "statement", str(party.card.log.heads), partial(_statement, ctx, did))


def _statement(ctx: Context, did: str) -> Inbound:
    latest = "market_ledger WHERE did = ? ORDER BY rowid DESC LIMIT ?"
    entries = rows.select(ctx, ledger.Entry, latest, did, market.MAX_STATEMENT)
    return market.TakeStatement([(entry.settlement, entry.result) for entry in entries])


def _announce(ctx: Context, own: Stall) -> None:
    audience = _audience(ctx, own)
    query = "SELECT DISTINCT party FROM market_told WHERE what = 'terms' AND version != 'closed'"
    for party in [ctx.directory[each] for (each,) in ctx.db.execute(query) if each not in audience]:
        if may_trade(ctx, party):
            _tell(ctx, party, "terms", "closed", partial(_terms, ctx, None, 0))
        ctx.db.execute(
            "UPDATE market_told SET version = 'closed' WHERE party = ? AND what = 'terms'", (party.id,)
        )
    for party in audience.values():
        send_terms(ctx, own, party)
    if own.communities:  # their members change without a word to us
        ctx.timers.set(Publish(), after=HOUR)


def send_terms(ctx: Context, own: Stall, party: Party, *, again: bool = False) -> None:
    """Unless they have these already."""
    credit = max(0, ledger.credit(ctx, party.did)[0] - ledger.at_risk(ctx, party.id)[1])
    terms = partial(_terms, ctx, own.offer.block, credit)
    _tell(ctx, party, "terms", f"{own.offer.body.time} {credit}", terms, again=again)


def _terms(ctx: Context, offer: bytes | None, credit: int) -> Inbound:
    (number,) = ctx.db.execute(
        "UPDATE market_offer SET number = max(number + 1, ?) RETURNING number", (int(ctx.now * 1000),)
    ).fetchone()
    return TakeTerms(number, offer, credit)


def _tell(
    ctx: Context, party: Party, what: str, version: str, letter: Callable[[], Inbound], *, again: bool = False
) -> None:
    query = "SELECT version, letter FROM market_told WHERE party = ? AND device = ? AND what = ?"
    for device in party.card.addresses if party.card else ():
        told, earlier = ctx.db.execute(query, (party.id, device, what)).fetchone() or (None, "")
        if again or told != version:
            ctx.outbox.withdraw(earlier, party.id)
            sent = ctx.post(party, letter(), until="answer", device=device)
            row = (party.id, device, what, version, sent.id)
            ctx.db.execute("INSERT OR REPLACE INTO market_told VALUES (?, ?, ?, ?, ?)", row)


def noted(ctx: Context, action: Noted) -> None:
    ctx.outbox.answered(ctx.letter.message.thid or "", ctx.peer.id, ctx.letter.device, "answer")
