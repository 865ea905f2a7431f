"""What a model's measurements say, and writing that into its note."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from dag.errors import Invalid
from node import org
from node.context import Task
from node.provenance import fitting, residuals, widening, writing
from node.provenance.model import Bound, Measurements, Model, Parameter
from node.services.memex.provenance import (
    Band,
    Bias,
    Compare,
    Comparison,
    Estimate,
    Move,
    Recalibrate,
    Recalibration,
    Record,
    Widen,
    Widening,
    Written,
)
from node.services.memex.provenance.finding import Library, consult, is_approved
from node.services.memex.sight import Sight
from node.services.memex.writing import require_write

T = TypeVar("T")


async def compare(task: Task, action: Compare) -> Comparison:
    return await _studying(task, action.model, _Study.comparison)


async def recalibrate(task: Task, action: Recalibrate) -> Recalibration:
    return await _studying(task, action.model, _Study.recalibration)


async def widen(task: Task, action: Widen) -> Widening:
    return await _studying(task, action.model, _Study.widening)


async def record(task: Task, action: Record) -> Written:
    """The finding is worked out again here, so a caller cannot have any other number written."""
    stamp = f"{timestamp(task)} {task.principal.name}"

    def work(study: _Study) -> tuple[Sight, bytes, list[org.Splice], Written]:
        file, document, entry = study.place
        if action.what == "profile":
            new, said = study.model, f"{stamp} {_verdict(study.comparison())}"
            bands = residuals.profile(study.model, study.rows)
            splices = writing.keep_profile(document, entry, bands, study.unit, said)
        else:
            new, why = study.refitted() if action.what == "parameters" else study.widened()
            said = f"{stamp} {why}: {'; '.join(writing.changes(study.model, new))}"
            splices = writing.revise(document, entry, new, said)
        written = Written(new.name, file, said, is_approved(study.library, new))
        return study.library.sight, document.data, splices, written

    sight, data, splices, written = await _studying(task, action.model, work)
    await require_write(task, sight, Path(written.file))
    await asyncio.to_thread(org.rewrite, Path(written.file), data, splices)
    return written


def timestamp(task: Task) -> str:
    """Of a line in a model's history. It is inactive, so the agenda ignores it."""
    return f"[{datetime.fromtimestamp(task.node.world.clock()).astimezone():%Y-%m-%d %a %H:%M}]"


class _Study:
    def __init__(self, library: Library, name: str) -> None:
        self.library = library
        self.place = library.require(name)
        self.model = self.place.model
        self.unit = "%" * self.model.relative
        self._where = self.place.file, self.place.entry.line

    @cached_property
    def rows(self) -> Measurements:
        return self.library.measurements(self.model)

    @cached_property
    def inside(self) -> Measurements:
        return self.rows.only(self.rows.within(self.model.ranges))

    def comparison(self) -> Comparison:
        model, inside = self.model, self.inside
        found = residuals.diagnose(model, inside)
        return Comparison(
            *self._where,
            self.unit,
            rows=inside.size,
            outside=self.rows.size - inside.size,
            missed=int((np.abs(inside.against(model)) > model.allowed).sum()) if model.allowed else None,
            rms=found.rms,
            noise=found.noise,
            biases=[Bias(*each) for each in found.biases],
            profile=[Band(*each) for each in residuals.profile(model, self.rows)],
        )

    def recalibration(self) -> Recalibration:
        fit = fitting.recalibrate(self.model, self.inside)
        estimates = [Estimate(name, self.model.values[name], *each) for name, each in fit.estimates.items()]
        return Recalibration(
            *self._where, self.unit, estimates, fit.fitted, fit.held_out, fit.before, fit.after, fit.objection
        )

    def widening(self) -> Widening:
        return Widening(*self._where, [Move(*each) for each in widening.widen(self.model, self.rows)])

    def refitted(self) -> tuple[Model, str]:
        if (fit := self.recalibration()).objection:
            raise Invalid(f"its parameters stay, since {fit.objection}")
        new = {
            each.name: Parameter(each.new, True, f"fitted, +/- {each.error:.2g}") for each in fit.estimates
        }
        fell = f"from {fit.before:.2g}{self.unit} to {fit.after:.2g}{self.unit}"
        why = f"recalibrated on {fit.fitted} rows, and the error of {fit.held_out} held out fell {fell}"
        return replace(self.model, parameters=self.model.parameters | new), why

    def widened(self) -> tuple[Model, str]:
        envelope = dict(self.model.envelope)
        if not (moves := [each for each in self.widening().moves if each.new != each.old]):
            raise Invalid("no end of its envelope can move")
        for move in moves:
            envelope[move.input] = Bound(
                replace(envelope[move.input].range, **{move.end: move.new}), "measured"
            )
        why = f"widened over {sum(each.rows for each in moves)} rows that held within {self.model.tolerance}"
        return replace(self.model, envelope=envelope), why


async def _studying(task: Task, name: str, work: Callable[[_Study], T]) -> T:
    def explained(library: Library) -> T:
        study = _Study(library, name)
        with study.place.explaining():
            return work(study)

    return await consult(task, explained)


def _verdict(found: Comparison) -> str:
    biases = ", ".join(f"{each.shape} in {each.input}" if each.input else each.shape for each in found.biases)
    sizes = f"error {found.rms:.2g}{found.unit}, noise {found.noise:.2g}{found.unit}"
    return f"compared {found.rows} rows: {sizes}, bias: {biases or 'none found'}"
