"""`call`, and any action as a command. Its declaration gives the arguments, the flags and the help."""

import functools
import inspect
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import click
import msgspec

from node.actions import Declaration, Listing, Service
from node.catalogue import Entry, plain
from node.cli import call_flags, session, shell
from node.registry import Registry


class ActionCommand(shell.Command):
    def __init__(self, name: str, declared: Declaration) -> None:
        self._entry = Entry(declared)
        self._fields = call_flags.fields(declared.arguments)
        super().__init__(
            name,
            params=[field.parameter for field in self._fields],
            callback=self._run,
            help=self._entry.help,
            epilog=f"The gate judges this as {declared.name}, with the effect {declared.effect}.",
        )
        session.acting("owner")(self)

    def _run(self, agent: str | None, **values: Any) -> None:
        action = self._entry.action(call_flags.given(self._fields, values))
        result = session.run(lambda client: client.call(action), agent=agent)
        if isinstance(result, bytes) and not (shell.wants_json() or sys.stdout.isatty()):
            shell.pour(result)
        elif isinstance(result, Listing):
            session.emit_listing(Listing(plain(result.items), result.cut), _lines, "None.")
        else:
            shell.emit(plain(result), _lines)


def _lines(value: Any) -> Iterator[str]:
    """Records as a table, one record as a line for each field, and anything else as it is."""
    match value:
        case [dict(), *_] if all(isinstance(each, dict) for each in value):
            columns = list({key: None for each in value for key in each})
            rows = ([_word(each.get(key)) for key in columns] for each in value)
            yield from shell.table([[key.upper() for key in columns], *rows])
        case list():
            yield from (shell.one_line(_word(each)) for each in value)
        case dict():
            yield from shell.table([(key, _word(each)) for key, each in value.items()])
        case str():
            yield value
        case _ if value is not None:
            yield _word(value)


def _word(value: Any) -> str:
    match value:
        case None | []:
            return "-"
        case bool():
            return "yes" if value else "no"
        case str():
            return value
        case list() if all(isinstance(each, str) for each in value):
            return ", ".join(value)
    return msgspec.json.encode(value).decode()


def _callable(actions: Iterable[Declaration]) -> dict[str, Declaration]:
    """Only a peer's message can ask for an inbound action."""
    return {each.name: each for each in actions if each.effect != "inbound"}


def commands_of(services: Iterable[Service]) -> dict[str, click.Command]:
    """A group for the first word of each action's name, with a command for the rest of it."""
    commands: dict[str, click.Command] = {}
    for service in services:
        for name, declared in _callable(service.actions).items():
            first, _, rest = name.partition(".")
            if declared.effect in ("upkeep", "connect") or declared.arguments.PLUMBING:
                continue
            if not rest:
                commands.setdefault(first, ActionCommand(first, declared))
                continue
            about = inspect.cleandoc(getattr(sys.modules.get(service.package), "__doc__", None) or "")
            group = commands.setdefault(first, shell.Group(first, help=about, invoke_without_command=True))
            if isinstance(group, click.Group):
                group.callback = shell.help_if_alone
                group.add_command(ActionCommand(rest, declared))
    return commands


class _Actions(shell.Group):
    @functools.cached_property
    def _actions(self) -> dict[str, Declaration]:
        return _callable(Registry.installed().actions.values())

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._actions)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return ActionCommand(cmd_name, self._actions[cmd_name]) if cmd_name in self._actions else None

    def summary(self, ctx: click.Context, name: str) -> str:
        return Entry(self._actions[name]).summary


call = _Actions(
    "call",
    callback=shell.help_if_alone,
    invoke_without_command=True,
    subcommand_metavar="ACTION [ARGS]...",
    help="""Do any one action by its name, as the HTTP API, the REPL and MCP do.

    What an action requires are its arguments, and the rest are its options.

    \b
    passepartout call message.log Ben --limit 5
    passepartout call memex.search tides --as agent:claude
    """,
)
