"""Edits as values. Each replaces one span of a scanned document, and is written with that document's line ends."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from node.errors import BadInput
from node.org.coding import decode, first_stray_byte, normalize
from node.org.document import Document, Entry
from node.org.elements import Cell, Table, without_blocks
from node.org.quoting import ESCAPE, quote_body, quote_cell, quote_line, quote_title
from node.org.scanning import is_tags

_NAME = re.compile(r"(?!(?:END|PROPERTIES)\Z)\w[\w.-]*", re.I)
_DRAWER_END = re.compile(rb"^[ \t]*+:END:[ \t\r]*$", re.I | re.M)


class Splice(NamedTuple):
    """`rank` orders insertions at one place: properties, then text, then headings from the deepest out."""

    start: int
    end: int
    new: bytes
    rank: float = 0


def apply(source: bytes, splices: Iterable[Splice]) -> bytes:
    """The file with the splices made. Those of one place and rank are made in the order given."""
    data, coding = normalize(source)
    result, done = bytearray(), 0
    for start, end, new, _ in sorted(splices, key=lambda splice: (splice.start, splice.end, splice.rank)):
        if not done <= start <= end <= len(data):
            raise ValueError("splices overlap, or were made for another document")
        added = set(new.split(b"\n")) - set(data[start:end].split(b"\n"))
        if not all(map(bytes.isascii, added)) and first_stray_byte(data) is not None:
            raise BadInput(
                "The file is not in UTF-8, so this text cannot go in it.", "Save it as UTF-8 first."
            )
        result += data[done:start]
        if start == len(data) and result.endswith(b"\n") and not data.endswith(b"\n"):
            new = new.removeprefix(b"\r").removeprefix(b"\n")  # an earlier splice has ended the last line
        result += new
        done = end
    return coding.restore(bytes(result + data[done:]))


def append_entry(
    document: Document,
    title: str,
    body: str = "",
    *,
    under: Entry | None = None,
    todo: str | None = None,
    tags: Sequence[str] = (),
    properties: Mapping[str, str] | None = None,
) -> Splice:
    """Add a last child to `under`, or a last heading to the file."""
    parent = under or document.top
    if todo and todo not in document.todo_keywords:
        raise BadInput(f"The file has no keyword {todo!r}.", "Add it to the file's `#+TODO:` line.")
    words = ["*" * (parent.level + 1), todo, _title(document, title), _tags(tags)]
    text = (
        " ".join(filter(None, words)) + "\n" + (_drawer(properties) if properties else "") + quote_body(body)
    )
    return _lines(document, parent.subtree_end, parent.subtree_end, text, rank=1 / (parent.level + 1))


def replace_title(document: Document, entry: Entry, title: str) -> Splice:
    """Give a heading another title, and keep its keyword, priority and tags."""
    if not entry.level:
        raise ValueError("only a heading has a title to replace")
    line = document.data[entry.start : entry.drawer_start].partition(b"\n")[0].removesuffix(b"\r")
    marks = entry.todo, entry.priority and f"[#{entry.priority}]", "COMMENT" if entry.commented else None
    words = [*marks, _title(document, title), _tags(entry.tags)]
    return Splice(
        entry.start + entry.level + 1, entry.start + len(line), " ".join(filter(None, words)).encode()
    )


def replace_body(document: Document, entry: Entry, body: str) -> Splice:
    """Replace all between an entry's properties and the next heading."""
    return _lines(document, entry.body_start, entry.end, quote_body(body))


def set_properties(document: Document, entry: Entry, values: Mapping[str, str | None]) -> Splice:
    """Set properties, or remove those that are None. Other lines of the drawer keep their bytes."""
    wanted = {_name(name).upper(): value for name, value in values.items()}
    start = entry.drawer_start
    if entry.body_start <= start:
        present = {name: value for name, value in wanted.items() if value is not None}
        return _lines(document, start, start, _drawer(present) if present else "", rank=-1)
    opening, *lines, _ = document.data[start : entry.body_start].removesuffix(b"\n").split(b"\n")
    margin, ending = opening[: opening.index(b":")], document.newline[:-1]
    unwritten = {
        name: margin + _property(name, value).encode() + ending
        for name, value in wanted.items()
        if value is not None
    }
    kept = []
    for line in lines:
        name = decode(line.split()[0])[1:-1].upper().removesuffix("+")
        if name not in wanted:
            kept.append(line)
        elif name in unwritten:
            kept.append(unwritten.pop(name))
    start += len(opening) + 1
    end = start + sum(len(line) + 1 for line in lines)
    return Splice(start, end, b"".join(line + b"\n" for line in [*kept, *unwritten.values()]))


def add_to_drawer(document: Document, entry: Entry, drawer: str, item: str) -> Splice:
    """Add a last list item to a drawer such as LOGBOOK, which is made if the entry lacks it."""
    line = f"- {quote_line(item)}\n"
    body = without_blocks(document.data[entry.body_start : entry.end])
    opening = re.search(rb"(?im)^[ \t]*+:%b:[ \t\r]*$" % re.escape(_name(drawer).encode()), body)
    if opening and (closing := _DRAWER_END.search(body, opening.end())):
        place = entry.body_start + closing.start()
        return _lines(document, place, place, line)
    place = entry.body_start if entry.level else entry.end
    return _lines(document, place, place, f":{drawer}:\n{line}:END:\n")


def replace_cell(cell: Cell, text: str) -> Splice:
    """The cell keeps its width, if the text fits."""
    return Splice(cell.start, cell.end, f" {quote_cell(text)} ".ljust(cell.end - cell.start).encode())


def add_row(document: Document, table: Table, cells: Sequence[str]) -> Splice:
    return _lines(document, table.end, table.end, f"| {' | '.join(map(quote_cell, cells))} |\n")


def _lines(document: Document, start: int, end: int, text: str, rank: float = 0) -> Splice:
    """Whole lines in place of a span. The last line of the file may need ending first."""
    if text and not text.endswith("\n"):
        text += "\n"
    if text and start > document.top.start and not document.data.endswith(b"\n", 0, start):
        text = "\n" + text
    return Splice(start, end, text.encode().replace(b"\n", document.newline), rank)


def _title(document: Document, text: str) -> str:
    title = quote_title(text)
    return ESCAPE + title if not title or title.partition(" ")[0] in document.todo_keywords else title


def _tags(tags: Sequence[str]) -> str:
    for tag in tags:
        if not tag or ":" in tag or not is_tags(tag):
            raise BadInput(f"{tag!r} cannot be an Org tag.", "Use letters, digits, and any of _ @ # %.")
    return f":{':'.join(tags)}:" if tags else ""


def _drawer(properties: Mapping[str, str]) -> str:
    lines = [_property(_name(name), value) for name, value in properties.items()]
    return "\n".join([":PROPERTIES:", *lines, ":END:\n"])


def _property(name: str, value: str) -> str:
    return f"{f':{name}:':10} {quote_line(value)}".rstrip(" ")  # aligned as Emacs does


def _name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot name an Org property or drawer.", "Use letters, digits, _ and -.")
    return name
