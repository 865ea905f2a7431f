"""`store`. `put` and `get` have modules of their own, as have grants and the mirror."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from node import units
from node.cli import recover, session, sharing, shell, store_get, store_put
from node.cli.store_place import Whose, queueing, whose
from node.client import Client
from node.errors import BadInput
from node.services.store import (
    Conflict,
    Entry,
    History,
    ListConflicts,
    ListSchemas,
    Removed,
    Resolve,
    Schema,
    SchemaSet,
    Version,
    short,
)
from node.store import paths, records

SCREENFUL = 1_000  # paths that `ls` shows on a terminal, unless told


@shell.menu(shell.Group)
def store() -> None:
    """Keep JSON records and files under paths like /notes/today.json, with their history, and share them.

    \b
    To share a folder for a week:
      passepartout store put /photos ./photos -r
      passepartout store grant WHO /photos --can read --expires 7d
    """


for each in (store_put.put, store_get.get, *sharing.COMMANDS, *recover.COMMANDS):
    store.add_command(each)


@store.command()
@click.argument("prefix", default=paths.ROOT)
@click.option(
    "--where",
    multiple=True,
    metavar="KEY=VALUE",
    help="Only records with that, like author.name=Ada. Repeatable.",
)
@session.listed
@whose("--from")
def ls(prefix: str, where: Sequence[str], limit: int | None, since: datetime | None, **options: Any) -> None:
    """List what is stored at and under PREFIX."""
    prefix, place = paths.prefix(prefix), Whose(**options)
    records.conditions(list(where))  # so that a mistyped one does not wait for a peer
    if not limit and sys.stdout.isatty() and not shell.wants_json():
        limit = SCREENFUL
    if where or since:
        empty = "Nothing matches."
    elif place.who or prefix != paths.ROOT:
        empty = f"There is nothing under {prefix}."
    else:
        empty = "The store is empty. Add to it with `passepartout store put PATH FILE`."
    with queueing(prefix):
        found = session.run(
            lambda client: place.answer(place.store(client).ls(prefix, where=where, since=since, limit=limit))
        )
        session.emit_listing(found, _entries, empty)


def _entries(entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        mark = "conflict  " if entry.conflict else ""
        path = entry.path.replace("\n", "\\n")  # a peer's listing may hold anything
        yield f"{units.show_moment(entry.time)}  {units.show_size(entry.size):>9}  {mark}{path}"


@store.command()
@click.argument("path")
@click.option("--schema", is_flag=True, help="The versions of that prefix's schema instead.")
@session.listed
def history(path: str, schema: bool, limit: int | None, since: datetime | None) -> None:
    """List the versions of PATH, oldest first. `store get PATH --version V` gives one."""
    session.emit_listing(
        session.call(History(path, limit, since, schema)), _versions, "No versions since then."
    )


def _versions(versions: list[Version]) -> list[str]:
    def what(version: Version) -> str:
        if version.change != "put":
            return "removal" if version.change == "remove" else "purge"
        if version.size is None:
            return "(purged)"
        return units.show_size(version.size) + ("" if version.complete else " (still arriving)")

    return shell.table(
        [
            (
                short(v.version),
                units.show_moment(v.time),
                what(v),
                "current" if v.current else "",
                f"by {v.name}",
            )
            for v in versions
        ]
    )


@store.command(short_help="Remove a path, or erase it with --purge.")
@click.argument("path")
@click.option("-r", "--recursive", is_flag=True, help="Also all that is under PATH.")
@click.option(
    "--purge", is_flag=True, help="Erase the content of every version, on all your devices, for good."
)
@whose("--from")
def rm(path: str, recursive: bool, purge: bool, **options: Any) -> None:
    """Remove PATH. Its history stays, unless you --purge."""
    place, path = Whose(**options), paths.prefix(path)
    if path == paths.ROOT and not recursive:
        raise BadInput("/ is the whole store.", "Add -r for all that is under it.", code="is_folder")

    def render(removed: Removed) -> str:
        what = f"{units.counted(removed.paths, 'path')} under {path}" if recursive else path
        if removed.status == "queued":
            return f"Asked them to remove {path}. The request waits until they are online."
        if removed.status == "purged" and not removed.paths:
            return f"{path} has already been purged."
        if removed.status == "purged":
            return f"Purged {what}. Every version's content is erased here, and on your other devices as they hear."
        return f"Removed {what}." + ("" if place.who else " Earlier versions are kept; --purge erases them.")

    async def remove(client: Client) -> None:
        shell.emit(await place.store(client).remove(path, recursive=recursive, purge=purge), render)
        if place.who is None:
            await session.pass_on(client)

    session.run(remove)


@store.command(short_help="List what two of your devices wrote at the same time.")
@click.argument("prefix", default=paths.ROOT)
@session.listed
def conflicts(prefix: str, limit: int | None, since: datetime | None) -> None:
    """List the paths at which two of your devices wrote different things at the same time."""

    def render(found: list[Conflict]) -> Iterator[str]:
        for conflict in found:
            yield f"The schema of {conflict.path} (add --schema below)" if conflict.schema else conflict.path
            yield from (f"  {line}" for line in _versions(conflict.versions))
        yield "The first of each is in force. Read one with `passepartout store get PATH --version V`,"
        yield "and choose with `passepartout store resolve PATH --keep V`, or put something new."

    session.emit_listing(session.call(ListConflicts(prefix, limit, since)), render, "No conflicts.")


@store.command(short_help="Choose one version: to end a conflict, or to go back.")
@click.argument("path")
@click.option("--keep", required=True, metavar="VERSION", help="From `store conflicts` or `store history`.")
@click.option("--schema", is_flag=True, help="It is a version of that prefix's schema.")
def resolve(path: str, keep: str, schema: bool) -> None:
    """Make one version of PATH the only current one: to end a conflict, or to go back."""

    async def choose(client: Client) -> None:
        written = await client.call(Resolve(path, keep, schema))
        said = f"{'The schema of ' if schema else ''}{written.path} now holds that version's content."
        shell.emit(written, lambda _: said if written.status == "stored" else store_put.describe(written))
        await session.pass_on(client)

    session.run(choose)


@store.command(short_help="Set, show or clear the JSON Schema of a prefix.")
@click.argument("prefix", default=paths.ROOT)
@click.argument("file", metavar="[FILE|-]", required=False)
@click.option("--clear", is_flag=True, help="Stop requiring one.")
def schema(prefix: str, file: str | None, clear: bool) -> None:
    """Require the JSON Schema in FILE of all that is put at and under PREFIX. With no FILE, show what applies."""
    if file and clear:
        raise BadInput("--clear takes no FILE.", "Give one or the other.")
    if not (file or clear):
        found = session.call(ListSchemas(prefix))
        values = [{**msgspec.to_builtins(each), "schema": msgspec.json.decode(each.text)} for each in found]
        shell.emit(values, lambda _: _schemas(found, paths.prefix(prefix)))
        return
    text = session.read_file(file, records.MAX_RECORD) if file else None

    async def change(client: Client) -> None:
        shell.emit(await client.store.set_schema(prefix, text), _schema_set)
        await session.pass_on(client)

    session.run(change)


def _schemas(found: list[Schema], prefix: str) -> Iterator[str]:
    if not found:
        yield f"No schema applies at or under {prefix}. Set one with `passepartout store schema PREFIX FILE`."
    for each in found:
        yield f"{each.prefix}  (version {short(each.version)}, {units.show_moment(each.time)})"
        yield from (f"  {line}" for line in each.text.strip().splitlines())


def _schema_set(outcome: SchemaSet) -> Iterator[str]:
    if outcome.status == "removed":
        yield f"{outcome.prefix} has no schema now."
    else:
        yield f"All that is put at and under {outcome.prefix} must meet that schema."
    if outcome.failing:
        yield "Some of what was there already does not, and is kept as it is:"
        yield from (f"  {path}" for path in outcome.failing)
