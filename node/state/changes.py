"""Which items (`node.items`) have changed, in order. Each carrier keeps its own place in this list.

An item is listed at each change, and so always comes before whatever leans on that change.
"""

import contextlib
import math
import sqlite3
from collections.abc import Callable, Iterator
from typing import NamedTuple


class Change(NamedTuple):
    number: int
    kind: str
    key: bytes
    origin: bytes | None  # the carrier from which it came, which need not be given it back


class Changes:
    def __init__(self, db: sqlite3.Connection, noted: Callable[[str, bool], None]) -> None:
        self._db = db
        self._noted = noted

    def note(self, kind: str, key: bytes, *, ours: bool = False, urgent: bool = True) -> None:
        """Call it whenever an item is made or really changes, in a merge too.

        `ours` is for a kind that a merge may alter even when it is new, so that it must go back to its carrier.
        One that is not `urgent`, as someone else holds it too, may wait a little longer for company.
        """
        row = (kind, key, b"" if ours else None)
        self._db.execute("INSERT INTO changes (kind, key, origin) VALUES (?, ?, ?)", row)
        self._noted(kind, urgent)

    @contextlib.contextmanager
    def gathered(self) -> Iterator[None]:
        """For many changes in a row: what follows from each kind is done once, at the end."""
        noted, kinds = self._noted, dict[tuple[str, bool], None]()
        self._noted = lambda kind, urgent: kinds.setdefault((kind, urgent))
        try:
            yield
        finally:
            self._noted = noted
        for each in kinds:
            noted(*each)

    def latest(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(number), 0) FROM changes").fetchone()[0])

    def after(self, number: int) -> Iterator[Change]:
        query = "SELECT number, kind, key, origin FROM changes WHERE number > ? ORDER BY number"
        return map(Change._make, self._db.execute(query, (number,)))

    def credit(self, origin: bytes, after: int) -> None:
        """Those that are new since then came whole from `origin`. What changed may hold more than it has."""
        self._db.execute(
            """UPDATE changes SET origin = ?1 WHERE number > ?2 AND origin IS NULL AND NOT EXISTS (
                   SELECT 1 FROM changes AS old WHERE (kind, key) = (changes.kind, changes.key) AND number <= ?2)""",
            (origin, after),
        )


def after(earlier: float, now: float) -> float:
    """The time of a choice that replaces an earlier one. It is the later, even if another device's clock ran ahead."""
    return max(now, math.nextafter(earlier, math.inf))
