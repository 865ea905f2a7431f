"""Where a relay keeps its state, which `relay` and each of its subcommands must be told."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

import click
import platformdirs

from node import extras
from node.errors import BadInput, HomeTrouble
from relay.settings import BadSetting, CannotStart, NoDriver

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

PREFIX = "PASSEPARTOUT_RELAY_"


def option(flag: str, *names: str, **details: Any) -> Callable[[F], F]:
    variable = PREFIX + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, **details)


def place(command: F) -> F:
    """Where the relay's state is, which every command needs."""
    data = option("--data", metavar="DIR", help="The folder of its SQLite file and key.")
    return data(option("--db", metavar="URL", help="Keep everything in PostgreSQL instead.")(command))


def located(data: str | None, db: str | None) -> dict[str, Any]:
    """What was typed counts, before or after a subcommand's name; then the environment; then the default."""
    context = click.get_current_context()
    given = [
        (name, each.params[name], each.get_parameter_source(name))
        for each in (context, context.parent)
        for name in ("db", "data")
        if each and each.params.get(name)
    ]
    typed = {
        name: value for name, value, source in reversed(given) if source and source.name == "COMMANDLINE"
    }
    if len(typed) > 1:
        raise BadInput("A relay keeps its state in one place.", "Give --data or --db, not both.")
    if typed:
        data, db = typed.get("data"), typed.get("db")
    folder = Path(data).expanduser() if data else platformdirs.user_data_path("passepartout-relay") / "relay"
    return {"db": db} if db else {"data": folder}


def run(work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except NoDriver as error:
        raise extras.missing("postgres", error.message) from None
    except BadSetting as error:
        raise BadInput(error.message, error.hint) from None
    except CannotStart as error:
        raise HomeTrouble(error.message, error.hint) from None
