"""The arithmetic, against known answers and seeded data whose truth we chose."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dag.errors import Invalid
from node.gate import Range
from node.provenance import fitting, residuals, widening
from node.provenance.formula import MAX_FORMULA, Formula
from node.provenance.model import Bound, Measurements, Model, Parameter


def model(predicts="y = a * x + b", tolerance="0.3", envelope=(("x", "0", "10"),), **values):
    parameters = {name: Parameter(value, True, "") for name, value in (values or {"a": 2, "b": 1}).items()}
    bounds = {name: Bound(Range(low, high), "") for name, low, high in envelope}
    return Model("m", predicts, tolerance, "", parameters, bounds)


def measured(truth, seed=0, size=40, noise=0.1):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, size)
    return Measurements({"x": x}, truth(x) + random.normal(0, noise, size))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("y = -x^2", -9),
        ("y = 2^x^2", 512),
        ("y = 1.e1 + 1e-1*x", 10.3),
        ("y=lambda/x", 2),
        ("y = ln(exp(x)) + cos(radians(180)) * pi", 3 - np.pi),
        ("y = 9^9^9^9", np.inf),
        ("y = " + "-" * (MAX_FORMULA - 6) + "x", 3),
    ],
)
def test_a_formula_is_arithmetic(text, value):
    assert Formula(text)({"x": 3.0, "lambda": 6.0}) == pytest.approx(value)


@pytest.mark.parametrize(
    "right",
    ["x.real", "open(x)", "x if x else x", "'a'", "2 x", "sqrt()", "1j", "x // 2", "_x", "y", "", "(" * 300],
)
def test_and_nothing_else(right):
    with pytest.raises(Invalid):
        Formula(f"y = {right}")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"x1.e+-*/^() _", "sqrt", "pi", "0x", "..."]), max_size=10).map("".join))
def test_any_formula_computes_or_is_invalid(right):
    try:
        formula = Formula(f"y = {right}")
    except Invalid:
        return
    assert formula(dict.fromkeys(formula.names, 2.0)).shape == ()


@pytest.mark.parametrize(("t", "freedom"), [(63.657, 1), (9.925, 2), (4.032, 5), (3.169, 10), (2.626, 100)])
def test_students_t_at_its_tabulated_one_percent_points(t, freedom):
    assert residuals.chance(t, freedom) == pytest.approx(0.01, rel=2e-3)


@pytest.mark.parametrize(
    ("extra", "shape"),
    [
        (lambda x: np.full_like(x, 0.1), "offset"),
        (lambda x: 0.04 * (x - x.mean()), "trend"),
        (lambda x: 0.02 * ((x - 5) ** 2 - ((x - 5) ** 2).mean()), "curve"),
    ],
)
def test_a_bias_as_small_as_the_noise_is_named_and_left_out_of_it(extra, shape):
    found = residuals.diagnose(model(), measured(lambda x: 2 * x + 1 + extra(x)))
    assert found.biases[0].shape == shape
    assert found.noise == pytest.approx(0.1, rel=0.25)


def test_noise_is_seldom_called_bias_or_fitted():
    trials = [measured(lambda x: 2 * x + 1, seed, size=16) for seed in range(150)]
    assert sum(bool(residuals.diagnose(model(), rows).biases) for rows in trials) <= 5
    assert sum(not fitting.recalibrate(model(), rows).objection for rows in trials) <= 3


def test_rounding_is_neither_bias_nor_a_reason_to_refit():
    exact = measured(lambda x: (x * 0.2 + 0.1) * 10, noise=0)
    assert not residuals.diagnose(model(), exact).biases
    assert fitting.recalibrate(model(), exact).objection


def test_a_fit_finds_parameters_of_any_scale_with_honest_errors():
    decay = model("y = a * exp(-k * x * 1e6)", a=300.0, k=1e-7)
    fits = [fitting.recalibrate(decay, measured(lambda x: 500 * np.exp(-0.3 * x), n)) for n in range(30)]
    assert not any(fit.objection for fit in fits)
    for name, truth in (("a", 500), ("k", 3e-7)):
        scores = [(fit.estimates[name].value - truth) / fit.estimates[name].error for fit in fits]
        assert 0.6 < residuals.rms(np.array(scores)) < 1.5


def test_held_out_rows_judge_the_fit_and_never_shape_it():
    rows = measured(lambda x: 3 * x + 1)
    held = fitting._held_out(rows)
    honest = fitting.recalibrate(model(), rows)
    split = Measurements(rows.inputs, np.where(held, 2 * rows.inputs["x"] + 1, rows.measured))
    found = fitting.recalibrate(model(), split)
    assert found.estimates["a"].value == honest.estimates["a"].value
    assert (honest.objection, "held-out" in found.objection) == (None, True)


def test_the_split_ignores_order_and_keeps_repeats_together():
    x = np.repeat(np.arange(12.0), 3)
    order = np.random.default_rng(0).permutation(len(x))
    held = fitting._held_out(Measurements({"x": x}, x))
    assert (held[order] == fitting._held_out(Measurements({"x": x[order]}, x))).all()
    assert (held.sum(), set(x[held]) & set(x[~held])) == (9, set())


def test_parameters_that_only_act_together_are_refused():
    with pytest.raises(Invalid, match="cannot settle `a`, `b`"):
        fitting.recalibrate(model("y = a * b * x"), measured(lambda x: 3 * x))


@pytest.mark.parametrize(
    ("held", "missed", "new", "why"),
    [
        ([11, 12, 13, 15], [14], "13", "missed at 14"),
        ([11, 12, 13, 14], [14], "13", "missed at 14"),
        ([11, 12, 13, 500], [], "13", "from there to 500"),
        ([11, 12], [], "10", "takes 3 rows"),
        ([12, 13, 14], [11], "10", "missed at 11"),
    ],
)
def test_an_end_moves_only_over_predictions_that_held(held, missed, new, why):
    x = np.array([*range(10), *held, *missed], dtype=float)
    y = 2 * x + 1 + (np.arange(len(x)) >= 10 + len(held))
    (move,) = widening.widen(model(), Measurements({"x": x}, y))
    assert (move.end, move.new, why in move.stopped) == ("high", new, True)


def test_widening_never_lets_in_a_known_miss():
    plane, moved = model("y = a * x + b * z", envelope=(("x", "-1", "1"), ("z", "-1", "1"))), 0
    for seed in range(40):
        x, z = np.random.default_rng(seed).uniform(-3, 3, (2, 150))
        missed = np.abs(x * z) > 2.5
        rows, ranges = Measurements({"x": x, "z": z}, 2 * x + z + missed), plane.ranges
        for move in widening.widen(plane, rows):
            ends = {"low": ranges[move.input].low, "high": ranges[move.input].high, move.end: move.new}
            ranges[move.input], moved = Range(**ends), moved + (move.new != move.old)
        assert not (missed & rows.within(ranges)).any()
    assert moved > 60
