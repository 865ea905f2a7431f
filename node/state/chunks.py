"""The blocks of blobs (`dag.blob`), each stored once and kept for as long as something holds it.

A **holder** is any bytes that name a reason to keep blobs; for a message or a version in the store, the raw CID
of its event. It holds every block of its blobs, those that have yet to come too, and is **whole** once it has
them all. A block comes in only if a holder lacks it.

Knowing a CID is not having the content. A blob that a peer names is held without `reuse`, so the holder has
only what that peer really sends, and neither gives away nor reveals what else is stored here.
"""

import sqlite3
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from dag import blob as blobs
from dag.blob import CHUNK, Blob
from dag.cid import CID
from node.chunk_files import IN_ROW, ChunkFiles, Stored
from node.errors import NotFound
from node.sealing import Sealer

PASSING = b"passing/"  # starts the name of a holder that keeps nothing of the owner's


class Progress(NamedTuple):
    have: int  # bytes
    lack: int


class Span(NamedTuple):
    """Where some of a blob's bytes lie. `read` needs no transaction, so long reads belong in a thread."""

    files: ChunkFiles
    chunks: list[Stored]
    skip: int
    size: int

    def read(self) -> bytes:
        return b"".join(map(self.files.read, self.chunks))[self.skip : self.skip + self.size]


class Chunks:
    def __init__(self, db: sqlite3.Connection, sealer: Sealer, files: ChunkFiles) -> None:
        self._db = db
        self._sealer = sealer
        self.files = files

    # Keeping

    def add(self, holder: bytes, data: bytes) -> Blob:
        """Store bytes that are at hand."""
        if len(data) <= IN_ROW:  # sealing it again costs less than looking for it
            blob = blobs.chunk(data)
            self.adopt(stored := self.files.write(blob.cid, data))
            self._hold(holder, blob, stored.name, have=True, reuse=True)
            return blob
        return self.assemble(
            holder, [self._keep(holder, blobs.chunk(each), each) for each in blobs.split(data)]
        )

    def assemble(self, holder: bytes, chunks: list[Blob]) -> Blob:
        """Hold the blob that these chunks, all stored, make."""
        root, branches = blobs.join(chunks)
        for branch, block in branches.items():
            self._keep(holder, branch, block)
        self.hold(holder, root, reuse=True)
        return root

    def _keep(
        self, holder: bytes, blob: Blob, block: bytes | memoryview, written: Stored | None = None
    ) -> Blob:
        if not self.find(blob.cid):
            self.adopt(written or self.files.write(blob.cid, block))
        self._db.execute(
            "UPDATE holds SET have = 1 WHERE holder = ? AND name = ?", (holder, self._name(blob.cid))
        )
        return blob

    def adopt(self, stored: Stored) -> None:
        """Record a block that has been written. The caller holds it in the same transaction."""
        if not self._db.execute("INSERT OR IGNORE INTO chunks VALUES (?, ?, ?, ?)", stored).rowcount:
            self.files.erase(filter(None, [stored.file]))

    def hold(self, holder: bytes, blob: Blob, *, reuse: bool) -> None:
        """With `reuse`, whatever of it is stored already counts as had."""
        name, stored = self._name(blob.cid), self.find(blob.cid) if reuse else None
        changed = self._hold(holder, blob, name, have=bool(stored), reuse=reuse)
        if stored and changed and not blob.is_chunk:
            for part in blobs.parts(blob, self.files.read(stored)):
                self.hold(holder, part, reuse=True)

    def _hold(self, holder: bytes, blob: Blob, name: bytes, *, have: bool, reuse: bool) -> int:
        return self._db.execute(
            """INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
               SET have = have OR excluded.have, reuse = 1 WHERE excluded.have > have OR excluded.reuse > reuse""",
            (holder, name, self._sealer.seal(blob.cid.raw, name), blob.size, have, reuse),
        ).rowcount

    def offer(self, holder: bytes, cid: CID, block: bytes, written: Stored | None = None) -> bool:
        """Take a block from outside if the holder lacks it, and say so. Raises `Invalid` if it is false.

        `written` is its file, if that is made already. The caller erases one that no row comes to name.
        """
        query = "SELECT size, reuse FROM holds WHERE holder = ? AND name = ? AND NOT have"
        if not (row := self._db.execute(query, (holder, self._name(cid))).fetchone()):
            return False
        parts = blobs.check(blob := Blob(cid, row[0]), block)
        self._keep(holder, blob, block, written)
        for part in parts:
            self.hold(holder, part, reuse=row[1])
        return True

    def release(self, holder: bytes) -> None:
        """What nothing else holds is deleted. `Node.scrub` then erases the files."""
        execute = self._db.execute
        for (name,) in execute("DELETE FROM holds WHERE holder = ? RETURNING name", (holder,)).fetchall():
            unheld = "name = ?1 AND NOT EXISTS (SELECT 1 FROM holds WHERE name = ?1 AND have)"
            for (file,) in execute(f"DELETE FROM chunks WHERE {unheld} RETURNING file", (name,)).fetchall():
                if file:
                    execute("INSERT INTO released VALUES (?)", (file,))

    # Asking

    def is_whole(self, holder: bytes) -> bool:
        return not self._db.execute("SELECT 1 FROM holds WHERE holder = ? AND NOT have", (holder,)).fetchone()

    def progress(self, holder: bytes) -> Progress:
        query = """SELECT total(size) FILTER (WHERE have AND size <= ?), total(size) FILTER (WHERE NOT have)
                   FROM holds WHERE holder = ?"""
        return Progress(*map(int, self._db.execute(query, (CHUNK, holder)).fetchone()))

    def held(self, holder: bytes) -> Iterator[Blob]:
        """The blocks that it has, each before its parts: the order in which to `offer` them."""
        return self._listed("holder = ? AND have ORDER BY rowid", holder)

    def missing(self, holder: bytes, limit: int) -> list[Blob]:
        return list(self._listed("holder = ? AND NOT have ORDER BY rowid LIMIT ?", holder, limit))

    def unfinished(self) -> list[bytes]:
        """The holders that are not whole, but for transfers that are only passing through."""
        holders = self._db.execute("SELECT DISTINCT holder FROM holds WHERE NOT have")
        return [holder for (holder,) in holders if not holder.startswith(PASSING)]

    def lacking(self, cid: CID, *, from_peer: bool = False) -> list[bytes]:
        """The holders that wait for a block. Those without `reuse` take it only from a peer."""
        query = "SELECT holder FROM holds WHERE name = ? AND NOT have AND (reuse OR ?)"
        return [holder for (holder,) in self._db.execute(query, (self._name(cid), from_peer))]

    def _listed(self, condition: str, *values: object) -> Iterator[Blob]:
        rows = self._db.execute(f"SELECT name, cid, size FROM holds WHERE {condition}", values).fetchall()
        return (Blob(CID(self._sealer.open(cid, name)), size) for name, cid, size in rows)

    # Reading

    def find(self, cid: CID, holder: bytes | None = None) -> Stored | None:
        """A stored block; if a holder is named, only one that it has."""
        query = """SELECT * FROM chunks WHERE name = ?1
                   AND (?2 IS NULL OR EXISTS (SELECT 1 FROM holds WHERE holder = ?2 AND name = ?1 AND have))"""
        row = self._db.execute(query, (self._name(cid), holder)).fetchone()
        return Stored(*row) if row else None

    def span(self, holder: bytes, blob: Blob, start: int = 0, size: int | None = None) -> Span:
        """Raises `NotFound` if some of those bytes have not come."""
        size = max(0, min(blob.size - start, blob.size if size is None else size))
        need = partial(self._require, holder)
        found = list(blobs.chunks(blob, lambda branch: self.files.read(need(branch)), start, start + size))
        return Span(self.files, [need(each) for _, each in found], start - found[0][0] if found else 0, size)

    def _require(self, holder: bytes, blob: Blob) -> Stored:
        stored = self.find(blob.cid, holder)
        if not stored or (blob.is_chunk and stored.size != blob.size):
            hint = "It comes while the node that has it is online: run `passepartout sync`, and try again."
            raise NotFound("That content has not all arrived on this device.", hint, code="incomplete")
        return stored

    def _name(self, cid: CID) -> bytes:
        return self._sealer.name(cid.raw)
