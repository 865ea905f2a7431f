"""Where an event waits for a parent that has not come yet.

The pool is bounded for each space, so that no peer can crowd out another's events. Dropping one loses
nothing: it has had no receipt, so its sender or a sync brings it again.
"""

import sqlite3

from dag import signed
from dag.cid import CID
from dag.event import Event
from dag.signed import Signed

MAX_EVENTS = 2_000  # in one space
MAX_BYTES = 64 << 20  # likewise


class Pool:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def hold(self, space: str, event: Signed[Event], needs: CID, extra: bytes | None) -> None:
        self._db.execute(
            """INSERT INTO pool VALUES (NULL, ?, ?, ?, ?, ?, ?) ON CONFLICT (cid) DO UPDATE
               SET extra = excluded.extra, size = excluded.size WHERE excluded.size > size""",
            (event.cid, space, needs, len(event.block) + len(extra or b""), event.block, extra),
        )
        load = "SELECT count(*) > ? OR total(size) > ? FROM pool WHERE space = ?"
        while self._db.execute(load, (MAX_EVENTS, MAX_BYTES, space)).fetchone()[0]:
            self._db.execute(
                "DELETE FROM pool WHERE id = (SELECT min(id) FROM pool WHERE space = ?)", (space,)
            )

    def release(self, arrived: CID) -> list[tuple[Signed[Event], bytes | None]]:
        """Take out the events that waited for this one, each with what came beside it."""
        rows = self._db.execute("SELECT block, extra FROM pool WHERE needs = ?", (arrived.raw,)).fetchall()
        if rows:
            self._db.execute("DELETE FROM pool WHERE needs = ?", (arrived,))
        return [(signed.load(block, Event), extra) for block, extra in rows]

    def clear(self, space: str) -> None:
        self._db.execute("DELETE FROM pool WHERE space = ?", (space,))

    def missing(self, space: str) -> list[CID]:
        """The events that are waited for and are not themselves waiting, the latest need first."""
        query = """SELECT needs FROM pool p WHERE space = ?
                   AND NOT EXISTS (SELECT 1 FROM pool WHERE cid = p.needs AND space = p.space)
                   GROUP BY needs ORDER BY max(id) DESC"""
        return [CID(cid) for (cid,) in self._db.execute(query, (space,))]
