"""Following links: to a note, and back from it. A note that is hidden answers just as one that does not exist."""

import re

from node.context import Task
from node.errors import NotFound
from node.services.memex import Backlinks, Excerpt, Note, ReadNote
from node.services.memex.excerpts import sparse_tree
from node.services.memex.indexing import ORDINAL_BITS, span
from node.services.memex.looking import NOTE_COLUMNS, View, look, note_of


async def read(task: Task, action: ReadNote) -> Excerpt:
    def work(view: View) -> Excerpt:
        entry = _named(view, action.note)
        subtree = {entry: None}
        later = "SELECT id, parent FROM seen WHERE id > ? AND id <= ? ORDER BY id"
        for child, parent in view.db.execute(later, (entry, span(entry >> ORDINAL_BITS)[1])):
            if parent in subtree:
                subtree[child] = None
        return sparse_tree(view, subtree, [], action.tokens, action.tokens)

    return await look(task, work)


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
            WHERE kind = 'file' AND target IN (SELECT path FROM seen WHERE org_id = ?1 AND level = 0))
        ORDER BY path, line, level LIMIT ?2"""
    wanted = (action.id.removeprefix("id:"), action.limit)
    return await look(task, lambda view: list(map(note_of, view.db.execute(select, wanted))))
