"""Backups: one private SQLite file, the same from either back end and fit to restore into either.

A backup holds the seed, accounts, mail, mirrors and what was cosigned, but not the notary's log. The relay that
was lost may have signed more of it, and a log that went on from an earlier size would contradict that.
"""

import contextlib
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path

from dag import files
from relay import state
from relay.keys import notary_signer
from relay.settings import BadSetting, CannotStart, Settings
from relay.storage import Row, Transaction, accounts, facts, sqlite

TABLES = (
    "facts",
    "urls",
    "accounts",
    "addresses",
    "mail",
    "cosigned",
    "mirrors",
    "mirror_keys",
    "mirror_objects",
    "witnessed",
)

_MARK = "backup"  # the fact that a finished backup holds; its value is the format's version
_PAGE_ROWS, _PAGE_BYTES = 1000, 8 << 20


async def back_up(settings: Settings, file: Path) -> accounts.Totals:
    """Write a consistent copy of a relay, running or not. The file is replaced whole or left as it was."""
    whole = _replaceable(file)
    draft = whole.with_name(f".{os.urandom(8).hex()}.tmp")
    async with state.opened(settings, create=False) as storage:
        seed = await state.seed_of(settings, storage)
        try:
            with contextlib.closing(sqlite.connect(draft)) as db:
                db.execute("PRAGMA journal_mode = DELETE")
                db.execute("BEGIN")
                copy = sqlite.Transaction(db, set())
                await storage.survey(_copy, copy)
                await facts.settle(copy, state.SEED, seed.hex())
                await facts.settle(copy, _MARK, "1")
                totals = await accounts.totals(copy)
                db.execute("COMMIT")
            draft.replace(whole)
            files.sync_folder(whole.parent)
        except (sqlite3.Error, OSError) as error:
            reason = getattr(error, "strerror", error)
            raise CannotStart(f"Cannot write {file}: {reason}.", "Check the path and the disk.") from None
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()
    return totals


async def restore(settings: Settings, file: Path) -> accounts.Totals:
    """Fill an empty folder or database from a backup, completely or not at all."""
    with contextlib.closing(_open_backup(file)) as db, state.alone(settings):
        source = sqlite.Transaction(db, set())
        seed = bytes.fromhex(await facts.get(source, state.SEED) or "")
        occupied = BadSetting(
            "A relay is there already.",
            "Restore into an empty folder or a new database. One that was started too soon made a new relay: "
            "move that aside.",
        )
        async with state.opened(settings) as storage:
            if await storage.run(facts.get, state.NOTARY_KEY):
                raise occupied
            if not settings.db:
                state.keep_seed(state.folder_of(settings), seed)
                if state.read_seed(state.folder_of(settings)) != seed:
                    raise occupied
            return await storage.load(_fill, source, keep_seed=bool(settings.db))


def urls_in(file: Path) -> list[str]:
    """Those at which the relay in a backup has run. Its users' addresses name them."""
    with contextlib.closing(_read_only(file)) as db:
        return [url for (url,) in db.execute("SELECT url FROM urls")]


def _replaceable(file: Path) -> Path:
    """Where a name leads. A slip of the hand must not put a backup in place of the relay's own key or database."""
    try:
        if file.exists() and not file.is_file():
            raise ValueError("a device or a pipe")
        if file.exists() and file.stat().st_size:
            with contextlib.closing(_read_only(file)) as db:
                (_,) = db.execute("SELECT 1 FROM facts WHERE name = ?", (_MARK,))
        return file.resolve()
    except (sqlite3.Error, OSError, ValueError, RuntimeError):  # the last is a loop of links
        raise BadSetting(
            f"{file} is there already, and is not a backup.", "Choose another name, or - for standard output."
        ) from None


def _read_only(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)


def _open_backup(file: Path) -> sqlite3.Connection:
    with contextlib.ExitStack() as stack:
        try:
            db = stack.enter_context(contextlib.closing(_read_only(file)))
            known = dict(db.execute("SELECT name, value FROM facts"))
            if known.get(_MARK) != "1":
                raise ValueError("it is of another format or a later release")
            if db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise ValueError("it is damaged")
            if str(notary_signer(bytes.fromhex(known.get(state.SEED, ""))).key) != known.get(
                state.NOTARY_KEY
            ):
                raise ValueError("its key is damaged")
        except (sqlite3.Error, ValueError) as error:
            hint = "Give a file that `passepartout relay backup` wrote."
            raise BadSetting(f"Cannot read {file} as a backup: {error}.", hint) from None
        stack.pop_all()
    return db


async def _fill(tx: Transaction, source: Transaction, *, keep_seed: bool) -> accounts.Totals:
    held = {name for (name,) in await source.rows("SELECT name FROM sqlite_master")}
    await _copy(source, tx, [table for table in TABLES if table in held])  # an older backup has fewer
    await tx.rows("DELETE FROM facts WHERE name = ANY($1)", [_MARK] if keep_seed else [_MARK, state.SEED])
    return await accounts.totals(tx)


async def _copy(source: Transaction, target: Transaction, tables: Sequence[str] = TABLES) -> None:
    for table in tables:
        page: list[Row] = []
        size = 0
        async for row in source.stream(f"SELECT * FROM {table}"):
            page.append(tuple(row))
            size += sum(len(value) for value in row if not isinstance(value, int))
            if len(page) == _PAGE_ROWS or size > _PAGE_BYTES:
                await _insert(target, table, page)
                page, size = [], 0
        await _insert(target, table, page)


async def _insert(target: Transaction, table: str, rows: list[Row]) -> None:
    if rows:
        places = ", ".join(f"${number + 1}" for number in range(len(rows[0])))
        await target.each(f"INSERT INTO {table} VALUES ({places})", rows)
