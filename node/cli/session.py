"""Running a command against a home."""

import asyncio
import contextlib
import functools
import logging
import sys
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from node import units
from node.actions import Action, Listing
from node.cli import shell
from node.client import GLANCE, Client
from node.errors import BadInput, Denied, NotFound, Unreachable, file_trouble
from node.home import Home
from node.services.mirror import GetMirrorStatus
from node.services.post import Synced

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

MAX_SHEET = 256 << 10  # bytes
BAR_AFTER = 0.3  # seconds
SMALL = 8 << 20  # bytes; a command that wrote more does not wait to pass it on


def run(work: Callable[[Client], Awaitable[T]], *, agent: str | None = None) -> T:
    async def opened() -> T:
        async with Client.open(shell.chosen_home(), ask_passphrase, agent=agent) as client:
            return await work(client)

    return run_alone(opened())


def home() -> Home:
    return Home(shell.chosen_home(), ask_passphrase)


@functools.cache
def ask_passphrase() -> str | None:
    if not sys.stderr.isatty():
        return None
    typed: str = click.prompt("Passphrase", hide_input=True, err=True)  # read from the terminal, not a pipe
    return typed


def run_alone(work: Coroutine[Any, Any, T], log_level: int = logging.ERROR) -> T:
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter())
    logging.basicConfig(level=log_level, handlers=[handler])
    return asyncio.run(work)


async def within(timeout: float | None, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(timeout):
            return await work
    except TimeoutError:
        raise Unreachable(
            "It did not finish in time.", "Nothing is lost: run it again.", code="timeout"
        ) from None


def call(action: Action[T]) -> T:
    return run(lambda client: call_by_name(client, action))


async def call_by_name(client: Client, action: Action[T]) -> T:
    """For an action that may name someone whose answer to an invitation still waits at our relay."""
    try:
        return await client.call(action)
    except NotFound as error:
        if error.code != "unknown_contact":
            raise
    await catch_up(client)
    return await client.call(action)


def call_afresh(action: Action[T], is_stale: Callable[[T], bool]) -> T:
    """For a reading action whose result says whether mail that waits at our relay could change it."""

    async def work(client: Client) -> T:
        if not is_stale(found := await call_by_name(client, action)):
            return found
        await catch_up(client)
        return await client.call(action)

    return run(work)


async def catch_up(client: Client) -> None:
    """Do for a moment what `serve` would have done, unless it runs. It cannot fail."""
    await client.store.pass_on(GLANCE)


async def pass_on(client: Client, size: int = 0) -> None:
    """Take what was just written to the mirror and our other devices, if that is quick."""
    if size <= SMALL:
        await catch_up(client)
    elif not client.store.is_served and not shell.wants_json():
        shell.note("`passepartout sync` takes it to your mirror and your other devices.")


class _PlainFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        written = datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")
        return f"{written} {shell.plain(shell.one_line(record.message))}"


class Moment(click.ParamType[datetime]):
    name = "when"

    def __init__(self, *, past: bool) -> None:
        self._past = past

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        return units.moment(value, time.time(), past=self._past)


class Seconds(click.ParamType[float]):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        if not 0 < (seconds := units.duration(str(value))) <= 10**9:
            self.fail("give a time above zero, like 30 or 5m.", param, ctx)
        return seconds


def listed(command: F) -> F:
    """Add the options of a listing."""
    since = click.option("--since", type=Moment(past=True), help="Only from then on: 3d, or a date.")
    limit = click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Show at most N.")
    return limit(since(command))


def phrase_file(command: F) -> F:
    """Add the option of a command that needs the root key."""
    said = "Your recovery sheet, or its 24 words; - for standard input."
    return click.option("--phrase-file", required=True, metavar="FILE", help=said)(command)


def acting(default: str) -> Callable[[F], F]:
    """Add `--as`, which gives the name of an agent, or None for the owner."""

    def agent(ctx: click.Context, option: click.Parameter, who: str) -> str | None:
        if who == default == "owner":
            return None
        from node.context import Principal

        if not who.startswith("agent:"):
            raise click.BadParameter("name an agent, like agent:claude.")
        return Principal.agent(who.removeprefix("agent:")).name.removeprefix("agent:")

    said = f"Who acts [{default}]."
    return click.option("--as", "agent", metavar="agent:NAME", default=default, callback=agent, help=said)


def emit_listing(found: Listing[T], render: Callable[[list[T]], Iterable[str]], empty: str) -> None:
    shell.emit(found.items, lambda items: render(items) if items else empty)
    if found.cut:
        shell.note(f"Cut at {len(found.items):,}: there are more. Raise --limit to see them.")


def warn_about(synced: Synced) -> None:
    for trouble in synced.unreachable:
        shell.note(f"Could not fetch mail from {trouble.about}: {trouble.reason}.")


async def warn_if_revoked(client: Client) -> None:
    """A revoked device gets no mail, which looks just like having none."""
    with contextlib.suppress(Denied, Unreachable):
        mirrors = await client.call(GetMirrorStatus(files=False))
        if url := next((each.url for each in mirrors.relays if each.revoked), None):
            shell.note(f"{url} says that this device is revoked, so nobody writes to it or takes its mail.")
            shell.note("`passepartout doctor` says what to do.")


@contextlib.contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, once the work has taken a moment. Call what it gives with the amount done so far."""
    began, bar = time.monotonic(), None

    def advance(done: int) -> None:
        nonlocal bar
        if not bar and sys.stderr.isatty() and time.monotonic() > began + BAR_AFTER:
            shown = shell.plain(shell.one_line(label))[:40]
            bar = stack.enter_context(click.progressbar(length=max(total, 1), label=shown, file=sys.stderr))
        if bar:
            bar.update(done - bar.pos)

    with contextlib.ExitStack() as stack:
        yield advance


def read_sheet(path: str | Path) -> str:
    """What `--phrase-file` names."""
    return read_text(path, MAX_SHEET)


def claim_stdin() -> None:
    if "passepartout.stdin" in (meta := click.get_current_context().meta):
        raise BadInput(
            "Standard input can be read only once.", "Use `-` for one thing, and a file for the other."
        )
    meta["passepartout.stdin"] = True


def read_file(path: str | Path, limit: int, raised: Callable[[bytes], int] = lambda start: 0) -> bytes:
    """A file that the user named, or standard input for `-`. Its start may earn it a limit that is `raised`."""
    if str(path) == "-":
        claim_stdin()
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb") as file:
            data = file.read(limit + 1)
            if len(data) > limit and (limit := max(limit, raised(data))) >= len(data):
                data += file.read(limit + 1 - len(data))
    except OSError as error:
        raise file_trouble(error, f"read {path}") from None
    if len(data) > limit:
        source = "The input" if str(path) == "-" else path
        raise BadInput(
            f"{source} is larger than {units.show_size(limit)}.", "Use a smaller one.", code="too_large"
        )
    return data


def read_text(path: str | Path, limit: int) -> str:
    """Text as editors and shells save it: UTF-8 with or without a mark, or UTF-16 with one."""
    data = read_file(path, limit)
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        source = "The input" if str(path) == "-" else path
        hint = "Convert it to UTF-8. A message can carry any file with --file."
        raise BadInput(f"{source} is not UTF-8 text (at byte {error.start}).", hint) from None


def message_text(argument: str, limit: int) -> str:
    """The text itself, or for `-` standard input less the line ending that closes it."""
    if argument != "-":
        return argument
    return read_text("-", limit).replace("\r\n", "\n").removesuffix("\n")
