"""Sharing a subtree: a copy of it goes to the store, where a grant lets a contact read it."""

import asyncio
import hashlib
import re
from datetime import datetime
from pathlib import Path

from node import org, units
from node.context import Task
from node.errors import BadInput
from node.services import store
from node.services.memex import Note
from node.services.memex.filing import Share, Shared
from node.services.memex.looking import look
from node.services.memex.reading import located
from node.services.memex.sight import Sight, sight
from node.services.store import sharing
from node.services.transfer import PIECE
from node.store import paths

PRIVATE_TAGS = {"noexport", "crypt"}  # Org's own ways to say so, with COMMENT


async def share(task: Task, action: Share) -> Shared:
    note = await look(task, lambda view: located(view, action.note))
    eyes = await sight(task)
    document, kept, left_out = await asyncio.to_thread(_choose, eyes, note)
    if eyes.is_owners:
        _check_line(document, kept[0], action.note.removeprefix(f"{note.file}:"), note)
    if len(data := org.extract(document, kept).encode()) > PIECE:
        raise BadInput(f"That subtree is larger than {units.show_size(PIECE)}.", "Share a part of it.")
    path = paths.path(action.path or _path(note))
    grant = (
        await _grant(task, action.who, path, action.expires) if action.who else None
    )  # first: a name may be wrong
    written = await task.dispatch(store.Put(path, data))
    return Shared(
        written.path,
        written.cid,
        written.status,
        headings=sum(1 for entry in kept if entry.level),
        left_out=left_out if eyes.is_owners else None,
        to=grant.to_name if grant else None,
        grant=grant.id if grant else None,
    )


def _choose(eyes: Sight, note: Note) -> tuple[org.Document, list[org.Entry], int]:
    """Each entry is judged as it is in the file now, and takes its descendants with it if it is left out."""
    document = org.read(Path(note.file))
    place = note.line, note.level, note.id
    root = next((entry for entry in document.entries if (entry.line, entry.level, entry.id) == place), None)
    if not root or not eyes.allows(note.file, root.all_tags):
        raise BadInput(f"{note.file} changed meanwhile, so nothing was shared.", "Try again.", code="changed")
    kept = {root.index: root}
    subtree = document.subtree(root)
    for entry in subtree[1:]:
        private = entry.commented or PRIVATE_TAGS.intersection(map(str.lower, entry.tags))
        if entry.parent in kept and not private and eyes.allows(note.file, entry.all_tags):
            kept[entry.index] = entry
    return document, list(kept.values()), len(subtree) - len(kept)


def _check_line(document: org.Document, root: org.Entry, line: str, note: Note) -> None:
    """A line of an excluded note finds the note before it, which is not the one that the owner means to give away."""
    following = document.entries[root.index + 1 :]
    if line != note.id and line.isdecimal() and following and int(line) >= following[0].line:
        raise BadInput(
            f"Line {line} of {note.file} is in an excluded note.", "Move the text out, to share it."
        )


def _path(note: Note) -> str:
    """Two notes of one title must not take each other's place, and so each other's readers."""
    slug = "-".join(re.findall(r"\w+", note.title.lower()))[:48] or "note"
    identity = note.id or f"{note.file}:{note.line}:{note.title}"
    return f"/notes/{slug}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}.org"


async def _grant(task: Task, who: str, path: str, expires: datetime | None) -> sharing.GrantInfo:
    """Sharing again brings the copy up to date, under the grant that there is."""
    there = await task.dispatch(store.ListPaths(path, limit=2))
    if any(entry.path != path for entry in there.entries):
        raise BadInput(
            f"A grant on {path} would also give what is under it.", "Choose another path with --at."
        )
    for grant in (await task.dispatch(sharing.ListGiven())).items:
        theirs = who.casefold() in (grant.to.casefold(), grant.to_name.casefold())
        if theirs and (grant.prefix, grant.can, grant.via) == (path, ["read"], []) and not expires:
            return grant
    return await task.dispatch(sharing.Give(who, path, ["read"], expires))
