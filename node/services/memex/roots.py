"""Choosing the folders of notes, and keeping their index up to date."""

import asyncio
import os
import re
import sqlite3
import time
from pathlib import Path

import msgspec

from node.context import Context, Task
from node.errors import BadInput, NotFound
from node.services.memex import (
    Added,
    AddRoot,
    Indexed,
    ListRoots,
    Reindex,
    RemoveRoot,
    Root,
    Trouble,
    Watch,
)
from node.services.memex.index import Index
from node.services.memex.indexing import erase_dropped
from node.services.memex.looking import catch_up
from node.services.memex.meaning import VECTORS
from node.services.memex.sight import Sight, roots_of, sight

MAX_ROOTS = 100
PAUSE = 1.0  # seconds between the watcher's passes, at least
IDLE = 50  # times as long as a pass took, which keeps watching to 2% of a core
MAX_TROUBLES = 1_000  # of each kind, in a report


async def add(task: Task, action: AddRoot) -> Added:
    folder = _resolved(action.folder)
    if not await asyncio.to_thread(os.path.isdir, folder):
        raise BadInput(f"{action.folder} is not a folder.", "Give the folder that holds your .org files.")
    tags = [tag for given in action.exclude_tags for tag in re.split(r"[:,\s]+", given) if tag]

    def keep(ctx: Context) -> Root:
        roots = {root.folder: root for root in roots_of(ctx)}
        if folder not in roots and len(roots) >= MAX_ROOTS:
            raise BadInput(f"The memex has {MAX_ROOTS} folders already.", "Add a folder above them instead.")
        had = roots.get(folder, Root(folder))
        globs = (*had.exclude, *(_relative(glob, action.folder, folder) for glob in action.exclude))
        root = Root(folder, tuple(dict.fromkeys(globs)), tuple(dict.fromkeys((*had.exclude_tags, *tags))))
        ctx.db.execute("REPLACE INTO memex_roots VALUES (?, ?)", (folder, msgspec.json.encode(root)))
        return root

    root = await task.transact(keep)
    indexed, used = await _index(
        task, afresh=bool(action.exclude or tags)
    )  # leaving no trace of what is excluded
    return Added(root, indexed, [glob for glob in root.exclude if glob not in used])


def _resolved(folder: str) -> str:
    if folder == "~" or folder.startswith("~/"):
        folder = f"{Path.home()}{folder[1:]}"
    if "\0" in folder or not Path(folder).is_absolute():
        raise BadInput(f"{folder!r} is not an absolute path.", "Give the folder's whole path.")
    return os.path.realpath(folder)


def _relative(glob: str, *folders: str) -> str:
    """A glob may be given as a whole path, by any name of its root."""
    if glob.startswith("~/"):
        glob = f"{Path.home()}{glob[1:]}"
    for folder in folders:
        if glob.startswith(prefix := folder.rstrip("/") + "/"):
            return glob.removeprefix(prefix) or "*"
    return glob


async def remove(task: Task, action: RemoveRoot) -> Root:
    def forget(ctx: Context) -> Root:
        for root in roots_of(ctx):
            if root.folder in (action.folder, _resolved(action.folder)):
                ctx.db.execute("DELETE FROM memex_roots WHERE folder = ?", (root.folder,))
                return root
        raise NotFound(f"{action.folder} is not in the memex.", "`passepartout memex folders` lists what is.")

    root = await task.transact(forget)
    await _index(task, afresh=True)
    return root


def list_roots(ctx: Context, action: ListRoots) -> list[Root]:
    return roots_of(ctx)


async def index(task: Task, action: Reindex) -> Indexed:
    indexed, _ = await _index(task, afresh=action.rebuild)
    await task.node.resource(Index).use(erase_dropped)
    return indexed


async def _index(task: Task, *, afresh: bool) -> tuple[Indexed, set[str]]:
    eyes, kept = await sight(task), task.node.resource(Index)

    def job(db: sqlite3.Connection) -> tuple[Indexed, set[str]]:
        walk, changes = catch_up(kept, db, eyes)
        files, headings = db.execute(
            "SELECT count(*), total(headings) FROM files WHERE fault IS NULL"
        ).fetchone()
        unread = db.execute("SELECT path, NULL, fault FROM files WHERE fault NOT NULL ORDER BY path")
        skipped = [*walk.troubles, *(Trouble(*row) for row in unread)][:MAX_TROUBLES]
        warnings = [Trouble(*row) for row in db.execute(_WARNINGS, (MAX_TROUBLES,))]
        return Indexed(files, int(headings), *changes, len(walk.excluded), skipped, warnings), walk.used

    done = await kept.use(job, afresh=afresh)
    if (kept.home / VECTORS).exists():
        from node.services.memex.meaning.embedding import sweep

        await sweep(task)
    return done


_WARNINGS = """
    SELECT path, line, reason FROM warnings JOIN files ON files.id = file
    UNION ALL
    SELECT path, line, 'the ID ' || org_id || ' is also in another file' FROM entries JOIN files ON files.id = file
    WHERE org_id IN (SELECT org_id FROM entries WHERE org_id NOT NULL GROUP BY 1 HAVING min(file) < max(file))
    ORDER BY 1, 2 LIMIT ?"""


async def watch(task: Task, action: Watch) -> None:
    """By polling, which also sees what a network or sync folder does not announce."""
    kept = task.node.resource(Index)
    while task.node.is_online and (eyes := await sight(task)).roots:

        def one_pass(db: sqlite3.Connection, eyes: Sight = eyes) -> float:
            began = time.thread_time()
            _, changes = catch_up(kept, db, eyes)
            return 0 if any(changes) else time.thread_time() - began

        await asyncio.sleep(max(PAUSE, IDLE * await kept.use(one_pass)))
