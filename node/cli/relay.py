"""`relay`: running one. `relay_care` has its subcommands."""

import asyncio
import contextlib
import ctypes
import gc
import ipaddress
import logging
import math
import re
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

from dag.checkpoint import MAX_COSIGNERS, NotaryKey
from node import units
from node.cli import relay_care, shell
from node.cli.relay_place import PREFIX, located, option, place, run
from node.errors import BadInput
from relay import report, server
from relay.settings import MIN_MESSAGE, MOST_MESSAGE, Settings
from relay.transport import Target, Unreachable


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


@click.group(
    cls=shell.Group,
    invoke_without_command=True,
    epilog=f"Each option is also an environment variable: --max-message is {PREFIX}MAX_MESSAGE.",
)
@option("--listen", type=_ADDRESS, default="127.0.0.1:8470", help="[127.0.0.1:8470; port 0 picks one]")
@option("--url", type=_URL, help="How others reach it. [where it listens]")
@place
@option("--cosigner", "cosigners", type=_URL, multiple=True, help="A relay that cosigns our log.")
@option("--cosign-for", type=_Parsed("KEY", NotaryKey.parse), multiple=True, help="Cosign only these. [any]")
@option("--quota", type=_SIZE, help="Mail waiting for one account. [256MiB]")
@option("--capacity", type=_SIZE, help="Mail and mirrors in all; mirrors get half. [20GiB]")
@option(
    "--mirror-quota", type=_Parsed("SIZE", _mirror_quota), help="One person's mirror. [--quota; 0: keep none]"
)
@option("--mirror-retention", type=_TIME, help="How long an unused mirror is kept. [365d]")
@option("--max-message", type=_MESSAGE, help="The largest message. [16MiB]")
@option("--retention", type=_TIME, help="How long mail waits. [30d]")
@option("--rate", type=_RATE, help="Requests a second from one IP address. [100; 0: any]")
@option("--connections", type=_COUNT, metavar="N", help="Open at once from one IP address. [256; 0: any]")
@option("--max-accounts", type=_COUNT, metavar="N", help="Enrol no more than this. [100000]")
@option(
    "--registration", type=click.Choice(["open", "token"]), help="Who may enrol. [token, if one is given]"
)
@option(
    "--token", "tokens", type=_Parsed("TOKEN", _token), multiple=True, help="A secret that lets one enrol."
)
@option(
    "--trusted-proxy", "trusted_proxies", type=_NETWORK, multiple=True, help="Believe its X-Forwarded-For."
)
@option("--metrics-listen", type=_ADDRESS, help="Serve Prometheus metrics here.")
@option("--log-level", type=click.Choice(["info", "warning", "error"]), default="info", help="[info]")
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
        run(_serve(Settings(**chosen, **located(data, db))))


for each in relay_care.COMMANDS:
    relay.add_command(each)


async def _serve(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server.running(settings) as running:
        ready = {"url": running.url, "did": running.did, "notary_key": running.notary_key}
        shell.emit(ready, lambda ready: f"ready {ready['url']}")
        if running.new and sys.stderr.isatty():
            where = "the database" if settings.db else settings.data
            shell.note(
                f"This relay is new, with its key in {where}. `passepartout relay backup` keeps a copy."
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
