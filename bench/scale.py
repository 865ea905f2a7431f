"""A home beside one with a tenth of its messages, contacts and group members, whose figure is the floor.

Where a job is as large as the history, the contacts or the members, its cost is given for each of those. All is CPU
time of the node, on a real relay. Each home is measured in processes of its own, so that their memory is its alone.
"""

import asyncio
import contextlib
import math
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from bench.meters import best, cpu_of, resident_megabytes
from bench.table import Row, alone
from node import recovery
from node.archive import restoring, writing
from node.creation import create
from node.home import Home
from node.runtime import World
from node.services.home import Diagnose, SetSetting
from node.services.mirror import Mirror
from node.services.transfer import CollectGarbage
from node.units import DAY
from tests.node.commands import User, until
from tests.node.people import Person
from tests.relay.running import RelayProcess
from tests.scale.errands import ERRANDS
from tests.scale.homes import Size, populate, puppets_of

QUICK, FULL = Size(3_000, 100, 40), Size(1_000_000, 1_000, 200)
SPAN = 3_650 * DAY  # of the larger history
WITHIN = 2
IDLE = 3  # seconds


class Figure(NamedTuple):
    what: str
    value: float
    unit: str


def measure(full: bool) -> Iterator[Row]:
    large = FULL if full else QUICK
    sizes = {"large": large, "small": Size(*(each // 10 for each in large))}
    with (
        tempfile.TemporaryDirectory() as name,
        RelayProcess(Path(name) / "relay", "--rate", "0", "--quota", "16GB") as relay,
    ):
        homes = [(Path(name) / each, size) for each, size in sizes.items()]
        for home in homes:
            _apart(_build, *home, relay.url, SPAN // large.messages)
        for survey in SURVEYS:
            for ours, floor in zip(*(_apart(survey, *home) for home in homes), strict=True):
                yield Row(*ours, floor=floor.value, beside="a tenth of the size", within=WITHIN)


def _apart(work: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, work, *arguments).result()


def _run(work: Callable[..., Awaitable[Any]], *arguments: object) -> Any:
    return asyncio.run(work(*arguments))


async def _build(folder: Path, size: Size, url: str, apart: int) -> None:
    await create(Home(folder), "owner", [url])
    async with Person.at(folder, World()) as owner:
        await populate(owner, size, apart)


def _peak() -> float:
    unit = 1 if sys.platform == "darwin" else 1_024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


async def _errands(folder: Path, size: Size) -> list[Figure]:
    figures = []
    async with Person.at(folder, World()) as owner:
        puppets = await puppets_of(owner, size.contacts)
        for name, grows_with, errand in ERRANDS.values():
            least = math.inf
            for _ in range(2 if grows_with else 5):
                steps = errand(owner, puppets)
                await anext(steps)
                start = time.process_time()
                await anext(steps, None)
                least = min(least, 1e3 * (time.process_time() - start))
            if grows_with:
                figures.append(Figure(name, least / getattr(size, grows_with), f"ms a {grows_with[:-1]}"))
            else:
                figures.append(Figure(name, least, "ms"))
    return [*figures, Figure("Memory, for all of those", _peak(), "MB")]


async def _processes(folder: Path, size: Size) -> list[Figure]:
    user = User(folder)
    (start,) = best(lambda: user.json("status"))
    with user.serving() as serve:
        until(lambda: "Taking live mail" in user.log.read_text())
        user.json("sync")
        await asyncio.sleep(IDLE)
        before = cpu_of(serve.pid)
        await asyncio.sleep(IDLE)
        idle, held = (cpu_of(serve.pid) - before) / IDLE, resident_megabytes(serve.pid)
    return [
        Figure("`status`, as a whole process", start * 1e3, "ms"),
        Figure("An idle `serve`", idle * 1e3, "ms a second"),
        Figure("… its memory", held, "MB"),
    ]


@contextlib.contextmanager
def _over_all(what: str, size: Size) -> Iterator[list[Figure]]:
    figures: list[Figure] = []
    start = time.process_time()
    yield figures
    figures.append(Figure(what, 1e6 * (time.process_time() - start) / size.messages, "µs a message"))
    figures.append(Figure("… its memory", _peak(), "MB"))


def _sheet(folder: Path) -> str:
    return next(folder.parent.glob(f"{folder.name}-recovery-*")).read_text()


async def _grep(folder: Path, size: Size) -> list[Figure]:
    async with Person.at(folder, World()) as owner:
        with _over_all("log --grep, through half of the history", size) as figures:
            assert len(await owner.log("p0", grep="Message 2.")) == 1
    return figures


async def _look_after(folder: Path, size: Size) -> list[Figure]:
    async with Person.at(folder, World()) as owner:
        with _over_all("doctor, and gc", size) as figures:
            await owner.call(Diagnose())
            await owner.call(CollectGarbage())
    return figures


async def _export(folder: Path, size: Size) -> list[Figure]:
    async with Person.at(folder, World()) as owner:
        with folder.with_suffix(".archive").open("wb") as file, _over_all("export", size) as figures:
            assert (await writing.export(owner, file.write)).items > size.messages
    return figures


async def _mirror(folder: Path, size: Size) -> list[Figure]:
    async with Person.at(folder, World()) as owner:
        await owner.call(SetSetting("mirror", "true"))
        with _over_all("Fill the mirror", size) as figures:
            while await owner.call(Mirror()):
                pass
        assert not (await owner.status()).mirror.relays[0].waiting
    return figures


async def _import(folder: Path, size: Size) -> list[Figure]:
    """The mirror is still off in the archive, so this does not fill one too."""
    with folder.with_suffix(".archive").open("rb") as file, _over_all("import", size) as figures:
        imported = await restoring.restore(Home(folder.with_suffix(".imported")), file, _sheet(folder))
    assert imported.items > size.messages
    assert not imported.refused
    return figures


async def _recover(folder: Path, size: Size) -> list[Figure]:
    with _over_all("recover", size) as figures:
        await recovery.recover(Home(folder.with_suffix(".recovered")), _sheet(folder))
    async with Person.at(folder.with_suffix(".recovered"), World()) as owner:
        assert await owner.sql("SELECT count(*) >= ? FROM messages", size.messages) == [(1,)]
    return figures


SURVEYS = (_grep, _look_after, _export, _errands, _processes, _mirror, _recover, _import)

if __name__ == "__main__":
    alone(measure)
