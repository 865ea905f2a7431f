"""Incoming mail that was not acted on: held until its sender is accepted, or rejected with a reason."""

import sqlite3
from typing import NamedTuple

from node.units import DAY

MAX_HELD = 50  # envelopes from one sender
MAX_HELD_BYTES = 16 << 20  # from one sender
MAX_STRANGERS_BYTES = 128 << 20  # from all of them together
HELD_FOR = 30 * DAY
MAX_REJECTIONS = 1_000


class Rejection(NamedTuple):
    time: float
    sender: str | None
    reason: str


class Mailroom:
    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self._db = db
        self._now = now

    def hold(self, party: int | None, name: str, envelope: bytes, arrived: float) -> bool:
        """Keep an envelope if there is room. `party` is None while its sender's DID cannot be looked up.

        One that is held again gets a new id, and so outlives the `release` of its earlier self.
        """
        execute = self._db.execute
        execute(
            "DELETE FROM held WHERE party IS ? AND name = ? OR arrived < ?",
            (party, name, self._now - HELD_FOR),
        )
        count, size = execute("SELECT count(*), total(size) FROM held WHERE party IS ?", (party,)).fetchone()
        if count >= MAX_HELD or size + len(envelope) > MAX_HELD_BYTES:
            return False
        row = (party, name, arrived, len(envelope), envelope)
        self._db.execute("INSERT INTO held VALUES (NULL, ?, ?, ?, ?, ?)", row)
        # Among strangers, those who have asked come first, and then the newest.
        execute(
            """DELETE FROM held WHERE id IN (SELECT id FROM (
                   SELECT held.id, sum(size) OVER (ORDER BY state = 'request' DESC, held.id DESC) AS so_far
                   FROM held JOIN parties ON parties.id = party WHERE NOT settled) WHERE so_far > ?)""",
            (MAX_STRANGERS_BYTES,),
        )
        return True

    def holds_for(self, party: int | None, name: str | None = None) -> bool:
        query = "SELECT 1 FROM held WHERE party IS ? AND name = coalesce(?, name)"
        return bool(self._db.execute(query, (party, name)).fetchone())

    def held(self, party: int | None) -> list[tuple[int, bytes, float]]:
        query = "SELECT id, envelope, arrived FROM held WHERE party IS ? ORDER BY id"
        return self._db.execute(query, (party,)).fetchall()

    def release(self, held: int) -> None:
        self._db.execute("DELETE FROM held WHERE id = ?", (held,))

    def discard(self, party: int) -> None:
        self._db.execute("DELETE FROM held WHERE party = ?", (party,))

    def reject(self, sender: str | None, reason: str) -> Rejection:
        rejection = Rejection(self._now, sender and sender[:200], reason[:500])
        newest = self._db.execute("INSERT INTO rejections VALUES (NULL, ?, ?, ?)", rejection).lastrowid or 0
        self._db.execute("DELETE FROM rejections WHERE id <= ?", (newest - MAX_REJECTIONS,))
        return rejection

    def rejections(self, since: float) -> list[Rejection]:
        query = "SELECT time, sender, reason FROM rejections WHERE time >= ? ORDER BY id"
        return [Rejection(*row) for row in self._db.execute(query, (since,))]
