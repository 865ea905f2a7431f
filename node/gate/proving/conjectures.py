"""A boundary's conjecture must be true of all that it lets through, and must not be true anyway."""

from collections.abc import Mapping

from node.gate.findings import Status, Verdict
from node.gate.index import keys_of
from node.gate.policy import Policy
from node.gate.proving.reading import Atlas, Placed, Reading, speech
from node.gate.proving.solver import Solver, Undecided
from node.gate.proving.unknown import Unknown, trimmed
from node.gate.proving.wording import in_words
from node.gate.request import Request, Value
from node.gate.syntax import TRUE, Call, Expression, Rule, Selector, show

MANY = 32  # patterns in a domain; with more, it is worth trying to do without them

_Finding = tuple[Status, str, Request | None]
_PROVED: _Finding = ("proved", "", None)


def prove(policy: Policy, effects: Mapping[str, str] = {}) -> list[Verdict]:
    """A verdict on each boundary. A counterexample uses an action named in `effects`, if one will do."""
    atlas, solver = Atlas(policy), Solver()

    def examine(placed: Placed, corner: Selector | None = None) -> _Finding:
        with solver.problem() as problem:
            try:
                return _Examination(placed, atlas, Unknown(problem), corner).finding(effects)
            except Undecided:
                return "unknown", "Z3 could neither prove nor refute it; split it into simpler rules.", None

    def verdict(placed: Placed) -> Verdict:
        corner = _corner(atlas.selectors[placed.domain.name]) if placed.domain.name != atlas.top else None
        found = _PROVED if corner and examine(placed, corner) == _PROVED else examine(placed)
        conjecture = show(Call("implies", _halves(placed.rule)))
        return Verdict(placed.rule.name, placed.domain.name, conjecture, *found)

    return list(map(verdict, atlas.of_kind("boundary")))


class _Examination:
    """Given a `corner` of the domain, it asks more than it need, and much faster: that the conjecture hold in
    every domain, and that the boundary matter in that corner. Then only "proved" can be believed.
    """

    def __init__(self, placed: Placed, atlas: Atlas, unknown: Unknown, corner: Selector | None) -> None:
        self._placed, self._atlas, self._unknown = placed, atlas, unknown
        self._reading = reading = Reading(atlas, unknown)
        if corner:
            self._all_over = reading.located
            self._inside = unknown.problem.both(reading.located, reading.truth(corner).true)
        else:
            self._all_over = self._inside = reading.reaches(placed.domain)

    def finding(self, effects: Mapping[str, str]) -> _Finding:
        rule = self._placed.rule
        crossing, (hypotheses, conclusion) = speech(rule), _halves(rule)
        if request := self._counterexample(effects):
            unread = self._evaluate(conclusion, request) is None
            cause = " The conclusion reads a fact that is missing or malformed there." if unread else ""
            return "false", f"It lets this through: {in_words(request)}.{cause}", request
        if not self._can_be((crossing, True)):
            flaw = "It can deny nothing: no action in its domain meets `:when` and not `:require`."
        elif not self._can_be((crossing, False)):
            flaw = "It lets nothing through, so there is nothing to prove; write it as a forbid."
        elif not rule.conjecture or self._can_be((hypotheses, True), (conclusion, False)):
            return _PROVED
        elif self._can_be((hypotheses, True)):
            flaw = "Its conjecture would hold without it."
        else:
            flaw = "No action in its domain meets the hypotheses of its conjecture."
        return "vacuous", flaw, None

    def _counterexample(self, effects: Mapping[str, str]) -> Request | None:
        tests = (speech(self._placed.rule), *_halves(self._placed.rule))
        problem, (crossed, met, concluded) = self._unknown.problem, map(self._reading.truth, tests)
        goal = problem.both(self._all_over, crossed.false, met.true, problem.no(concluded.true))

        def outcome(request: Request) -> list[Value | None]:
            return [self._evaluate(test, request) for test in tests]

        def refutes(request: Request) -> bool:
            return outcome(request) in ([False, True, False], [False, True, None])

        if not (any_at_all := self._unknown.find(goal, refutes)):
            return None
        telling = self._unknown.find(goal, refutes, [concluded.false, *self._unknown.tastes(effects)])
        return trimmed(telling or any_at_all, outcome)

    def _can_be(self, *wanted: tuple[Expression, bool]) -> bool:
        """Whether some request in the domain gives each test that value."""
        truths = ((self._reading.truth(test), value) for test, value in wanted)
        goal = self._unknown.problem.both(
            self._inside, *(t.true if value else t.false for t, value in truths)
        )
        found = self._unknown.find(goal, lambda r: all(self._evaluate(test, r) is v for test, v in wanted))
        return found is not None

    def _evaluate(self, test: Expression, request: Request) -> Value | None:
        return self._atlas.evaluate(test, self._placed.domain, request)


def _corner(selectors: list[Selector]) -> Selector | None:
    """One pattern of a domain that has many."""
    if sum(len(keys_of(selector)) for selector in selectors) <= MANY:
        return None
    return type(first := selectors[0])(first.fact, keys_of(first)[:1])


def _halves(rule: Rule) -> tuple[Expression, Expression]:
    """The hypotheses and the conclusion."""
    match rule.conjecture:
        case None:
            return rule.scope, rule.require or TRUE
        case Call("implies", (hypotheses, conclusion)):
            return hypotheses, conclusion
        case claim:
            return TRUE, claim
