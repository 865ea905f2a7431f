"""`memex remember`, and `memex memory`."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
import msgspec

from dag import files
from node import lisp, units
from node.actions import Action
from node.cli import session, shell
from node.errors import BadInput, file_trouble
from node.services.agent import RunProcedure
from node.services.memex import memory as service

T = TypeVar("T")

_ALL = 10**9
_SAID = {
    "NEW": "Remembered",
    "UPDATE": "Updated",
    "RELATED": "Remembered, and linked to a related memory",
    "CONFLICT": "Remembered, but it contradicts another memory. Both are kept",
    "IGNORE": "That is known already",
}


def _agent_option(flag: str, said: str) -> Callable[[T], T]:
    def name(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
        return value and value.removeprefix("agent:")

    option: Callable[[Any], Any] = click.option(flag, "agent", metavar="agent:NAME", callback=name, help=said)
    return option


_acting = _agent_option("--as", "Act as this agent, under its rules.")


def _call(action: Action[T], agent: str | None) -> T:
    return session.run(lambda client: client.call(action), agent=agent)


@click.command(cls=shell.Command)
@click.argument("text")
@click.option(
    "--to", type=click.Path(dir_okay=False), help="The Org file.  [default: memory.org among your notes]"
)
@click.option("--kind", type=click.Choice(get_args(service.Told)), help="If not given, it is guessed.")
@click.option("--working", is_flag=True, help="Keep it only for as long as it is used.")
@click.option("--no-model", is_flag=True, help="Compare it with older memories by its words alone.")
@_acting
def remember(
    text: str, to: str | None, kind: service.Told | None, working: bool, no_model: bool, agent: str | None
) -> None:
    """Remember TEXT (- for standard input), unless it is known already."""
    file = None if to is None else str(Path(to).expanduser().absolute())
    action = service.Remember(
        session.message_text(text, 4 * service.MAX_TEXT), file, kind, working, not no_model
    )
    shell.emit(_call(action, agent), _remembered)


def _remembered(made: service.Remembered) -> Iterator[str]:
    new, other = made.memory, made.other
    place = (
        f", at {new.file}:{new.line}"
        if new.file
        else f", in {'the home' if new.stage == 'durable' else 'working memory'}"
    )
    yield f"{made.route}: {_SAID[made.route]}{shell.one_line(place)} ({new.kind}, {new.id})."
    if shown := new if made.route == "IGNORE" else other:
        yield f"{'It was' if made.route == 'UPDATE' else 'See'}: {shell.one_line(shown.text)}"
    if other and made.route == "CONFLICT":
        yield f"If that one is wrong: passepartout memex memory forget {shell.one_line(other.id)}"


@click.group(cls=shell.Group)
def memory() -> None:
    """List, forget or export memories; teach and run procedures."""


@memory.command("list", cls=shell.Command)
@click.argument("query", default="")
@click.option("--kind", type=click.Choice(get_args(service.Kind)))
@click.option("--limit", type=click.IntRange(1, _ALL), default=_ALL, metavar="N", help="Show at most N.")
@_acting
def list_(query: str, kind: service.Kind | None, limit: int, agent: str | None) -> None:
    """Recall what is remembered about QUERY, best first; or everything."""
    shell.emit(_call(service.Recall(query, kind, limit), agent), _listed)


@memory.command(cls=shell.Command)
@click.argument("agent", metavar="agent:NAME")
def inspect(agent: str) -> None:
    """List all that an agent remembers, even what is withheld from it."""
    shell.emit(session.call(service.InspectMemory(agent.removeprefix("agent:"))), _listed)


def _listed(memories: list[service.Memory]) -> list[str]:
    def text(each: service.Memory) -> str:
        if each.procedure:
            return f"{each.procedure.name}: {each.text} {each.procedure.template}"
        return each.text + (" (disputed)" if each.conflicts else "")

    rows = [[each.id, each.stage, each.kind, text(each)] for each in memories]
    return shell.table(rows) if rows else ["Nothing is remembered."]


@memory.command(cls=shell.Command)
@click.argument("key", metavar="ID")
def forget(key: str) -> None:
    """Take one memory away, yours or an agent's. Its text stays in the history."""
    shell.emit(session.call(service.Forget(key)), lambda gone: f"Forgot: {shell.one_line(gone.text)}")


@memory.command(cls=shell.Command)
@click.argument("name")
@click.argument("purpose")
@click.argument("template")
@_acting
def teach(name: str, purpose: str, template: str, agent: str | None) -> None:
    """Remember a procedure. TEMPLATE is like '(fn (who) (message.send who "Running late"))'."""
    action = service.Teach(name, purpose, session.message_text(template, 4 * service.MAX_TEXT))
    shell.emit(_call(action, agent), _remembered)


@memory.command(cls=shell.Command)
@click.argument("name")
@click.argument("arguments", nargs=-1)
@_acting
def run(name: str, arguments: tuple[str, ...], agent: str | None) -> None:
    """Run a remembered procedure. Each of the ARGUMENTS is text."""
    shell.emit(_call(RunProcedure(name, list(arguments)), agent), lisp.show)


@memory.command(cls=shell.Command)
@session.listed
def history(limit: int | None, since: datetime | None) -> None:
    """List every change to durable memory."""

    def row(each: service.Happened) -> list[str]:
        change = each.change
        was = f" (was: {change.before})" if change.before else ""
        return [units.show_moment(each.time), each.who, change.what, change.id[:8], change.text + was]

    found = session.call(service.ReadHistory(limit, since))
    session.emit_listing(
        found, lambda rows: shell.table(list(map(row, rows))), "Nothing has been remembered."
    )


@memory.command(cls=shell.Command)
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_agent_option("--of", "Only this agent's.")
@click.option("--since", type=session.Moment(past=True), help="Only from then on: 3d, or a date.")
def export(file: Path, agent: str | None, since: datetime | None) -> None:
    """Write the agents' good answers to a new FILE, as JSON lines to train a model on."""
    found = session.call(service.ExportSamples(agent, since))
    try:
        files.create_secret(file, msgspec.json.Encoder().encode_lines(found.samples))
    except OSError as error:
        raise file_trouble(error, f"write {file}") from None
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in found.left_out.items()) or "none"
    said = (
        f"Wrote {len(found.samples):,} samples to {file}. Left out: {reasons}. Read it before you share it."
    )
    shell.emit({"file": str(file), "samples": len(found.samples), "left_out": found.left_out}, lambda _: said)


@memory.command(cls=shell.Command)
@_agent_option("--of", "Erase this agent's memory, not yours.")
@click.option("--history", "with_history", is_flag=True, help="Erase its history and its samples too.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def reset(agent: str | None, with_history: bool, yes: bool) -> None:
    """Erase the memory that is in the home. Your notes, memory.org among them, are left alone."""
    whose = "your" if agent is None else f"agent:{shell.plain(agent)}'s"
    if not (yes or (shell.interactive() and click.confirm(f"Erase {whose} memory?", err=True))):
        raise BadInput("Nothing was erased.", "It cannot be undone. If you mean it, add --yes.")
    erased = session.call(service.ResetMemory(agent, with_history))
    said = f"Erased {erased.working:,} working and {erased.durable:,} durable memories"
    shell.emit(erased, lambda _: f"{said}, and {erased.history:,} entries of history.")
