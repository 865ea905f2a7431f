"""What a verified job costs in all, and how busy a sweep keeps its providers. Linux only.

A relay, a requester and two providers each have a process. CPU time is that of all four, of every process that they
start, and of the client here, until both providers have been paid. A slot is busy while a job's process is running
or ready to run, which is sampled. The sweep's time runs from its submission to its last output on disk.
"""

import asyncio
import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from node.client import Client
from node.compute import Program
from tests.compute.jobs import ECHO, job
from tests.node.commands import User
from tests.relay.running import RelayProcess

ROUNDS, INPUTS = 60, 60
BURN = """(local.set $n (i32.const 200_000_000))
  (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))"""
MOST_MS, LEAST_BUSY = 100, 0.8
SAMPLE = 0.01  # seconds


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
            if _stat(worker)[0] == "R":
                return True
    return False


async def _each(
    pids: dict[str, int], work: Callable[[int], Awaitable[object]]
) -> tuple[dict[str, float], float]:
    """Milliseconds for one round: of each party's CPU, and of waiting."""

    def spent() -> dict[str, float]:
        return {name: _cpu(pid) for name, pid in pids.items()} | {"client": time.process_time()}

    for warming in range(-3, 0):
        await work(warming)
    await asyncio.sleep(1)
    before, began = spent(), time.monotonic()
    for number in range(ROUNDS):
        await work(number)
    waited = time.monotonic() - began
    await asyncio.sleep(1)  # for the last settlements
    return {name: (now - before[name]) / ROUNDS * 1e3 for name, now in spent().items()}, waited / ROUNDS * 1e3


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


async def _measure(folder: Path, pids: dict[str, int]) -> int:
    async with Client.open(folder / "requester") as client:
        while len(await client.market.offers()) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        echo = Program(job(ECHO))

        async def trivial(number: int) -> None:
            ran = await client.market.run(echo, b"%d" % number, timeout=60)
            assert (ran.output, ran.job.verified, len(ran.job.providers)) == (b"%d" % number, True, 2)

        cpu, waited = await _each(pids, trivial)
        for account in await client.market.balance():
            async with Client.open(folder / account.name) as provider:
                assert [each.balance for each in await provider.market.balance()] == [-account.balance]
        floor, _ = await _each(pids, lambda number: client.send("first", str(number), wait=True))
        busy, seconds = await _sweep(client, folder, [pids["first"], pids["second"]])

    total, message = sum(cpu.values()), sum(floor.values())
    print(f"{'a trivial job, verified and settled':38}{total:5.0f} ms of CPU   (under {MOST_MS})")
    print(
        "  "
        + ", ".join(f"{name} {spent:.0f}" for name, spent in cpu.items())
        + f"; {waited:.0f} ms of waiting"
    )
    print(
        f"{'a message with its receipt':38}{message:5.0f} ms of CPU   a job costs {total / message:.1f} of them"
    )
    print(
        f"{f'{INPUTS} jobs of {seconds:.2f} s, on two slots':38}{busy:8.0%} busy     (at least {LEAST_BUSY:.0%})"
    )
    return int(total >= MOST_MS or busy < LEAST_BUSY)


def main() -> int:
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
    sys.exit(main())
