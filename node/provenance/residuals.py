"""Telling bias from noise.

The errors are regressed on a constant and, for each input, a line and a parabola. A term that noise alone would
rarely give (Student's t, at `SIGNIFICANCE` shared among the terms) is a bias. What no term explains is noise.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from dag.errors import Invalid
from node.provenance.formula import Column
from node.provenance.model import LARGEST, Measurements, Model

SIGNIFICANCE = 0.01  # how often pure noise may be called a bias
MIN_ROWS = 5
BANDS = 3  # of each input inside the envelope, in a profile

_ROUNDING = 1e-12  # of a measurement: an error this small is the arithmetic's own
_SPARE = 4  # rows that no term may use up, since they measure the noise

Shape = Literal["offset", "trend", "curve"]


class Bias(NamedTuple):
    shape: Shape
    input: str | None
    size: float  # its root mean square, signed as the offset, the slope or the curvature is
    chance: float  # that noise alone gives some term so large


class Diagnosis(NamedTuple):
    rms: float
    noise: float
    biases: list[Bias]


class Band(NamedTuple):
    input: str
    low: float
    high: float
    inside: bool
    rows: int
    bias: float
    spread: float


def diagnose(model: Model, rows: Measurements) -> Diagnosis:
    if rows.size < MIN_ROWS:
        raise Invalid(f"it needs {MIN_ROWS} measurements inside its envelope, and has {rows.size}")
    errors = finite(rows.against(model))
    terms = _terms(rows)
    sizes = {term: float(column @ errors) for term, column in terms.items()}
    left = errors - sum(sizes[term] * column for term, column in terms.items())
    freedom = rows.size - len(terms)
    noise = math.sqrt(left @ left / freedom)
    floor = max(noise, resolution(model, rows))
    tested = [
        Bias(*term, size / math.sqrt(rows.size), len(terms) * chance(size / floor, freedom))
        for term, size in sizes.items()
    ]
    biases = sorted((each for each in tested if each.chance < SIGNIFICANCE), key=lambda each: -abs(each.size))
    return Diagnosis(rms(errors), noise, biases)


def profile(model: Model, rows: Measurements) -> Iterator[Band]:
    """The mean error along each input, where the others are inside the envelope: in bands, and beyond each end."""
    errors = rows.against(model)
    inside = rows.within(model.ranges)
    for name, column in rows.inputs.items():
        beside = rows.within({other: each for other, each in model.ranges.items() if other != name})
        if not len(levels := np.unique(column[inside])):
            continue
        groups = [
            column < levels[0],
            *(np.isin(column, part) for part in np.array_split(levels, BANDS)),
            column > levels[-1],
        ]
        for group in groups:
            if (group := group & beside & (np.abs(errors) <= LARGEST)).any():
                here, found = column[group], errors[group]
                span = float(here.min()), float(here.max())
                within = bool(inside[group].all())
                yield Band(name, *span, within, len(found), float(found.mean()), float(found.std()))


def finite(errors: Column) -> Column:
    if bad := int((~(np.abs(errors) <= LARGEST)).sum()):
        raise Invalid(f"{bad} of its rows have no finite error: the formula fails there, or 0 is judged in %")
    return errors


def rms(errors: Column) -> float:
    with np.errstate(all="ignore"):
        return float(np.sqrt(np.mean(errors**2)))


def resolution(model: Model, rows: Measurements) -> float:
    """The least error that means anything."""
    return _ROUNDING * (100 if model.relative else float(np.abs(rows.measured).max()) or 1)


def chance(t: float, freedom: int) -> float:
    """That Student's t is so far from zero, either way. For whole degrees of freedom it is a finite series."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    odd = freedom % 2
    term, total = math.cos(angle) if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return max(0.0, 1 - (2 / math.pi * (angle + total) if odd else total))


def _terms(rows: Measurements) -> dict[tuple[Shape, str | None], Column]:
    """Orthonormal columns, simplest first, without those that the earlier ones already explain."""
    spread = {name: (x - x.mean()) / x.std() for name, x in rows.inputs.items() if np.ptp(x) > 0}
    wanted: dict[tuple[Shape, str | None], Column] = {("offset", None): np.ones(rows.size)}
    wanted |= {("trend", name): x for name, x in spread.items()}
    wanted |= {("curve", name): x**2 for name, x in spread.items()}
    terms: dict[tuple[Shape, str | None], Column] = {}
    for term, column in wanted.items():
        for earlier in terms.values():
            column = column - (earlier @ column) * earlier
        if (length := np.linalg.norm(column)) > 1e-6 and len(terms) < rows.size - _SPARE:
            terms[term] = column / length
    return terms
