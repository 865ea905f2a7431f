"""The memex: indexing and rescanning a folder of notes, and searching many headings under `serve`.

    python -m bench.memex [--notes 3000] [--headings 100000]

The notes are made up: words are drawn by Zipf's law, and each note has an ID, tags and links, as in org-roam.
"""

import argparse
import asyncio
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable
from itertools import accumulate
from pathlib import Path

from node.client import Client
from node.services.gate.rules import AddRule
from tests.node.commands import User

INDEX_SECONDS, RESCAN_SHARE, SEARCH_SECONDS = 3.0, 0.1, 0.050
PER_FILE = 100  # headings, in the folder that is searched

_chance = random.Random(8)
VOCABULARY = ["".join(_chance.choices("abcdefghilmnoprstu", k=_chance.randint(3, 9))) for _ in range(30_000)]
WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))
RULES = """(permit reads "It may." :when (and (is agent) (= action "memex.search")))
           (forbid private "No." :when (and (is agent) (carries tags) (has-word tags "t0")))"""


def prose(words: int) -> str:
    return " ".join(_chance.choices(VOCABULARY, cum_weights=WEIGHTS, k=words))


def write(folder: Path, files: int, headings: int, words: int) -> None:
    for number in range(files):
        text = f":PROPERTIES:\n:ID: note-{number}\n:END:\n#+title: {prose(3)}\n\n{prose(words)}\n"
        for _ in range(headings):
            state, tags = (
                "TODO " * (_chance.random() < 0.1),
                f":t{_chance.randrange(20)}:" * (_chance.random() < 0.3),
            )
            link = f"[[id:note-{_chance.randrange(files)}][{prose(2)}]]"
            text += f"{'*' * _chance.randint(1, 3)} {state}{prose(4)} {tags}\n{prose(words)} {link}\n"
        (path := folder / str(number % 30) / f"{number}.org").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


async def cpu(work: Awaitable[object]) -> float:
    began = time.process_time()
    await work
    return time.process_time() - began


def floor(folder: Path) -> float:
    """Reading the same files into FTS5, with no outline."""
    began, db = time.process_time(), sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE texts USING fts5(text, tokenize = porter)")
    with db:
        db.executemany(
            "INSERT INTO texts VALUES (?)", ((path.read_text(),) for path in folder.rglob("*.org"))
        )
    return time.process_time() - began


async def indexing(folder: Path, notes: int) -> bool:
    write(folder / "roam", notes, 4, 50)
    await Client.create(folder / "indexer", "indexer")
    async with Client.open(folder / "indexer") as client:
        first = await cpu(client.memex.add(folder / "roam"))
        again = statistics.median([await cpu(client.memex.index()) for _ in range(5)])
        headings = (await client.memex.index()).headings
    times = first / floor(folder / "roam")
    print(
        f"Indexing {notes:,} notes ({headings:,} headings): {first:.2f} s of CPU, {times:.1f} times bare FTS5"
    )
    print(f"A rescan with nothing changed: {again * 1000:.0f} ms, {again / first:.1%} of that")
    return first < INDEX_SECONDS * notes / 3_000 and again <= first * RESCAN_SHARE


def cpu_of(pid: int) -> float:
    """Seconds that a process's threads have run, on Linux."""
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


async def timed(client: Client, query: str, pid: int) -> tuple[float, float]:
    used, began = cpu_of(pid), time.perf_counter()
    await client.memex.search(query)
    elapsed = time.perf_counter() - began
    return cpu_of(pid) - used or elapsed, elapsed


async def searching(user: User, folder: Path, pid: int) -> bool:
    kinds = {
        "three words": lambda: prose(3),
        "the commonest three": lambda: " ".join(VOCABULARY[:3]),
        "words, todo: and tags:": lambda: f"{prose(2)} todo:TODO tags:t3",
    }
    medians = []
    async with Client.open(user.home) as owner, Client.open(user.home, agent="reader") as agent:
        print(
            f"Searching {(await owner.memex.add(folder)).indexed.headings:,} headings under `serve`, in ms:"
        )
        print(f"{'':35} median CPU  worst CPU  median elapsed")
        await owner.call(AddRule(RULES))
        for who, client in (("the owner", owner), ("an agent", agent)):
            for kind, query in kinds.items():
                used, elapsed = zip(*[await timed(client, query(), pid) for _ in range(41)], strict=True)
                medians.append(statistics.median(used))
                figures = (medians[-1], max(used), statistics.median(elapsed))
                print(f"  {who:9}  {kind:22}", *(f"{each * 1000:10.0f}" for each in figures))
    return max(medians) < SEARCH_SECONDS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--notes", type=int, default=3_000)
    parser.add_argument("--headings", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        met = asyncio.run(indexing(folder, options.notes))
        write(folder / "large", options.headings // PER_FILE, PER_FILE, 25)
        user = User(folder / "searcher").init("searcher")
        with user.serving() as server:
            met &= asyncio.run(searching(user, folder / "large", server.pid))
    print("The targets are met." if met else "A target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
