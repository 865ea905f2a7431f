"""Scanning Org, against orgparse on the same text: `python -m bench.org [FILE...]`.

CPU time, the best of several rounds taken in turns. Both sides give each heading's title, tags, properties and
body. orgparse also reads dates and clocks, where we only check them; it gives no offsets.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

import orgparse

from bench.meters import best
from bench.table import Row, report
from node import org

ROUNDS = 3
LEAST_RATIO = 2
WORDS = "the hive was calm and heavy with clover honey so we added a second box før vinteren 蜂蜜".split()  # noqa: SIM905


def note(rng: random.Random, headings: int) -> bytes:
    """A file as org-roam's users write them."""

    def words(count: int) -> str:
        return " ".join(rng.choices(WORDS, k=count))

    def drawer() -> str:
        return f":PROPERTIES:\n:ID:       {rng.randbytes(16).hex()}\n:END:"

    lines = [drawer(), f"#+title: {words(3)}", "#+filetags: :bees:", words(12)]
    for _ in range(headings):
        lines.append(
            f"{'*' * rng.randint(1, 3)} {rng.choice(['', '', 'TODO '])}{words(4)}{rng.choice(['', ' :a:b:'])}"
        )
        lines += ["SCHEDULED: <2030-01-01 Tue>"] * (rng.random() < 0.2) + [drawer()] * (rng.random() < 0.5)
        lines += [words(12) for _ in range(rng.randrange(8))]
        lines += [f"See [[id:{rng.randbytes(16).hex()}][{words(2)}]]."] * (rng.random() < 0.3)
    return "\n".join(lines).encode()


def ours(data: bytes) -> int:
    return len([(e.title, e.all_tags, e.properties, e.body) for e in org.scan(data).headings])


def theirs(data: bytes) -> int:
    return len([(n.heading, n.tags, n.properties, n.body) for n in orgparse.loads(data.decode())[1:]])


def compare(label: str, files: list[bytes]) -> Row:
    assert sum(map(ours, files)) == sum(map(theirs, files))
    times = best(lambda: sum(map(ours, files)), lambda: sum(map(theirs, files)), rounds=ROUNDS)
    we, they = (sum(map(len, files)) / 1e6 / seconds for seconds in times)
    return Row(f"Scanning {label}", we, "MB/CPU-s", they, beside="orgparse", lead=LEAST_RATIO)


def measure(full: bool) -> Iterator[Row]:
    rng = random.Random(0)
    yield compare("1,000 small notes", [note(rng, 4) for _ in range(1_000)])
    yield compare("one file of 5,000 headings", [note(rng, 5_000)])


if __name__ == "__main__":
    named = [Path(name).read_bytes() for name in sys.argv[1:]]
    sys.exit(report([compare("the files named", named)] if named else measure(full=True)))
