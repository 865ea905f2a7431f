"""What was learned, as splices. Only the cells whose meaning changes are touched, and each change is logged."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from node import org
from node.org.quoting import quote_cell
from node.provenance.model import Model, written
from node.provenance.reading import BIAS, INPUT, MODEL, PARAMETER, Grid, Row, grids, model_in, named_rows
from node.provenance.residuals import Band

HISTORY = "PROVENANCE"  # the drawer

_Cells = dict[str, dict[str, str]]  # by the name in the first column, then by column


def changes(old: Model | None, new: Model) -> list[str]:
    """In words, for a review and for the history, which thus keeps the source of what is replaced."""
    before, after = (_claims(model) if model else {} for model in (old, new))
    cited = {name: f" ({source})" for name, source in old.sources.items()} if old else {}
    return [
        f"{name}: {before[name]}{cited.get(name, '')} -> {claim}" if name in before else f"{name}: {claim}"
        for name, claim in after.items()
        if before.get(name) != claim
    ]


def revise(document: org.Document, entry: org.Entry, new: Model, why: str) -> list[org.Splice]:
    """Bring an entry's tables to `new`, which lacks none of their rows."""
    splices = [org.add_to_drawer(document, entry, HISTORY, why)]
    old, added = _cells(model_in(entry)), []
    for kind, wanted in _cells(new).items():
        rows = named_rows(entry, kind)
        for name in wanted.keys() & rows.keys():
            differing = {
                column: text for column, text in wanted[name].items() if text != old[kind][name][column]
            }
            splices += _edits(rows[name], differing, grids(entry, kind))
        if fresh := {name: cells for name, cells in wanted.items() if name not in rows}:
            if found := grids(entry, kind):
                table, columns, _ = found[-1]
                lines = [
                    [name, *(cells.get(each, "") for each in columns[1:])] for name, cells in fresh.items()
                ]
                splices += [org.add_row(document, table, line) for line in lines]
            else:
                added.append(_named_table(kind, fresh))
    return [*splices, *(_at_end(document, entry, table) for table in added)]


def introduce(document: org.Document, model: Model, properties: Mapping[str, str], why: str) -> org.Splice:
    """A heading for a model that the notes do not have."""
    own = {
        MODEL: model.name,
        "PREDICTS": model.predicts,
        "TOLERANCE": model.tolerance,
        "SOURCE": model.source,
    }
    tables = [_named_table(kind, cells) for kind, cells in _cells(model).items() if cells]
    body = "\n".join([f":{HISTORY}:\n- {org.quote_line(why)}\n:END:\n", *tables])
    drawer = {name: value for name, value in own.items() if value}
    return org.append_entry(document, model.name, org.Markup(body), properties={**drawer, **properties})


def keep_profile(
    document: org.Document, entry: org.Entry, bands: Iterable[Band], unit: str, why: str
) -> list[org.Splice]:
    """Put the bias profile in place of the last one."""
    rows = [
        [
            each.input,
            written(each.low),
            written(each.high),
            "inside" if each.inside else "outside",
            str(each.rows),
            f"{each.bias:+.3g}{unit}",
            f"{each.spread:.2g}{unit}",
        ]
        for each in bands
    ]
    text = _table([BIAS, "from", "to", "envelope", "rows", "bias", "spread"], rows)
    logged = org.add_to_drawer(document, entry, HISTORY, why)
    for table, _, _ in grids(entry, BIAS):
        start = document.data.rfind(b"\n", 0, table.rows[0][0].start) + 1
        return [logged, org.Splice(start, table.end, text.encode().replace(b"\n", document.newline))]
    return [logged, _at_end(document, entry, text)]


def _claims(model: Model) -> dict[str, str]:
    values = {name: written(value) for name, value in model.values.items()}
    return values | {name: str(allowed) for name, allowed in model.ranges.items()}


def _cells(model: Model) -> dict[str, _Cells]:
    return {
        PARAMETER: {
            name: {"value": written(each.value), "fit": "yes" if each.free else "no", "source": each.source}
            for name, each in model.parameters.items()
        },
        INPUT: {
            name: {"low": each.range.low or "", "high": each.range.high or "", "source": each.source}
            for name, each in model.envelope.items()
        },
    }


def _edits(row: Row, texts: Mapping[str, str], found: Sequence[Grid]) -> Iterator[org.Splice]:
    """A row that stops short of a column gets the cells that it lacks."""
    yield from (
        org.replace_cell(row.cells[column], text) for column, text in texts.items() if column in row.cells
    )
    columns = next(grid.columns for grid in found if row.line in grid.table.lines)
    if texts.keys() & set(lacking := columns[len(row.cells) :]):
        end = max(cell.end for cell in row.cells.values())
        yield org.Splice(
            end, end, "".join(f"| {quote_cell(texts.get(each, ''))} " for each in lacking).encode()
        )


def _named_table(kind: str, cells: _Cells) -> str:
    return _table([kind, *next(iter(cells.values()))], [[name, *row.values()] for name, row in cells.items()])


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[str(quote_cell(text)) for text in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    head, *lines = (f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in cells)
    return "".join([head, f"|-{'-+-'.join('-' * width for width in widths)}-|\n", *lines])


def _at_end(document: org.Document, entry: org.Entry, table: str) -> org.Splice:
    """After a blank line, or it would join a table that ends the entry."""
    tail = document.data[max(entry.start, entry.end - 4) : entry.end].replace(b"\r", b"")
    text = (
        f"{table}\n" if tail.endswith(b"\n\n") else f"\n{table}" if tail.endswith(b"\n") else f"\n\n{table}"
    )
    return org.Splice(entry.end, entry.end, text.encode().replace(b"\n", document.newline))
