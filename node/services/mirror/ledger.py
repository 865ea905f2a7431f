"""What this device knows of each relay's mirror. The relay's listing is the truth, and this is a copy of it.

Nothing is recorded as stored until the relay has said so, so a crash costs at most a second look.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from dag import codec, signed
from dag.cid import CID
from node.context import Context
from node.items import Item
from node.services.mirror.epochs import CHUNK, Epoch, EpochKey
from relay.mirror_wire import Entry

State = Literal[
    "new",
    "seen",  # we know which items it holds
    "taken",  # we have all that it holds
    "locked",  # its epoch has not been wrapped for us
    "damaged",
    "late",  # it came from a device that we knew to be revoked
]


class Standing(msgspec.Struct):
    listed: int = 0  # we know every entry up to this one
    written: int = 0  # it holds every change up to this one
    wrapped: bytes = b""  # the `coverage` of our last keyring there
    shown: bytes = b""  # a hash of the last key log that the relay was shown
    met: bool = False  # it has been listed to its end, once
    used: int = 0
    quota: int = 0
    updated: int = 0
    dated: int = 0  # the newest time that a segment claims
    overflowed: bool = False  # it ends with a note that there was no room
    full: bool = False
    revoked: bool = False
    declined: float = 0  # when the relay was found to keep no mirrors
    trouble: str | None = None


class Listed(NamedTuple):
    name: str
    author: bytes


class Ledger:
    def __init__(self, ctx: Context, relay: str) -> None:
        self._ctx, self._execute = ctx, ctx.db.execute
        row = self._execute("SELECT id, standing FROM mirrors WHERE relay = ?", (relay,)).fetchone()
        self._relay = relay
        self._id: int | None = row[0] if row else None
        self.standing = msgspec.msgpack.decode(row[1], type=Standing) if row else Standing()

    def update(self, **changes: object) -> None:
        standing = msgspec.structs.replace(self.standing, **changes)
        if standing != self.standing or not self._id:
            ((self._id,),) = self._execute(
                """INSERT INTO mirrors (relay, standing) VALUES (?, ?)
                   ON CONFLICT DO UPDATE SET standing = excluded.standing RETURNING id""",
                (self._relay, msgspec.msgpack.encode(standing)),
            ).fetchall()
            self.standing = standing

    def forget(self) -> None:
        """For a mirror that no longer holds what it did: it is listed, and then filled, from the start."""
        for table in ("mirror_objects", "mirror_items", "mirror_files"):
            self._execute(f"DELETE FROM {table} WHERE mirror = ?", (self._id,))
        kept = self.standing
        self.update(**msgspec.structs.asdict(Standing(shown=kept.shown, met=kept.met, quota=kept.quota)))

    # Objects

    def enter(self, entry: Entry, state: State) -> bool:
        """False if this contradicts what the relay said before."""
        row = (self._id, entry.seq, entry.name, entry.size, entry.author, entry.mark, state)
        if self._execute("INSERT OR IGNORE INTO mirror_objects VALUES (?, ?, ?, ?, ?, ?, ?)", row).rowcount:
            return True
        query = "SELECT 1 FROM mirror_objects WHERE mirror = ? AND seq = ? AND name = ? AND mark = ?"
        return bool(self._execute(query, (self._id, entry.seq, entry.name, entry.mark)).fetchone())

    def last(self) -> int:
        query = "SELECT coalesce(max(seq), 0) FROM mirror_objects WHERE mirror = ?"
        return int(self._execute(query, (self._id,)).fetchone()[0])

    def objects(self, kinds: Iterable[str], states: Iterable[State]) -> list[Listed]:
        """Those whose names start so, in the order of arrival."""
        query = """SELECT seq, name, author FROM mirror_objects INDEXED BY mirror_objects_by_state
                   WHERE mirror = ?1 AND state = ?2 AND name > ?3 AND name < ?3 || '~'"""
        rows = (
            row for state in states for kind in kinds for row in self._execute(query, (self._id, state, kind))
        )
        return [Listed(name, author) for _, name, author in sorted(rows)]

    def mark(self, name: str, state: State) -> None:
        self._execute(
            "UPDATE mirror_objects SET state = ? WHERE mirror = ? AND name = ?", (state, self._id, name)
        )

    def chunk(self, cid: CID, epochs: Iterable[Epoch]) -> str | None:
        """The name under which the mirror holds a sound copy of a block, as far as we know."""
        query = "SELECT 1 FROM mirror_objects WHERE mirror = ? AND name = ? AND state != 'damaged'"
        names = (epoch.chunk_name(cid) for epoch in epochs)
        return next((name for name in names if self._execute(query, (self._id, name)).fetchone()), None)

    def retry_chunks(self) -> None:
        for each in self.objects([CHUNK], ["damaged"]):
            self.mark(each.name, "new")

    # Items

    def lacking(self, items: Iterable[Item]) -> dict[bytes, Item]:
        """Those that the mirror is not known to hold, by their digests."""
        query = "SELECT 1 FROM mirror_items WHERE mirror = ? AND digest = ?"
        found = {self.digest(item): item for item in items}
        return {d: item for d, item in found.items() if not self._execute(query, (self._id, d)).fetchone()}

    def note(self, digests: Iterable[bytes]) -> None:
        rows = [(self._id, digest) for digest in sorted(digests)]
        self._ctx.db.executemany("INSERT OR IGNORE INTO mirror_items VALUES (?, ?)", rows)

    def digest(self, item: Item) -> bytes:
        return self._ctx.sealer.name(codec.encode([item.kind, item.value, item.holder, sorted(item.chunks)]))

    # Files, each by its holder: those whose blocks may not all be in the mirror

    def queue(self, holder: bytes) -> None:
        if size := sum(self._ctx.chunks.progress(holder)):
            self._execute("INSERT OR REPLACE INTO mirror_files VALUES (?, ?, ?, 0)", (self._id, holder, size))

    def files(self) -> list[tuple[bytes, int]]:
        """Each holder, with the room that it needs if it was left out: those that are begun, then the small."""
        query = "SELECT holder, need FROM mirror_files WHERE mirror = ? ORDER BY rank, holder"
        return self._execute(query, (self._id,)).fetchall()

    def begin(self, holder: bytes) -> None:
        self._execute(
            "UPDATE mirror_files SET rank = 0, need = 0 WHERE mirror = ? AND holder = ?", (self._id, holder)
        )

    def leave_out(self, holder: bytes, need: int) -> None:
        self._execute(
            "UPDATE mirror_files SET need = ? WHERE mirror = ? AND holder = ?", (need, self._id, holder)
        )

    def finish(self, holder: bytes) -> None:
        self._execute("DELETE FROM mirror_files WHERE mirror = ? AND holder = ?", (self._id, holder))

    def reconsider(self) -> None:
        """Another device has stored blocks, which may be those of a file that we left out."""
        self._execute("UPDATE mirror_files SET need = 0 WHERE mirror = ?", (self._id,))


def known_epochs(ctx: Context) -> list[Epoch]:
    rows = ctx.db.execute("SELECT id, sealed FROM mirror_epochs ORDER BY rowid DESC").fetchall()
    return [Epoch(signed.load(ctx.sealer.open(sealed, name), EpochKey)) for name, sealed in rows]


def keep_epoch(ctx: Context, epoch: Epoch) -> None:
    row = (epoch.id, ctx.sealer.seal(epoch.record.block, epoch.id))
    if ctx.db.execute("INSERT OR IGNORE INTO mirror_epochs VALUES (?, ?)", row).rowcount:
        ctx.db.execute("UPDATE mirror_objects SET state = 'new' WHERE state = 'locked'")
