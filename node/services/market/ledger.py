"""Credit limits, and the set of paid settlements whose sum is a balance."""

from msgspec import Struct

from dag import signed
from dag.errors import Invalid
from dag.signed import Signed
from node.context import Context
from node.market.formats import Result, Settlement
from node.market.orders import check_payment
from node.services.market import CREDIT, SETTLEMENT, rows


class Entry(Struct):
    settlement: bytes
    result: bytes


def enter(ctx: Context, settlement: bytes, result: Signed[Result]) -> None:
    """Record a checked payment, once for each order. Should there be two, everyone keeps the larger."""
    said = result.body
    did, amount = (said.provider, -said.cost) if said.requester == ctx.me.did else (said.requester, said.cost)
    key = ctx.sealer.name(f"{said.requester} {said.provider} ".encode() + said.order.raw)
    query = """INSERT INTO market_ledger VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET amount = excluded.amount, state = excluded.state WHERE abs(excluded.amount) > abs(amount)"""
    entry = Entry(settlement, result.block)
    if amount and ctx.db.execute(query, (key, did, amount, rows.seal(ctx, entry))).rowcount:
        ctx.changes.note(SETTLEMENT, key, urgent=False)


def take(ctx: Context, settlement: Signed[Settlement], result: Signed[Result]) -> None:
    """Record a payment from outside. Raises `Invalid` unless we and someone whom we know have signed it."""
    me, people = ctx.me, {result.body.requester, result.body.provider}
    party = ctx.directory.get(min(people - {me.did}, default=""))
    if me.did not in people or not party or not party.card:
        raise Invalid("the settlement is not between us and someone whom we know")
    check_payment(settlement, result, me.card.log, party.card.log)
    enter(ctx, settlement.block, result)


def merge(ctx: Context, entry: Entry) -> None:
    take(ctx, signed.verify(entry.settlement, Settlement), signed.verify(entry.result, Result))


def balance(ctx: Context, did: str) -> int:
    query = "SELECT coalesce(sum(amount), 0) FROM market_ledger WHERE did = ?"
    return int(ctx.db.execute(query, (did,)).fetchone()[0])


def credit(ctx: Context, did: str) -> tuple[int, float]:
    """The limit that we give someone, and when it was set."""
    row = ctx.db.execute("SELECT credit, decided FROM market_credits WHERE did = ?", (did,)).fetchone()
    return (row[0], row[1]) if row else (0, 0)


def give_credit(ctx: Context, did: str, limit: int, decided: float) -> None:
    ctx.db.execute("INSERT OR REPLACE INTO market_credits VALUES (?, ?, ?)", (did, limit, decided))
    forgive = """UPDATE market_sales SET risk = 0
                 WHERE risk AND stage = 'settled' AND party IN (SELECT id FROM parties WHERE did = ?)"""
    ctx.db.execute(forgive, (did,))
    ctx.changes.note(CREDIT, did.encode())


def at_risk(ctx: Context, party: int) -> tuple[int, int]:
    """What a requester's open orders reserve, and what their closed ones left unpaid."""
    query = """SELECT coalesce(sum(risk) FILTER (WHERE stage != 'settled'), 0),
               coalesce(sum(risk) FILTER (WHERE stage = 'settled'), 0) FROM market_sales WHERE party = ? AND risk"""
    reserved, unpaid = ctx.db.execute(query, (party,)).fetchone()
    return reserved, unpaid
