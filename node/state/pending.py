"""Questions that the rules left open, and what the owner said to them.

A question is known by a keyed hash of all that was asked, so an approval fits nothing else. It may hold content, so
it is sealed. Whoever asks too much pushes out only their own questions, and peers never push out an agent's.
"""

import sqlite3
from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from node.gate import Request
from node.sealing import Sealer
from node.units import DAY, MINUTE

WAITS = 7 * DAY  # since it was last asked
STANDS = DAY  # an approval or a rejection

State = Literal["waiting", "approved", "rejected"]


class Allowance(NamedTuple):
    waiting: int
    a_minute: int  # questions to the model


# For one principal, and for all of its sort together.
LOCAL = Allowance(50, 60), Allowance(500, 120)
PEERS = Allowance(5, 5), Allowance(100, 20)


class Question(msgspec.Struct, frozen=True):
    """One act of one principal's: all the requests that it makes, and what a person would want to see of it."""

    key: bytes
    requests: list[Request]
    subject: str = ""  # a shell line, a path or a URL, as typed; the model sees it
    arguments: str = ""  # of an action; only the owner sees them
    repaired: bool = False
    v: Literal[1] = 1
    readable: str = ""  # the arguments, with bytes as text where they are text

    @property
    def principal(self) -> str:
        return self.requests[0].principal

    @property
    def is_peers(self) -> bool:
        return self.requests[0].kind == "peer"


class Held(NamedTuple):
    id: int
    key: bytes
    state: State
    asked: float  # last
    times: int
    why: str  # it waits
    opposed: bool  # by the model
    sealed: bytes


class Pending:
    def __init__(self, db: sqlite3.Connection, now: float, sealer: Sealer) -> None:
        self._db = db
        self._now = now
        self._sealer = sealer

    def find(self, key: bytes) -> Held | None:
        return next(self._select("key = ?", key), None)

    def get(self, number: int) -> Held | None:
        return next(self._select("id = ?", number), None)

    def newest_first(self, since: float) -> Iterator[Held]:
        return self._select("asked >= ? ORDER BY id DESC", since)

    def _select(self, condition: str, value: object) -> Iterator[Held]:
        query = f"SELECT {', '.join(Held._fields)} FROM pending WHERE expires > ? AND {condition}"
        return map(Held._make, self._db.execute(query, (self._now, value)).fetchall())

    def question(self, held: Held) -> Question:
        return msgspec.msgpack.decode(self._sealer.open(held.sealed, b"pending" + held.key), type=Question)

    def hold(self, question: Question) -> Held:
        """Have a question wait, or count it again if it does."""
        self._db.execute("DELETE FROM pending WHERE expires <= ?", (self._now,))
        sealed = self._sealer.seal(msgspec.msgpack.encode(question), b"pending" + question.key)
        self._db.execute(
            """INSERT INTO pending VALUES (NULL, ?1, ?2, ?3, 'waiting', ?4, ?5, 1, 'The model has not answered.', 0, ?6)
               ON CONFLICT (key) DO UPDATE SET asked = ?4, expires = ?5, times = times + 1 WHERE state = 'waiting'""",
            (question.key, question.principal, question.is_peers, self._now, self._now + WAITS, sealed),
        )
        for column, value, allowance in _allowances(question):
            self._db.execute(
                f"""DELETE FROM pending WHERE id IN (SELECT id FROM pending WHERE {column} = ? AND state = 'waiting'
                    ORDER BY key = ? DESC, asked DESC, id DESC LIMIT -1 OFFSET ?)""",
                (value, question.key, allowance.waiting),
            )
        held = self.find(question.key)
        assert held
        return held

    def explain(self, held: Held, why: str, *, opposed: bool) -> None:
        query = "UPDATE pending SET why = ?, opposed = ? WHERE id = ? AND NOT opposed"
        self._db.execute(query, (why, opposed, held.id))

    def rule(self, held: Held, state: State) -> None:
        query = "UPDATE pending SET state = ?, expires = ? WHERE id = ?"
        self._db.execute(query, (state, self._now + STANDS, held.id))

    def drop(self, held: Held) -> None:
        self._db.execute("DELETE FROM pending WHERE id = ?", (held.id,))

    def take_turn(self, question: Question) -> bool:
        """Count a question to the model, unless there have been too many in the last minute."""
        self._db.execute("DELETE FROM consulted WHERE abs(? - time) >= ?", (self._now, MINUTE))
        for column, value, allowance in _allowances(question):
            (count,) = self._db.execute(
                f"SELECT count(*) FROM consulted WHERE {column} = ?", (value,)
            ).fetchone()
            if count >= allowance.a_minute:
                return False
        self._db.execute(
            "INSERT INTO consulted VALUES (?, ?, ?)", (question.principal, question.is_peers, self._now)
        )
        return True


def _allowances(question: Question) -> list[tuple[str, object, Allowance]]:
    one, together = PEERS if question.is_peers else LOCAL
    return [("principal", question.principal, one), ("peer", question.is_peers, together)]
