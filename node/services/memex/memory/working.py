"""Working memory: a few things that each principal has in mind, sealed in the home.

    new ──> fresh ── used twice ──> rehearsed ── used four times ──> ripe, to be made durable

Each use makes a memory the most recent. A stage that is full loses its least recent, so a flood of fresh memories
never pushes out a rehearsed one.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from node.context import Context
from node.services.memex.memory import Memory, Stage, Told
from node.services.memex.memory.grounds import Ground
from node.units import DAY

REHEARSED_AT = 2  # uses
RIPE_AT = 4


class _Room(NamedTuple):
    uses: range
    size: int
    patience: float  # seconds for which one may go unused


STAGES: dict[Stage, _Room] = {
    "fresh": _Room(range(REHEARSED_AT), 32, DAY),
    "rehearsed": _Room(range(REHEARSED_AT, 2**62), 128, 30 * DAY),
}


class Held(NamedTuple):
    memory: Memory
    kind: Told
    grounds: list[Ground]
    is_ripe: bool


class _Stored(msgspec.Struct):
    text: str
    kind: Told
    grounds: list[Ground]
    version: int = 1


class WorkingMemory:
    def __init__(self, ctx: Context, who: str | None = None) -> None:
        self._ctx = ctx
        self._who = who or ctx.principal.name

    def all(self) -> list[Held]:
        """The least recent first."""
        self._trim()
        query = "SELECT id, sealed, uses FROM memory_working WHERE who = ? ORDER BY turn"
        return [self._held(*row) for row in self._ctx.db.execute(query, (self._who,))]

    def add(self, key: str, text: str, kind: Told, grounds: list[Ground]) -> Memory:
        sealed = self._ctx.sealer.seal(msgspec.msgpack.encode(_Stored(text, kind, grounds)), self._label(key))
        row = (key, self._who, sealed, 0, self._ctx.now, self._next_turn())
        self._ctx.db.execute("INSERT INTO memory_working VALUES (?, ?, ?, ?, ?, ?)", row)
        self._trim()
        return Memory(key, text, kind, "fresh", self._who)

    def use(self, ids: Iterable[str]) -> None:
        query = "UPDATE memory_working SET uses = uses + 1, used = ?, turn = ? WHERE id = ? AND who = ?"
        for key in ids:
            self._ctx.db.execute(query, (self._ctx.now, self._next_turn(), key, self._who))
        self._trim()

    def drop(self, key: str) -> None:
        self._ctx.db.execute("DELETE FROM memory_working WHERE id = ? AND who = ?", (key, self._who))

    def clear(self) -> int:
        return self._ctx.db.execute("DELETE FROM memory_working WHERE who = ?", (self._who,)).rowcount

    def _trim(self) -> None:
        staged = "FROM memory_working WHERE who = :who AND uses >= :least AND uses < :most"
        kept = f"SELECT id {staged} AND used > :since ORDER BY turn DESC LIMIT :size"
        for uses, size, patience in STAGES.values():
            limits = {"least": uses.start, "most": uses.stop, "size": size, "since": self._ctx.now - patience}
            self._ctx.db.execute(f"DELETE {staged} AND id NOT IN ({kept})", {"who": self._who, **limits})

    def _next_turn(self) -> int:
        query = "SELECT coalesce(max(turn), 0) + 1 FROM memory_working WHERE who = ?"
        return int(self._ctx.db.execute(query, (self._who,)).fetchone()[0])

    def _held(self, key: str, sealed: bytes, uses: int) -> Held:
        stored = msgspec.msgpack.decode(self._ctx.sealer.open(sealed, self._label(key)), type=_Stored)
        stage = next(name for name, room in STAGES.items() if uses in room.uses)
        memory = Memory(key, stored.text, stored.kind, stage, self._who)
        return Held(memory, stored.kind, stored.grounds, uses >= RIPE_AT)

    def _label(self, key: str) -> bytes:
        return f"working memory {self._who} {key}".encode()
