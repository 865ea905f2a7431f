"""`gate allow`, `gate forbid`, `gate rule` and `gate snapshot`."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import click
import msgspec

from node.cli import session, shell
from node.errors import BadInput
from node.gate import Snapshot
from node.services.gate import rules

MAX_FORM = 64 << 10  # bytes
MAX_SNAPSHOT_FILE = 8 << 20  # bytes read; the node applies the exact limit
NOTES = ("memex.search", "memex.context", "memex.read", "memex.backlinks")


def _things(command: Callable[..., Any]) -> Callable[..., Any]:
    said = "Searching and reading the notes in your memex."
    command = click.option("--notes", is_flag=True, help=said)(command)
    for name, metavar, said in (
        ("--action", "NAME", "One of the node's actions, or 'store.*' for a group."),
        ("--host", "NAME", "A host, or *.example.org for all below it."),
        ("--write", "DIR", "Writing a file, or anything in a folder."),
        ("--read", "DIR", "Reading a file, or anything in a folder."),
        ("--command", "PREFIX", "Commands that start with these whole words."),
    ):
        command = click.option(name, metavar=metavar, multiple=True, help=said)(command)
    return click.argument("principal")(command)


@click.command(cls=shell.Command)
@_things
def allow(principal: str, notes: bool, **given: tuple[str, ...]) -> None:
    """Permit PRINCIPAL a command, folder, host or action, at once.

    PRINCIPAL is agent:NAME, `agent` for every agent, or a group. Each option may be repeated.
    """
    _everyday("permit", principal, given, notes)


@click.command(cls=shell.Command)
@_things
def forbid(principal: str, notes: bool, **given: tuple[str, ...]) -> None:
    """Forbid PRINCIPAL a command, folder, host or action, at once. No permit lifts that.

    PRINCIPAL is agent:NAME, `agent` for every agent, or a group. Each option may be repeated.
    """
    _everyday("forbid", principal, given, notes)


def _everyday(
    kind: Literal["permit", "forbid"], who: str, given: dict[str, tuple[str, ...]], notes: bool
) -> None:
    things: list[rules.Thing] = [("command", (prefix.strip(),)) for prefix in given["command"]]
    things += [("read", _spellings(path)) for path in given["read"]]
    things += [("write", _spellings(path)) for path in given["write"]]
    things += [("host", (host.strip().lower(),)) for host in given["host"]]
    things += [("action", (name.strip(),)) for name in given["action"]]
    things += [("action", NOTES)] if notes else []
    if not things:
        raise click.UsageError("Give --command, --read, --write, --host, --action or --notes.")
    if len(things) > rules.MAX_THINGS:
        raise BadInput(
            f"That names {len(things):,} things, and the limit is {rules.MAX_THINGS:,} at a time.",
            "Give them in several commands, or name a folder that holds them.",
            code="too_large",
        )
    report(session.call(rules.AddEveryday(kind, who, things)))
    for path in dict.fromkeys(_spellings(path)[0] for path in (*given["read"], *given["write"])):
        if not os.path.lexists(path):  # a forbid with a slip in it protects nothing
            shell.note(shell.one_line(f"Warning: there is no {path} yet. Is it spelt rightly?"))


def _spellings(typed: str) -> tuple[str, ...]:
    """A path is judged both as typed and as resolved, so a rule names both."""
    if not typed:
        raise click.UsageError("A folder's name is empty; write . for this one.")
    path = Path(os.path.expanduser(typed)).absolute()  # noqa: PTH111 (`Path` raises for an unknown user)
    real = os.path.realpath(path)
    return (real,) if ".." in path.parts or str(path) == real else (str(path), real)


def report(amended: rules.Amended, otherwise: str = "") -> None:
    lines = [f"Added {rule.name}: {rule.reason}" for rule in amended.added]
    lines += [f"Removed {rule.name}: {rule.reason}" for rule in amended.removed]
    unnamed = "That is now in force." if amended.changed else "That is already in force."
    shell.emit(amended, lambda _: lines or otherwise or unnamed)
    for permit, other in amended.overruled.items():
        shell.note(f"The rule {other} denies what {permit} names, and no permit lifts a denial.")
    if not amended.in_file:
        path = session.home().policy
        shell.note(f"{path} could not take this change. Make it there too, or `gate apply` will undo it.")


@click.group(cls=shell.Group)
def rule() -> None:
    """Add, list or remove single rules."""


@rule.command("add")
@click.argument("form")
@click.option(
    "--domain", metavar="TITLE", help="The heading that it goes under; otherwise it meets every action."
)
def add(form: str, domain: str | None) -> None:
    """Put FORM, or standard input for -, in force. A boundary is proved first."""
    report(session.call(rules.AddRule(session.message_text(form, MAX_FORM), domain)))


@rule.command("list")
@click.option("--forms", is_flag=True, help="Show each rule in full.")
def list_(forms: bool) -> None:
    """List the rules in force."""

    def lines(found: list[rules.ListedRule]) -> list[str]:
        if forms:
            return [each.form for each in found]
        return shell.table([(each.domain, each.kind, each.name, each.reason) for each in found])

    shell.emit(session.call(rules.ListRules()), lines)


@rule.command("remove")
@click.argument("name")
def remove(name: str) -> None:
    """Take the rule NAME out of force, and out of the policy's file."""
    report(session.call(rules.RemoveRule(name)))


@click.command(cls=shell.Command)
@click.argument("file", required=False)
def snapshot(file: str | None) -> None:
    """Show or replace the envelopes, roles and relations.

    FILE, which is JSON, takes the place of those in force.
    """
    if file is None:
        found = session.call(rules.ReadSnapshot())
    else:
        try:
            given = msgspec.json.decode(session.read_text(file, MAX_SNAPSHOT_FILE), type=Snapshot)
        except msgspec.DecodeError as error:
            hint = 'Write it like {"envelopes": {"MODEL": {"PARAMETER": {"low": "0", "high": "1.5"}}}}.'
            raise BadInput(f"{file} is not a snapshot: {error}.", hint) from None
        found = session.call(rules.ApproveSnapshot(given.envelopes, given.roles, given.relations))
    shell.emit(
        found, lambda _: shell.table(rows) if (rows := list(_rows(found))) else "The snapshot is empty."
    )


def _rows(found: Snapshot) -> Iterator[tuple[str, str, str]]:
    for model, ranges in found.envelopes.items():
        yield from (("envelope", model, f"{name} {allowed}") for name, allowed in ranges.items())
    for principal, roles in found.roles.items():
        yield "roles", principal, ", ".join(roles)
    for relation, links in found.relations.items():
        yield from ((relation, source, ", ".join(targets)) for source, targets in links.items())
