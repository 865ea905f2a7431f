"""`invite`, `join` and `contacts`."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click

from dag.errors import Invalid
from node import units
from node.cli import session, shell
from node.cli.identity import describe
from node.client import Client
from node.errors import HomeTrouble, bad_invitation
from node.home import Home
from node.services.contacts import Accept, Block, Contact, Invite, Join, Joined, ListContacts, Remove, Rename

MAX_INVITATION = 512 << 10  # bytes


@click.command(cls=shell.Command)
@click.option("--as", "name", metavar="NAME", help="What to call whoever joins [the name that they give].")
@click.option("--uses", type=click.IntRange(1, 10_000), default=1, metavar="N", help="How many may join [1].")
@click.option("--expires", type=session.Moment(past=False), help="A duration or a date [7d].")
def invite(name: str | None, uses: int, expires: datetime | None) -> None:
    """Make a link that lets someone become your contact."""
    invitation = session.call(Invite(name, uses, expires))
    shell.emit(invitation, lambda _: invitation.url)
    if not shell.wants_json():
        good = f"It is good for {units.counted(uses, 'use')}, until {session.local(invitation.expires)}."
        shell.note(f"\nGive this link to your friend, who types: passepartout join 'LINK'\n{good}")


@click.command(cls=shell.Command)
@click.argument("url", nargs=-1, required=True)
@click.option("--as", "alias", metavar="NAME", help="What to call the inviter [the name that they give].")
@click.option("--name", help="If you have no home yet: make one under this name, on the inviter's relay.")
def join(url: Sequence[str], alias: str | None, name: str | None) -> None:
    """Accept someone's invitation. URL may be wrapped or quoted, a file that holds it, or - for standard input."""
    text = " ".join(url)
    if text == "-" or ("_oob" not in text and len(text) < 255 and Path(text).is_file()):
        text = session.read_text(text, MAX_INVITATION)
    if not Home(shell.chosen_home()).exists():
        _make_home(text, name)
    shell.emit(session.call(Join(text, alias)), _joined)


def _make_home(text: str, name: str | None) -> None:
    from identity import invitation

    try:
        relay = invitation.relay_of(text)
    except Invalid as error:
        raise bad_invitation(error) from None
    home = Home(shell.chosen_home())
    if relay and not name and shell.interactive():
        shell.note(f"You have no identity yet. One can be made now, with its mail at {relay}")
        if click.confirm("Make one?", default=True, err=True):
            name = click.prompt("Your name", err=True)
    if not relay:
        home.require()
    if not name or not relay:
        hint = (
            f"Add `--name YOUR_NAME` to make one on the inviter's relay, {relay}, or run `passepartout init`."
        )
        raise HomeTrouble(f"There is no home at {home.folder}.", hint, code="no_home")
    for line in describe(session.run_alone(Client.create(home.folder, name, [relay]))):
        shell.note(line)


def _joined(joined: Joined) -> Iterator[str]:
    yield f"{joined.name} is now your contact."
    if joined.waiting:
        yield f"They have not been told yet; `sync` will try again. {joined.waiting}"
    if not joined.reachable:
        yield "You have no relay, so they cannot answer. Add one with `passepartout relays add URL`."
    yield f"Next: passepartout send {shlex.quote(joined.name)} 'Hello'"


@click.group(cls=shell.Group, invoke_without_command=True)
@session.listed
@click.pass_context
def contacts(ctx: click.Context, /, limit: int | None, since: datetime | None) -> None:
    """List, accept, block, rename or remove contacts. Strangers who write to you wait here as requests."""

    def render(found: list[Contact]) -> Iterator[str]:
        yield from shell.table(
            [(c.name, c.state, c.did if len(c.did) < 64 else f"{c.did[:56]}...") for c in found]
        )
        if any(contact.state == "request" for contact in found):
            yield "\nAnyone can claim any name. Check the DID, then: passepartout contacts accept NAME"

    if not ctx.invoked_subcommand:
        empty = "You have no contacts yet. `passepartout invite` makes a link to give to someone."
        session.emit_listing(session.call(ListContacts(limit, since)), render, empty)


@contacts.command()
@click.argument("who")
@click.option("--as", "name", metavar="NAME", help="What to call them.")
def accept(who: str, name: str | None) -> None:
    """Accept a request, unblock someone, or add a DIDComm agent by its DID."""

    async def accept_and_answer(client: Client) -> Contact:
        if who.startswith("did:key:") or not who.startswith("did:"):
            await client.sync()  # their request may still be at the relay
        contact = await client.call(Accept(who, name))
        await client.sync()
        return contact

    shell.emit(session.run(accept_and_answer), lambda c: f"{c.name} is now your contact.")


@contacts.command()
@click.argument("who")
def block(who: str) -> None:
    """Drop all that someone sends. They are not told."""
    shell.emit(session.call(Block(who)), lambda c: f"{c.name} is blocked. `contacts accept` undoes it.")


@contacts.command()
@click.argument("who")
@click.argument("name")
def rename(who: str, name: str) -> None:
    """Change what you call someone."""
    shell.emit(session.call(Rename(who, name)), lambda c: f"They are now called {c.name}.")


@contacts.command()
@click.argument("who")
def remove(who: str) -> None:
    """Make someone a stranger again. Your messages with them are kept."""
    shell.emit(session.call(Remove(who)), lambda c: f"{c.name} is no longer your contact.")
