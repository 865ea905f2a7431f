"""`gov propose`, `amend`, `withdraw`, `comment`, `list` and `show`."""

import mimetypes
import os
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from node import units
from node.cli import gov_session, saving, session, shell
from node.cli.gov_session import command, from_now, indented, moment, quoted
from node.cli.gov_votes import ballot_status
from node.client import Client
from node.errors import BadInput
from node.ids import short
from node.services import voting
from node.services.voting import Details, File, Proposal

F = TypeVar("F", bound=Callable[..., Any])

MAX_INPUT = 1 << 20  # bytes of text that are read; the node applies the exact limits

_METHODS = {"yes-no": "yes or no", "approval": "approve any of the options", "ranked": "rank the options"}
_CHOICES = {
    "yes-no": "yes|no|abstain",
    "approval": "NUMBER...   (all that you approve of; or none, or abstain)",
    "ranked": "NUMBER...   (best first, like 2 1; 1=2 for equals; or none, or abstain)",
}


def _wording(command: F) -> F:
    """Add the options that `propose` and `amend` share."""
    for option in (
        click.option("--option", "options", multiple=True, metavar="TEXT", help="A choice. Repeatable."),
        click.option("--file", "paths", multiple=True, metavar="FILE", help="Attach a file. Repeatable."),
        click.option("--text", help="The text itself."),
        click.option("--body", metavar="FILE", help="A file with its text, or - for standard input."),
    ):
        command = option(command)
    return command


@click.command(cls=shell.Command, short_help="Put a question, or a change, to a community.")
@click.argument("community")
@click.argument("title")
@_wording
@click.option("--method", type=click.Choice(list(_METHODS)), help="[yes-no; with options, ranked]")
@click.option("--area", metavar="NAME", help="The area whose delegations apply.")
@click.option(
    "--discuss",
    type=gov_session.SpanOrDate(),
    default="0s",
    help="How long before the vote opens, or a date.",
)
@click.option("--closes", type=gov_session.SpanOrDate(), help="How long the vote then lasts, or a date [3d].")
@click.option("--add-member", "add", multiple=True, metavar="WHO", help="Admit a contact. Repeatable.")
@click.option("--remove-member", "remove", multiple=True, metavar="WHO", help="Remove a member. Repeatable.")
@click.option(
    "--witness", "witnesses", multiple=True, metavar="WHO", help="The new witnesses. Name them all."
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change min-duration, turnout, majority, amendment-majority, admission, areas, witnesses or seats.",
)
@click.option("--gate-rule", metavar="FILE", help="Offer this rule to each member's gate.")
def propose(
    community: str,
    title: str,
    body: str | None,
    text: str | None,
    paths: Sequence[str],
    method: voting.Method | None,
    area: str | None,
    discuss: float | datetime,
    closes: float | datetime | None,
    settings: Sequence[str],
    gate_rule: str | None,
    **lists: Any,
) -> None:
    """Put a question to COMMUNITY. One that changes its members, witnesses or rules takes effect if it passes."""
    if closes == 0:
        raise click.BadParameter("give a time above zero, like 3d.", param_hint="--closes")
    asked = voting.Propose(
        community,
        title,
        _text(body, text) or "",
        _files(paths),
        area,
        method=method,
        discuss=from_now(discuss),
        length=None if isinstance(closes, datetime) else closes,
        closes=closes if isinstance(closes, datetime) else None,
        settings=_settings(settings),
        gate_rule=None if gate_rule is None else session.read_text(gate_rule, MAX_INPUT),
        **lists,
    )
    _announce("Proposed", gov_session.call(asked))


@click.command(cls=shell.Command, short_help="Change your proposal before its vote opens.")
@click.argument("proposal", metavar="ID")
@click.option("--title", help="A new title.")
@_wording
@click.option("--no-files", is_flag=True, help="Take its files off.")
@click.option("--discuss", type=gov_session.SpanOrDate(), help="How long from now the vote opens, or a date.")
@click.option(
    "--closes", "length", type=session.Seconds(), metavar="DURATION", help="How long it then lasts."
)
def amend(
    proposal: str,
    title: str | None,
    body: str | None,
    text: str | None,
    paths: Sequence[str],
    options: Sequence[str],
    no_files: bool,
    discuss: float | datetime | None,
    length: float | None,
) -> None:
    """Change a proposal of yours while it is discussed. --option and --file replace all the earlier ones."""
    if no_files and paths:
        raise click.UsageError("Give --file or --no-files, not both.")
    files, opens = (
        _files(paths) if paths or no_files else None,
        None if discuss is None else from_now(discuss),
    )
    asked = voting.Amend(proposal, title, _text(body, text), files, list(options) or None, opens, length)
    if asked == voting.Amend(proposal):
        raise click.UsageError("Say what to change, such as --title or --body.")
    _announce("Amended", gov_session.call(asked))


def _text(body: str | None, text: str | None) -> str | None:
    if body is not None and text is not None:
        raise click.UsageError("Give --body or --text, not both.")
    if body is not None and body != "-" and not os.path.exists(body):  # noqa: PTH110 (never raises)
        raise BadInput(
            f"There is no file {body[:80]!r}.", "--body names a file. --text takes the text itself."
        )
    return text if body is None else session.read_text(body, MAX_INPUT).replace("\r\n", "\n")


def _files(paths: Sequence[str]) -> list[File]:
    files, size = [], 0
    for path in paths:
        data = session.read_file(path, voting.MAX_ATTACHED)
        if (size := size + len(data)) > voting.MAX_ATTACHED:
            said = f"A proposal's files are at most {units.show_size(voting.MAX_ATTACHED)} in all."
            raise BadInput(said, "Attach fewer, or smaller ones.", code="too_large")
        name = "stdin" if path == "-" else os.fsencode(Path(path).name).decode(errors="replace")
        guess, packing = mimetypes.guess_type(name)
        files.append(File(name, data, guess) if guess and not packing else File(name, data))
    return files


def _settings(pairs: Sequence[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or key in settings:
            raise BadInput(f"--set cannot take {pair!r}.", "Give each key once, like --set turnout=25%.")
        settings[key] = value
    return settings


def _announce(verb: str, proposal: Proposal) -> None:
    def render(_: object) -> Iterator[str]:
        yield shell.one_line(f"{verb} {short(proposal.id)} in {proposal.community_name}: {proposal.title}")
        yield from _terms(proposal)
        yield from _next(proposal)

    shell.emit(proposal, render)
    gov_session.warn(proposal.warnings)


@click.command(cls=shell.Command, short_help="Withdraw your proposal.")
@click.argument("proposal", metavar="ID")
def withdraw(proposal: str) -> None:
    """Withdraw a proposal of yours, before its deadline."""

    def render(now: Proposal) -> str:
        if now.status == "withdrawn":
            return f"Withdrew {short(now.id)}."
        return (
            f"Asked to withdraw {short(now.id)}. That holds if it reaches the witnesses before the deadline."
        )

    shell.emit(gov_session.call(voting.Withdraw(proposal)), render)


@click.command(cls=shell.Command, short_help="Say something about a proposal.")
@click.argument("proposal", metavar="ID")
@click.argument("text")
def comment(proposal: str, text: str) -> None:
    """Say something about a proposal to all members. With -, TEXT is standard input."""
    said = f"Your comment is on its way to the members. Read the discussion: {command('show', proposal)}"
    shell.emit(
        gov_session.call(voting.Comment(proposal, session.message_text(text, MAX_INPUT))), lambda _: said
    )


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
    yield from _terms(details)
    if details.gate_rule:
        yield from ("  The gate rule:", *quoted(details.gate_rule))
    for file in details.files:
        yield f"  file: {shell.one_line(file.name)} ({units.show_size(file.size)})"
    yield from (f"Saved {path}" for path in saved)
    if details.files and not saved:
        yield f"Save its files: {command('show', short(details.id), '--save', 'DIR')}"
    for remark in details.comments:
        doubt = "from a device that has been revoked, " if remark.revoked else ""
        yield f"\n{session.local(remark.time)}  {doubt}by {shell.one_line(remark.author.name)}"
        yield from quoted(remark.text)
    if details.ballot:
        yield f"\nYour ballot: {shell.one_line(details.ballot.choice)}"
        yield ballot_status(details.ballot)
    yield from _next(details)


def _terms(proposal: Proposal) -> Iterator[str]:
    rows = [
        ("Status", _stage(proposal)),
        ("Closes", moment(proposal.closes) if proposal.status == "discussion" else ""),
        ("Area", proposal.area or ""),
        ("Ballot", _METHODS[proposal.method]),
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
            return f"closed {session.local(proposal.closes)}"
        case status:
            return status


def _takes_my_vote(proposal: Proposal) -> bool:
    return proposal.eligible and proposal.status in ("waiting", "open")


def _next(proposal: Proposal) -> Iterator[str]:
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


COMMANDS = (propose, list_, show, comment, amend, withdraw)
