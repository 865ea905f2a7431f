"""`testnet`: a network on this machine, to test against."""

import contextlib
import shlex
import signal
import time
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import click

from node import units
from node.actions import Listing
from node.cli import session, shell
from node.errors import file_trouble
from node.testnet import lifecycle, people, plan
from node.testnet.logs import Line, Logs

FOLLOW_EVERY = 0.1  # seconds

_folder = click.option(
    "--dir",
    "folder",
    required=True,
    envvar="PASSEPARTOUT_TESTNET",
    metavar="DIR",
    type=click.Path(file_okay=False),
    callback=lambda ctx, option, text: Path(text).expanduser().resolve(),
    help="The testnet's folder [PASSEPARTOUT_TESTNET].",
)
_allowed = click.option(
    "--allow-host",
    "allowed",
    multiple=True,
    metavar="HOST",
    help="Let the nodes post to an agent at this private address. Repeatable.",
)
_nodes = click.option(
    "--nodes", type=click.IntRange(1, plan.MAX_NODES), metavar="N", help=f"How many people [{plan.NODES}]."
)


@shell.menu(shell.Group)
def testnet() -> None:
    """Run a local network of nodes and relays to test against."""


@testnet.command()
@_folder
@_nodes
@click.option(
    "--relays", type=click.IntRange(1, plan.MAX_RELAYS), metavar="N", help=f"How many relays [{plan.RELAYS}]."
)
@click.option("--echo-bot", is_flag=True, help="Add a node, `echo`, that sends everything back.")
@click.option("--web", is_flag=True, help="Serve each node's page too, on loopback, and print their links.")
@click.option("--host", metavar="ADDRESS", help="This machine's address, for other machines [127.0.0.1].")
@click.option(
    "--port",
    type=click.IntRange(1, 65_535),
    metavar="N",
    help="The relays' ports count from here [free ones].",
)
@_allowed
def up(
    folder: Path,
    nodes: int | None,
    relays: int | None,
    echo_bot: bool,
    web: bool,
    host: str | None,
    port: int | None,
    allowed: Sequence[str],
) -> None:
    """Start a testnet, or bring one back. Its nodes are serving, and know each other by name."""
    for number in (signal.SIGTERM, signal.SIGHUP):  # as for Ctrl-C, what was started is stopped
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if shell.interactive():
        shell.note("Starting...")
    with _using(folder):
        network = lifecycle.up(folder, plan.Wishes(nodes, relays, host, port, echo_bot, web), allowed)
    shell.emit(network, _network)


def _network(network: lifecycle.Testnet) -> Iterator[str]:
    names, relay_at = [node.name for node in network.nodes], {r.url: r.name for r in network.relays}
    yield f"{units.counted(len(names), 'node')} and {units.counted(len(relay_at), 'relay')} are running.\n"
    yield from shell.table([(relay.name, relay.url) for relay in network.relays])
    yield ""
    yield from shell.table([(n.name, relay_at.get(n.relay, n.relay), n.did) for n in network.nodes])
    if pages := [(node.name, node.web) for node in network.nodes if node.web]:
        yield "\nTheir pages:"
        yield from shell.table(pages)
    target = plan.ECHO if plan.ECHO in names else names[min(1, len(names) - 1)]
    invitation = Path(network.nodes[names.index(target)].home, people.INVITATION)
    yield f"\nYour own agent can answer the invitation in {_typed(invitation)}"
    yield "Each home has one, and --json prints them all, with the addresses.\n"
    steps = [(f". {_typed(Path(network.shell))}", "# defines `node`, and a command for each person")]
    if len(names) > 1:
        reader = "node" if target == plan.ECHO else target
        steps += [(f"node send {target} hi", "# as alice"), (f"{reader} inbox", "")]
    steps += [("node testnet logs --follow", "# says why a message was rejected"), ("node testnet down", "")]
    width = max(len(command) for command, _ in steps)
    yield from (f"  {command:{width}}  {remark}".rstrip() for command, remark in steps)


def _typed(path: Path) -> str:
    with contextlib.suppress(ValueError, OSError):
        return shlex.quote(f"./{path.relative_to(Path.cwd())}")
    return shlex.quote(str(path))


@testnet.command()
@_folder
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("-f", "--follow", is_flag=True, help="Keep printing what comes.")
@session.listed
def logs(folder: Path, names: Sequence[str], follow: bool, limit: int | None, since: datetime | None) -> None:
    """Show the logs of all nodes and relays, or of those named, merged by time."""
    with _using(folder):
        source = Logs(folder, names)
        past = (line for line in source.read() if not since or line.time >= since)
        newest = list(deque(past, limit and limit + 1))
    found = Listing(newest[-limit:], len(newest) > limit) if limit else Listing(newest)
    width = max(map(len, source.names()), default=0)

    def render(line: Line) -> str:
        return f"{line.time.astimezone():%m-%d %H:%M:%S} {line.name:{width}}  {line.text}"

    if not follow:
        session.emit_listing(found, lambda lines: map(render, lines), "Nothing has been logged.")
        return
    lines = found.items
    while True:
        for line in lines:
            shell.emit(line, render)
        time.sleep(FOLLOW_EVERY)
        lines = list(source.read())


@testnet.command()
@_folder
@click.option("--remove", is_flag=True, help="Also delete its homes, relays and logs.")
def down(folder: Path, remove: bool) -> None:
    """Stop a testnet. Its data stays, and `up` brings it back."""
    with _using(folder):
        stopped = lifecycle.down(folder, remove=remove)

    def render(_: object) -> Iterator[str]:
        if stopped is None:
            yield f"There is no testnet in {folder}, so nothing was stopped."
            return
        yield f"Stopped {', '.join(stopped)}." if stopped else "Nothing was running."
        yield (
            "Its data is deleted."
            if remove
            else "Its data is kept: `up` brings it back, `--remove` deletes it."
        )

    shell.emit({"stopped": stopped or [], "removed": remove and stopped is not None}, render)


@testnet.command()
@_folder
@_nodes
@click.option("--relay", "relays", multiple=True, required=True, metavar="URL", help="A relay. Repeatable.")
@_allowed
def populate(folder: Path, nodes: int | None, relays: Sequence[str], allowed: Sequence[str]) -> None:
    """Only make homes that know each other, as DIR/NAME, on relays that are already running."""
    relays_of = people.spread(plan.names(nodes or plan.NODES), relays)
    with _using(folder):
        made = session.run_alone(people.populate(folder, relays_of, list(map(plan.checked_host, allowed))))
    shell.emit({"nodes": made}, lambda _: shell.table([(n.name, n.relay, n.home, n.did) for n in made]))


@contextlib.contextmanager
def _using(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_trouble(error, f"use {error.filename or folder}") from None
