"""Bringing a testnet up and down. `up` starts whatever is not running, so it also mends one that is half dead."""

import asyncio
import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from dag import files
from node.client import Client
from node.errors import BadInput, HomeTrouble, NotFound, Unreachable
from node.services.web import MakeLink
from node.testnet import people, processes, shell_file
from node.testnet.plan import ECHO, FILE, FOLDERS, LOOPBACK, SHELL_FILE, Plan, Wishes, checked_host, is_free
from node.testnet.processes import PROGRAM, PYTHON, Process
from relay import client, transport

BOT = "echo-bot"  # the program; `echo` is the node that it speaks through


class Relay(msgspec.Struct):
    name: str
    url: str
    did: str
    notary_key: str


class Testnet(msgspec.Struct):
    dir: str
    shell: str
    nodes: list[people.Person]
    relays: list[Relay]


def up(folder: Path, wishes: Wishes, allowed_hosts: Sequence[str] = ()) -> Testnet:
    """If it fails or is interrupted, it stops all that it started."""
    hosts = [checked_host(host) for host in allowed_hosts]
    fresh = None if (folder / FILE).exists() else Plan.new(wishes)  # bad wishes leave no folder behind
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with _alone(folder), contextlib.ExitStack() as undo:
        plan = _settle(folder, wishes, fresh)

        def start(wanted: list[Process]) -> None:
            stopped = [process for process in wanted if not process.is_running()]
            undo.callback(processes.stop, stopped)
            for process in stopped:
                process.start(detach=True)
            for process in stopped:
                process.ready()

        urls = {name: f"http://{address}" for name, address in plan.relays().items()}
        start(_relays(folder, plan))
        relays = asyncio.run(_describe(urls))
        relays_of = people.spread(plan.people(), list(urls.values()))
        nodes = asyncio.run(people.populate(folder / "nodes", relays_of, hosts))
        page = ["--web", f"{LOOPBACK}:0", "--no-link"] * plan.web
        serves = [
            Process(folder, n.name, [*PROGRAM, "serve", "--json", *page, "--home", n.home]) for n in nodes
        ]
        for node, serve in zip(nodes, serves, strict=True):
            if plan.web and serve.is_running():
                node.web = asyncio.run(_link(node))
                processes.stop([] if node.web else [serve])  # it was started before pages were wished for
        start(serves)
        for node in nodes if plan.web else ():
            node.web = node.web or asyncio.run(_link(node))
        if plan.echo_bot:
            start([Process(folder, BOT, [*PYTHON, "-m", "node.testnet.echo", folder / "nodes" / ECHO])])
        files.replace(folder / SHELL_FILE, shell_file.text(folder, plan).encode(errors="surrogateescape"))
        undo.pop_all()
    return Testnet(str(folder), str(folder / SHELL_FILE), nodes, relays)


def down(folder: Path, *, remove: bool = False) -> list[str] | None:
    """Stop what `up` started, and name it; None if there is no testnet. `remove` deletes only what `up` made."""
    if not (folder / FILE).exists():
        return None
    with _alone(folder):
        recorded = (Process(folder, record.stem) for record in sorted((folder / "run").glob("*.pid")))
        running = [process for process in recorded if process.is_running()]
        # Users before what they use, or the logs would end in complaints.
        processes.stop([process for process in running if process.name == BOT])
        processes.stop([process for process in running if not process.name.startswith("relay")])
        processes.stop(running)
        if remove:
            Plan.load(folder)  # someone else's testnet.json is no licence to delete their logs/
            _remove(folder)
    return [process.name for process in running]


def _settle(folder: Path, wishes: Wishes, fresh: Plan | None) -> Plan:
    if plan := Plan.load(folder):
        plan = plan.grown(wishes)
    elif taken := [name for name in (SHELL_FILE, *FOLDERS) if os.path.lexists(folder / name)]:
        raise BadInput(f"{folder} holds {taken[0]}, and is not a testnet.", "Give a new or empty --dir.")
    else:
        plan = fresh or Plan.new(wishes)
    plan.save(folder)
    return plan


def _relays(folder: Path, plan: Plan) -> list[Process]:
    """Each cosigns for all the others. Their users share one IP address, so they do not ration by it."""
    relays = []
    for (name, address), port in zip(plan.relays().items(), plan.ports, strict=True):
        options = ["--listen", address, "--url", f"http://{address}", "--rate", "0", "--connections", "0"]
        options += [f"--cosigner=http://{other}" for other in plan.relays().values() if other != address]
        relay = Process(
            folder, name, [*PROGRAM, "relay", "--json", *options, "--data", folder / "relays" / name]
        )
        if not relay.is_running() and not is_free(plan.host, port):
            hint = "Everyone's address names that port. Stop what is using it, or use another --dir."
            raise BadInput(f"{name} needs {address}, which is in use.", hint, code="port_in_use")
        relays.append(relay)
    return relays


async def _describe(urls: dict[str, str]) -> list[Relay]:
    async def admit(url: str, address: str) -> None:
        """These are the relays that were just started."""

    network, relays = transport.Network(admit), []
    for name, url in urls.items():
        try:
            about = await client.describe(network, url)
        except (client.Unreachable, client.Refused) as error:
            hint = "`testnet logs` may say why. `testnet down` and then `up` starts it again."
            raise Unreachable(f"{name} does not answer: {error}.", hint) from None
        relays.append(Relay(name, url, about.did, about.notary_key))
    return relays


async def _link(person: people.Person) -> str | None:
    async with Client.open(person.home) as theirs:
        try:
            return (await theirs.call(MakeLink())).url
        except NotFound:
            return None


def _remove(folder: Path) -> None:
    for name in FOLDERS:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder / name)
    for name in (
        SHELL_FILE,
        FILE,
    ):  # the plan goes last, so that a removal that was cut short can be repeated
        (folder / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # the user keeps something else there
        folder.rmdir()


@contextlib.contextmanager
def _alone(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another `testnet up` or `down` is at work on {folder}."
            raise HomeTrouble(message, "Wait for it to finish.", code="busy") from None
        yield
    finally:
        os.close(descriptor)
