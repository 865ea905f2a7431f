"""What is claimed of a model, and the measurements by which the claim is judged."""

import math
import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from dag.errors import Invalid
from node.gate import Range
from node.provenance.formula import NAME, Column, Formula

MAX_NAMES = 32  # of parameters, and of inputs
MAX_SOURCE = 300  # characters
LARGEST = 1e100  # of any number or error, so that sums of squares are finite

Source = Annotated[str, Meta(max_length=MAX_SOURCE)]
Rows = NDArray[np.bool_]

_MODEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_TOLERANCE = re.compile(r"([0-9.eE+-]{1,20}) ?(%?)")


class Parameter(Struct, frozen=True, forbid_unknown_fields=True):
    value: float
    free: bool  # a recalibration may change it
    source: Source


class Bound(Struct, frozen=True, forbid_unknown_fields=True):
    range: Range
    source: Source


class Model(Struct, frozen=True, forbid_unknown_fields=True):
    """With no formula, it is only an envelope: for a model that some other program computes."""

    name: str
    predicts: str | None
    tolerance: str | None  # "0.02", in the output's unit, or "0.5%"
    source: Source
    parameters: dict[str, Parameter]
    envelope: dict[str, Bound]

    def check(self) -> None:
        if not _MODEL.fullmatch(self.name):
            raise Invalid("a model's name is up to 64 letters, digits, dots, dashes and underscores")
        for name in (*self.parameters, *self.envelope):
            if not NAME.fullmatch(name):
                raise Invalid(f"{name[:50]!r} is no name: use up to 40 letters, digits and underscores")
        limits = [float(end) for each in self.ranges.values() for end in (each.low, each.high) if end]
        if not all(map(is_moderate, [*self.values.values(), *limits])):
            raise Invalid("one of its numbers is beyond 1e-100 to 1e100")
        if both := self.parameters.keys() & self.envelope.keys():
            raise Invalid(f"`{min(both)}` is both a parameter and an input")
        if self.predicts is None and not self.envelope:
            raise Invalid("it has neither a formula nor an envelope")
        if max(len(self.inputs), len(self.parameters)) > MAX_NAMES:
            raise Invalid(f"a model has at most {MAX_NAMES} parameters, and as many inputs")
        if self.tolerance is not None:
            _tolerance(self.tolerance)
        if self.predicts is not None and (unused := self.parameters.keys() - set(self.formula.names)):
            raise Invalid(f"the formula does not use the parameter `{min(unused)}`")

    @property
    def formula(self) -> Formula:
        if self.predicts is None:
            raise Invalid("it has no formula; give it a property like `:PREDICTS: y = a * x + b`")
        return Formula(self.predicts)

    @property
    def inputs(self) -> list[str]:
        """What the formula reads, and conditions that only the envelope names."""
        read = self.formula.names if self.predicts else []
        return [name for name in dict.fromkeys((*read, *self.envelope)) if name not in self.parameters]

    @property
    def values(self) -> dict[str, float]:
        return {name: each.value for name, each in self.parameters.items()}

    @property
    def ranges(self) -> dict[str, Range]:
        return {name: each.range for name, each in self.envelope.items()}

    @property
    def sources(self) -> dict[str, str]:
        """Of each parameter and input that has one. The model's own is under the empty name."""
        given = {
            name: each.source for part in (self.parameters, self.envelope) for name, each in part.items()
        }
        return {name: source for name, source in {"": self.source, **given}.items() if source}

    @property
    def relative(self) -> bool:
        """Whether errors are reckoned in percent of the measurement."""
        return bool(self.tolerance and self.tolerance.endswith("%"))

    @property
    def allowed(self) -> float | None:
        """The largest error of a prediction that holds."""
        return None if self.tolerance is None else _tolerance(self.tolerance)


class Measurements(NamedTuple):
    inputs: dict[str, Column]
    measured: Column

    @property
    def size(self) -> int:
        return len(self.measured)

    def only(self, rows: Rows) -> "Measurements":
        return Measurements({name: column[rows] for name, column in self.inputs.items()}, self.measured[rows])

    def within(self, ranges: Mapping[str, Range]) -> Rows:
        rows = np.ones(self.size, dtype=bool)
        for name, allowed in ranges.items():
            low, high = ends(allowed)
            rows &= (low <= self.inputs[name]) & (self.inputs[name] <= high)
        return rows

    def errors(self, formula: Formula, values: Mapping[str, float], *, relative: bool) -> Column:
        """Predicted less measured. It is not finite where the formula has no value."""
        with np.errstate(all="ignore"):
            errors = formula({**values, **self.inputs}) - self.measured
            return 100 * errors / np.abs(self.measured) if relative else errors

    def against(self, model: Model) -> Column:
        return self.errors(model.formula, model.values, relative=model.relative)


def is_moderate(number: float) -> bool:
    return number == 0 or 1 / LARGEST <= abs(number) <= LARGEST


def ends(allowed: Range) -> tuple[float, float]:
    return float(allowed.low or "-inf"), float(allowed.high or "inf")


def written(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(number)).removesuffix(".0")


def _tolerance(text: str) -> float:
    try:
        if (found := _TOLERANCE.fullmatch(text)) and 0 < (size := float(found[1])) < math.inf:
            return size
    except ValueError:
        pass
    raise Invalid("a tolerance is a number above zero, like `0.02` or `0.5%`")
