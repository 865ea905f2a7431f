"""What the `gov` commands share: hearing the news before acting, their times, and their turns of phrase."""

import contextlib
import shlex
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

import click

from node import units
from node.actions import Action
from node.cli import session, shell
from node.client import GLANCE, Client
from node.errors import BadInput
from node.services.post import Sync
from node.services.voting import Person

T = TypeVar("T")

NAMED = 8  # people in one sentence; the rest are counted
OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)
NO_COMMUNITY = (
    "You are in no community. Found one with `passepartout gov create NAME`, or `join` a link to one.",
    "A link lets you in once its inviter has been online. If they have, ask them: it was used, or had ended.",
)
OPEN_BALLOTS = "Ballots are not secret: every member sees how you vote, and whom you trust with your vote."


def run(work: Callable[[Client], Awaitable[T]]) -> T:
    """Fetch mail first, for most members run nothing else. With no relay in reach, the work goes on without."""

    async def informed(client: Client) -> T:
        session.warn_about(await client.call(Sync(hurry=False, patience=GLANCE)))
        return await work(client)

    return session.run(informed)


def call(action: Action[T]) -> T:
    return run(lambda client: client.call(action))


class Span(click.ParamType[float]):
    """Seconds, which may be none."""

    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if (seconds := units.duration(str(value))) > 10**9:
            self.fail("it is too long.", param, ctx)
        return seconds


class SpanOrDate(Span):
    name = "when"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        with contextlib.suppress(BadInput):
            return super().convert(value, param, ctx)
        if (date := units.moment(value, time.time())).timestamp() <= time.time():
            self.fail(f"{units.show_moment(date)} has passed.", param, ctx)
        return date


def from_now(when: float | datetime) -> float:
    return max(0, when.timestamp() - time.time()) if isinstance(when, datetime) else when


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        shell.note(shell.one_line(f"Warning: {warning}"))


def command(*words: str) -> str:
    """One to type, whatever the names in it."""
    return shlex.join(["passepartout", "gov", *map(shell.one_line, words)])


def moment(when: datetime) -> str:
    """Such as `2027-01-31 09:00 (in 3 days)`."""
    ahead = when.timestamp() - time.time()
    span = units.show_duration(abs(ahead))
    return f"{units.show_moment(when)} ({f'in {span}' if ahead > 0 else f'{span} ago'})"


def share(fraction: str) -> str:
    percent = Fraction(fraction) * 100
    return f"{percent}%" if percent.denominator == 1 else fraction


def names(people: Iterable[Person], most: int = NAMED) -> str:
    called = [shell.one_line(person.name) for person in people]
    if len(called) > most:
        called[most - 1 :] = [f"{len(called) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(called[:-1]), *called[-1:]]))


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def quoted(text: str) -> Iterator[str]:
    """Behind a bar, so that none of it can pass for our words."""
    return (f"  | {line}" for line in text.replace("\r\n", "\n").strip("\n").split("\n"))
