"""What a scan finds. Every offset counts bytes of `Document.data`, and every line counts from 1."""

from collections.abc import Iterator

from msgspec import Struct

from node.org.coding import decode
from node.org.elements import Link, Table, links_in, tables_in


class Flaw(Struct, frozen=True):
    """Something that the author would want to mend. The rest of the file is read all the same."""

    line: int
    message: str


class Entry(Struct, eq=False):
    """A heading and its own text, without its children. At level 0, all that precedes the first heading.

    start        * TODO [#A] Title :tag:
                 SCHEDULED: <2030-01-01>
    drawer_start :PROPERTIES:
                 :END:
    body_start   Text
    end          ** Child
    subtree_end  * Next
    """

    data: bytes
    index: int  # in `Document.entries`
    line: int
    level: int
    todo: str | None
    priority: str | None
    commented: bool
    title: str  # at level 0, the file's `#+TITLE`
    tags: tuple[str, ...]  # at level 0, its `#+FILETAGS`
    above: "Entry | None"
    properties: dict[str, str]  # its own, with names in capitals
    start: int
    drawer_start: int
    body_start: int
    end: int
    subtree_end: int

    def __repr__(self) -> str:
        return f"<Entry on line {self.line}: {self.title!r}>"

    @property
    def parent(self) -> int | None:
        """The index of the entry `above` it."""
        return self.above.index if self.above else None

    @property
    def all_tags(self) -> tuple[str, ...]:
        """Those of the file, then of its ancestors, then its own."""
        entry, tags = self, self.tags
        while entry.above:
            entry = entry.above
            tags = entry.tags + tags
        return tuple(dict.fromkeys(tags))

    @property
    def id(self) -> str | None:
        return self.properties.get("ID") or None

    @property
    def body(self) -> str:
        """With LF for line ends. At level 0 it includes the keywords."""
        return decode(self.data[self.body_start : self.end]).replace("\r\n", "\n")

    @property
    def links(self) -> list[Link]:
        """Those in its title, properties and body, but not in code, comments or quoted text."""
        return links_in(self.data[self.start : self.end])

    @property
    def tables(self) -> list[Table]:
        return list(tables_in(self.data[self.start : self.end], self.start, self.line))


class Document(Struct, eq=False):
    """`data` is the file itself, unless that is in UTF-16 or ends its lines in CR alone."""

    data: bytes
    entries: list[Entry]  # the first is at level 0, even if it is empty
    keywords: dict[str, list[str]]  # each `#+NAME: value`, with names in capitals
    todo_keywords: dict[str, bool]  # and whether each means done
    warnings: list[Flaw]

    @property
    def top(self) -> Entry:
        return self.entries[0]

    @property
    def headings(self) -> list[Entry]:
        return self.entries[1:]

    @property
    def newline(self) -> bytes:
        """That of the first line."""
        return b"\r\n" if self.data.endswith(b"\r\n", 0, self.data.find(b"\n") + 1) else b"\n"

    def by_id(self, wanted: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == wanted), None)

    def ancestors(self, entry: Entry) -> Iterator[Entry]:
        """From its parent up to `top`."""
        while entry.above:
            entry = entry.above
            yield entry

    def subtree(self, entry: Entry) -> list[Entry]:
        """The entry and all its descendants."""
        stop = entry.index + 1
        while stop < len(self.entries) and self.entries[stop].level > entry.level:
            stop += 1
        return self.entries[entry.index : stop]
