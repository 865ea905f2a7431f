"""The facts in tables, kept with the index. Links, tags and properties are there already."""

import sqlite3
from collections.abc import Iterator, Mapping
from itertools import islice

from node import org

MAX_CELLS = 10_000  # of one table

SCHEMA = """
    CREATE TABLE cells (entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE,
        subject TEXT NOT NULL, predicate TEXT NOT NULL, object TEXT NOT NULL);
    CREATE INDEX cells_by_entry ON cells (entry);
    CREATE INDEX cells_by_predicate ON cells (predicate)
"""

_TRIPLE = ["subject", "predicate", "object"]


def derive(db: sqlite3.Connection, path: str, entries: Mapping[int, org.Entry]) -> None:
    rows = [
        (number, *triple)
        for number, entry in entries.items()
        for table in entry.tables
        for triple in islice(filter(all, _triples(table)), MAX_CELLS)
    ]
    db.executemany("INSERT INTO cells VALUES (?, ?, ?, ?)", rows)


def predicate_of(name: str) -> str:
    """`WORKS_ON` and `Works on` are both `works-on`."""
    return "-".join(name.casefold().replace("_", " ").split())


def _triples(table: org.Table) -> Iterator[tuple[str, ...]]:
    if not table.headed:
        return
    head, *rows = ([cell.text for cell in row] for row in table.rows)
    columns = list(map(predicate_of, head))
    for row in rows:
        if columns[:3] != _TRIPLE:
            yield from ((row[0], column, text) for column, text in zip(columns[1:], row[1:], strict=False))
        elif len(row) >= len(_TRIPLE):
            yield row[0], predicate_of(row[1]), row[2]
