"""Actions to run later, as `system`. A timer is named by its action and arguments, so setting it twice is one."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from node.actions import Action
from node.units import HOUR

FIRST_RETRY = 5  # seconds, doubled each time
MAX_RETRY = 6 * HOUR


class Timer(NamedTuple):
    action: str
    arguments: bytes
    due: float


class Timers:
    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self._db = db
        self._now = now

    def set(self, action: Action[Any], after: float = 0) -> None:
        """Run an action at least once, `after` seconds from now or sooner. It is retried until it succeeds."""
        self._db.execute(
            """INSERT INTO timers VALUES (?1, ?2, ?3, 0, ?3)
               ON CONFLICT DO UPDATE SET due = min(due, ?3), attempts = 0, asked = min(coalesce(asked, ?3), ?3)""",
            (action.declared.name, msgspec.msgpack.encode(action), self._now + after),
        )

    def ensure(self, action: Action[Any], after: float) -> None:
        """Like `set`, but one that is running, or waits to be tried again, is left as it is."""
        self._db.execute(
            """INSERT INTO timers VALUES (?1, ?2, ?3, 0, ?3)
               ON CONFLICT DO UPDATE SET due = min(due, ?3), asked = min(asked, ?3) WHERE NOT attempts""",
            (action.declared.name, msgspec.msgpack.encode(action), self._now + after),
        )

    def move(self, action: Action[Any], after: float | None) -> None:
        """For one whose work this transaction has done: run it next just then, and no sooner; or not at all."""
        name = (action.declared.name, msgspec.msgpack.encode(action))
        self._db.execute("DELETE FROM timers WHERE action = ? AND arguments = ?", name)
        if after is not None:
            self.set(action, after)

    def count(self, kind: type[Action[Any]]) -> int:
        query = "SELECT count(*) FROM timers WHERE action = ?"
        return int(self._db.execute(query, (kind.declared.name,)).fetchone()[0])

    def next_due(self) -> float | None:
        due: float | None = self._db.execute("SELECT min(due) FROM timers").fetchone()[0]
        return due

    def hurry(self) -> None:
        """Make those that have failed due now."""
        self._db.execute("UPDATE timers SET due = min(due, ?) WHERE attempts", (self._now,))

    def claim(self, limit: int, round_began: float, but: Sequence[str] = ()) -> list[Timer]:
        """Take those that are due, `but` for some actions. Each is set for its retry, so a crash cannot lose it.

        One that has failed in this round waits for the next, or a slow failure would keep the round going.
        """
        rows = self._db.execute(
            """UPDATE timers SET attempts = attempts + 1, asked = NULL, due = ?1 + min(?2, ?3 << min(attempts, 16))
               WHERE rowid IN (SELECT rowid FROM timers WHERE due <= iif(attempts, ?5, ?1)
                               AND action NOT IN (SELECT value FROM json_each(?6)) ORDER BY due LIMIT ?4)
               RETURNING action, arguments, due""",
            (self._now, MAX_RETRY, FIRST_RETRY, limit, round_began, json.dumps(but)),
        )
        return [Timer(*row) for row in rows]

    def done(self, timer: Timer) -> None:
        """Clear a timer, unless it was set again while it ran: then it is due as asked, and not for a retry."""
        self._db.execute(
            "UPDATE timers SET due = asked WHERE action = ? AND arguments = ? AND asked NOT NULL", timer[:2]
        )
        self._db.execute(
            "DELETE FROM timers WHERE action = ? AND arguments = ? AND due = ? AND attempts", timer
        )
