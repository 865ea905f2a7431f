"""Sync between two replicas on disk, beside the cost of only verifying the signatures.

Requests and pages are encoded and decoded, every signature is verified, and each page is one durable
commit. Both ends run in one fresh process, whose CPU time and peak memory are what is reported. The floor
is sampled between pages, so that it meets the same machine.
"""

import multiprocessing
import random
import resource
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from nacl.bindings import crypto_sign_open

from bench.table import Row, alone
from dag import codec, database, signed, sync
from dag.event import Event, Genesis
from dag.signed import Signed
from dag.store import SCHEMA, Fork, Store, Topic
from identity.did import did_key
from identity.keys import SecretKey

T = TypeVar("T")

DEVICES = 6
SPACE = "bench"
MAX_GROWTH = 1.25  # in peak memory, for ten times the events
FLOOR_SAMPLE = 100  # verifications after each page


class Result(NamedTuple):
    rate: float
    floor: float
    megabytes: float
    trips_when_equal: int


class Anyone:
    """Rules that admit every event."""

    def admit(self, topic: Topic, event: Signed[Event]) -> None: ...

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None: ...

    def forked(self, topic: Topic, fork: Fork) -> None: ...


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[Store]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield Store(db)


def write_history(folder: Path, count: int) -> None:
    """Leave a full replica and an empty one. In each round, one to three devices write at the same time."""
    rng = random.Random(0)
    devices = [SecretKey("Ed25519", rng.randbytes(32)) for _ in range(DEVICES)]
    authors = {device: did_key(device.public) for device in devices}
    members = tuple(authors.values())
    genesis = signed.sign(Genesis("group", members[0], members, rng.randbytes(32), {}), devices[0])
    for name, left in (("empty", 0), ("full", count)):
        with closing(database.connect(folder / name)) as db, transaction(db) as store:
            database.migrate(db, "dag", SCHEMA)
            topic = store.add_topic(genesis, SPACE)
            while left:
                writers = rng.sample(devices, min(left, rng.randint(1, 3)))
                body = {"fields": {field: rng.randbytes(32) for field in ("to", "text", "reply")}}
                for event in [store.compose(topic, w, authors[w], "message", body, 1.8e9) for w in writers]:
                    store.add(event, Anyone())
                left -= len(writers)


def pull(ours: sqlite3.Connection, theirs: sqlite3.Connection) -> Iterator[int]:
    """Sync to the end, giving the number of events that each round trip brought."""
    rules = Anyone()
    request: sync.Request | None = sync.ask(Store(ours), SPACE)
    while request:
        with transaction(theirs) as store:
            asked = codec.decode_as(codec.encode(request), sync.Request)
            wire = codec.encode(sync.answer(store, SPACE, asked))
        page = codec.decode_as(wire, sync.Page)
        events = signed.verify_all(page.events, Event)
        with transaction(ours) as store:
            for event in events:
                store.add(event, rules)
            request = sync.follow(store, SPACE, page)
        yield len(events)


def catch_up(folder: Path, count: int) -> Result:
    key = SecretKey("Ed25519", bytes(32))
    sample = key.sign(bytes(450)) + bytes(450)  # about as long as an event's content
    with (
        closing(database.connect(folder / "empty")) as ours,
        closing(database.connect(folder / "full")) as theirs,
    ):
        moved, verifying, start = [], 0.0, time.process_time()
        for events in pull(ours, theirs):
            moved.append(events)
            verifying -= time.process_time()
            for _ in range(FLOOR_SAMPLE):
                crypto_sign_open(sample, key.public.raw)
            verifying += time.process_time()
        seconds, megabytes = time.process_time() - start - verifying, peak_megabytes()
        assert sum(moved) == count
        assert Store(ours).order(SPACE) == Store(theirs).order(SPACE)
        again = list(pull(ours, theirs))
        assert not any(again)
    return Result(count / seconds, len(moved) * FLOOR_SAMPLE / verifying, megabytes, len(again))


def peak_megabytes() -> float:
    if sys.platform == "linux":  # where getrusage would count the parent's peak too
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def apart(work: Callable[[Path, int], T], folder: str, count: int) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, Path(folder), count).result()


def measure(full: bool) -> Iterator[Row]:
    results, many = [], 100_000 if full else 30_000
    for count in (many // 10, many):
        with tempfile.TemporaryDirectory() as folder:
            apart(write_history, folder, count)
            results.append(apart(catch_up, folder, count))
    small, large = results
    what, beside = f"Two stores on disk, {many:,} events", "verifying their signatures"
    yield Row(what, large.rate, "/CPU-s", floor=large.floor, beside=beside, within=3)
    beside = "a tenth as many"
    yield Row(
        "... peak memory", large.megabytes, "MB", floor=small.megabytes, beside=beside, within=MAX_GROWTH
    )
    yield Row("... once they are equal", large.trips_when_equal, "round trips", most=1)


if __name__ == "__main__":
    alone(measure)
