"""The half of a shelf that only reads: what paths hold, listings and queries, and the schemas in force."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice

from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid
from node import units
from node.context import Context
from node.errors import BadInput, NotFound
from node.ids import MIN_TYPED, is_named
from node.services.store import PAGE, RECORD, Entry, Folder, Page, short
from node.services.store.versions import SCHEMAS, SHOWN, Row, Versions
from node.store import paths, records

MAX_SCANNED = 2_000  # paths that one page of a query looks at
MAX_READ = 16 << 20  # bytes of records, likewise
LAST = "\U0010ffff" * 64  # sorts after every segment

# Conditions on versions. SQLite uses the index of heads only where it is told `standing > 0`.
LIVE, UNPURGED, KNOWN = f"standing > 0 AND standing = {SHOWN}", "NOT is_erased", "true"


def holder(entry: Entry) -> bytes:
    """What holds an entry's chunks."""
    return CID.parse(entry.version).raw


def blob_of(entry: Entry) -> Blob:
    return Blob(CID.parse(entry.cid), entry.size)


class Catalogue:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self.versions = Versions(ctx)

    def find(self, path: str) -> Entry | None:
        """What a path holds now."""
        row = self._shown(paths.path(path))
        return _entry(row) if row else None

    def stat(self, path: str, version: str | None = None) -> Entry:
        """What a path holds, or held in a version that still has its content."""
        if version is None:
            if entry := self.find(path):
                return entry
            raise self.absence(paths.path(path))
        row = self.version(paths.path(path), version)
        if not row.opening.content:
            what = "has been purged" if row.opening.change.content else "is a removal"
            message = f"Version {short(str(CID(row.version)))} of {row.name} {what}."
            raise NotFound(message, "`passepartout store history` lists the others.", code="no_content")
        return _entry(row)

    def version(self, name: str, typed: str) -> Row:
        """By its id, the start of its short id, or the CID of its content."""
        typed, found = typed.strip().lower(), {}
        with contextlib.suppress(Invalid):
            found = {row.version: row for row in self.versions.twins(name, CID.parse(typed).raw)}
        if not found and len(typed) >= MIN_TYPED:
            for row in self.versions.where("name = ? ORDER BY depth", name):
                if row.opening.content and str(CID(row.opening.content.cid)) == typed:
                    found = {row.version: row}
                elif is_named(CID(row.version), typed):
                    found[row.version] = row
        hint = "`passepartout store history` lists its versions: give an id from its first column."
        if len(found) > 1:
            raise BadInput(f"More than one version starts with {typed}.", hint, code="ambiguous")
        if not found:
            message = f"{name.removeprefix(SCHEMAS)} has no version {typed[:80]!r}."
            raise NotFound(message, hint, code="unknown_version")
        return found.popitem()[1]

    def read(self, entry: Entry) -> bytes:
        """All of a small entry. For a large one, read `ctx.chunks.span(holder(entry), blob_of(entry), ...)`."""
        return self._ctx.chunks.span(holder(entry), blob_of(entry)).read()

    def page(
        self,
        prefix: str,
        where: list[str] | None = None,
        since: datetime | None = None,
        after: str | None = None,
        limit: int = PAGE,
    ) -> Page:
        """The work for one page is bounded, so one of a query may be empty although there is more."""
        conditions, page, weight = records.conditions(where or []), Page([]), 0
        condition = f"{LIVE} AND time >= {int(since.timestamp()) if since else 0}"
        last = None
        for scanned, row in enumerate(self._under(paths.prefix(prefix), after, condition, "store_heads")):
            if len(page.entries) >= limit or scanned >= MAX_SCANNED or weight >= MAX_READ:
                page.after = last
                break
            last, content = row.name, row.opening.content
            if conditions:
                if not (content and content.type == RECORD and (data := self._small(row))):
                    continue
                record, weight = records.parse(data), weight + len(data)
                if not all(condition.holds(record) for condition in conditions):
                    continue
            page.entries.append(_entry(row))
        return page

    def folder(self, prefix: str, after: str | None, limit: int, *, removed: bool = False) -> Folder:
        """One look in the index for each child: the rest of a folder is leapt over."""
        inside, found = paths.below(paths.prefix(prefix))[0], Folder([], [], [])
        last, kept = max(inside, after or ""), UNPURGED if removed else LIVE
        for count in range(limit + 1):
            if not (names := self.names(prefix, last + LAST * last[len(inside) :].endswith("/"), 1, kept)):
                break
            if count == limit:
                found.after = last
                break
            name, slash, _ = names[0].removeprefix(inside).partition("/")
            last = inside + name + slash
            if slash:
                found.folders.append(inside + name)
            elif row := self._shown(last):
                found.entries.append(_entry(row))
            else:
                found.removed.append(last)
        return found

    def names(self, prefix: str, after: str | None, limit: int, kept: str = LIVE) -> list[str]:
        """The paths at and under a prefix that are `LIVE`, `UNPURGED` or `KNOWN`."""
        query = f"""SELECT DISTINCT name FROM store_versions WHERE {kept} AND name > ? AND name < ?
                    ORDER BY name LIMIT ?"""
        low, high = paths.below(prefix := paths.prefix(prefix))
        own = f"SELECT DISTINCT name FROM store_versions WHERE {kept} AND name = ? AND name > ?"
        execute = self._ctx.db.execute
        rows = chain(
            execute(own, (prefix, after or "")), execute(query, (max(low, after or ""), high, limit))
        )
        return [name for (name,) in islice(rows, limit)]

    def _under(self, prefix: str, after: str | None, condition: str, index: str) -> Iterator[Row]:
        low, high = paths.below(prefix)
        yield from self.versions.where(
            f"{condition} AND name = ? AND name > ?", prefix, after or "", index=index
        )
        ranged = f"{condition} AND name > ? AND name < ? ORDER BY name"
        yield from self.versions.where(ranged, max(low, after or ""), high, index=index)

    def _shown(self, name: str) -> Row | None:
        return next((row for row in self.versions.heads(name) if row.standing == SHOWN), None)

    def _small(self, row: Row) -> bytes | None:
        """A version's content, if it is one chunk and that has come."""
        content, chunks = row.opening.content, self._ctx.chunks
        stored = chunks.find(CID(content.cid), row.version) if content and content.blob.is_chunk else None
        return chunks.files.read(stored) if stored else None

    def absence(self, path: str) -> NotFound:
        if self.names(path, None, 1):
            return NotFound(f"{path} is a folder.", "Add -r for all that is under it.", code="is_folder")
        if self.names(path, None, 1, KNOWN) == [path]:
            hint = "`passepartout store history` lists the versions that it had."
            return NotFound(f"{path} has been removed.", hint, code="unknown_path")
        return nothing_at(path)

    # Schemas

    def schemas(self, prefix: str = paths.ROOT) -> list[tuple[Row, bytes]]:
        """Those that apply at a prefix or anywhere under it, with their text."""
        low, high = paths.below(prefix := paths.prefix(prefix))
        condition = f"{LIVE} AND name > ? AND name < ? ORDER BY name"
        inner = self.versions.where(condition, SCHEMAS + low, SCHEMAS + high, index="store_heads")
        return [(row, text) for row in [*self._schemas_over(prefix), *inner] if (text := self._small(row))]

    def _schemas_over(self, path: str) -> list[Row]:
        names = [SCHEMAS + prefix for prefix in paths.prefixes(path)]
        among = f"{LIVE} AND name IN ({', '.join('?' * len(names))})"
        return list(self.versions.where(among, *names, index="store_heads"))

    def check(self, path: str, data: bytes | None) -> None:
        """Raise `BadInput` unless content meets every schema over a path. None stands for more than a chunk."""
        for row in self._schemas_over(path := paths.path(path)):
            from node.services.store import schemas

            prefix = row.opening.change.path
            if why := schemas.fault(self.read(_entry(row)), data):
                hint = f"Nothing was stored. `passepartout store schema` shows what {prefix} requires."
                raise BadInput(f"{path} does not meet the schema of {prefix}: {why}.", hint, code="schema")


def nothing_at(path: str) -> NotFound:
    return NotFound(
        f"There is nothing at {path}.", "`passepartout store ls` lists what there is.", code="unknown_path"
    )


def _entry(row: Row) -> Entry:
    content = row.opening.content
    assert content
    when, version = units.when(row.time), str(CID(row.version))
    path = row.opening.change.path
    return Entry(
        path, str(CID(content.cid)), content.size, when, version, content.type, bool(row.in_conflict)
    )
