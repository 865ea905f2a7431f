"""The store as one transaction sees it: `catalogue`'s reading, and writing.

It decides nothing about who may act: the gate has done that. Every method takes paths as typed, and
raises `BadInput` or `NotFound` with words for the owner.
"""

from typing import NamedTuple

from dag import blob as blobs
from dag import codec
from dag.blob import Blob
from dag.cid import CID, RAW
from dag.commitment import SALT_SIZE
from node.errors import NotFound
from node.services.store import FILE, RECORD, Written
from node.services.store.catalogue import Catalogue
from node.services.store.catalogue import blob_of as blob_of
from node.services.store.catalogue import holder as holder
from node.services.store.chain import Chain
from node.services.store.change import MAX_REPLACES, Change, Content, Does, Opening
from node.services.store.versions import SHOWN, Row, name_of
from node.store import paths, records


class Asked(NamedTuple):
    """A peer's request. However many of the owner's devices do it, and however often, it is one version."""

    writer: str  # their DID
    request: str  # an id that they chose at random


class Shelf(Catalogue):
    def put(self, path: str, content: bytes | Blob, asked: Asked | None = None) -> Written:
        """Write bytes, or a blob that some holder has whole. Never pass one that a peer has only named."""
        path, chunks = paths.path(path), self._ctx.chunks
        if isinstance(content, Blob):
            stored = chunks.find(content.cid) if content.is_chunk else None
            data = chunks.files.read(stored) if stored else None
        else:
            data = content if len(content) <= blobs.CHUNK else None
        self.check(path, data)
        return self._put(path, False, content, RECORD if data and records.is_record(data) else FILE, asked)

    def put_schema(self, prefix: str, text: bytes) -> Written:
        from node.services.store import schemas

        prefix = paths.prefix(prefix)
        schemas.check_schema(text)
        return self._put(prefix, True, text, RECORD, None)

    def _put(self, path: str, schema: bool, given: bytes | Blob, kind: str, asked: Asked | None) -> Written:
        blob = given if isinstance(given, Blob) else blobs.join([*map(blobs.chunk, blobs.split(given))])[0]
        name, chunks = name_of(path, schema), self._ctx.chunks
        heads, alias = self.versions.heads(name), _alias(asked, path, "put", blob.cid)
        done = self.versions.twins(name, alias) if alias else []
        is_same = (
            bool(heads)
            and heads[0].standing == SHOWN
            and not heads[0].in_conflict
            and _blob(heads[0]) == blob
        )
        if earlier := done[0] if done else heads[0] if is_same else None:
            version, keeper = earlier.version, None
            if not chunks.is_whole(version):  # another device's, whose content is at hand after all
                keeper = version
                self.versions.note(earlier.id)
        else:
            content = Content(blob.cid.raw, blob.size, kind, self._ctx.random(SALT_SIZE))
            version = keeper = self._write(path, schema, "put", heads, content, asked, alias)
        if keeper and isinstance(given, Blob):
            chunks.hold(keeper, blob, reuse=True)
            for part in chunks.missing(keeper, 1 << 30):
                chunks.hold(keeper, part, reuse=True)
        elif keeper and isinstance(given, bytes):
            chunks.add(keeper, given)
        written = Written(path, str(blob.cid), blob.size, kind, str(CID(version)))
        if earlier and not done:
            written.status = "unchanged"
        return written

    def remove(self, path: str, asked: Asked | None = None, *, schema: bool = False) -> bool:
        """Whether there was anything to remove, or this very request has removed it."""
        path = paths.prefix(path) if schema else paths.path(path)
        name, alias = name_of(path, schema), _alias(asked, path, "remove", None)
        if alias and self.versions.twins(name, alias):
            return True
        heads = self.versions.heads(name)
        if found := bool(heads) and heads[0].standing == SHOWN:
            self._write(path, schema, "remove", heads, None, asked, alias)
        return found

    def purge(self, path: str) -> bool:
        """Remove a path and erase every version of it that this device has heard of. Whether there was any."""
        path, found = paths.path(path), False
        left = f"name = ? AND NOT is_erased ORDER BY is_replaced, depth DESC LIMIT {MAX_REPLACES}"
        while rows := list(self.versions.where(left, path)):
            heads = self.versions.heads(path)
            named = heads if any(not head.is_erased for head in heads) else [*rows, *heads]
            self._write(path, False, "purge", sorted(named, key=lambda row: row.is_erased), None, None, None)
            found = True
        return found

    def resolve(self, path: str, keep: str, *, schema: bool = False) -> Written:
        path = paths.prefix(path) if schema else paths.path(path)
        row = self.version(name_of(path, schema), keep)
        if not row.opening.change.content:
            return Written(path, None, status="removed" if self.remove(path, schema=schema) else "unchanged")
        if not (content := row.opening.content):
            raise NotFound("That version has been purged.", "Keep another.", code="no_content")
        if not self._ctx.chunks.is_whole(row.version):
            hint = "Run `passepartout sync` while the device that wrote it is online."
            raise NotFound("That version has not all arrived on this device.", hint, code="incomplete")
        if schema:
            return self._put(path, True, content.blob, RECORD, None)
        return self.put(path, content.blob)

    def _write(
        self,
        path: str,
        schema: bool,
        does: Does,
        heads: list[Row],
        content: Content | None,
        asked: Asked | None,
        alias: bytes | None,
    ) -> bytes:
        replaces = sorted({row.version for row in heads[:MAX_REPLACES]})
        depth = 1 + max((row.opening.change.depth for row in heads), default=0)
        events = Chain(self._ctx)
        writer = asked.writer if asked else events.me.did
        change = Change(
            path, schema, does, replaces, depth, writer, alias, content.commitment() if content else None
        )
        opening = Opening(change, self._ctx.random(SALT_SIZE), content)
        event = events.write(opening.body())
        self.versions.add_own(event, opening, heads)
        return alias or event.cid.raw


def _alias(asked: Asked | None, path: str, does: Does, content: CID | None) -> bytes | None:
    return (
        CID.of(codec.encode(["passepartout/1/request", *asked, path, does, content]), RAW).raw
        if asked
        else None
    )


def _blob(row: Row) -> Blob | None:
    return row.opening.content.blob if row.opening.content else None
