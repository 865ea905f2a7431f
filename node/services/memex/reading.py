"""Following links: to a note, and back from it. A note that is hidden answers just as one that does not exist."""

import re
from collections.abc import Iterator

from msgspec.structs import asdict

from node.context import Task
from node.errors import NotFound
from node.services.memex import Backlinks, Excerpt, Note, Outline, ReadNote, ReadOutline, Section
from node.services.memex.excerpts import sparse_tree
from node.services.memex.indexing import ORDINAL_BITS, span
from node.services.memex.looking import NOTE_COLUMNS, View, look, note_of

MAX_OUTLINE = 500_000  # characters of text


async def read(task: Task, action: ReadNote) -> Excerpt:
    def work(view: View) -> Excerpt:
        return sparse_tree(view, _subtree(view, _named(view, action.note)), [], action.tokens, action.tokens)

    return await look(task, work)


async def outline(task: Task, action: ReadOutline) -> Outline:
    def work(view: View) -> Outline:
        entry = _named(view, action.note)
        found, room = Outline(_above(view, entry), [], cut=False), MAX_OUTLINE
        for each in _subtree(view, entry):
            if len(found.sections) == action.limit or room <= 0:
                found.cut = True
                break
            *row, body = view.db.execute(
                f"SELECT {NOTE_COLUMNS}, body FROM seen WHERE id = ?", (each,)
            ).fetchone()
            properties = dict(view.db.execute("SELECT name, value FROM properties WHERE entry = ?", (each,)))
            note = asdict(note_of(tuple(row)))
            found.sections.append(
                Section(**note, properties=properties, body=body[:room], cut=len(body) > room)
            )
            room -= len(body)
        return found

    return await look(task, work)


def _subtree(view: View, entry: int) -> Iterator[int]:
    yield entry
    inside = {entry}
    later = "SELECT id, parent FROM seen WHERE id > ? AND id <= ? ORDER BY id"
    for child, parent in view.db.execute(later, (entry, span(entry >> ORDINAL_BITS)[1])).fetchall():
        if parent in inside:
            inside.add(child)
            yield child


def _above(view: View, entry: int) -> list[Note]:
    """A hidden ancestor ends the line."""
    found: list[Note] = []
    while True:
        (entry,) = view.db.execute("SELECT parent FROM seen WHERE id = ?", (entry,)).fetchone()
        if not (note := view.note(entry)):
            return found[::-1]
        found.append(note)


def located(view: View, name: str) -> Note:
    """The note that an ID, a FILE or FILE:LINE names."""
    note = view.note(_named(view, name))
    assert note
    return note


def _named(view: View, name: str) -> int:
    by_id = "SELECT id FROM seen WHERE org_id = ? ORDER BY path, line"
    by_place = "SELECT id FROM seen WHERE path = ? AND line <= ? ORDER BY line DESC, level DESC"
    place = re.fullmatch(r"(.+):(\d{1,9})", name)
    row = (
        view.db.execute(by_id, (name.removeprefix("id:"),)).fetchone()
        or view.db.execute("SELECT id FROM seen WHERE path = ? AND level = 0", (name,)).fetchone()
        or (place and view.db.execute(by_place, (place[1], int(place[2]))).fetchone())
    )
    if not row:
        raise NotFound(f"There is no note {name!r}.", "Give an ID, or a FILE:LINE from a search.")
    return int(row[0])


async def backlinks(task: Task, action: Backlinks) -> list[Note]:
    """A link to a file is a link to the note at its top."""
    select = f"""
        SELECT {NOTE_COLUMNS} FROM seen WHERE id IN (
            SELECT entry FROM links WHERE kind = 'id' AND target = ?1
            UNION SELECT entry FROM links
            WHERE kind = 'file' AND target IN (
                SELECT path FROM seen WHERE org_id = ?1 AND level = 0
                UNION SELECT path FROM seen WHERE path = ?1 AND level = 0))
        ORDER BY path, line, level LIMIT ?2"""
    wanted = (action.id.removeprefix("id:"), action.limit)
    return await look(task, lambda view: list(map(note_of, view.db.execute(select, wanted))))
