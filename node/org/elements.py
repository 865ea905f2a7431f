"""What lies under a heading: blocks, keywords, links and tables. Each is found in time linear in the text."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from node.org.coding import decode

_FENCE = re.compile(
    rb"^(?:\*+ |[ \t]*+#\+(?:begin_(src|example|export|comment)(?!\S)|end_(\w++)[ \t\r]*$))", re.I | re.M
)
_LITERAL_LINE = re.compile(r"^[ \t]*+[:#](?: .*)?$", re.M)  # fixed width, or a comment
_LINK = re.compile(
    r"\[\[((?:[^][\\]|\\.)++)\](?:\[((?:[^][]|\[(?!\[)|\](?!\]))++)\])?\]"
    r"|\b((?:https?://|id:|file:|mailto:)[^][\s()<>]*[\w/])"
    r"|(?<![^\s({'\"-])(?P<mark>[=~])[^\s=~](?:[^=~\n]*[^\s=~])?(?P=mark)(?!\w)"  # code, which holds no link
)
_KIND = re.compile(r"([A-Za-z][\w+-]*):(.*)")
_TABLE = re.compile(rb"^((?:[ \t]*+#\+\w++:.*\n){0,8})((?:[ \t]*+\|.*\n?)++)", re.M)
_NAME = re.compile(rb"#\+(?:tbl)?name:(.*)", re.I)
_LINE = re.compile(rb".+")
_CELL = re.compile(rb"\|([^|]*)")


class Link(Struct, frozen=True):
    """`kind` is `id`, `file`, `https` and so on; `custom-id` for `[[#name]]`; `fuzzy` for `[[a title]]`."""

    kind: str
    target: str  # without the kind, or the `::search` that may follow an ID or a file
    description: str | None = None


class Cell(Struct, frozen=True):
    """`start` and `end` span all that lies between its bars."""

    text: str
    start: int
    end: int


class Table(Struct, frozen=True):
    """`rows` has the header too, and none of the rules. `headed` says that a rule follows the first row."""

    name: str | None
    line: int
    rows: list[list[Cell]]
    lines: list[int]  # of each row
    headed: bool
    end: int


def without_blocks(text: bytes) -> bytes:
    """The text with each literal block blanked, so that offsets and lines hold. No block spans a heading."""
    fences = list(_FENCE.finditer(text)) if b"#+" in text else []
    closers: dict[bytes, list[int]] = defaultdict(list)  # those of headings are under b""
    for place, fence in enumerate(fences):
        if not fence[1]:
            closers[(fence[2] or b"").lower()].append(place)

    def next_closer(kind: bytes, place: int) -> int:
        found = bisect_left(closers[kind], place)
        return closers[kind][found] if found < len(closers[kind]) else len(fences)

    pieces: list[bytes] = []
    done = 0
    for place, fence in enumerate(fences):
        if not fence[1] or fence.start() < done:
            continue
        if (closer := next_closer(fence[1].lower(), place)) < next_closer(b"", place):
            end = fences[closer].end()
            pieces += text[done : fence.start()], text[fence.start() : end].translate(_BLANK)
            done = end
    return b"".join([*pieces, text[done:]]) if pieces else text


_BLANK = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def links_in(text: bytes) -> list[Link]:
    if b"[[" not in text and b":" not in text:
        return []
    prose = _LITERAL_LINE.sub("", decode(without_blocks(text)))
    return [_link(found[1] or found[3], found[2]) for found in _LINK.finditer(prose) if not found["mark"]]


def _link(path: str, description: str | None) -> Link:
    path = " ".join(re.sub(r"\\([][\\])", r"\1", path).split())
    description = description and " ".join(description.split())
    if typed := _KIND.fullmatch(path):
        kind, target = typed[1].lower(), typed[2]
    elif path.startswith("#"):
        kind, target = "custom-id", path[1:]
    else:
        kind, target = "file" if path.startswith(("/", "./", "../", "~/")) else "fuzzy", path
    return Link(kind, target.partition("::")[0] if kind in ("id", "file") else target, description)


def tables_in(text: bytes, offset: int, line: int) -> Iterator[Table]:
    """The tables of a text that starts at `offset`, on `line`."""
    if b"|" not in text:
        return
    text, counted = without_blocks(text), 0
    for found in _TABLE.finditer(text):
        line += text.count(b"\n", counted, found.start(2))
        counted = found.start(2)
        rows: list[list[Cell]] = []
        lines, headed = [], False
        for number, row in enumerate(_LINE.finditer(text, *found.span(2)), line):
            if row[0].lstrip().startswith(b"|-"):
                headed |= len(rows) == 1
            else:
                rows.append(_cells(row[0].rstrip(), offset + row.start()))
                lines.append(number)
        name = _NAME.search(found[1])
        yield Table(
            decode(name[1]).strip() if name else None, line, rows, lines, headed, offset + found.end()
        )


def _cells(row: bytes, offset: int) -> list[Cell]:
    return [
        Cell(decode(cell[1]).strip(), offset + cell.start(1), offset + cell.end(1))
        for cell in _CELL.finditer(row)
        if cell.start(1) < len(row)
    ]
