"""CSV as spreadsheets save it, and CSV that is safe to open in one."""

import csv
import io
import json
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from node.errors import BadInput

MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_024  # up to the last that has something in it
MAX_ABOVE = 50  # rows in which the headings are looked for

_DELIMITERS = "\t;,|"  # of two that fit as well, the first is the less likely to be part of the text
_SAMPLE = 200  # rows
_FORMULA = tuple("=+-@")
_PIECES = re.compile(r"[^;\t\r\n]+")  # a spreadsheet that expects another delimiter makes a cell of each
_RESAVE = 'In the spreadsheet, choose "Save as", and then "CSV UTF-8".'

# Headings, as `key` gives them. The first that a table has is the one used.
_NAME = ("full name", "name", "member name", "display name", "member", "names", "members", "person")
_FIRST = ("first name", "firstname", "given name", "forename", "first")
_LAST = ("last name", "lastname", "family name", "surname", "last")
_EMAIL = ("email", "e mail", "email address", "e mail address", "mail")
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+")


class Row(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]  # trimmed, and with no empty ones at the end

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


class Person(NamedTuple):
    line: int
    name: str
    email: str  # or empty
    cells: dict[str, str]  # the whole row, by heading


def text(data: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte-order mark. A legacy code page cannot be told from another."""
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise BadInput("The file is a workbook or an archive, not text.", _RESAVE)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"Line {line} of the file is not UTF-8 text.", _RESAVE) from None


def key(cell: str) -> str:
    """A heading without its case, spacing or punctuation."""
    return " ".join(re.findall(r"[^\W_]+|#", folded(cell)))


def folded(name: str) -> str:
    """Equal for two spellings that a reader would take for one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def read(data: bytes) -> list[Row]:
    """The rows that have something in them."""
    content, skipped = text(data), 0
    if declared := re.match(r'"?sep=([;,|\t])"?[;,|\t]*(\r\n?|\n)', content, re.IGNORECASE):
        content, delimiter, skipped = content[declared.end() :], declared[1], 1
    else:
        delimiter = max(_DELIMITERS, key=lambda delimiter: _rows_split(content, delimiter))
    reader = csv.reader(
        io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows, line = list[Row](), skipped + 1
    try:
        for written in reader:
            cells = [_revived(cell.strip("\0\ufeff\u200b").strip()) for cell in written]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(line, cells))
            if len(rows) > MAX_ROWS or len(cells) > MAX_COLUMNS:
                limits = f"A table has at most {MAX_ROWS} rows and {MAX_COLUMNS} columns."
                raise BadInput(limits, "Use a smaller one.", code="too_large")
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        hint = f"Look there for a quotation mark without its partner. {_RESAVE}"
        raise BadInput(f"Line {line} is not CSV: {error}.", hint) from None
    return rows


def _rows_split(content: str, delimiter: str) -> int:
    start = io.StringIO(content[: csv.field_size_limit()], newline="")
    rows = csv.reader(start, delimiter=delimiter, skipinitialspace=True)
    return sum(len(row) > 1 for row in islice(rows, _SAMPLE))


def below(header: Row, rows: Iterable[Row]) -> Iterator[Row]:
    """The records: not the titles above, the headings again, a ruled line or a row of totals."""
    headings = [*map(folded, header.cells)]
    for row in rows:
        if row.line <= header.line:
            continue
        first = folded(next(filter(None, row.cells)))
        if re.fullmatch(r"(grand |sub ?)?totals?( members| votes)?[:\d ]*", first):
            continue
        if len(row.cells) == 1 and not first.strip(string.punctuation):
            continue
        if first in headings and [*map(folded, row.cells)] == headings:
            continue
        if len(row.cells) > len(headings):
            hint = "Give that column a heading, or put quotes around text that has a comma in it."
            raise BadInput(f"Line {row.line} has more cells than the headings on line {header.line}.", hint)
        yield row


def people(data: bytes) -> list[Person]:
    """A member list: a column of names, or of first and last names. No two people have the same name."""
    rows = read(data)
    headed = [row for row in rows[:MAX_ABOVE] if name_columns(row)]
    if not headed:
        hint = 'Put the heading "Name" above the names, or "First name" and "Last name".'
        raise BadInput("The list has no column of names that can be recognized.", hint)
    header = max(headed, key=lambda row: (sum(map(bool, row.cells)), "name" in map(key, row.cells)))
    names, email = name_columns(header), _column(header, _EMAIL)
    found: dict[str, Person] = {}
    for row in below(header, rows):
        if not (name := " ".join(" ".join(map(row.cell, names)).split())):
            raise BadInput(f"Line {row.line} has no name.", "Fill it in, or delete the row.")
        if earlier := found.get(folded(name)):
            hint = "Delete one row; or, for two people, add something that tells them apart."
            raise BadInput(f"Lines {earlier.line} and {row.line} both name {name[:64]}.", hint)
        cells = {heading: row.cell(column) for column, heading in enumerate(header.cells) if heading}
        address = row.cell(email) or next(filter(_ADDRESS.fullmatch, row.cells), "")
        found[folded(name)] = Person(row.line, unicodedata.normalize("NFC", name), address, cells)
    if not found:
        raise BadInput(f"Nobody is listed under the headings on line {header.line}.", "Add a row for each.")
    return [*found.values()]


def name_columns(header: Row) -> list[int]:
    """Beside a first name, a plain "Name" is the surname; and beside a surname, the first name."""
    whole, first, last = (_column(header, headings) for headings in (_NAME, _FIRST, _LAST))
    if whole is not None and key(header.cells[whole]) == "name" and (first is None) != (last is None):
        first, last = (whole if column is None else column for column in (first, last))
    parts = [column for column in (first, last) if column is not None]
    return parts if len(parts) == 2 or whole is None else [whole]


def _column(header: Row, headings: Sequence[str]) -> int | None:
    keys = [*map(key, header.cells)]
    return next((keys.index(heading) for heading in headings if heading in keys), None)


def write(rows: Iterable[Sequence[str]]) -> bytes:
    """No cell can be a formula. It starts with a byte-order mark, by which spreadsheets know UTF-8."""
    csv.writer(out := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(map(_inert, row) for row in rows)
    return out.getvalue().encode("utf-8-sig")


def _inert(cell: str) -> str:
    return _PIECES.sub(lambda piece: f"'{piece[0]}" if _is_formula(piece[0]) else piece[0], cell)


def _revived(cell: str) -> str:
    """Undo `_inert`, so that a table of ours reads back as it was meant."""
    if "'" not in cell:
        return cell
    return _PIECES.sub(lambda p: p[0][1:] if p[0][0] == "'" and _is_formula(p[0][1:]) else p[0], cell)


def _is_formula(piece: str) -> bool:
    return unicodedata.normalize("NFKC", piece).replace('"', "").lstrip().startswith(_FORMULA)
