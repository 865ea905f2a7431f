"""`invite`, `join` and `contacts`."""

import shlex
import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click

from dag.errors import Invalid
from node import units
from node.actions import Listing
from node.cli import gov_session, session, shell
from node.cli.identity import describe
from node.client import Client
from node.errors import HomeTrouble, bad_invitation
from node.home import Home
from node.services.contacts import (
    Accept,
    Block,
    Contact,
    Invite,
    Join,
    Joined,
    ListContacts,
    ListInvitations,
    OpenInvitation,
    Parted,
    Remove,
    Rename,
    RevokeInvitation,
)
from node.services.voting import SEAT_GOAL

MAX_INVITATION = 512 << 10  # bytes


@click.group(cls=shell.Group, invoke_without_command=True)
@click.option("--as", "name", metavar="NAME", help="What to call whoever joins [the name that they give].")
@click.option("--uses", type=click.IntRange(1, 10_000), default=1, metavar="N", help="How many may join [1].")
@click.option("--expires", type=session.Moment(past=False), help="A duration or a date [7d].")
@click.pass_context
def invite(ctx: click.Context, /, name: str | None, uses: int, expires: datetime | None) -> None:
    """Make a link that lets someone become your contact."""
    if ctx.invoked_subcommand:
        return
    invitation = session.call(Invite(name, uses, expires))
    shell.emit(invitation, lambda _: invitation.url)
    if not shell.wants_json():
        good = f"It is good for {units.counted(uses, 'use')}, until {units.show_moment(invitation.expires)}."
        shell.note(f"\nGive this link to your friend, who types: passepartout join 'LINK'\n{good}")


@invite.command("list")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Show at most N.")
def list_invitations(limit: int | None) -> None:
    """List the invitations that can still be used. Those to a community are under `gov seats`."""

    def render(found: list[OpenInvitation]) -> list[str]:
        return shell.table(
            [
                (e.id or "", e.name or "anyone", f"{e.left:,} left", f"until {units.show_moment(e.expires)}")
                for e in found
            ]
        )

    session.emit_listing(session.call(ListInvitations(limit)), render, "You have no open invitation.")


@invite.command()
@click.argument("link", required=False)
@click.option("--all", "every", is_flag=True, help="Every invitation that is still good.")
def revoke(link: str | None, every: bool) -> None:
    """Make an invitation, named by its LINK or id, admit nobody more."""
    if bool(link) == every:
        raise click.UsageError("Give a link, or --all.")
    count = session.call(RevokeInvitation(link or None))
    shell.emit({"revoked": count}, lambda _: f"Revoked {units.counted(count, 'invitation')}.")


@click.command(cls=shell.Command)
@click.argument("url", nargs=-1, required=True)
@click.option("--as", "alias", metavar="NAME", help="What to call the inviter [the name that they give].")
@click.option("--name", help="If you have no home yet: make one under this name, on the inviter's relay.")
@click.option(
    "--timeout", type=session.Seconds(), help="How long to try to greet them before leaving it for later."
)
def join(url: Sequence[str], alias: str | None, name: str | None, timeout: float | None) -> None:
    """Accept someone's invitation. URL may be wrapped or quoted, a file that holds it, or - for standard input."""
    text = read_link(url)
    if not (home := session.home()).exists() and not home.linking.exists():
        _make_home(text, name)
    shell.emit(session.call(Join(text, alias, timeout)), _joined)


def read_link(words: Sequence[str]) -> str:
    """The link itself, a file that holds it, or - for standard input."""
    text = " ".join(words)
    if text == "-" or ("_oob" not in text and len(text) < 255 and Path(text).is_file()):
        return session.read_text(text, MAX_INVITATION)
    return text


def _make_home(text: str, name: str | None) -> None:
    from identity import invitation

    try:
        relay = invitation.relay_of(text, time.time())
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
    if seat := joined.goal == SEAT_GOAL:
        community = shell.one_line(joined.about or "a community")
        yield f"You have asked for your seat in {community}. {joined.name}, who is now your contact, admits you"
        yield "when they are next online, if the link is still good. You need not stay online."
        yield gov_session.OPEN_BALLOTS
    else:
        yield f"{joined.name} is now your contact. You become theirs when they next sync, if the link is still good."
    if joined.waiting:
        yield f"They have not been told yet; `sync` will try again. {joined.waiting}"
    if not joined.reachable:
        yield "You have no relay, so they cannot answer. Add one with `passepartout relays add URL`."
    if seat:
        yield "Next: `passepartout inbox`, now and then. It says when you are in, and when there is a vote."
    else:
        yield f"Next: passepartout send {shlex.quote(joined.name)} 'Hello'"


@click.group(cls=shell.Group, invoke_without_command=True)
@session.listed
@click.pass_context
def contacts(ctx: click.Context, /, limit: int | None, since: datetime | None) -> None:
    """List, accept, block, rename or remove contacts. Strangers who write to you wait here as requests."""

    def render(found: list[Contact]) -> Iterator[str]:
        yield from shell.table([(c.name, c.state, _brief(c.did)) for c in found])
        if any(contact.state == "request" for contact in found):
            yield "\nAnyone can claim any name. Check the DID, then: passepartout contacts accept NAME"

    async def look(client: Client) -> Listing[Contact]:
        if (await client.call(ListInvitations(limit=1))).items:  # an answer may wait at our relay
            await session.catch_up(client)
        return await client.call(ListContacts(limit, since))

    if not ctx.invoked_subcommand:
        empty = "You have no contacts yet. `passepartout invite` makes a link to give to someone."
        session.emit_listing(session.run(look), render, empty)


@contacts.command()
@click.argument("who")
@click.option("--as", "name", metavar="NAME", help="What to call them.")
def accept(who: str, name: str | None) -> None:
    """Accept a request, unblock someone, or add a DIDComm agent by its DID."""

    async def accept_and_answer(client: Client) -> Contact:
        if who.startswith(
            "did:key:"
        ):  # their request may still be at the relay; a name must be one that was seen
            await client.sync()
        contact = await client.call(Accept(who, name))
        await client.sync()
        return contact

    shell.emit(session.run(accept_and_answer), lambda c: f"{c.name} is now your contact: {_brief(c.did)}")


@contacts.command()
@click.argument("who")
def block(who: str) -> None:
    """Drop all that someone sends. They are not told."""
    shell.emit(session.call(Block(who)), lambda c: _parted(c, "is blocked. `contacts accept` undoes it."))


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
    shell.emit(session.call(Remove(who)), lambda c: _parted(c, "is no longer your contact."))


def _parted(parted: Parted, said: str) -> Iterator[str]:
    yield f"{parted.name} {said}"
    if parted.cancelled:
        yield f"Cancelled {units.counted(parted.cancelled, 'message')} to them with no receipt yet."


def _brief(did: str) -> str:
    return did if len(did) < 64 else f"{did[:56]}..."
