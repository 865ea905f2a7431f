"""`relay`: running a relay, and looking after one."""

import asyncio
import contextlib
import ctypes
import gc
import ipaddress
import logging
import math
import re
import resource
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import Any, TypeVar

import click
import platformdirs

from dag.checkpoint import MAX_COSIGNERS, NotaryKey
from node import extras, units
from node.cli import shell
from node.errors import BadInput, HomeTrouble, NotFound, file_trouble
from relay import backup, notary, report, server, state
from relay.settings import MIN_MESSAGE, MOST_MESSAGE, BadSetting, CannotStart, NoDriver, Settings
from relay.storage import accounts
from relay.transport import Target, Unreachable

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

PREFIX = "PASSEPARTOUT_RELAY_"


class _Parsed(click.ParamType[Any]):
    """A value that a function reads. In an environment variable, spaces or commas set several apart."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value.strip())
        except BadInput as error:
            self.fail(f"{error.message} {error.hint}", param, ctx)
        except (ValueError, Unreachable) as error:
            self.fail(f"{error}.", param, ctx)

    def split_envvar_value(self, rv: str) -> list[str]:
        return rv.replace(",", " ").split()


def _address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:(\[[^]]+\]|[^:]*):)?([0-9]{1,5})", text)
    if not match or int(match[2]) > 65_535:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8470")
    return (match[1] or "127.0.0.1").strip("[]"), int(match[2])


def _url(text: str) -> str:
    if not re.fullmatch(r"https?://[^?#\s]{1,200}", text):
        raise ValueError(f"{text!r} is not a plain http or https URL, such as https://relay.example")
    target = Target.parse(text)
    if not re.fullmatch(r"[\w/.~%-]*", target.path):
        raise ValueError("a relay's path may hold only letters, digits and . _ ~ -")
    return f"{text.partition(':')[0]}://{target.authority}{target.path}".rstrip("/")


def _within(parse: Callable[[str], float], least: float, most: float, span: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        if not least <= (value := parse(text)) <= most:
            raise ValueError(f"it must be {span}")
        return value

    return read


def _token(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._~-]{8,256}", text):
        raise ValueError("a token is 8 to 256 letters, digits and . _ ~ -, so that it fits in a URL")
    return text


def _mirror_quota(text: str) -> float:
    return 0 if text == "0" else _within(units.size, MIN_MESSAGE, 2**52, "0, or at least 4KiB")(text)


_ADDRESS, _URL = _Parsed("HOST:PORT", _address), _Parsed("URL", _url)
_SIZE = _Parsed("SIZE", _within(units.size, MIN_MESSAGE, 2**52, "at least 4KiB"))
_MESSAGE = _Parsed("SIZE", _within(units.size, MIN_MESSAGE, MOST_MESSAGE, "from 4KiB to 64MiB"))
_TIME = _Parsed(
    "DURATION", _within(lambda text: math.ceil(units.duration(text)), 1, 2**32, "from 1s to 100y")
)
_RATE = _Parsed("N", _within(float, 0, 1e9, "0 or more"))
_COUNT = click.IntRange(0)
_NETWORK = _Parsed("CIDR", lambda text: ipaddress.ip_network(text, strict=False))


def _option(flag: str, *names: str, **details: Any) -> Callable[[F], F]:
    variable = PREFIX + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, **details)


def _place(command: F) -> F:
    """Where the relay's state is, which every command needs."""
    data = _option("--data", metavar="DIR", help="The folder of its SQLite file and key.")
    return data(_option("--db", metavar="URL", help="Keep everything in PostgreSQL instead.")(command))


def _located(data: str | None, db: str | None) -> dict[str, Any]:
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


def _run(work: Coroutine[Any, Any, T]) -> T:
    try:
        return asyncio.run(work)
    except NoDriver as error:
        raise extras.missing("postgres", error.message) from None
    except BadSetting as error:
        raise BadInput(error.message, error.hint) from None
    except CannotStart as error:
        raise HomeTrouble(error.message, error.hint) from None


@click.group(
    cls=shell.Group,
    invoke_without_command=True,
    epilog=f"Each option is also an environment variable: --max-message is {PREFIX}MAX_MESSAGE.",
)
@_option("--listen", type=_ADDRESS, default="127.0.0.1:8470", help="[127.0.0.1:8470; port 0 picks one]")
@_option("--url", type=_URL, help="How others reach it. [where it listens]")
@_place
@_option("--cosigner", "cosigners", type=_URL, multiple=True, help="A relay that cosigns our log.")
@_option("--cosign-for", type=_Parsed("KEY", NotaryKey.parse), multiple=True, help="Cosign only these. [any]")
@_option("--quota", type=_SIZE, help="Mail waiting for one account. [256MiB]")
@_option("--capacity", type=_SIZE, help="Mail and mirrors in all; mirrors get half. [20GiB]")
@_option(
    "--mirror-quota", type=_Parsed("SIZE", _mirror_quota), help="One person's mirror. [--quota; 0: keep none]"
)
@_option("--mirror-retention", type=_TIME, help="How long an unused mirror is kept. [365d]")
@_option("--max-message", type=_MESSAGE, help="The largest message. [16MiB]")
@_option("--retention", type=_TIME, help="How long mail waits. [30d]")
@_option("--rate", type=_RATE, help="Requests a second from one IP address. [100; 0: any]")
@_option("--connections", type=_COUNT, metavar="N", help="Open at once from one IP address. [256; 0: any]")
@_option("--max-accounts", type=_COUNT, metavar="N", help="Enrol no more than this. [100000]")
@_option(
    "--registration", type=click.Choice(["open", "token"]), help="Who may enrol. [token, if one is given]"
)
@_option(
    "--token", "tokens", type=_Parsed("TOKEN", _token), multiple=True, help="A secret that lets one enrol."
)
@_option(
    "--trusted-proxy", "trusted_proxies", type=_NETWORK, multiple=True, help="Believe its X-Forwarded-For."
)
@_option("--metrics-listen", type=_ADDRESS, help="Serve Prometheus metrics here.")
@_option("--log-level", type=click.Choice(["info", "warning", "error"]), default="info", help="[info]")
def relay(
    data: str | None,
    db: str | None,
    registration: str | None,
    log_level: str,
    **given: Any,
) -> None:
    """Run a relay: hold encrypted mail for people who are away, and time-stamp hashes."""
    if click.get_current_context().invoked_subcommand:
        return
    if registration == "token" and not given["tokens"]:
        hint = f"Set {PREFIX}TOKEN, or give --token. `openssl rand -hex 16` makes a good one."
        raise BadInput("Registration by token needs a token.", hint)
    if registration == "open":
        given["tokens"] = ()
    if len(given["cosigners"]) >= MAX_COSIGNERS:
        raise BadInput("There are too many cosigners.", f"Give at most {MAX_COSIGNERS - 1}.")
    chosen = {name: value for name, value in given.items() if value is not None}
    _open_more_files()
    _tune_memory()
    with _logging(log_level):
        _run(_serve(Settings(**chosen, **_located(data, db))))


async def _serve(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server.running(settings) as running:
        ready = {"url": running.url, "did": running.did, "notary_key": running.notary_key}
        shell.emit(ready, lambda ready: f"ready {ready['url']}")
        if running.new and sys.stderr.isatty():
            place = "the database" if settings.db else settings.data
            shell.note(
                f"This relay is new, with its key in {place}. `passepartout relay backup` keeps a copy."
            )
            shell.note(
                f"To use it: passepartout init --name NAME --relay {running.url}"
                + "#TOKEN" * bool(settings.tokens)
            )
        await stop.wait()


@contextlib.contextmanager
def _logging(level: str) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(report.JsonLines())
    logging.getLogger().addHandler(handler)
    report.logger.setLevel(level.upper())
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)


def _tune_memory() -> None:
    gc.freeze()  # what was imported never becomes garbage, and the collector need not look at it again
    gc.set_threshold(10_000)  # more than the requests in hand hold, so that most die unexamined
    # Left to itself, glibc keeps the buffers of the largest message it has seen, once for each thread.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 1 << 20)
        mallopt(trim_threshold, 4 << 20)


def _open_more_files() -> None:
    """Each socket is a file, and shells allow few."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (2 * server.MAX_CONNECTIONS, hard, 10_240):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
            return


@relay.command()
@_place
@click.option(
    "--limit", type=click.IntRange(0, 10**6), default=20, metavar="N", help="Accounts to list. [20]"
)
def usage(data: str | None, db: str | None, limit: int) -> None:
    """Show what the relay holds, and for whom the most."""

    async def survey(settings: Settings) -> dict[str, Any]:
        async with state.opened(settings, create=False) as storage:
            totals, largest = (
                await storage.survey(accounts.totals),
                await storage.survey(accounts.usage, limit),
            )
        listed = [each._asdict() | {"enrolled": units.when(each.enrolled)} for each in largest]
        return totals._asdict() | {"largest": listed}

    def render(found: dict[str, Any]) -> Iterator[str]:
        yield f"{_holdings(found)}."
        rows = [
            [
                units.show_size(e["bytes"]),
                units.counted(e["messages"], "message"),
                f"mirror {units.show_size(e['mirror_bytes'])}" * bool(e["mirror_bytes"]),
                "banned" * e["banned"],
                e["did"],
            ]
            for e in found["largest"]
        ]
        yield from shell.table(rows)
        if len(rows) < found["accounts"]:
            yield f"These are the largest {len(rows)}; --limit shows more."

    shell.emit(_run(survey(Settings(**_located(data, db)))), render)


@relay.command(short_help="Stop serving an account, or serve it again.")
@_place
@click.argument("did")
@click.option("--purge", is_flag=True, help="Also delete its waiting mail and its mirror.")
@click.option("--undo", is_flag=True, help="Lift the ban.")
def ban(data: str | None, db: str | None, did: str, purge: bool, undo: bool) -> None:
    """Stop serving an account, named by its DID, one of its addresses, or the DID of its mirror's owner."""
    if purge and undo:
        raise BadInput("--purge and --undo do not go together.", "Give one of them.")

    async def change(settings: Settings) -> str | None:
        async with state.opened(settings, create=False) as storage:
            return await storage.run(accounts.ban, did.strip(), banned=not undo, purge=purge)

    if not did.isascii() or not (account := _run(change(Settings(**_located(data, db))))):
        raise NotFound(
            "The relay has no such account or address.", "`passepartout relay usage` lists accounts."
        )
    words = f"Lifted the ban on {account}." if undo else f"Banned {account}. Add --undo to lift it."
    shell.emit({"did": account, "banned": not undo}, lambda _: words)


@relay.command("backup")
@_place
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    required=True,
    metavar="FILE",
    help="Where to write it, or -. Only an earlier backup is replaced.",
)
def back_up(data: str | None, db: str | None, output: Path) -> None:
    """Copy the relay, running or not, into one file. It holds the relay's secret key."""
    settings = Settings(**_located(data, db))
    if str(output) in ("-", "/dev/stdout"):
        _pour_backup(settings)
        return
    totals = _run(backup.back_up(settings, output))._asdict()
    words = f"Wrote {output}: {_holdings(totals)}. It holds the relay's secret key; keep it private."
    shell.emit(totals | {"file": str(output)}, lambda _: words)


def _pour_backup(settings: Settings) -> None:
    if sys.stdout.isatty():
        raise BadInput("A backup is not for a terminal.", "Name a file, or pipe it.")
    with _scratch_file() as file:
        totals = _run(backup.back_up(settings, file))._asdict()
        with file.open("rb") as source:
            while piece := source.read(1 << 20):
                shell.pour(piece)
    shell.note(f"Wrote {_holdings(totals)}. It holds the relay's secret key; keep it private.")


@contextlib.contextmanager
def _scratch_file() -> Iterator[Path]:
    """SQLite cannot use a pipe, so a backup passes through a private folder."""
    try:
        with tempfile.TemporaryDirectory(prefix="passepartout-") as folder:
            yield Path(folder) / "backup"
    except OSError as error:
        raise file_trouble(error, f"pass the backup through {tempfile.gettempdir()}") from None


@relay.command()
@_place
@click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path))
def restore(data: str | None, db: str | None, file: Path) -> None:
    """Fill an empty folder or database from a backup. FILE may be - for standard input."""
    settings = Settings(**_located(data, db))
    with contextlib.ExitStack() as stack:
        if str(file) == "-":
            with (file := stack.enter_context(_scratch_file())).open("wb") as copy:
                shutil.copyfileobj(sys.stdin.buffer, copy)
        totals, urls = _run(backup.restore(settings, file))._asdict(), backup.urls_in(file)
    where = f", at the URL that its users' addresses name: {' or '.join(urls)}" * bool(urls)
    words = [
        f"Restored {_holdings(totals)}.",
        f"Start the relay with the options that it had{where}",
        "Its notary begins a new log under the same key.",
    ]
    shell.emit(totals, lambda _: words)


@relay.command("new-log", short_help="Start the notary's log afresh.")
@_place
def new_log(data: str | None, db: str | None) -> None:
    """Start the notary's log afresh, after putting the database back in time by other means."""

    async def begin(settings: Settings) -> None:
        async with state.opened(settings, create=False) as storage:
            await notary.begin_log(storage, replace=True)

    _run(begin(Settings(**_located(data, db))))
    shell.emit({"size": 0}, lambda _: "The notary has a new log. Stamps from the old one still verify.")


def _holdings(totals: dict[str, Any]) -> str:
    mail = f"{units.counted(totals['messages'], 'message')} ({units.show_size(totals['bytes'])})"
    mirrors = f", {units.counted(totals['mirrors'], 'mirror')} ({units.show_size(totals['mirror_bytes'])})"
    return f"{units.counted(totals['accounts'], 'account')}, {mail}{mirrors * bool(totals['mirrors'])}"
