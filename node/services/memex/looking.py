"""The one way to read the index: up to date, and as one principal may see it."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple, TypeVar

from node.context import Task
from node.services.memex import Note, indexing
from node.services.memex.index import Index
from node.services.memex.indexing import ORDINAL_BITS, span, tags_of
from node.services.memex.sight import Sight, sight
from node.services.memex.walking import Walk

R = TypeVar("R")

MAX_LAG = 10.0  # seconds for which the watcher's last pass may stand in for one's own
NOTE_COLUMNS = "path, line, level, todo, title, tags, org_id"


async def look(task: Task, work: Callable[["View"], R], *, hurried: bool = False) -> R:
    """Run `work` in a thread, on one state of the index, after taking in what has changed in the files.

    Under `serve`, a `hurried` owner relies on the watcher. Nobody else does: a note may just have been made private.
    """
    eyes, index = await sight(task), task.node.resource(Index)
    watched = hurried and eyes.is_owners and task.node.is_online

    def job(db: sqlite3.Connection) -> R:
        if not (watched and time.monotonic() < index.scanned + MAX_LAG):
            catch_up(index, db, eyes)
        db.execute("BEGIN")
        try:
            view = View(index, db, eyes)
            index.sees = view.sees
            return work(view)
        finally:
            db.rollback()

    return await index.use(job)


def catch_up(index: Index, db: sqlite3.Connection, eyes: Sight) -> tuple[Walk, indexing.Changes]:
    began = time.monotonic()
    walk = Walk(eyes.roots, os.path.realpath(index.home))
    changes = indexing.update(db, walk)
    index.scanned = began
    return walk, changes


def note_of(row: tuple[Any, ...]) -> Note:
    """From the `NOTE_COLUMNS` of `seen`."""
    path, line, level, todo, title, tags, org_id = row
    return Note(path, line, level, todo, title, tags_of(tags), org_id)


class Hidden(NamedTuple):
    files: set[int]
    entries: set[int]  # in the other files


class View:
    """Select from `seen`, which has the columns of `entries` and their file's `path`, and join all else to it."""

    def __init__(self, index: Index, db: sqlite3.Connection, eyes: Sight) -> None:
        self.db = db
        self.roots = eyes.roots
        (self.generation,) = db.execute("SELECT generation FROM state").fetchone()
        self._index = index
        self._eyes = eyes
        self.hidden = Hidden(set(), set()) if eyes.is_owners else self.remembered("hidden", self._find_hidden)

    def sees(self, entry: int) -> bool:
        return entry >> ORDINAL_BITS not in self.hidden.files and entry not in self.hidden.entries

    def note(self, entry: int) -> Note | None:
        row = self.db.execute(f"SELECT {NOTE_COLUMNS} FROM seen WHERE id = ?", (entry,)).fetchone()
        return note_of(row) if row else None

    def remembered(self, name: Hashable, make: Callable[[], R]) -> R:
        """Keep what is slow to work out, for this principal alone, until the index or the policy changes."""
        who = self._eyes.principal
        return self._index.remembered((name, who.name, who.roles), (self.generation, self._eyes.policy), make)

    def _find_hidden(self) -> Hidden:
        eyes, hidden = self._eyes, Hidden(set(), set())

        @cache
        def refused(path: str, real: str, tag_sets: str) -> list[str] | None:
            """The sets of tags that hide an entry of this file; None if all of it is hidden."""
            sets = json.loads(tag_sets)
            found = [tags for tags in sets if not eyes.permits_note(tags_of(tags), path, real)]
            return found if len(found) < len(sets) and eyes.permits_file(path, real) else None

        judged = self._index.remembered(
            (eyes.principal.name, eyes.principal.roles), eyes.policy, lambda: refused
        )
        for file, *described in self.db.execute("SELECT id, path, real, tag_sets FROM files").fetchall():
            if (sets := judged(*described)) is None:
                hidden.files.add(file)
            elif sets:
                rows = self.db.execute("SELECT id, tags FROM entries WHERE id BETWEEN ? AND ?", span(file))
                hidden.entries.update(entry for entry, tags in rows if tags in sets)
        return hidden
