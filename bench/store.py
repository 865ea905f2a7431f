"""The store: record writes against `dwn-sdk-js`, a large file against its floor, and reads as the store grows.

    python -m bench.store [writes] [file] [peer] [growth] [--full]

Each figure is a ratio within this run. `bench.store_files` has the parts that move a large file.
"""

import asyncio
import contextlib
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from pathlib import Path

from bench import store_dwn, store_files
from bench.table import Row, report
from dag import database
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


async def _ours(home: Path, count: int, width: int) -> float:
    """Like the peer, the node runs in the writer's process. Each write is signed, gated and durable."""
    await Client.create(home, "writer")
    async with Client.open(home) as client:
        await write_all(client, range(WARM), width)
        start = time.perf_counter()
        await write_all(client, range(WARM, WARM + count), width)
        return time.perf_counter() - start


def writes(folder: Path, count: int) -> Iterator[Row]:
    store_dwn.install()
    few = count // 5  # it slows as it fills, so this favours it
    for label, width in (("one at a time", 1), (f"{WIDE} at a time", WIDE)):
        ours, theirs = [], []
        for turn in range(ROUNDS):
            ours.append(count / asyncio.run(_ours(folder / f"ours-{width}-{turn}", count, width)))
            records = [record(number) for number in range(WARM + few)]
            theirs.append(few / store_dwn.write(folder / f"dwn-{width}-{turn}", records, WARM, width)[0])
        we, they = statistics.median(ours), statistics.median(theirs)
        floor, beside = (
            (_commits(folder), "dwn-sdk-js; a synced commit") if width == 1 else (None, "dwn-sdk-js")
        )
        yield Row(f"Record writes, {label}", we, "/s", they, floor, beside, lead=TIMES_DWN)


def _commits(folder: Path) -> float:
    """The rate at which SQLite stores a record durably, which bounds a lone writer. The peer syncs nothing."""
    with contextlib.closing(database.connect(folder / "bare.db")) as db:
        db.execute("CREATE TABLE records (path TEXT PRIMARY KEY, data BLOB)")
        start = time.perf_counter()
        for number in range(500):
            db.execute("INSERT INTO records VALUES (?, ?)", (path(number), record(number)))
        return 500 / (time.perf_counter() - start)


def growth(folder: Path, many: int) -> Iterator[Row]:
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
    for label, pairs in rounds.items():
        before, after = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
        what, beside = f"Among {many:,} records, {label}", f"among {FEW:,}"
        yield Row(what, after, "ms", floor=before, beside=beside, within=GROWTH)


async def _awaited(call: Awaitable[object]) -> float:
    start = time.perf_counter()
    await call
    return time.perf_counter() - start


def _timed(user: User, line: list[str]) -> float:
    start = time.perf_counter()
    user.run("store", *line)
    return time.perf_counter() - start


def measure(full: bool, parts: Sequence[str] = PARTS) -> Iterator[Row]:
    runs = {
        "writes": (writes, 2_000 if full else 500),
        "file": (store_files.locally, 1 << 30),
        "peer": (store_files.to_a_peer, 1 << 30 if full else 128 << 20),
        "growth": (growth, 100_000 if full else 10_000),
    }
    for run, amount in map(runs.get, parts):
        with tempfile.TemporaryDirectory() as folder:
            yield from run(Path(folder), amount)


if __name__ == "__main__":
    sys.exit(report(measure("--full" in sys.argv, [part for part in PARTS if part in sys.argv] or PARTS)))
