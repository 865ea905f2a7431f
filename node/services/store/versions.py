"""The versions that a node holds, and which of them stand. All of it is a function of the set, not of its order.

1. A version is a **head** until another at its path names it as replaced.
2. Heads are ranked: content before none, then the deeper, then the lower id. The first is **shown**. Those that
   differ from all before them are its **rivals**, and make a conflict. Claimed times decide nothing.
3. A purge **erases** all that it replaces, and all that those replace, whenever they come. A version that comes
   without its content has been purged, so it is erased in the same way.
4. Events with one alias are one version: two devices did the same request of a peer's. If they did two requests in
   opposite orders, each replaces the other; then, if nothing else is a head, the deepest is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from dag.event import Event
from dag.signed import Signed
from node import transfers
from node.context import Context
from node.services.store import VERSION
from node.services.store.change import Opening
from node.services.transfer import Scrub

PAST, HEAD, RIVAL, SHOWN = range(4)  # a version's standing; a mere head is a removal or the same as another
SCHEMAS = "schema:"  # starts the name of a prefix's schema, as `/` starts that of a path

_COLUMNS = "id, name, version, event, time, is_replaced, is_erased, standing, in_conflict, sealed"
_decode = msgspec.msgpack.Decoder(Opening).decode


class Row(NamedTuple):
    id: int
    name: str
    version: bytes  # also the holder of its chunks
    event: bytes
    time: int
    is_replaced: bool
    is_erased: bool
    standing: int
    in_conflict: bool
    opening: Opening


def name_of(path: str, schema: bool) -> str:
    return SCHEMAS + path if schema else path


class Versions:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._execute = ctx.db.execute

    def where(self, condition: str, *values: object, index: str | None = None) -> Iterator[Row]:
        """Read only as they are taken."""
        by = f"INDEXED BY {index}" if index else ""
        for *row, sealed in self._execute(
            f"SELECT {_COLUMNS} FROM store_versions {by} WHERE {condition}", values
        ):
            yield Row._make([*row, _decode(self._ctx.sealer.open(sealed, row[3]))])

    def heads(self, name: str) -> list[Row]:
        """In their rank."""
        return sorted(self.where("name = ? AND standing > 0", name, index="store_heads"), key=_rank)

    def twins(self, name: str, version: bytes) -> list[Row]:
        """The events of one version: nearly always one."""
        return list(self.where("name = ? AND version = ? ORDER BY event", name, version))

    def add(self, event: Signed[Event], opening: Opening) -> bytes | None:
        """Merge a checked version. Gives the holder that must have its content, unless there is none to keep."""
        change = opening.change
        name, version = name_of(change.path, change.schema), change.alias or event.cid.raw
        twins = self.twins(name, version)
        query = "DELETE FROM store_awaited WHERE name = ? AND version = ? RETURNING is_erased"
        awaited = [is_erased for (is_erased,) in self._execute(query, (name, version))]
        is_erased = any(awaited) or any(twin.is_erased for twin in twins)
        is_erased |= change.does == "purge" or bool(change.content and not opening.content)
        if all(twin.event != event.cid.raw for twin in twins):
            is_replaced = bool(awaited) or any(twin.is_replaced for twin in twins)
            self._insert(event, opening, is_replaced, HEAD)
            for earlier in change.replaces:
                self._replace(name, earlier)
        if is_erased:
            self._erase(name, version)
        self._rank(name)
        return version if opening.content and not is_erased else None

    def add_own(self, event: Signed[Event], opening: Opening, heads: list[Row]) -> None:
        """Add what this device has just signed over these heads. Mostly it stands alone, so nothing needs ranking."""
        change = opening.change
        if change.alias or change.does == "purge" or len(heads) > len(change.replaces):
            self.add(event, opening)
            return
        query = """UPDATE store_versions SET is_replaced = 1, standing = 0, in_conflict = 0
                   WHERE name = ? AND version = ?"""
        for head in heads:
            self._execute(query, (head.name, head.version))
        self._insert(event, opening, False, SHOWN if opening.content else HEAD)

    def _insert(self, event: Signed[Event], opening: Opening, is_replaced: bool, standing: int) -> None:
        change, cid = opening.change, event.cid.raw
        row = (name_of(change.path, change.schema), change.alias or cid, cid, change.depth, event.body.time)
        inserted = self._execute(
            "INSERT INTO store_versions VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, ?, 0, ?)",
            (*row, is_replaced, standing, self._seal(cid, opening)),
        )
        self.note(inserted.lastrowid or 0)

    def _replace(self, name: str, version: bytes) -> None:
        query = "UPDATE store_versions SET is_replaced = 1 WHERE name = ? AND version = ?"
        if not self._execute(query, (name, version)).rowcount:
            self._execute("INSERT OR IGNORE INTO store_awaited VALUES (?, ?, 0)", (name, version))

    def _erase(self, name: str, last: bytes) -> None:
        doomed = [last]
        while doomed:
            if not (twins := self.twins(name, version := doomed.pop())):
                self._execute("INSERT OR REPLACE INTO store_awaited VALUES (?, ?, 1)", (name, version))
            for row in (row for row in twins if not row.is_erased):
                sealed = self._seal(row.event, Opening(row.opening.change, row.opening.salt, None))
                self._execute(
                    "UPDATE store_versions SET is_erased = 1, sealed = ? WHERE id = ?", (sealed, row.id)
                )
                doomed += row.opening.change.replaces
                if row.opening.content:
                    self._let_go(row)

    def _let_go(self, row: Row) -> None:
        ctx = self._ctx
        if first := next((each for each in ctx.chunks.held(row.version) if each.is_chunk), None):
            ctx.uploads.drop_with(first.cid)  # a put that was cut off would keep the same chunks
        transfers.stop(ctx, row.version)
        ctx.chunks.release(row.version)
        ctx.timers.set(Scrub())
        self.note(row.id)

    def _rank(self, name: str) -> None:
        were = self.heads(name)
        heads = [row for row in were if not row.is_replaced]
        heads = heads or list(self.where("name = ? ORDER BY depth DESC, version, event LIMIT 1", name))
        distinct: dict[bytes | None, Row] = {}
        for row in heads:
            distinct.setdefault(row.opening.content.cid if row.opening.content else None, row)
        first, *rivals = distinct.values()
        now = {row.id: (HEAD, False) for row in heads} | {row.id: (RIVAL, False) for row in rivals}
        now[first.id] = (SHOWN, bool(rivals)) if first.opening.content else (HEAD, False)
        for row in {row.id: row for row in were + heads}.values():
            if (state := now.get(row.id, (PAST, False))) != (row.standing, row.in_conflict):
                self._execute(
                    "UPDATE store_versions SET standing = ?, in_conflict = ? WHERE id = ?", (*state, row.id)
                )

    def _seal(self, event: bytes, opening: Opening) -> bytes:
        return self._ctx.sealer.seal(msgspec.msgpack.encode(opening), event)

    def note(self, row: int) -> None:
        """Have the carriers take a version, or take it again."""
        self._ctx.changes.note(VERSION, row.to_bytes(8))


def _rank(row: Row) -> tuple[bool, int, bytes, bytes]:
    return not row.opening.content, -row.opening.change.depth, row.version, row.event
