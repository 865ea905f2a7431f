"""The store: record writes against `dwn-sdk-js`, a large file against its floor, and reads as the store grows.

    python -m bench.store [writes] [file] [peer] [growth] [--size 1GiB] [--records 100000] [--writes 2000]

Each figure is a ratio within this run. `bench.store_files` has the parts that move a large file.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from bench import store_dwn, store_files
from node import units
from node.client import Client
from tests.node.commands import User

PARTS = ("writes", "file", "peer", "growth")
WARM, WIDE, ROUNDS = 50, 64, 3
TIMES_DWN, GROWTH = 10, 2
FEW, FOLDER = 1_000, 100  # records in the small store, and under one prefix


def record(number: int) -> bytes:
    return json.dumps({"n": number, "done": number % 2 == 0, "text": os.urandom(100).hex()}).encode()


def path(number: int) -> str:
    return f"/notes/{number // FOLDER}/{number}.json"


async def write_all(client: Client, numbers: range, width: int) -> None:
    waiting = [(path(number), record(number)) for number in reversed(numbers)]

    async def writer() -> None:
        while waiting:
            assert (await client.store.put(*waiting.pop())).status == "stored"

    await asyncio.gather(*(writer() for _ in range(width)))


async def _ours(home: Path, count: int, width: int) -> tuple[float, float]:
    """Like the peer, the node runs in the writer's process. Each write is signed, gated and durable."""
    await Client.create(home, "writer")
    async with Client.open(home) as client:
        await write_all(client, range(WARM), width)
        wall, cpu = time.perf_counter(), time.process_time()
        await write_all(client, range(WARM, WARM + count), width)
        return time.perf_counter() - wall, time.process_time() - cpu


def writes(folder: Path, count: int) -> bool:
    store_dwn.install()
    print(
        f"{'record writes':22}{'a second':>20}{'a CPU-second':>28}\n{'':22}"
        + f"{'ours':>9}{'dwn':>7}{'ratio':>8}    " * 2
    )
    few, met = max(count // 5, 1), True  # it slows as it fills, so this favours it
    for label, width in (("one at a time", 1), (f"{WIDE} at a time", WIDE)):
        ours, theirs = [], []
        for turn in range(ROUNDS):
            ours.append(asyncio.run(_ours(folder / f"ours-{width}-{turn}", count, width)))
            records = [record(number) for number in range(WARM + few)]
            theirs.append(store_dwn.write(folder / f"dwn-{width}-{turn}", records, WARM, width))
        rates = [
            (
                count / statistics.median(a[clock] for a in ours),
                few / statistics.median(b[clock] for b in theirs),
            )
            for clock in (0, 1)
        ]
        print(
            f"{label:22}"
            + "".join(f"{a:9,.0f}{b:7,.0f}{a / b:7.1f}x    " for a, b in rates)
            + f"(at least {TIMES_DWN}x)"
        )
        met &= rates[0][0] >= TIMES_DWN * rates[0][1]
    print(
        f"{'a bare fsync':22}{_syncs(folder):9,.0f}   which bounds ours, one at a time; dwn-sdk-js makes none"
    )
    return met


def _syncs(folder: Path) -> float:
    with (folder / "synced").open("wb", buffering=0) as file:
        start = time.perf_counter()
        for _ in range(500):
            file.write(bytes(4_096))
            os.fsync(file.fileno())
    return 500 / (time.perf_counter() - start)


def growth(folder: Path, many: int) -> bool:
    small, large = (User(folder / name).init(name) for name in ("small", "large"))
    calls: dict[str, Callable[[Client], Awaitable[object]]] = {
        "get": lambda client: client.store.get(path(512)),
        f"ls of {FOLDER}": lambda client: client.store.ls("/notes/5"),
        f"ls / --limit {FEW}": lambda client: client.store.ls(limit=FEW),
    }
    commands = {"get": ["get", path(512)], f"ls of {FOLDER}": ["ls", "/notes/5"]}

    async def through_the_client() -> dict[str, list[list[float]]]:
        async with Client.open(small.home) as one, Client.open(large.home) as other:
            await write_all(one, range(FEW), WIDE)
            await write_all(other, range(many), WIDE)
            return {
                label: [[await _awaited(call(client)) for client in (one, other)] for _ in range(51)]
                for label, call in calls.items()
            }

    rounds = asyncio.run(through_the_client())
    for label, line in commands.items():
        rounds[f"{label}, as a command"] = [[_timed(user, line) for user in (small, large)] for _ in range(7)]
    print(f"{'ms, with records':28}{FEW:9,}{many:9,}")
    met = True
    for label, pairs in rounds.items():
        before, after = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
        print(f"{label:28}{before:9.1f}{after:9.1f}{after / before:7.2f}x   (at most {GROWTH}x)")
        met &= after <= GROWTH * before
    return met


async def _awaited(call: Awaitable[object]) -> float:
    start = time.perf_counter()
    await call
    return time.perf_counter() - start


def _timed(user: User, line: list[str]) -> float:
    start = time.perf_counter()
    user.run("store", *line)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all if none")
    parser.add_argument("--size", type=units.size, default="1GiB", help="of the large file")
    parser.add_argument("--records", type=int, default=100_000, help="in the large store")
    parser.add_argument("--writes", type=int, default=2_000, help="in each round")
    asked = parser.parse_args()
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    runs = {
        "writes": (writes, asked.writes),
        "file": (store_files.locally, asked.size),
        "peer": (store_files.to_a_peer, asked.size),
        "growth": (growth, max(asked.records, FEW)),
    }
    met = True
    for run, amount in (runs[part] for part in asked.parts or PARTS):
        with tempfile.TemporaryDirectory() as folder:
            met &= run(Path(folder), amount)
        print(flush=True)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
