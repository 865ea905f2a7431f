"""The hardening queue: requests that got the wrong answer, each held once."""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from node.context import Principal
from node.errors import Denied
from node.gate import Request
from node.gate.learning.replay import describe
from node.services.gate.hardening import MAX_KEPT, MAX_OPEN, Finding, Source
from node.units import when


class Queued(NamedTuple):
    id: int
    time: float
    source: Source
    request: Request
    wanted: bool  # it should have been permitted
    everyone: bool
    why: str
    outcome: str | None

    def shown(self) -> Finding:
        request = self.request
        asked = (describe(request), request.principal, request.action, dict(request.facts))
        return Finding(
            self.id,
            when(self.time),
            self.source,
            *asked,
            "permit" if self.wanted else "deny",
            self.why,
            self.outcome,
        )


class Queue:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def put(
        self, now: float, source: Source, request: Request, why: str, *, wanted: bool, everyone: bool
    ) -> Queued | None:
        """None if the queue is full or has met it before. Only the owner's word replaces an earlier finding."""
        query = "SELECT count(*) FROM findings WHERE outcome IS NULL AND source = ?"
        if self._db.execute(query, (source,)).fetchone()[0] >= MAX_OPEN:
            return None
        added = self._db.execute(
            f"INSERT OR {'REPLACE' if source == 'mistake' else 'IGNORE'} INTO findings "
            "VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL) RETURNING *",
            (now, source, msgspec.json.encode(request, order="sorted"), wanted, everyone, why),
        ).fetchall()
        return _queued(added[0]) if added else None

    def waiting(self) -> list[Queued]:
        """The owner's reports first, so that no flood of kernel denials holds them up."""
        query = "SELECT * FROM findings WHERE outcome IS NULL ORDER BY source != 'mistake', id"
        return list(map(_queued, self._db.execute(query)))

    def newest_first(self, since: float) -> Iterator[Queued]:
        return map(
            _queued, self._db.execute("SELECT * FROM findings WHERE time >= ? ORDER BY id DESC", (since,))
        )

    def settle(self, outcomes: dict[int, str]) -> None:
        self._db.executemany("UPDATE findings SET outcome = ?2 WHERE id = ?1", outcomes.items())
        self._db.execute(
            """DELETE FROM findings WHERE id IN
               (SELECT id FROM findings WHERE outcome NOT NULL ORDER BY id DESC LIMIT -1 OFFSET ?)""",
            (MAX_KEPT,),
        )


def only_the_node(principal: Principal) -> None:
    """Feeding the queue and running a cycle end in edits of the policy, so no permit gives those to an agent."""
    if principal.name not in ("owner", "system"):
        raise Denied("Only the owner and the node itself may harden the policy.", "Ask the owner.")


def _queued(row: tuple[int, float, Source, bytes, int, int, str, str | None]) -> Queued:
    number, time, source, data, wanted, everyone, why, outcome = row
    request = msgspec.json.decode(data, type=Request)
    return Queued(number, time, source, request, bool(wanted), bool(everyone), why, outcome)
