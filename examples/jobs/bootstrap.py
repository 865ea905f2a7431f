"""The median of each numeric column of a CSV file, with a 95% confidence interval by the bootstrap.

    python bootstrap.py < measurements.csv

The first row names the columns, and every other row is a measurement.
Empty cells are skipped, and so are columns that hold no number.
"""

import csv
import math
import random
import statistics
import sys

RESAMPLES = 1000


def number(cell: str) -> float | None:
    try:
        value = float(cell)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def interval(values: list[float]) -> tuple[float, float]:
    medians = [statistics.median(random.choices(values, k=len(values))) for _ in range(RESAMPLES)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return low, high


def main() -> None:
    sys.stdin.reconfigure(encoding="utf-8-sig", newline="")
    lines = list(sys.stdin) or [""]
    table = csv.DictReader(
        lines, delimiter=max(",;\t", key=lines[0].count), restval="", skipinitialspace=True
    )
    rows = list(table)
    results = []
    for name in table.fieldnames or []:
        cells = [row[name] for row in rows if row[name].strip()]
        values = [number(cell) for cell in cells]
        if all(value is None for value in values):
            continue
        if None in values:
            sys.exit(f"column {name!r} holds {cells[values.index(None)]!r} among its numbers")
        figures = statistics.median(values), *interval(values)
        results.append([name, len(values), *(f"{each:.6g}" for each in figures)])
    if not results:
        sys.exit("no column holds numbers: give comma-separated values under a row of names")
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [["column", "n", "median", "low", "high"], *results]
    )


if __name__ == "__main__":
    main()
