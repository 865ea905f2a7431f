"""The index's tables, and bringing them into step with the files.

An entry's id is its file's, shifted, plus its place in the file. What is excluded never enters. A file is read again
when its stamp differs, and one that cannot be read is noted and passed over.
"""

import contextlib
import json
import logging
import os
import re
import sqlite3
import time
from array import array
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from dag.database import empty_log
from node import org
from node.errors import BadInput
from node.outside.acts import printable
from node.services.memex.walking import File, Walk, folded
from node.services.memex.words import TOKENIZER, spaced

log = logging.getLogger(__name__)

VERSION = 2  # of what is put in the tables; a change to it, or to any schema, rebuilds the index
DERIVERS: tuple[str, ...] = ("facts.tables",)  # modules of this package, each a `Deriver`

ORDINAL_BITS = 20
MAX_ENTRIES = (1 << ORDINAL_BITS) - 1  # in one file: its headings, and the text above the first
TICK, COARSE_TICK = 20_000_000, 2_000_000_000  # nanoseconds within which two writes may get the same time
UNSETTLED = "?"

_SCHEMA = f"""
    CREATE TABLE state (generation BLOB NOT NULL);
    INSERT INTO state VALUES (randomblob(16));
    CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, real TEXT NOT NULL, stamp TEXT NOT NULL,
        fault TEXT, headings INTEGER NOT NULL, tag_sets TEXT NOT NULL, lengths BLOB NOT NULL);
    CREATE TABLE entries (id INTEGER PRIMARY KEY, file INTEGER NOT NULL, parent INTEGER, line INTEGER NOT NULL,
        level INTEGER NOT NULL, todo TEXT, title TEXT NOT NULL, tags TEXT NOT NULL, org_id TEXT,
        start INTEGER NOT NULL, "end" INTEGER NOT NULL, names TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX entries_by_file ON entries (file, line);
    CREATE INDEX entries_by_todo ON entries (todo) WHERE todo > '';
    CREATE INDEX entries_by_tags ON entries (tags) WHERE tags > '';
    CREATE INDEX entries_by_id ON entries (org_id) WHERE org_id NOT NULL;
    CREATE TABLE properties (entry INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (entry, name)) WITHOUT ROWID;
    CREATE INDEX properties_by_value ON properties (name, value COLLATE NOCASE);
    CREATE TABLE links (entry INTEGER NOT NULL, kind TEXT NOT NULL, target TEXT NOT NULL,
        PRIMARY KEY (entry, kind, target)) WITHOUT ROWID;
    CREATE INDEX links_by_target ON links (target);
    CREATE TABLE warnings (file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE, line INTEGER, reason TEXT);
    CREATE INDEX warnings_by_file ON warnings (file);
    CREATE VIRTUAL TABLE terms USING fts5(title, body, content = '', columnsize = 0, tokenize = '{TOKENIZER}');
"""
_HEADER = re.compile(r"^[ \t]*#\+(?:title|filetags):.*\n?", re.I | re.M)
_TITLE = re.compile(rb"#\+title:", re.I)


class Deriver(Protocol):
    """Keeps rows of its own, which go with their entry by `REFERENCES entries ON DELETE CASCADE`."""

    SCHEMA: str

    def derive(self, db: sqlite3.Connection, path: str, entries: Mapping[int, org.Entry]) -> None: ...


class Changes(NamedTuple):
    read: int
    removed: int


def schema() -> str:
    return ";".join([_SCHEMA, *(deriver.SCHEMA for deriver in _derivers())])


def span(file: int) -> tuple[int, int]:
    """The least and greatest id that an entry of a file can have."""
    return file << ORDINAL_BITS, ((file + 1) << ORDINAL_BITS) - 1


def tags_of(joined: str) -> list[str]:
    return [tag for tag in joined.split(":") if tag]


@contextlib.contextmanager
def writing(db: sqlite3.Connection) -> Iterator[None]:
    with db:
        db.execute("BEGIN IMMEDIATE")
        yield


def update(db: sqlite3.Connection, walk: Walk) -> Changes:
    stamps = {path: _stamp(file, walk) for path, file in walk.files.items()}
    known = db.execute("SELECT id, path, stamp FROM files").fetchall()
    stale = [file for file, path, stamp in known if stamps.get(path) != stamp]
    new = sorted(stamps.keys() - {path for _, path, stamp in known if stamps.get(path) == stamp})
    if not (stale or new):
        return Changes(0, 0)
    with writing(db):
        for file in stale:
            _drop(db, file)
        derivers, terms = _derivers(), []
        for path in new:
            terms += _take(db, walk.files[path], stamps[path], walk, derivers)
        db.executemany(
            "INSERT INTO terms (rowid, title, body) VALUES (?, ?, ?)", terms
        )  # at once, as one segment
        db.execute("UPDATE state SET generation = randomblob(16)")
    return Changes(len(new), sum(path not in stamps for _, path, _ in known))


def erase_dropped(db: sqlite3.Connection) -> None:
    """FTS5 only marks a word as deleted, until its segments are merged. The write-ahead log has old pages too."""
    with writing(db):
        db.execute("INSERT INTO terms (terms) VALUES ('optimize')")
    if not empty_log(db):
        log.warning("Another program is reading the index, so deleted words stay in it until `memex index`.")


def _derivers() -> list[Deriver]:
    return [cast(Deriver, import_module(f"{__package__}.{name}")) for name in DERIVERS]


def _stamp(file: File, walk: Walk) -> str:
    """All that decides what is kept of a file. Its ctime shows even an edit whose mtime was put back."""
    stat, tags = file.stat, walk.exclusions.tags(file.path, file.real)
    link = file.real if file.real != file.path else ""
    return f"{stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_size} {stat.st_ino} {tags} {link}"


def _settle(file: File) -> bool:
    """Wait until another write would change the file's stamp. False if its clock is too coarse to wait for."""
    changed = file.stat.st_ctime_ns
    age = time.time_ns() - changed
    if changed % 1_000_000_000 == 0:
        return not 0 <= age < COARSE_TICK
    if 0 <= age < TICK:
        time.sleep((TICK - age) / 1e9)
    return True


def _drop(db: sqlite3.Connection, file: int) -> None:
    rows = db.execute("SELECT id, names, body FROM entries WHERE id BETWEEN ? AND ?", span(file))
    terms = [(entry, spaced(names), spaced(body)) for entry, names, body in rows]
    db.executemany("INSERT INTO terms (terms, rowid, title, body) VALUES ('delete', ?, ?, ?)", terms)
    db.execute("DELETE FROM properties WHERE entry BETWEEN ? AND ?", span(file))
    db.execute("DELETE FROM links WHERE entry BETWEEN ? AND ?", span(file))
    db.execute("DELETE FROM entries WHERE id BETWEEN ? AND ?", span(file))
    db.execute("DELETE FROM files WHERE id = ?", (file,))


def _read(file: File) -> tuple[org.Document, str | None]:
    """A file's outline; or an empty one, and why."""
    try:
        document = org.read(Path(file.path))
    except BadInput as error:
        return org.scan(b""), error.message
    if b"\0" in document.data[:1024] and not (document.headings or document.keywords):
        return org.scan(b""), "it is not text"
    if len(document.entries) > MAX_ENTRIES:
        return org.scan(b""), f"it has {MAX_ENTRIES:,} headings or more"
    return document, None


def _take(
    db: sqlite3.Connection, found: File, stamp: str, walk: Walk, derivers: list[Deriver]
) -> list[tuple[int, str, str]]:
    """Add a file's rows, and give those that are to go in `terms`."""
    stamp = stamp if _settle(found) else UNSETTLED
    document, fault = _read(found)
    excluded = set(walk.exclusions.tags(found.path, found.real))
    (file,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM files").fetchone()
    kept = [] if fault else document.entries
    if excluded:
        kept = [entry for entry in kept if excluded.isdisjoint(map(folded, entry.all_tags))]
    entries = dict(enumerate(kept, file << ORDINAL_BITS))
    ids = {entry.index: number for number, entry in entries.items()}
    rows = [_row(file, ids, entry, found.path) for entry in kept]
    terms = [(row.id, spaced(row.names), spaced(row.body)) for row in rows]
    lengths = array("I", [len(names.split()) + len(body.split()) for _, names, body in terms])
    tag_sets = json.dumps(sorted({row.tags for row in rows}))
    described = (
        file,
        found.path,
        found.real,
        stamp,
        fault,
        max(len(kept) - 1, 0),
        tag_sets,
        lengths.tobytes(),
    )
    db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", described)
    db.executemany(f"INSERT INTO entries VALUES ({', '.join('?' * len(_Row._fields))})", rows)
    properties = [(number, *pair) for number, entry in entries.items() for pair in entry.properties.items()]
    db.executemany("INSERT INTO properties VALUES (?, ?, ?)", properties)
    links = [
        (number, link.kind, target_of(link, found.path))
        for number, entry in entries.items()
        for link in entry.links
    ]
    db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", links)
    if kept:
        flaws = [
            (file, flaw.line, flaw.message) for flaw in [*document.warnings, *_mistagged(kept, excluded)]
        ]
        db.executemany("INSERT INTO warnings VALUES (?, ?, ?)", flaws)
        for deriver in derivers:
            deriver.derive(db, found.path, entries)
    return terms


def _mistagged(entries: list[org.Entry], excluded: set[str]) -> Iterator[org.Flaw]:
    """Headings whose author may believe them excluded, like `* Diary:private:` or `* Diary :my-eyes:`."""
    for tag in sorted(excluded):
        for entry in entries:
            if f":{tag}:" in folded(entry.title):
                yield org.Flaw(
                    entry.line, f"this is not excluded, since Org does not read :{tag}: here as a tag"
                )


class _Row(NamedTuple):
    id: int
    file: int
    parent: int | None
    line: int
    level: int
    todo: str | None
    title: str
    tags: str
    org_id: str | None
    start: int
    end: int
    names: str  # what is searched as its title: that, its aliases and its own tags
    body: str


def _row(file: int, ids: Mapping[int, int], entry: org.Entry, path: str) -> _Row:
    title, body = _title(entry), entry.body
    names = " ".join([title, entry.properties.get("ROAM_ALIASES", ""), *entry.tags])
    if not entry.level:
        body, stem = _HEADER.sub("", body), Path(path).stem
        if not title and (entry.id or body.strip()):  # it is a note, and goes by its file's name
            names += f" {stem}"
        title = title or stem
    parent = None if entry.parent is None else ids[entry.parent]
    tags = f":{':'.join(entry.all_tags)}:" if entry.all_tags else ""
    place = (ids[entry.index], file, parent, entry.line, entry.level)
    return _Row(*place, entry.todo, title, tags, entry.id, entry.start, entry.end, names, body.strip("\n"))


def _title(entry: org.Entry) -> str:
    """Org takes a file's `#+TITLE` from anywhere in it. One beneath a heading is left out, as that may be hidden."""
    if entry.level or not _TITLE.search(entry.data, entry.end):
        return entry.title
    return org.scan(entry.data[: entry.end]).top.title


def target_of(link: org.Link, path: str) -> str:
    """A link to a file is kept as its whole path."""
    if link.kind != "file":
        return link.target
    target = f"{Path.home()}{link.target[1:]}" if link.target.startswith("~/") else link.target
    return printable(os.path.normpath(Path(path).parent / target))
