import asyncio
from collections.abc import Iterator
from functools import partial

from dag.cid import CID
from identity.did import device_id
from node import units
from node.actions import Listing, listing
from node.context import Context, Later, Task
from node.errors import NotFound
from node.services.store import (
    Conflict,
    Entry,
    Folder,
    History,
    ListConflicts,
    ListFolder,
    ListPaths,
    ListSchemas,
    Page,
    Put,
    Read,
    Remove,
    Removed,
    Resolve,
    Schema,
    SchemaSet,
    SetSchema,
    Stat,
    Version,
    Written,
)
from node.services.store.catalogue import KNOWN, LIVE, UNPURGED, blob_of, holder, nothing_at
from node.services.store.chain import Chain
from node.services.store.shelf import Shelf
from node.services.store.versions import RIVAL, Row, Versions, name_of
from node.store import paths, records

REMOVED_AT_ONCE = 200  # paths in one transaction
CHECKED_AT_ONCE = 200
MAX_FAILING = 20


def put(ctx: Context, action: Put) -> Written:
    if not action.uploaded:
        return Shelf(ctx).put(action.path, action.data)
    written = Shelf(ctx).put(action.path, ctx.uploads.finish(action.uploaded.upload, action.uploaded.size))
    ctx.uploads.drop(action.uploaded.upload)
    return written


def stat(ctx: Context, action: Stat) -> Entry:
    return Shelf(ctx).stat(action.path, action.version)


def read(ctx: Context, action: Read) -> Later[bytes]:
    entry = Shelf(ctx).stat(action.path, action.version)
    span = ctx.chunks.span(holder(entry), blob_of(entry), action.offset, action.size)
    return Later(lambda _: asyncio.to_thread(span.read))


def list_paths(ctx: Context, action: ListPaths) -> Page:
    return Shelf(ctx).page(action.prefix, action.where, action.since, action.after, action.limit)


def list_folder(ctx: Context, action: ListFolder) -> Folder:
    return Shelf(ctx).folder(action.prefix, action.after, action.limit, removed=action.removed)


def history(ctx: Context, action: History) -> Listing[Version]:
    path = paths.prefix(action.path) if action.schema else paths.path(action.path)
    name, versions, seen = name_of(path, action.schema), Versions(ctx), set()
    if not versions.heads(name):
        raise _no_schema(path) if action.schema else nothing_at(path)

    def newest_first() -> Iterator[Version]:
        since = action.since.timestamp() if action.since else 0
        for row in versions.where(
            "name = ? AND time >= ? ORDER BY depth DESC, version, event", name, int(since)
        ):
            if row.version not in seen:
                seen.add(row.version)
                yield _version(ctx, row)

    return listing(newest_first(), action.limit, reverse=True)


def conflicts(ctx: Context, action: ListConflicts) -> Listing[Conflict]:
    prefix, versions = paths.prefix(action.prefix), Versions(ctx)

    def found() -> Iterator[Conflict]:
        for row in versions.where("in_conflict ORDER BY name", index="store_conflicts"):
            if paths.covers(prefix, (change := row.opening.change).path):
                rivals = [_version(ctx, head) for head in versions.heads(row.name) if head.standing >= RIVAL]
                if not action.since or max(rival.time for rival in rivals) >= action.since:
                    yield Conflict(change.path, change.schema, rivals)

    return listing(found(), action.limit)


def _version(ctx: Context, row: Row) -> Version:
    change, content = row.opening.change, row.opening.content
    party = ctx.directory.get(change.writer)
    return Version(
        change.path,
        str(CID(content.cid)) if content else None,
        content.size if content else None,
        units.when(row.time),
        str(CID(row.version)),
        content.type if content else None,
        change.does,
        change.writer,
        ctx.me.name if change.writer == ctx.me.did else party.name if party else change.writer,
        device_id(Chain(ctx).event(CID(row.event)).key),
        [str(CID(each)) for each in change.replaces],
        current=bool(row.standing),
        complete=ctx.chunks.is_whole(row.version),
    )


def resolve(ctx: Context, action: Resolve) -> Written:
    return Shelf(ctx).resolve(action.path, action.keep, schema=action.schema)


async def remove(task: Task, action: Remove) -> Removed:
    """A prefix goes in steps, so that others can write meanwhile. If it is cut off, running it again finishes."""
    path = paths.prefix(action.path) if action.recursive else paths.path(action.path)

    def step(after: str | None, ctx: Context) -> list[str]:
        shelf = Shelf(ctx)
        if not after:
            first = shelf.names(path, None, 1, KNOWN if action.purge else LIVE)
            if not first or not (action.recursive or first == [path]):
                raise shelf.absence(path)
        names = shelf.names(path, after, REMOVED_AT_ONCE, UNPURGED if action.purge else LIVE)
        names = [name for name in names if action.recursive or name == path]
        for name in names:
            (shelf.purge if action.purge else shelf.remove)(name)
        return names

    removed, last = Removed(path, 0, "purged" if action.purge else "removed"), None
    while names := await task.transact(partial(step, last)):
        removed.paths, last = removed.paths + len(names), names[-1]
        if not action.recursive:
            break
    if action.purge:
        await task.node.scrub()
    return removed


async def set_schema(task: Task, action: SetSchema) -> SchemaSet:
    prefix, text = paths.prefix(action.prefix), action.schema
    if text is None:
        if not await task.transact(lambda ctx: Shelf(ctx).remove(prefix, schema=True)):
            raise _no_schema(prefix)
        return SchemaSet(prefix, "removed")

    from node.services.store import schemas

    def step(after: str | None, ctx: Context) -> str | None:
        shelf = Shelf(ctx)
        page = shelf.page(prefix, after=after, limit=CHECKED_AT_ONCE)
        for entry in (entry for entry in page.entries if ctx.chunks.is_whole(holder(entry))):
            if schemas.fault(text, shelf.read(entry) if entry.size <= records.MAX_RECORD else None):
                failing.append(entry.path)
        return page.after

    written = await task.transact(lambda ctx: Shelf(ctx).put_schema(prefix, text))
    failing: list[str] = []
    after = None
    while (after := await task.transact(partial(step, after))) and len(failing) < MAX_FAILING:
        pass
    return SchemaSet(prefix, "stored" if written.status == "stored" else "unchanged", failing[:MAX_FAILING])


def list_schemas(ctx: Context, action: ListSchemas) -> list[Schema]:
    return [
        Schema(row.opening.change.path, str(CID(row.version)), units.when(row.time), records.text_of(data))
        for row, data in Shelf(ctx).schemas(action.prefix)
    ]


def _no_schema(prefix: str) -> NotFound:
    hint = "`passepartout store schema` lists those that there are."
    return NotFound(f"{prefix} has no schema of its own.", hint, code="no_schema")
