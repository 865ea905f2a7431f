"""Moving each end of an envelope outwards, as far as measurements show that predictions hold.

An end stops before the first prediction that missed, and before a gap wider than the envelope itself. Inputs are
taken in turn, each inside what the earlier ones have become, so no known miss ever comes inside by a corner.
"""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from dag.errors import Invalid
from node.gate import Range
from node.provenance.formula import Column
from node.provenance.model import Measurements, Model, Rows, ends, written
from node.provenance.residuals import MIN_ROWS

SUPPORT = 3  # rows that must have held beyond an end
MISSES = 0.05  # the share of predictions inside the envelope that may miss


class Move(NamedTuple):
    input: str
    end: Literal["low", "high"]
    old: str
    new: str  # the same, if it stays
    rows: int  # that held beyond the old end
    stopped: str  # why it goes no further


def widen(model: Model, rows: Measurements) -> list[Move]:
    """A move for each end beyond which something was measured."""
    if model.allowed is None:
        raise Invalid("it has no tolerance; say how near a prediction must be, like `:TOLERANCE: 0.5%`")
    held = np.abs(rows.against(model)) <= model.allowed
    ranges, moves = model.ranges, []
    if len(inside := held[rows.within(ranges)]) < MIN_ROWS:
        raise Invalid(f"it needs {MIN_ROWS} measurements inside its envelope, and has {len(inside)}")
    if (missed := int((~inside).sum())) > MISSES * len(inside):
        raise Invalid(f"{missed} of {len(inside)} predictions miss inside its envelope; recalibrate it first")
    for name in model.envelope:
        beside = rows.within({other: each for other, each in ranges.items() if other != name})
        for move in _moves(name, ranges[name], rows.inputs[name][beside], held[beside]):
            ranges[name] = msgspec.structs.replace(ranges[name], **{move.end: move.new})
            moves.append(move)
    return moves


def _moves(name: str, allowed: Range, column: Column, held: Rows) -> list[Move]:
    low, high = ends(allowed)
    moves = []
    sides: tuple[tuple[Literal["low", "high"], str | None, int], ...] = (
        ("low", allowed.low, -1),
        ("high", allowed.high, 1),
    )
    for end, old, sign in sides:
        outwards = sign * column
        if old is None or not (beyond := outwards > sign * float(old)).any():
            continue
        reached, stopped = sign * float(old), "nothing was measured further out"
        first_miss = outwards[beyond & ~held].min(initial=np.inf)
        for level in np.unique(outwards[beyond]):
            if level - reached > high - low:
                stopped = f"nothing was measured from there to {written(sign * level)}"
                break
            if level == first_miss:
                stopped = f"a prediction missed at {written(sign * level)}"
                break
            reached = level
        support = int((beyond & (outwards <= reached)).sum())
        if 0 < support < SUPPORT:
            stopped = f"it takes {SUPPORT} rows that held"
        moves.append(
            Move(name, end, old, written(sign * reached) if support >= SUPPORT else old, support, stopped)
        )
    return moves
