"""Durable forwards per CPU-second of one relay process: `python -m bench.relay`.

Beside it run `nostr-relay` and a floor, and the relay again with idle live sockets and with a full
database. Each is a real process on loopback, and only its own CPU time counts. They take turns, so that
a busy machine affects all alike, and each figure is the median of the rounds.

The targets compare like with like: every server's senders keep their connections open, as a proxy in front
of a relay does. A node that posts to a relay directly opens a connection for each forward, so that case is
shown too. `nostr-relay` does not sync each commit to disk, as the others do.
"""

import asyncio
import contextlib
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import aiohttp

from bench import relay_nostr
from bench.meters import cpu_of, resident_megabytes
from bench.table import Row, alone
from identity.did import peer2
from identity.keys import SecretKey
from relay import state
from relay.settings import Settings
from relay.storage import accounts, mail
from tests.relay.people import Person, wrapped
from tests.relay.running import ROOT, RelayProcess, free_port

SIZE = 1024  # bytes of mail in each forward
SENDERS = 32  # at once
RECIPIENTS = 200
SOCKETS = 2000
MAILBOXES = 2000  # over which the stored mail is spread, the recipients' among them


class Contender(NamedTuple):
    name: str
    pid: int
    load: Callable[[], Awaitable[int]]  # sends one round, and gives its count


async def share(items: Sequence[Any], worker: Callable[[Iterator[Any]], Awaitable[None]]) -> int:
    queue = iter(items)
    await asyncio.gather(*(worker(queue) for _ in range(SENDERS)))
    return len(items)


def forwards(
    relay: Any, addresses: Sequence[str], count: int, reconnect: bool
) -> Callable[[], Awaitable[int]]:
    envelopes = [
        wrapped(relay, addresses[n % len(addresses)], os.urandom(SIZE // 2).hex()) for n in range(count)
    ]

    async def post(queue: Iterator[bytes]) -> None:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=reconnect)) as session:
            for envelope in queue:
                async with session.post(relay.url, data=envelope) as response:
                    if response.status != 202:
                        raise RuntimeError(f"a forward was refused: {await response.text()}")

    return lambda: share(envelopes, post)


@contextlib.contextmanager
def serving(command: Sequence[str | Path], folder: Path, port: int) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            else:
                raise RuntimeError(f"{command[0]} did not start")
            yield process.pid
        finally:
            process.kill()


class Field:
    """Starts each contender, to run until the stack closes."""

    def __init__(self, stack: contextlib.AsyncExitStack, count: int, rounds: int) -> None:
        self._stack, self._count, self._rounds = stack, count, rounds

    def _folder(self) -> Path:
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="passepartout-bench-")))

    def nostr(self) -> Contender:
        relay_nostr.install()
        folder, port, count = self._folder(), free_port(), max(SENDERS, self._count // 6)
        pid = self._stack.enter_context(serving(relay_nostr.command(folder, port), folder, port))
        events = relay_nostr.events(count * (self._rounds + 1), SIZE, RECIPIENTS)

        async def publish(queue: Iterator[str]) -> None:
            async with (
                aiohttp.ClientSession() as session,
                session.ws_connect(f"http://127.0.0.1:{port}") as ws,
            ):
                for event in queue:
                    await ws.send_str(event)
                    relay_nostr.check_stored(await ws.receive_str())

        return Contender("nostr-relay", pid, lambda: share([events.pop() for _ in range(count)], publish))

    def floor(self, name: str, *, reconnect: bool = False) -> Contender:
        signing, agreement, port = SecretKey.generate("Ed25519"), SecretKey.generate("X25519"), free_port()
        url = f"http://127.0.0.1:{port}"
        floor = SimpleNamespace(
            url=url, did=peer2(signing.public, agreement.public, [url, f"ws{url[4:]}/ws"])
        )
        command = [sys.executable, "-m", "bench.relay_floor", self._folder(), str(port), agreement.raw.hex()]
        pid = self._stack.enter_context(serving(command, ROOT, port))
        return Contender(name, pid, forwards(floor, [Person(floor).address], self._count, reconnect))

    async def relay(
        self, name: str, *, sockets: int = 0, stored: int = 0, reconnect: bool = False
    ) -> Contender:
        # The limiter stays on, but all this load is one client's.
        flags = ["--rate", "1000000", "--connections", "100000"]
        relay = self._stack.enter_context(RelayProcess(self._folder(), *flags))
        people = [Person(relay) for _ in range(max(RECIPIENTS + sockets, MAILBOXES * bool(stored)))]

        async def join(queue: Iterator[Person]) -> None:
            for person in queue:
                await person.join()

        async def idle(queue: Iterator[Person]) -> None:
            for person in queue:
                await self._stack.enter_async_context(person.mediator.live())

        await share(people, join)
        await fill(relay.data, [person.address for person in people], stored)
        load = forwards(relay, [person.address for person in people[:RECIPIENTS]], self._count, reconnect)
        await share(people[RECIPIENTS:][:sockets], idle)
        return Contender(name, relay.process.pid, load)


async def fill(folder: Path, addresses: Sequence[str], count: int) -> None:
    """Store mail by the relay's own job, without the envelopes and HTTP that would take an hour."""
    settings, now, envelope = Settings(data=folder), int(time.time()), os.urandom(SIZE)
    ids = [accounts.id_of(address) for address in addresses]
    async with state.opened(settings) as storage:
        for start in range(0, count, 20_000):
            numbers = range(start, min(count, start + 20_000))
            deposits = [mail.Deposit(ids[n % len(ids)], [envelope], "0", now, now + 86_400) for n in numbers]
            await storage.run(mail.deposit, deposits, settings.quota)
        if (await storage.run(accounts.totals)).messages != count:
            raise RuntimeError("the relay did not store it all")


async def compare(count: int, rounds: int, stored: int) -> list[Row]:
    async with contextlib.AsyncExitStack() as stack:
        field = Field(stack, count, rounds)
        nostr, floor, plain = field.nostr(), field.floor("floor"), await field.relay("relay")
        direct_floor = field.floor("floor, a connection each", reconnect=True)
        direct = await field.relay("relay, a connection each", reconnect=True)
        full = await field.relay(f"{stored:,} messages stored", stored=stored)
        crowded = await field.relay(f"{SOCKETS:,} idle live sockets", sockets=SOCKETS)
        rates: dict[Contender, list[float]] = {
            each: [] for each in (nostr, floor, plain, crowded, full, direct_floor, direct)
        }
        for _ in range(rounds + 1):
            for each, seen in rates.items():
                before = cpu_of(each.pid)
                sent = await each.load()
                seen.append(sent / max(0.01, cpu_of(each.pid) - before))
        memory = {each: resident_megabytes(each.pid) for each in rates}

    rate = {each: statistics.median(seen[1:]) for each, seen in rates.items()}  # the first round warms up
    unit, beside = "/CPU-s", "nostr-relay; decrypt, HTTP and commit"
    return [
        Row(
            "Forwards of 1 KiB stored", rate[plain], unit, rate[nostr], rate[floor], beside, lead=5, within=3
        ),
        Row("... a connection each", rate[direct], unit, rate[nostr], rate[direct_floor], beside, within=3),
        *(
            Row(f"... with {each.name}", rate[each], unit, floor=rate[plain], beside="without", within=1.25)
            for each in (full, crowded)
        ),
        Row("The relay's memory", memory[plain], "MB", memory[nostr], memory[floor], beside),
        Row(f"... with {crowded.name}", memory[crowded], "MB", most=200),
    ]


def measure(full: bool) -> list[Row]:
    """The full size takes about 1.5 GB of temporary disk."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, SOCKETS + 1024), hard))
    return asyncio.run(compare(3000, 5, 1_000_000) if full else compare(1500, 3, 100_000))


if __name__ == "__main__":
    alone(measure)
