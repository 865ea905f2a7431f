"""The one form of a result, and the table of them.

A benchmark is a module with `measure(full) -> Iterable[Row]`, which prints nothing. Without `full` it takes under a
minute, at sizes that give about the same ratios.
"""

import importlib
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Row(NamedTuple):
    """A figure, beside those of a peer and a floor from the same run, in the same unit.

    A unit that ends in "/s" or "/CPU-s" is a rate, and any other a cost. The ratios read alike for both.
    """

    what: str
    ours: float
    unit: str
    peer: float | None = None  # another program, at the same job
    floor: float | None = None  # the work that the job cannot do without, or our own at a smaller size
    beside: str = ""  # names the peer and the floor
    # The targets, of which all that are given must be met.
    lead: float | None = None  # at least this many times as good as the peer
    within: float | None = None  # at most this many times the cost of the floor
    most: float | None = None
    least: float | None = None

    @property
    def over_peer(self) -> float | None:
        return None if self.peer is None else 1 / self._cost(self.peer)

    @property
    def over_floor(self) -> float | None:
        return None if self.floor is None else self._cost(self.floor)

    def _cost(self, other: float) -> float:
        return other / self.ours if self.unit.endswith(("/s", "/CPU-s")) else self.ours / other

    def targets(self) -> dict[str, bool]:
        found = {}
        if self.lead is not None:
            found[f"lead ≥ {self.lead:g}×"] = self.over_peer >= self.lead
        if self.within is not None:
            found[f"≤ {self.within:g}× floor"] = self.over_floor <= self.within
        if self.most is not None:
            found[f"≤ {self.most:,g}"] = self.ours <= self.most
        if self.least is not None:
            found[f"≥ {self.least:,g}"] = self.ours >= self.least
        return found


class Unmeasured(Exception):
    """A benchmark lacks a program or some data. The message says how to supply it."""


Measure = Callable[[bool], Iterable[Row]]

_COLUMNS = {"": "<58", "Us": ">8", "Unit": "<13", "Peer": ">8", "Floor": ">8", "Lead": ">6", "× floor": ">7"}
_COLUMNS |= {"Target": "<30", "Beside": ""}


def line(*cells: str) -> str:
    """A line of Markdown, which is also aligned for a terminal."""
    padded = [*cells, *[""] * (len(_COLUMNS) - len(cells))]
    return f"| {' | '.join(map(format, padded, _COLUMNS.values()))} |"


def head() -> str:
    rules = ("-" * (int(form[1:] or 6) - 1) + (":" if ">" in form else "-") for form in _COLUMNS.values())
    return f"{line(*_COLUMNS)}\n{line(*rules)}"


def show(rows: Iterable[Row]) -> bool:
    """Print each row as it comes, and say whether all met their targets."""
    met = True
    try:
        for row in rows:
            targets = ", ".join(name + " MISSED" * (not ok) for name, ok in row.targets().items())
            others = (_figure(row.peer), _figure(row.floor))
            ratios = (_figure(row.over_peer, "×"), _figure(row.over_floor, "×"))
            print(
                line(row.what, _figure(row.ours), row.unit, *others, *ratios, targets, row.beside), flush=True
            )
            met &= all(row.targets().values())
    except Unmeasured as why:
        print(line(f"Not measured: {why}"), flush=True)
    return met


def report(rows: Iterable[Row]) -> int:
    """The table of one benchmark, and its exit status."""
    print(head(), flush=True)
    return int(not show(rows))


def alone(measure: Measure) -> None:
    """For `python -m bench.NAME [--full]`."""
    sys.exit(report(measure("--full" in sys.argv[1:])))


def run(name: str, full: bool) -> None:
    """For a process that adds one benchmark's rows to a table."""
    sys.exit(int(not show(importlib.import_module(f"bench.{name}").measure(full))))


def _figure(value: float | None, suffix: str = "") -> str:
    if value is None:
        return ""
    if isinstance(value, int) or abs(value) >= 99.95:
        return f"{value:,.0f}{suffix}"
    return f"{value:#.3g}{suffix}" if abs(value) >= 0.01 else f"{value:.3f}{suffix}"
