"""`gov notices` and `gov offers`, and what `inbox` and `status` say of your communities."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator

import click

from node import units
from node.cli import gov_session, session, shell
from node.cli.gov_session import command, quoted
from node.client import Client
from node.errors import Denied, Unreachable
from node.ids import short
from node.services.voting import DecideOffer, ListOffers, Notice, Offer, ReadNotices

LOOK_EVERY = 60  # seconds, under `inbox --follow`

_NEXT = {"delegate": "explain", "result": "result"}  # the command that follows a notice; otherwise `show`


@click.command(cls=shell.Command, short_help="Show what is new in your communities.")
@click.option("--all", "everything", is_flag=True, help="Also those that you have seen.")
@click.option("--peek", is_flag=True, help="Leave them unseen.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Show at most N.")
def notices(everything: bool, peek: bool, limit: int | None) -> None:
    """Show which votes have opened, are about to close or have ended, and how your delegates voted.

    `inbox` shows these too.
    """
    session.emit_listing(gov_session.call(ReadNotices(everything, peek, limit)), _lines, "Nothing is new.")


async def unseen(client: Client, *, peek: bool) -> list[Notice]:
    """For commands that have other work, which a policy that forbids this must not stop."""
    with contextlib.suppress(Denied):
        return await client.gov.notices(peek=peek)
    return []


async def tell(client: Client, *, peek: bool = False) -> None:
    if found := await unseen(client, peek=peek):
        shell.emit(found, _lines)


@contextlib.asynccontextmanager
async def told_as_they_come(client: Client, *, unless: bool) -> AsyncIterator[None]:
    async def watch() -> None:
        with contextlib.suppress(Unreachable):  # `serve` has stopped; they keep until the next `inbox`
            while not unless:
                await asyncio.sleep(LOOK_EVERY)
                await tell(client)

    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        watching.cancel()


def _lines(found: list[Notice]) -> Iterator[str]:
    for notice in found:
        yield f"{units.show_moment(notice.time)}  {shell.one_line(f'{notice.community_name}: {notice.text}')}"
        if notice.kind == "rule":
            yield f"  {command('offers')}"
        elif notice.proposal:
            yield f"  {command(_NEXT.get(notice.kind, 'show'), short(notice.proposal))}"


@click.group(
    cls=shell.Group, invoke_without_command=True, short_help="Adopt or decline a community's gate rule."
)
@click.pass_context
def offers(ctx: click.Context) -> None:
    """List the gate rules that your communities have passed. None is in force until you adopt it."""
    if not ctx.invoked_subcommand:
        shell.emit(gov_session.call(ListOffers()), _offers)


def _offers(found: list[Offer]) -> Iterator[str]:
    if not found:
        yield "No community of yours has passed a gate rule."
    for offer in found:
        yield shell.one_line(f"{short(offer.id)} ({offer.state}) from {offer.community_name}: {offer.title}")
        yield from quoted(offer.rule)
        if offer.state == "pending" and offer.fault:
            yield f"  It cannot be adopted: {shell.one_line(offer.fault)}"
        elif offer.state == "pending":
            yield from ["  It permits something: read it with care."] * offer.widens
            yield f"  {command('offers')} adopt|decline {short(offer.id)}"


@offers.command()
@click.argument("proposal", metavar="ID")
def adopt(proposal: str) -> None:
    """Add the rule to your policy."""
    said = "The rule is in force. `passepartout gate rule remove NAME` takes it out."
    shell.emit(gov_session.call(DecideOffer(proposal, adopt=True)), lambda _: said)


@offers.command()
@click.argument("proposal", metavar="ID")
def decline(proposal: str) -> None:
    """Leave your policy as it is. Nobody is told."""
    shell.emit(
        gov_session.call(DecideOffer(proposal, adopt=False)), lambda _: "Declined. Your policy is as it was."
    )


COMMANDS = (notices, offers)
