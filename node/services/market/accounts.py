"""Balances and credit limits, as the owner sees and sets them."""

from node import names
from node.context import Context
from node.services.market import Account, ListAccounts, Noted, SetCredit, TakeStatement, ledger, offering
from node.state.changes import after
from node.state.directory import Party


def set_credit(ctx: Context, action: SetCredit) -> Account:
    party = offering.person(ctx, action.who)
    ctx.directory.settle(party)
    ledger.give_credit(ctx, party.did, action.limit, after(ledger.credit(ctx, party.did)[1], ctx.now))
    return _account(ctx, party)


def list_accounts(ctx: Context, action: ListAccounts) -> list[Account]:
    query = """SELECT id FROM parties WHERE did IN (
                   SELECT did FROM market_ledger UNION SELECT did FROM market_credits WHERE credit)
               UNION SELECT party FROM market_sales UNION SELECT party FROM market_purchases"""
    accounts = [_account(ctx, ctx.directory[party]) for (party,) in ctx.db.execute(query).fetchall()]
    return sorted(accounts, key=lambda account: names.fold(account.name))


def _account(ctx: Context, party: Party) -> Account:
    query = "SELECT coalesce(sum(amount), 0) FROM market_purchases WHERE party = ? AND stage != 'settled'"
    (pledged,) = ctx.db.execute(query, (party.id,)).fetchone()
    balance, (limit, _) = ledger.balance(ctx, party.did), ledger.credit(ctx, party.did)
    return Account(party.did, party.name, balance, limit, *ledger.at_risk(ctx, party.id), pledged)


def take_statement(ctx: Context, action: TakeStatement) -> None:
    for entry in action.entries:
        ledger.merge(ctx, ledger.Entry(*entry))
    ctx.answer(Noted())
