"""The memex: the owner's Org files, searched through an index that holds nothing the files do not.

`walking` finds the files, `indexing` keeps the index in step with them and never writes to them, and `sight`
says who may see which note. Whatever reads the index does so through `looking.look`, which applies all three.
"""

from typing import Annotated

from msgspec import Meta, Struct

from node.actions import Action, Service

MAX_QUERY = 4_000  # characters

SCHEMA = ("CREATE TABLE memex_roots (folder TEXT PRIMARY KEY, root BLOB NOT NULL) WITHOUT ROWID",)

service = Service("memex", __name__, SCHEMA)

Query = Annotated[str, Meta(max_length=MAX_QUERY)]
Name = Annotated[str, Meta(min_length=1, max_length=4_096)]
Names = Annotated[tuple[Name, ...], Meta(max_length=200)]
Count = Annotated[int, Meta(ge=1, le=10_000)]
Tokens = Annotated[int, Meta(ge=1, le=1_000_000)]


class Root(Struct, frozen=True):
    """A folder of notes on this device, and what in it is never indexed."""

    folder: str
    exclude: tuple[str, ...] = ()
    exclude_tags: tuple[str, ...] = ()


class Trouble(Struct):
    file: str
    line: int | None
    reason: str


class Indexed(Struct):
    files: int
    headings: int
    changed: int  # files that were read this time
    removed: int
    excluded: int  # files and folders
    skipped: list[Trouble]
    warnings: list[Trouble]


class Added(Struct):
    root: Root
    indexed: Indexed
    unused: list[str]  # globs that match nothing at present


class Note(Struct):
    """A heading; or, at level 0, the text before a file's first."""

    file: str
    line: int
    level: int
    todo: str | None
    title: str
    tags: list[str]  # with those that it inherits
    id: str | None


class Hit(Note):
    score: float
    snippet: str


class Excerpt(Struct):
    text: str  # in Org
    tokens: int
    notes: list[Note]  # the hits that it holds, best first
    cut: bool = False  # the budget left something out


class Section(Note):
    properties: dict[str, str]
    body: str  # in Org, without the headings beneath it
    cut: bool  # the body is longer than this


class Outline(Struct):
    above: list[Note]  # from the top of its file down
    sections: list[Section]  # the note, and then those beneath it
    cut: bool  # there are more beneath it


@service.action("memex.add", "admin", "roots:add")
class AddRoot(Action[Added]):
    """Index a folder of Org files. If it is there already, these exclusions join those that it has."""

    folder: Name
    exclude: Names = ()
    exclude_tags: Names = ()


@service.action("memex.remove", "admin", "roots:remove")
class RemoveRoot(Action[Root]):
    """Stop indexing a folder, and forget its exclusions. Its files are left alone."""

    folder: Name


@service.action("memex.roots", "admin", "roots:list_roots")
class ListRoots(Action[list[Root]]):
    """List the folders that are indexed, with their exclusions."""


@service.action("memex.index", "admin", "roots:index")
class Reindex(Action[Indexed]):
    """Bring the index up to date, and report the files that gave trouble."""

    rebuild: bool = False


@service.action("memex.watch", "upkeep", "roots:watch")
class Watch(Action[None]):
    """Keep the index up to date for as long as the node is online."""


service.attend(Watch(), "SELECT 1 FROM memex_roots")


@service.action("memex.search", "read", "searching:search")
class Search(Action[list[Hit]]):
    """Find notes, best first. A query mixes words, "phrases", todo:NEXT, tags:a,b and PROPERTY=value; - negates."""

    query: Query
    limit: Count = 10


@service.action("memex.context", "read", "searching:retrieve")
class Retrieve(Action[Excerpt]):
    """Give the notes that best match a query, under their ancestors, as Org text within a budget of tokens."""

    query: Query
    tokens: Tokens = 3_000


@service.action("memex.read", "read", "reading:read")
class ReadNote(Action[Excerpt]):
    """Give one note and all beneath it, within a budget of tokens. Name it by its ID, by FILE or by FILE:LINE."""

    note: Name
    tokens: Tokens = 3_000


@service.action("memex.outline", "read", "reading:outline")
class ReadOutline(Action[Outline]):
    """Give one note and those beneath it as data, with its ancestors. Name it as for `memex.read`."""

    PLUMBING = True  # a model is better served by `memex.read`

    note: Name
    limit: Count = 200  # sections


@service.action("memex.backlinks", "read", "reading:backlinks")
class Backlinks(Action[list[Note]]):
    """List the notes that link to the one with this ID, or to the file with this path."""

    id: Name
    limit: Count = 1_000
