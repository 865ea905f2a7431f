"""`gov list` and `show`, and a proposal in words."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from pathlib import Path

import click
import msgspec

from node import units
from node.cli import gov_session, saving, session, shell
from node.cli.gov_session import command, indented, moment, quoted
from node.cli.gov_votes import ballot_status
from node.client import Client
from node.ids import short
from node.services import voting
from node.services.voting import Details, Proposal

METHODS = {"yes-no": "yes or no", "approval": "approve any of the options", "ranked": "rank the options"}
_CHOICES = {
    "yes-no": "yes|no|abstain",
    "approval": "NUMBER...   (all that you approve of; or none, or abstain)",
    "ranked": "NUMBER...   (best first, like 2 1; 1=2 for equals; or none, or abstain)",
}


@click.command("list", cls=shell.Command, short_help="List proposals.")
@click.argument("community", required=False)
@click.option("--open", "current", is_flag=True, help="Only those that have not ended.")
@session.listed
def list_(community: str | None, current: bool, limit: int | None, since: datetime | None) -> None:
    """List the proposals of COMMUNITY, or of all your communities, oldest first."""

    def row(each: Proposal) -> tuple[str, ...]:
        voted = "voted" if each.choice else "not voted" if _takes_my_vote(each) else ""
        return (short(each.id), _stage(each), voted, f"{each.community_name}: {each.title}")

    def render(found: list[Proposal]) -> Iterator[str]:
        yield from shell.table([*map(row, found)])
        yield f"\nRead one with `{command('show', 'ID')}`."

    async def work(client: Client) -> None:
        found = await client.call(voting.ListProposals(community, not current, limit, since))
        empty = f"No proposals. Make one with `{command('propose', community or 'COMMUNITY', 'TITLE')}`."
        is_outside = not found.items and not await client.call(voting.ListCommunities())
        session.emit_listing(found, render, "\n".join(gov_session.NO_COMMUNITY) if is_outside else empty)

    gov_session.run(work)


@click.command(cls=shell.Command, short_help="Read a proposal and its discussion.")
@click.argument("proposal", metavar="ID")
@click.option(
    "--save", "folder", type=Path, metavar="DIR", help="Save its files there. Nothing is overwritten."
)
@click.option("--timeout", type=session.Seconds(), default="60", help="How long to wait for each file [60].")
def show(proposal: str, folder: Path | None, timeout: float) -> None:
    """Read a proposal, its numbered options and its discussion."""

    async def read(client: Client) -> None:
        async def content(number: int) -> AsyncIterator[bytes]:
            yield await client.call(voting.ReadFile(details.id, number, timeout))

        details, saved = await client.gov.show(proposal), []
        for number, file in enumerate(details.files):
            if folder:
                saved.append(str(await saving.save(folder, file.name, content(number))))
                file.here = True
        shell.emit({**msgspec.to_builtins(details), "saved": saved}, lambda _: _page(details, saved))

    gov_session.run(read)


def _page(details: Details, saved: list[str]) -> Iterator[str]:
    revised = f" and amended {units.counted(details.revision, 'time')}" if details.revision else ""
    yield shell.one_line(f"{short(details.id)} in {details.community_name}: {details.title}")
    yield shell.one_line(f"Proposed{revised} by {details.author.name}")
    if details.text.strip():
        yield from ("", *quoted(details.text), "")
    yield from terms(details)
    if details.gate_rule:
        yield from ("  The gate rule:", *quoted(details.gate_rule))
    for file in details.files:
        yield f"  file: {shell.one_line(file.name)} ({units.show_size(file.size)})"
    yield from (f"Saved {path}" for path in saved)
    if details.files and not saved:
        yield f"Save its files: {command('show', short(details.id), '--save', 'DIR')}"
    for remark in details.comments:
        doubt = "from a device that has been revoked, " if remark.revoked else ""
        yield f"\n{units.show_moment(remark.time)}  {doubt}by {shell.one_line(remark.author.name)}"
        yield from quoted(remark.text)
    if details.ballot:
        yield f"\nYour ballot: {shell.one_line(details.ballot.choice)}"
        yield ballot_status(details.ballot)
    yield from next_steps(details)


def terms(proposal: Proposal) -> Iterator[str]:
    rows = [
        ("Status", _stage(proposal)),
        ("Closes", moment(proposal.closes) if proposal.status == "discussion" else ""),
        ("Area", proposal.area or ""),
        ("Ballot", METHODS[proposal.method]),
        *((f"  {number}.", option) for number, option in enumerate(proposal.options, 1)),
        *(("If it passes", change) for change in proposal.changes),
    ]
    yield from indented(shell.table([row for row in rows if row[1]]))


def _stage(proposal: Proposal) -> str:
    match proposal.status:
        case "discussion":
            return f"opens {moment(proposal.opens)}"
        case "open" | "waiting":  # the witnesses have yet to open it, but ballots are taken already
            return f"{'open' if proposal.status == 'open' else 'opening'}, closes {moment(proposal.closes)}"
        case "counting":
            return "being counted"
        case "closed":
            return f"closed {units.show_moment(proposal.closes)}"
        case status:
            return status


def _takes_my_vote(proposal: Proposal) -> bool:
    return proposal.eligible and proposal.status in ("waiting", "open")


def next_steps(proposal: Proposal) -> Iterator[str]:
    name = short(proposal.id)
    if proposal.status == "discussion":
        yield f"\nTo comment: {command('comment', name)} 'TEXT'"
    elif _takes_my_vote(proposal):
        yield f"\n{gov_session.OPEN_BALLOTS}"
        yield f"To {'change your ' * bool(proposal.choice)}vote: {command('vote', name)} {_CHOICES[proposal.method]}"
    elif proposal.status in ("waiting", "open"):
        yield "\nYou have no vote on it: that is for those who were members when it opened."
    elif proposal.status in ("counting", "closed"):
        yield f"\nThe result: {command('result', name)}"


COMMANDS = (list_, show)
