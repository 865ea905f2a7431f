"""The memex: indexing and rescanning a folder of notes, and searching many headings under `serve`.

The notes are made up: words are drawn by Zipf's law, and each note has an ID, tags and links, as in org-roam.
A search is for three words, the commonest three, or words with `todo:` and `tags:`. The slowest kind's median counts.
"""

import asyncio
import random
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Awaitable, Iterator
from itertools import accumulate
from pathlib import Path

from bench.meters import cpu_of
from bench.table import Row, alone
from node.client import Client
from node.services.gate.rules import AddRule
from tests.node.commands import User

NOTES, INDEX_SECONDS, RESCAN_PERCENT, SEARCH_MS = 3_000, 3, 10, 50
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


async def indexing(folder: Path) -> list[Row]:
    write(folder / "roam", NOTES, 4, 50)
    await Client.create(folder / "indexer", "indexer")
    async with Client.open(folder / "indexer") as client:
        first = await cpu(client.memex.add(folder / "roam"))
        again = statistics.median([await cpu(client.memex.index()) for _ in range(5)])
        headings = (await client.memex.index()).headings
    what = f"Indexing {NOTES:,} notes with {headings:,} headings"
    return [
        Row(what, first, "CPU s", floor=floor(folder / "roam"), beside="bare FTS5", most=INDEX_SECONDS),
        Row("A rescan with nothing changed", 100 * again / first, "% of that", most=RESCAN_PERCENT),
    ]


async def milliseconds(client: Client, query: str, pid: int) -> float:
    before = cpu_of(pid)
    await client.memex.search(query)
    return (cpu_of(pid) - before) * 1e3


async def searching(user: User, folder: Path, pid: int) -> list[Row]:
    kinds = [lambda: prose(3), lambda: " ".join(VOCABULARY[:3]), lambda: f"{prose(2)} todo:TODO tags:t3"]
    rows = []
    async with Client.open(user.home) as owner, Client.open(user.home, agent="reader") as agent:
        headings = (await owner.memex.add(folder)).indexed.headings
        await owner.call(AddRule(RULES))
        for who, client in (("The owner", owner), ("An agent", agent)):
            times = [[await milliseconds(client, query(), pid) for _ in range(41)] for query in kinds]
            slowest = max(map(statistics.median, times))
            rows.append(Row(f"{who}'s search of {headings:,} headings", slowest, "CPU ms", most=SEARCH_MS))
    return rows


def measure(full: bool) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from asyncio.run(indexing(folder))
        write(folder / "large", (100_000 if full else 20_000) // PER_FILE, PER_FILE, 25)
        user = User(folder / "searcher").init("searcher")
        with user.serving() as server:
            yield from asyncio.run(searching(user, folder / "large", server.pid))


if __name__ == "__main__":
    alone(measure)
