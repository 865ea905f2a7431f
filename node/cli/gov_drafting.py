"""`gov propose`, `amend`, `withdraw` and `comment`."""

import mimetypes
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from node import units
from node.cli import gov_session, session, shell
from node.cli.gov_proposals import METHODS, next_steps, terms
from node.cli.gov_session import command, from_now
from node.errors import BadInput
from node.ids import short
from node.services import voting
from node.services.voting import File, Proposal

F = TypeVar("F", bound=Callable[..., Any])

MAX_INPUT = 1 << 20  # bytes of text that are read; the node applies the exact limits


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
@click.option("--method", type=click.Choice(list(METHODS)), help="[yes-no; with options, ranked]")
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
        yield from terms(proposal)
        yield from next_steps(proposal)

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


COMMANDS = (propose, comment, amend, withdraw)
