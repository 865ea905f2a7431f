"""Listing models, computing one, and handing its envelope to the gate."""

import math

from dag.errors import Invalid
from node.context import Context, Task
from node.errors import BadInput, NotFound
from node.gate import Range
from node.provenance.reading import model_in
from node.services.gate.rules import ApproveSnapshot, ReadSnapshot
from node.services.memex.provenance import Approve, Listed, ListModels, Predict, Prediction
from node.services.memex.provenance.finding import Library, Place, consult, is_approved


async def list_models(task: Task, action: ListModels) -> list[Listed]:
    def work(library: Library) -> list[Listed]:
        places = [library.require(action.model)] if action.model else library.places()
        return [_listed(library, place) for place in places]

    return await consult(task, work)


async def predict(task: Task, action: Predict) -> Prediction:
    place = await consult(task, lambda library: library.require(action.model))
    model = place.model
    with place.explaining():
        formula = model.formula
    if action.inputs.keys() != set(model.inputs):
        hint = f"Give each of these, and no other: {', '.join(model.inputs) or 'none'}."
        raise BadInput(f"Those are not the inputs of {model.name}.", hint)
    if not math.isfinite(value := float(formula(model.values | action.inputs))):
        raise BadInput(f"{model.name} has no finite value there.", "Check the inputs and their units.")
    return Prediction(place.file, place.entry.line, formula.output, value, model.tolerance)


async def approve(task: Task, action: Approve) -> dict[str, Range]:
    name, ranges = action.model, {}
    if not action.withdraw and not (
        ranges := await consult(task, lambda found: found.require(name).model.ranges)
    ):
        hint = (
            "Give it a table with the columns input, low and high; or lift the gate's limits with --withdraw."
        )
        raise BadInput(f"The note gives {name} no envelope.", hint, code="bad_model")

    def replace(ctx: Context) -> dict[str, Range]:
        envelopes = dict(ctx.dispatch(ReadSnapshot()).envelopes)
        if ranges:
            envelopes[name] = ranges
        elif envelopes.pop(name, None) is None:
            raise NotFound(
                f"The gate has no envelope for {name}.", "`passepartout gate snapshot` shows them."
            )
        ctx.dispatch(ApproveSnapshot(envelopes=envelopes))
        return ranges

    return await task.transact(replace)


def _listed(library: Library, place: Place) -> Listed:
    where = place.name, place.file, place.entry.line
    try:
        model = model_in(place.entry)
    except Invalid as error:
        return Listed(*where, trouble=str(error))
    return Listed(
        *where,
        predicts=model.predicts,
        tolerance=model.tolerance,
        parameters=model.values,
        envelope=model.ranges,
        sources=model.sources,
        approved=is_approved(library, model),
    )
