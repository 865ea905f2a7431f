"""What the benchmarks measure with: clocks, memory, and the peers' installation."""

import gc
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

PEERS = Path(__file__).parent.parent / ".peers"


@contextmanager
def one_core() -> Iterator[None]:
    """Keep us and the peer on the same core where the system allows it, since cores can differ in speed."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def best(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """The least CPU seconds that each took."""
    return [min(each) for each in zip(*by_turns(*works, rounds=rounds), strict=True)]


def by_turns(*works: Callable[[], object], rounds: int) -> list[list[float]]:
    """For each round, the CPU seconds that each took in it, with its children."""

    def seconds(work: Callable[[], object]) -> float:
        gc.collect()
        gc.freeze()  # so that the inputs which we hold are charged to nobody
        start = time.process_time() + cpu_of_children()
        work()
        return time.process_time() + cpu_of_children() - start

    return [[seconds(work) for work in works] for _ in range(rounds)]


def cpu_of_children() -> float:
    """The seconds of those that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def cpu_of(pid: int) -> float:
    """The seconds that a process's living threads have run."""
    if sys.platform == "linux":
        threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9
    minutes, seconds = subprocess.check_output(["ps", "-o", "time=", "-p", str(pid)], text=True).split(":")
    return 60 * int(minutes) + float(seconds)


def resident_megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def use_peer(requirement: str, name: str) -> None:
    """Make a package importable, from a folder of its own, to which it is installed at its first use."""
    if not (folder := PEERS / name).exists():
        install = ["install", "--quiet", "--disable-pip-version-check", "--no-deps", "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", *install, requirement], check=True)
    sys.path.append(str(folder))
