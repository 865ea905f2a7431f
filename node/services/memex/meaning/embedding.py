"""Keeping a vector for each passage in the index, and holding a query against them."""

import asyncio
import logging
import sqlite3
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from node.context import Task
from node.errors import NodeError
from node.services.home import SetSetting
from node.services.memex.corpus import Corpus, Ids, Scores
from node.services.memex.index import Index
from node.services.memex.indexing import ORDINAL_BITS, UNSETTLED, span
from node.services.memex.looking import View, look
from node.services.memex.meaning import SETTING, Embed, Embedded, Watch
from node.services.memex.meaning.choosing import SERVER, Embedder, chosen
from node.services.memex.meaning.passages import digest, passages
from node.services.memex.meaning.vectors import Shelf, Vectors
from node.services.memex.sight import Sight, sight
from node.state.settings import SETTINGS

if TYPE_CHECKING:
    from node.runtime import Node

log = logging.getLogger(__name__)

ROUND = 256  # passages embedded between looks at the index, and the most that one search waits for
PAUSE, AFTER_FAILURE = 2.0, 60.0  # seconds between the watcher's rounds


class Table(NamedTuple):
    """For each passage in the index: its entry, its digest, and its row on the shelf or -1."""

    entries: Ids
    digests: list[bytes]
    rows: Ids


class Round(NamedTuple):
    added: int
    embedded: int
    waiting: int


class Library:
    """A node's vectors, and which passage each is of. Use it only while holding the index."""

    def __init__(self, node: "Node") -> None:
        self.shelf = Shelf(node.home.folder)
        self._index = node.resource(Index)
        self._files: dict[tuple[str, str], tuple[Ids, list[bytes]]] = {}  # by path and stamp

    async def close(self) -> None:
        """It holds nothing open."""

    def table(self, view: View) -> Table:
        entries, digests = self._index.remembered(
            "passages", view.generation, lambda: self._passages(view.db)
        )

        def rows() -> Ids:
            return np.array([self.shelf.rows.get(each, -1) for each in digests], np.int64)

        version = (view.generation, self.shelf.version)
        return Table(entries, digests, self._index.remembered("passages' rows", version, rows))

    def _passages(self, db: sqlite3.Connection) -> tuple[Ids, list[bytes]]:
        known, self._files = self._files, {}
        entries, digests = [np.empty(0, np.int64)], []
        for file, path, stamp in db.execute("SELECT id, path, stamp FROM files ORDER BY path").fetchall():
            ordinals, found = known.get((path, stamp)) or _digests(db, file)
            if stamp != UNSETTLED:
                self._files[path, stamp] = (ordinals, found)
            entries.append(ordinals + (file << ORDINAL_BITS))
            digests += found
        return np.concatenate(entries), digests


def _digests(db: sqlite3.Connection, file: int) -> tuple[Ids, list[bytes]]:
    first, last = span(file)
    rows = db.execute("SELECT id, names, body FROM entries WHERE id BETWEEN ? AND ?", (first, last))
    found = [(entry - first, digest(text)) for entry, *note in rows for text in passages(*note)]
    return np.array([ordinal for ordinal, _ in found], np.int64), [each for _, each in found]


class Question(NamedTuple):
    library: Library
    model: str
    vector: Vectors

    def cosines(self, view: View, corpus: Corpus) -> Scores:
        """For each entry that may be seen, that of its closest passage; NaN if it has no vector."""
        shelf, cosines = self.library.shelf, np.full(len(corpus.ids), np.nan)
        shelf.load(self.model)
        if shelf.rows:
            entries, _, rows = self.library.table(view)
            places, shown = view.remembered("passages' places", lambda: corpus.places(entries))
            closeness = np.append(np.einsum("ij,j->i", shelf.matrix, self.vector), np.nan)  # for row -1
            np.fmax.at(cosines, places, closeness[rows[shown]])
        return cosines


async def question(task: Task, setting: str, text: str) -> Question | None:
    """None if the model fails. With no watcher at work, what has lately been written is embedded first."""
    try:
        embedder = await chosen(task, setting, text)
        if not task.node.is_online and (await _round(task, embedder, ROUND)).waiting:
            log.error("Some notes are found by words alone until you run `passepartout memex embed`.")
    except NodeError as error:
        log.error("Searching by words alone. %s %s", error.message, error.hint)
        return None
    return Question(task.node.resource(Library), embedder.name, embedder.first)


async def embed(task: Task, action: Embed) -> Embedded:
    before = await _setting(task)
    setting = SETTINGS[SETTING].check(action.model) if action.model else before
    embedder = None if setting == "off" else await chosen(task, setting, download=True)
    if setting != before:
        await task.dispatch(SetSetting(SETTING, setting))
    if not embedder:
        shelf = task.node.resource(Library).shelf
        await task.node.resource(Index).use(lambda db: shelf.erase())
        return Embedded(setting, 0, 0, 0)
    added = 0
    while True:
        most = ROUND if action.limit is None else min(ROUND, action.limit - added)
        more, embedded, waiting = await _round(task, embedder, most)
        added += more
        if not waiting or added == action.limit:
            return Embedded(setting, added, embedded, waiting)


async def watch(task: Task, action: Watch) -> None:
    """The index's watcher finds the changes. This one looks only after it has."""
    index, shelf, settled = task.node.resource(Index), task.node.resource(Library).shelf, None
    while task.node.is_online and (setting := await _setting(task)) != "off":
        try:
            generation = await index.use(lambda db: db.execute("SELECT generation FROM state").fetchone())
            state = (setting, generation, shelf.exists(), (await sight(task)).policy)
            if state == settled:
                await asyncio.sleep(PAUSE)
            elif not (await _round(task, await chosen(task, setting), ROUND)).waiting:
                settled = state
        except NodeError as error:
            log.warning("Notes are not being embedded. %s %s", error.message, error.hint)
            await asyncio.sleep(AFTER_FAILURE)


async def sweep(task: Task) -> None:
    """Erase the vectors of text that is no longer in the index, since a vector tells much of its text."""
    library = task.node.resource(Library)
    await look(task, lambda view: library.shelf.keep_only(set(library.table(view).digests)))


async def _setting(task: Task) -> str:
    return await task.transact(lambda ctx: ctx.settings.get(SETTING))


async def _round(task: Task, embedder: Embedder, most: int) -> Round:
    """Embed passages that the principal may see and that, for a server, may be sent."""
    library, index = task.node.resource(Library), task.node.resource(Index)
    eyes = await sight(task)
    sendable = Sight(SERVER, eyes.policy, eyes.roots) if embedder.is_remote else eyes

    def lacking(view: View) -> tuple[dict[bytes, str], int, int]:
        library.shelf.load(embedder.name)
        entries, digests, rows = library.table(view)
        sent = View(index, view.db, sendable)
        places = (at for at in np.flatnonzero(rows < 0).tolist() if view.sees(int(entries[at])))
        wanted = {digests[at]: int(entries[at]) for at in places if sent.sees(int(entries[at]))}
        texts = {each: _text(view.db, wanted[each], each) for each in list(wanted)[:most]}
        return texts, len(library.shelf.rows), len(wanted)

    texts, had, waiting = await look(task, lacking)
    if texts:
        vectors = await embedder.embed(list(texts.values()))
        await index.use(lambda db: library.shelf.add(embedder.name, list(texts), vectors))
    return Round(len(texts), had + len(texts), waiting - len(texts))


def _text(db: sqlite3.Connection, entry: int, wanted: bytes) -> str:
    note = db.execute("SELECT names, body FROM entries WHERE id = ?", (entry,)).fetchone()
    return next(text for text in passages(*note) if digest(text) == wanted)
