"""Durable forwards per CPU-second of one relay process: `python -m bench.relay`.

Beside it run `nostr-relay` and a floor, and the relay again with idle live sockets and with a full
database. Each is a real process on loopback, and only its own CPU time counts. They take turns, so that
a busy machine affects all alike, and each figure is the median of the rounds.

The targets compare like with like: every server's senders keep their connections open, as a proxy in front
of a relay does. A node that posts to a relay directly opens a connection for each forward, so that case is
shown too. `nostr-relay` does not sync each commit to disk, as the others do.

Exits 1 if a figure misses its target.
"""

import argparse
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
MAILBOXES = 2000  # over which the stored mail is spread, the recipients' among them


class Contender(NamedTuple):
    name: str
    pid: int
    load: Callable[[], Awaitable[int]]  # sends one round, and gives its count


def cpu_seconds(pid: int) -> float:
    if sys.platform == "linux":
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    minutes, seconds = subprocess.check_output(["ps", "-o", "time=", "-p", str(pid)], text=True).split(":")
    return 60 * int(minutes) + float(seconds)


def resident_megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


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


async def compare(count: int, rounds: int, sockets: int, stored: int) -> bool:
    async with contextlib.AsyncExitStack() as stack:
        field = Field(stack, count, rounds)
        nostr, floor, plain = field.nostr(), field.floor("floor"), await field.relay("relay")
        direct_floor = field.floor("floor, a connection each", reconnect=True)
        direct = await field.relay("relay, a connection each", reconnect=True)
        full = await field.relay(f"relay, {stored:,} stored", stored=stored)
        crowded = await field.relay(f"relay, {sockets:,} idle live sockets", sockets=sockets)
        rates: dict[Contender, list[float]] = {
            each: [] for each in (nostr, floor, plain, crowded, full, direct_floor, direct)
        }
        for _ in range(rounds + 1):
            for each, seen in rates.items():
                before = cpu_seconds(each.pid)
                sent = await each.load()
                seen.append(sent / max(0.01, cpu_seconds(each.pid) - before))
        memory = {each: resident_megabytes(each.pid) for each in rates}

    print(f"{'1 KiB messages stored':36}{'per CPU-second':>15}{'range':>16}{'memory':>10}")
    median = {}
    for each, (_warm_up, *seen) in rates.items():
        median[each] = statistics.median(seen)
        spread = f"{min(seen):,.0f}-{max(seen):,.0f}"
        print(f"{each.name:36}{median[each]:15,.0f}{spread:>16}{memory[each]:7.0f} MB")
    print()
    goals = [(plain, nostr, 5), (plain, floor, 1 / 3), (direct, direct_floor, 1 / 3)]
    goals += [(crowded, plain, 0.8), (full, plain, 0.8)]
    verdicts = {f"{crowded.name}: under 200 MB": memory[crowded] < 200}
    for one, other, goal in goals:
        ratio = median[one] / median[other]
        verdicts[f"{one.name}: {ratio:.2f}× {other.name}, for a target of {goal:.2f}×"] = ratio >= goal
    for claim, met in verdicts.items():
        print(f"{'ok' if met else 'MISSED':8}{claim}")
    print(f"{'':8}{direct.name}: {median[direct] / median[nostr]:.2f}× {nostr.name} on open connections")
    return all(verdicts.values())


def main(arguments: Sequence[str] = ()) -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.relay", description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=3000, help="forwards in a round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sockets", type=int, default=2000)
    parser.add_argument("--stored", type=int, default=1_000_000, help="takes about 1.5 GB of temporary disk")
    options = parser.parse_args(arguments)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, options.sockets + 1024), hard))
    return 0 if asyncio.run(compare(**vars(options))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
