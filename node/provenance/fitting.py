"""Recalibration: least squares on three quarters of the conditions, judged on the quarter that it never saw.

Repeats of one condition stay on one side, or the held-out rows would not be new. The split is by hash, so neither
sorting a table nor trying again gives another answer.
"""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dag.errors import Invalid
from node.provenance.formula import Column
from node.provenance.model import LARGEST, Measurements, Model, Rows
from node.provenance.residuals import SIGNIFICANCE, chance, finite, resolution, rms

HELD_OUT = 4  # one condition in so many
MIN_HELD = 3  # rows
GAIN = 0.1  # by which the held-out error must fall
MAX_STEPS = 5_000
MAX_WORK = 10**9  # rows times parameters times steps

_Errors = Callable[[Column], Column]


class Estimate(NamedTuple):
    value: float
    error: float  # its standard error


class Fit(NamedTuple):
    estimates: dict[str, Estimate]
    fitted: int
    held_out: int
    before: float  # the root mean square error of the held-out rows
    after: float
    objection: str | None  # why it should not be adopted


def recalibrate(model: Model, rows: Measurements) -> Fit:
    if not (free := [name for name, each in model.parameters.items() if each.free]):
        raise Invalid("no parameter may change; write `yes` in the `fit` column of those that may")
    held = _held_out(rows)
    training, testing = rows.only(~held), rows.only(held)
    if testing.size < MIN_HELD or training.size < len(free) + MIN_HELD:
        needs = f"{len(free) + MIN_HELD} rows to fit and {MIN_HELD} others to hold out"
        raise Invalid(f"it needs {needs}, and has {training.size} and {testing.size}")
    finite(rows.against(model))
    formula = model.formula

    def errors(point: Column, of: Measurements = training) -> Column:
        values = model.values | dict(zip(free, point, strict=True))
        return of.errors(formula, values, relative=model.relative)

    start = np.array([model.values[name] for name in free])
    with np.errstate(all="ignore"):
        best = least_squares(errors, start)
        freedom = training.size - len(free)
        noise = max(float(np.linalg.norm(errors(best))) / freedom**0.5, resolution(model, rows))
        spreads = noise * _sensitivities(errors, best, free)
        gained = max(0.0, float(np.sum(errors(start) ** 2) - np.sum(errors(best) ** 2)))
        best = _rounded(best, noise / _slopes(errors, best)[1])  # judge what will be written
    if not (np.isfinite(spreads).all() and (np.abs([*best, *errors(best, testing)]) <= LARGEST).all()):
        raise Invalid("the fit runs off to where the formula has no value; look for a wild row")
    before, after = rms(errors(start, testing)), rms(errors(best, testing))
    objection = None
    # Some axis holds at least its share of the gain, so this is a cautious form of the F-test.
    if len(free) * chance((gained / len(free)) ** 0.5 / noise, freedom) >= SIGNIFICANCE:
        objection = "the change is no more than noise would give"
    elif not after <= (1 - GAIN) * before:
        objection = f"the error of the held-out rows does not fall by {GAIN:.0%}"
    estimates = {name: Estimate(float(best[n]), float(spreads[n])) for n, name in enumerate(free)}
    return Fit(estimates, training.size, testing.size, before, after, objection)


def least_squares(errors: _Errors, point: Column) -> Column:
    """Levenberg and Marquardt's method. It finds the minimum nearest to where it starts."""
    damping, here = 1e-3, errors(point)
    slopes, scale = _slopes(errors, point)
    for _ in range(min(MAX_STEPS, MAX_WORK // slopes.size)):
        damped = np.vstack([slopes, damping**0.5 * np.eye(len(point))])
        step = np.linalg.lstsq(damped, np.concatenate([-here, np.zeros(len(point))]), rcond=None)[0] / scale
        if (there := errors(point + step)) @ there < here @ here:
            point, here, damping = point + step, there, damping / 3
            slopes, scale = _slopes(errors, point)
        elif (damping := max(damping, 1e-20) * 4) > 1e12:
            return point
    raise Invalid("the fit does not settle; start its parameters nearer to the truth, or fit fewer")


def _slopes(errors: _Errors, point: Column) -> tuple[Column, Column]:
    """The Jacobian with columns of length one, so that units do not matter; and their lengths."""

    def along(axis: int, step: float) -> Column:
        nudge = np.eye(len(point))[axis] * step
        return (errors(point + nudge) - errors(point - nudge)) / (2 * step)

    slopes = np.column_stack([along(axis, 1e-5 * (abs(value) or 1e-3)) for axis, value in enumerate(point)])
    if not np.isfinite(lengths := np.linalg.norm(slopes, axis=0)).all():
        raise Invalid("the formula has no value near its parameters; start them nearer to the truth")
    lengths[lengths == 0] = 1
    return slopes / lengths, lengths


def _sensitivities(errors: _Errors, point: Column, names: list[str]) -> Column:
    """Each parameter's standard error, for a noise of one."""
    slopes, scale = _slopes(errors, point)
    _, singular, axes = np.linalg.svd(slopes, full_matrices=False)
    if singular[-1] < 1e-7:
        loose = ", ".join(
            f"`{name}`" for name, share in zip(names, axes[-1], strict=True) if abs(share) > 0.1
        )
        raise Invalid(f"the measurements cannot settle {loose}; fit fewer parameters, or vary more inputs")
    found: Column = np.linalg.norm(axes / singular[:, None], axis=0) / scale
    return found


def _rounded(point: Column, felt: Column) -> Column:
    """Without the digits that no prediction feels, given the change of each parameter that equals the noise."""
    places = 2 - np.floor(np.log10(felt.clip(1 / LARGEST, LARGEST)))
    return np.array([round(float(value), int(n)) for value, n in zip(point, places, strict=True)])


def _held_out(rows: Measurements) -> Rows:
    columns = [rows.inputs[name] for name in sorted(rows.inputs)] or [rows.measured]
    keys = [hashlib.sha256(row.astype(">f8").tobytes()).digest() for row in np.column_stack(columns)]
    conditions = sorted(set(keys))
    held = set(conditions[: -(-len(conditions) // HELD_OUT)])
    return np.array([key in held for key in keys], dtype=bool)
