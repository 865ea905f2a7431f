"""A model and its measurements, from Org drawers and tables. Nothing is guessed: a doubtful cell is an error."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from dag.errors import Invalid
from node import org
from node.gate import Range
from node.provenance.model import MAX_SOURCE, Bound, Model, Parameter, is_moderate

MODEL, MEASURES = "MODEL", "MEASURES"  # properties
PARAMETER, INPUT, BIAS = "parameter", "input", "bias along"  # the first heading of a table says what it holds

_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_UNIT = re.compile(r"\s*[(\[/].*")  # of a column, as in "length (m)"
_MARKS = ("!", "^", "_", "$", "/")  # with which Org starts a row that is not data
_ALIGNMENT = re.compile(r"(?:<[lcr]?[0-9]*>)?")
_FIT = {"yes": True, "y": True, "x": True, "no": False, "n": False, "": False}


class Row(NamedTuple):
    line: int
    cells: dict[str, org.Cell]  # by column

    def text(self, column: str) -> str:
        return org.unquote(self.cells[column].text) if column in self.cells else ""

    def numeral(self, column: str) -> str:
        text = self.text(column).replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(text):
            raise Invalid(f"line {self.line}: `{column}` is {text[:40]!r}, not a number like 1.5 or 2e-3")
        if not is_moderate(float(text)):
            raise Invalid(f"line {self.line}: `{column}` is beyond 1e-100 to 1e100; use another unit")
        return text


class Grid(NamedTuple):
    """A table whose first row names its columns."""

    table: org.Table
    columns: list[str]
    rows: list[Row]


def is_model(entry: org.Entry) -> bool:
    """A bicycle has a `MODEL` too, but neither a formula nor an envelope."""
    return bool(entry.properties.get(MODEL) and ("PREDICTS" in entry.properties or grids(entry, INPUT)))


def model_in(entry: org.Entry) -> Model:
    properties = {name: org.unquote(value) for name, value in entry.properties.items()}
    model = Model(
        properties[MODEL],
        properties.get("PREDICTS") or None,
        properties.get("TOLERANCE") or None,
        properties.get("SOURCE", "")[:MAX_SOURCE],
        {name: _parameter(row) for name, row in named_rows(entry, PARAMETER).items()},
        {name: _bound(row) for name, row in named_rows(entry, INPUT).items()},
    )
    model.check()
    return model


def measuring(document: org.Document, name: str) -> Iterator[org.Entry]:
    """The entries whose tables may measure a model: those whose nearest `MEASURES` or `MODEL` names it."""
    for entry in document.entries:
        lineage = (entry, *document.ancestors(entry))
        nearest = next(
            (each.properties for each in lineage if MEASURES in each.properties or is_model(each)), {}
        )
        if name in f"{nearest.get(MEASURES, '')} {nearest.get(MODEL, '')}".replace(",", " ").split():
            yield entry


def measurements_in(entry: org.Entry, output: str, inputs: Sequence[str]) -> Iterator[list[float]]:
    """The inputs and then the output, for each row that has an output, of each table that has a column for it."""
    for table in entry.tables:
        grid = _grid(table, str)
        if output not in grid.columns or grid.columns[0].lower() in (PARAMETER, INPUT, BIAS):
            continue
        for name in (*inputs, output):
            if grid.columns.count(name) != 1:
                raise Invalid(f"line {table.line}: the table of measurements needs one column `{name}`")
        for row in grid.rows:
            if row.text(output):
                yield [float(row.numeral(name)) for name in (*inputs, output)]


def grids(entry: org.Entry, kind: str) -> list[Grid]:
    return [grid for table in entry.tables if (grid := _grid(table, str.lower)).columns[:1] == [kind]]


def named_rows(entry: org.Entry, kind: str) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for grid in grids(entry, kind):
        if missing := {PARAMETER: {"value"}, INPUT: {"low", "high"}}[kind] - set(grid.columns):
            raise Invalid(f"line {grid.table.line}: the table needs a column `{min(missing)}`")
        for row in grid.rows:
            if rows.setdefault(name := _UNIT.sub("", row.text(kind)), row) is not row:
                raise Invalid(f"line {row.line}: `{name[:40]}` is given twice")
    return rows


def _grid(table: org.Table, spelling: Callable[[str], str]) -> Grid:
    columns = [spelling(_UNIT.sub("", cell.text)) for row in table.rows[:1] for cell in row]
    rows = [
        Row(line, dict(zip(columns, cells, strict=False)))
        for line, cells in zip(table.lines[1:], table.rows[1:], strict=True)
        if not all(_ALIGNMENT.fullmatch(cell.text) for cell in cells) and cells[0].text not in _MARKS
    ]
    return Grid(table, columns, rows)


def _parameter(row: Row) -> Parameter:
    if (free := _FIT.get(row.text("fit").lower())) is None:
        raise Invalid(f"line {row.line}: `fit` is `yes`, `no` or empty")
    return Parameter(float(row.numeral("value")), free, row.text("source")[:MAX_SOURCE])


def _bound(row: Row) -> Bound:
    low, high = (row.numeral(end) if row.text(end) else None for end in ("low", "high"))
    try:
        return Bound(Range(low, high), row.text("source")[:MAX_SOURCE])
    except ValueError as error:
        raise Invalid(f"line {row.line}: {error}") from None
