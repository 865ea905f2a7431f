"""A boundary's conjecture must be true of all that it lets through, and must not be true anyway."""

from collections.abc import Callable, Mapping

from node.gate.findings import Status, Verdict
from node.gate.policy import Policy
from node.gate.proving.reading import Atlas, Placed, Reading, speech
from node.gate.proving.solver import Solver, Undecided
from node.gate.proving.unknown import Unknown, trimmed
from node.gate.proving.wording import in_words
from node.gate.request import Request
from node.gate.syntax import TRUE, Call, Expression, Rule, show


def prove(policy: Policy, effects: Mapping[str, str] = {}) -> list[Verdict]:
    """A verdict on each boundary. A counterexample uses an action named in `effects`, if one will do."""
    atlas, solver, verdicts = Atlas(policy), Solver(), []
    for placed in atlas.of_kind("boundary"):
        with solver.problem() as problem:
            try:
                found = _examine(placed, atlas, Unknown(problem), effects)
            except Undecided:
                found = (
                    "unknown",
                    "Z3 could neither prove nor refute it; split it into simpler rules.",
                    None,
                )
        conjecture = show(Call("implies", _halves(placed.rule)))
        verdicts.append(Verdict(placed.rule.name, placed.domain.name, conjecture, *found))
    return verdicts


def _examine(
    placed: Placed, atlas: Atlas, unknown: Unknown, effects: Mapping[str, str]
) -> tuple[Status, str, Request | None]:
    problem, reading = unknown.problem, Reading(atlas, unknown)
    crossing, (hypotheses, conclusion) = speech(placed.rule), _halves(placed.rule)

    def shows(*expected: tuple[Expression, tuple[bool | None, ...]]) -> Callable[[Request], bool]:
        return lambda request: all(
            atlas.evaluate(test, placed.domain, request) in outcomes for test, outcomes in expected
        )

    passes, met, concluded = (
        reading.is_silent(placed),
        reading.truth(hypotheses).true,
        reading.truth(conclusion),
    )
    passing, meeting = (crossing, (False,)), (hypotheses, (True,))

    refuted = problem.both(passes, met, problem.no(concluded.true))
    refutes = shows(passing, meeting, (conclusion, (False, None)))
    if request := unknown.find(refuted, refutes):
        request = unknown.find(refuted, refutes, [concluded.false, *unknown.tastes(effects)]) or request
        request = trimmed(request, lambda r: (refutes(r), atlas.evaluate(conclusion, placed.domain, r)))
        unread = atlas.evaluate(conclusion, placed.domain, request) is None
        cause = " The conclusion reads a fact that is missing or malformed there." if unread else ""
        return "false", f"It lets this through: {in_words(request)}.{cause}", request

    if not unknown.find(reading.speaks(placed), shows((crossing, (True,)))):
        return (
            "vacuous",
            "It can deny nothing: no action in its domain meets `:when` and not `:require`.",
            None,
        )
    if not unknown.find(passes, shows(passing)):
        return "vacuous", "It lets nothing through, so there is nothing to prove; write it as a forbid.", None
    needed = problem.both(reading.reaches(placed.domain), met, concluded.false)
    if placed.rule.conjecture and not unknown.find(needed, shows(meeting, (conclusion, (False,)))):
        if unknown.find(problem.both(reading.reaches(placed.domain), met), shows(meeting)):
            return "vacuous", "Its conjecture would hold without it.", None
        return "vacuous", "No action in its domain meets the hypotheses of its conjecture.", None
    return "proved", "", None


def _halves(rule: Rule) -> tuple[Expression, Expression]:
    """The hypotheses and the conclusion."""
    match rule.conjecture:
        case None:
            return rule.scope, rule.require or TRUE
        case Call("implies", (hypotheses, conclusion)):
            return hypotheses, conclusion
        case claim:
            return TRUE, claim
