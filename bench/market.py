"""What a verified job costs in all, and how busy a sweep keeps its providers. Linux only.

A relay, a requester and two providers each have a process. CPU time is that of all four, of every process that they
start, and of the client here, until both providers have been paid. A slot is busy while a job's process is running
or ready to run, which is sampled. The sweep's time runs from its submission to its last output on disk.
"""

import asyncio
import contextlib
import os
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from bench.table import Row, alone
from node.client import Client
from node.compute import Program
from node.context import SPREAD_AT_LEISURE
from tests.compute.jobs import ECHO, job
from tests.node.commands import User
from tests.relay.running import RelayProcess

ROUNDS, INPUTS = 60, 60
BURN = """(local.set $n (i32.const 200_000_000))
  (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))"""
MOST_MS, LEAST_BUSY = 100, 80
SAMPLE = 0.01  # seconds
QUIET = SPREAD_AT_LEISURE + 1  # seconds in which the last settlements arrive, and are mirrored


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def _children(pid: int) -> Iterator[int]:
    with contextlib.suppress(OSError):  # it has ended
        for task in Path(f"/proc/{pid}/task").iterdir():
            yield from map(int, (task / "children").read_text().split())


def _cpu(pid: int) -> float:
    """Seconds, with its descendants', living or ended."""
    with contextlib.suppress(OSError):
        return sum(map(int, _stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(_cpu, _children(pid)))
    return 0


def _is_busy(provider: int) -> bool:
    for worker in (worker for server in _children(provider) for worker in _children(server)):
        with contextlib.suppress(OSError):
            if any(_stat(int(thread.name))[0] == "R" for thread in Path(f"/proc/{worker}/task").iterdir()):
                return True
    return False


async def _cost(pids: dict[str, int], work: Callable[[range], Awaitable[object]]) -> dict[str, float]:
    """Each party's milliseconds of CPU, for one of the rounds that `work` is given."""

    def spent() -> dict[str, float]:
        return {name: _cpu(pid) for name, pid in pids.items()} | {"client": time.process_time()}

    await work(range(-3, 0))
    await asyncio.sleep(QUIET)
    before = spent()
    await work(range(ROUNDS))
    await asyncio.sleep(QUIET)
    return {name: (now - before[name]) / ROUNDS * 1e3 for name, now in spent().items()}


async def _sweep(client: Client, folder: Path, providers: list[int]) -> tuple[float, float]:
    """The share of the time in which the slots were busy, and the seconds of CPU in a job."""
    program, samples = Program(job(ECHO + BURN)), []
    (folder / "in").mkdir()
    for number in range(INPUTS):
        (folder / "in" / str(number)).write_text(str(number))
    await client.market.run(program, b"to compile it")

    async def sample() -> None:
        while True:
            samples.extend(map(_is_busy, providers))
            await asyncio.sleep(SAMPLE)

    def in_jobs() -> float:
        return sum(_cpu(server) for provider in providers for server in _children(provider))

    sampling, before = asyncio.create_task(sample()), in_jobs()
    batch, _ = await client.market.sweep(program, folder / "in", folder / "out")
    ended = [each async for progress in client.market.follow(batch.id, 150) for each in progress.ended]
    sampling.cancel()
    assert sum(each.verified and len(each.providers) == 2 for each in ended) == INPUTS
    return sum(samples) / len(samples), (in_jobs() - before) / INPUTS / len(providers)


async def _measure(folder: Path, pids: dict[str, int]) -> list[Row]:
    async with Client.open(folder / "requester") as client:
        while len(await client.market.offers()) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        echo = Program(job(ECHO))

        async def in_turn(numbers: range) -> None:
            for number in numbers:
                ran = await client.market.run(echo, b"%d" % number, timeout=60)
                assert (ran.output, ran.job.verified, len(ran.job.providers)) == (b"%d" % number, True, 2)

        async def together(numbers: range) -> None:
            batch = await client.market.submit(echo, {str(number): b"#%d" % number for number in numbers})
            ended = [each async for progress in client.market.follow(batch.id, 60) for each in progress.ended]
            assert sum(each.verified and len(each.providers) == 2 for each in ended) == len(numbers)

        costs = [await _cost(pids, work) for work in (in_turn, together)]
        for account in await client.market.balance():
            async with Client.open(folder / account.name) as provider:
                assert [each.balance for each in await provider.market.balance()] == [-account.balance]
        busy, seconds = await _sweep(client, folder, [pids["first"], pids["second"]])

    lone, swept = (sum(each.values()) for each in costs)
    return [
        Row("A trivial job, verified and settled, alone", lone, "CPU ms", most=MOST_MS),
        Row("... in a sweep", swept, "CPU ms", most=MOST_MS),
        Row(f"Two slots' use by {INPUTS} jobs of {seconds:.2f} s", 100 * busy, "%", least=LEAST_BUSY),
    ]


def measure(full: bool) -> list[Row]:
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        relay = stack.enter_context(RelayProcess(folder / "relay", "--rate", "0"))
        users = {name: User(folder / name).init(name, relay) for name in ("requester", "first", "second")}
        for provider in (users["first"], users["second"]):
            users["requester"].befriend(provider)
            provider.run("market", "credit", "requester", "1e9")
            provider.run("market", "offer", "--price", "1", "--slots", "1")
        pids = {name: stack.enter_context(user.serving()).pid for name, user in users.items()}
        return asyncio.run(_measure(folder, pids | {"relay": relay.process.pid}))


if __name__ == "__main__":
    alone(measure)
