"""`market offer`, `withdraw`, `offers`, `credit` and `balance`."""

import shlex
from collections.abc import Iterator, Sequence

import click

from node import units
from node.cli import gov_session, market_words, shell
from node.client import Client
from node.services.market import Account, ListAccounts, ListOffers, Offered, Record, SetCredit, WithdrawOffer


@click.command(cls=shell.Command, short_help="Offer this machine's CPU.")
@click.option("--price", required=True, type=market_words.Amount(0, 10**7), help="Credits per million fuel.")
@click.option(
    "--to", multiple=True, metavar="WHO", help="A contact or a community [all contacts]. Repeatable."
)
@click.option("--slots", type=click.IntRange(1, 64), metavar="N", help="Jobs at once [half of the cores].")
def offer(price: int, to: Sequence[str], slots: int | None) -> None:
    """Offer this machine's CPU, in place of any earlier offer.

    Jobs get no files and no network. At price 0 nobody needs credit; at any other, they need `market credit`.
    """

    async def work(client: Client) -> tuple[Offered, bool, bool]:
        made = await client.market.offer(price, to, slots)
        await market_words.pass_on(client)
        trusting = any(account.limit for account in await client.market.balance())
        return made, trusting, (await client.status()).serving

    def render(_: object) -> Iterator[str]:
        whom = ", ".join(made.to) or "all your contacts"
        people = "1 person" if made.reach == 1 else f"{made.reach:,} people"
        yield shell.one_line(f"Offering {market_words.terms(made)} to {whom} ({people}).")
        if price and not trusting:
            yield "Nobody can order until you give them credit: passepartout market credit WHO LIMIT"
        if not serving:
            yield "Jobs run while this node is online: passepartout serve"

    made, trusting, serving = gov_session.run(work)
    shell.emit(made, render)


@click.command(cls=shell.Command)
def withdraw() -> None:
    """Take no more orders. Those already taken are finished."""
    was = market_words.tell(WithdrawOffer())
    shell.emit({"withdrawn": was}, lambda _: "Your offer is withdrawn." if was else "You had no offer.")


@click.command(cls=shell.Command)
def offers() -> None:
    """List who offers you their CPU, cheapest first."""
    shell.emit(gov_session.call(ListOffers()), _offers)


def _offers(found: list[Offered]) -> Iterator[str]:
    theirs = [each for each in found if not each.own]
    rows = [
        (
            each.name,
            f"{each.price:,}",
            str(each.slots),
            f"{each.credit:,}" if each.price else "not needed",
            _record(each.record or Record()),
            each.obstacle or "",
        )
        for each in theirs
    ]
    if rows:
        yield from shell.table(
            [("Provider", "Price", "Slots", "Credit left", "Your record of them", ""), *rows]
        )
        yield "Prices are credits per million fuel. Next: passepartout market run JOB --input FILE"
    else:
        yield "Nobody offers you their CPU. A contact can, with: passepartout market offer --price 0"
    yield from (f"You offer {market_words.terms(each)}." for each in found if each.own)


def _record(record: Record) -> str:
    counts = {"right": record.right, "WRONG": record.wrong, "unanswered": record.silent}
    return market_words.tallied(counts) or "none yet"


@click.command(cls=shell.Command, short_help="Set how much someone may owe you.")
@click.argument("who")
@click.argument("limit", type=market_words.Amount(0, 10**15))
def credit(who: str, limit: int) -> None:
    """Let WHO owe you up to LIMIT credits, which is also the most that they can cost you.

    An order reserves its highest price until it is settled: at price 1, 10,000 credits for the default fuel.
    """
    account = market_words.tell(SetCredit(who, limit))
    said = f"{account.name} may owe you up to {units.counted(limit, 'credit')}. {_standing(account)}."
    shell.emit(account, lambda _: shell.one_line(said))


@click.command(cls=shell.Command)
def balance() -> None:
    """Show who owes whom."""
    shell.emit(gov_session.call(ListAccounts()), _balances)


def _balances(accounts: list[Account]) -> Iterator[str]:
    def rest(account: Account) -> str:
        return market_words.tallied(
            {
                "is their limit": account.limit,
                "reserved by their orders": account.reserved,
                "of work unpaid": account.unpaid,
                "reserved by your orders": account.pledged,
            }
        )

    yield from shell.table([(each.name, _standing(each), rest(each)) for each in accounts])
    if not accounts:
        yield "Nobody owes anything."
    for each in accounts:
        if each.unpaid:
            again = shlex.join(["passepartout", "market", "credit", each.name, str(each.limit)])
            yield shell.one_line(f"Unpaid work counts against {each.name}'s limit. To forgive it: {again}")


def _standing(account: Account) -> str:
    if not account.balance:
        return "You are even"
    return f"{'They owe you' if account.balance > 0 else 'You owe'} {abs(account.balance):,}"


COMMANDS = (offers, offer, withdraw, credit, balance)
