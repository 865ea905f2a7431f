"""The targets for models in notes, their updates, and patterns of facts, under the rules of `targets`."""

import contextlib
import re

import numpy as np

from dag import codec
from dag.errors import Invalid
from node import BadInput, org
from node.provenance import fitting, reading, residuals, update, widening, writing
from node.provenance.model import Measurements, Model
from node.services.memex.facts import Fact, pattern
from tests.frozen.examples import LOG, PHONE
from tests.fuzz.registry import target, text

NOTE = """* Line
:PROPERTIES:
:MODEL: line
:PREDICTS: y = a * sqrt(x)^2
:TOLERANCE: 5%
:END:
|parameter|value|fit|source|
|a|2|yes|a book|

|input|low|high|
|x|0|9|

|x|y|
""" + "".join(f"|{n}|{2 * n}.0{n % 3}|\n" for n in range(1, 13))
MODEL = reading.model_in(org.scan(NOTE.encode()).headings[0])
UPDATE = update.seal(update.Update(LOG.did, 1, MODEL, 9, 0.5), PHONE, LOG)


@target(NOTE)
def fuzz_model_note(data):
    """Whatever is reported of a model is a finite number."""
    if not (entry := next(filter(reading.is_model, org.scan(data).entries), None)):
        return False
    model = reading.model_in(entry)
    table = list(reading.measurements_in(entry, model.formula.output, model.inputs))
    *columns, measured = np.array(table, dtype=float).reshape(-1, len(model.inputs) + 1).T
    rows = Measurements(dict(zip(model.inputs, columns, strict=True)), measured)
    for study in (
        residuals.diagnose,
        lambda *of: list(residuals.profile(*of)),
        fitting.recalibrate,
        widening.widen,
    ):
        with contextlib.suppress(Invalid):
            assert not re.search(r"=-?(nan|inf)\b", repr(study(model, rows)))
    return True


@target(UPDATE)
def fuzz_model_update(data):
    assert update.check(data)[0].body.model == MODEL


@target(codec.encode(MODEL))
def fuzz_model_adopted(data):
    """A peer may sign any model. It becomes one heading, which reads back with the same numbers."""
    (model := codec.decode_as(data, Model)).check()
    (entry,) = org.scan(writing.introduce(org.scan(b""), model, {}, "why").new).headings
    read = reading.model_in(entry)
    assert (read.name, read.values, read.ranges) == (model.name, model.values, model.ranges)


@target('?a b* "c,d",?a ? *e')
def fuzz_fact_pattern(data):
    try:
        list(
            pattern.solve(pattern.parse(text(data)), lambda _: [Fact("a", "b", "c,d", "table", "/a.org", 1)])
        )
    except BadInput:
        return False
    return True
