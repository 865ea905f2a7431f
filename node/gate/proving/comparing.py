"""What an edit changes: a proof of what it cannot do, and an example for each rule that it affects."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import get_args

from node.gate.findings import Change, Difference, Standing
from node.gate.layers import decide
from node.gate.policy import Policy
from node.gate.proving.reading import Atlas, Reading
from node.gate.proving.solver import Problem, Solver, Term, Undecided
from node.gate.proving.unknown import Unknown, trimmed
from node.gate.proving.wording import in_words
from node.gate.request import HEARD, Request

MAX_EXAMPLES = 8  # in each direction

_ORDER = get_args(Standing)


def difference(old: Policy, new: Policy, effects: Mapping[str, str] = {}) -> Difference:
    """An example uses an action named in `effects`, with that effect, if one will do."""
    with Solver().problem() as problem:
        comparison = _Comparison(problem, Atlas(old), Atlas(new), effects)
        widened, only_narrows = comparison.moved(up=True)
        narrowed, only_widens = comparison.moved(up=False)
    more = max(len(widened), len(narrowed)) > MAX_EXAMPLES
    return Difference(widened[:MAX_EXAMPLES], narrowed[:MAX_EXAMPLES], only_narrows, only_widens, more)


class _Comparison:
    def __init__(self, problem: Problem, old: Atlas, new: Atlas, effects: Mapping[str, str]) -> None:
        self._problem = problem
        self._unknown = Unknown(problem)
        self._old, self._new = old, new
        self._readings = Reading(old, self._unknown), Reading(new, self._unknown)
        self._standings = [reading.standing() for reading in self._readings]
        self._proper, *self._wishes = self._unknown.tastes(effects)

    def moved(self, *, up: bool) -> tuple[list[Change], bool]:
        """Examples, and whether it is proved that there are none."""
        changes: list[Change] = []
        try:
            for change in islice(self._examples(up), MAX_EXAMPLES + 1):
                changes.append(change)  # one by one, as Z3 may give up
        except Undecided:
            return changes, False
        return changes, not changes

    def _examples(self, up: bool) -> Iterator[Change]:
        problem, find = self._problem, self._unknown.find
        lower, higher = self._standings if up else self._standings[::-1]
        moves = problem.any(
            problem.both(high, problem.no(low)) for low, high in zip(lower, higher, strict=True)
        )
        permitted = higher[-1]  # to gain or lose a permit says more than to be left open

        def confirm(request: Request) -> bool:
            before, after = (_ORDER.index(_standing(request, a.policy)) for a in (self._old, self._new))
            return after > before if up else after < before

        if not (any_at_all := find(moves, confirm)):
            return
        goal = first = problem.both(moves, self._proper)
        while request := find(goal, confirm, [*self._wishes, permitted]):
            yield (change := self._change(request))
            goal = problem.both(goal, problem.no(self._cause(change)))
        if goal == first:
            yield self._change(any_at_all, odd=True)

    def _change(self, request: Request, odd: bool = False) -> Change:
        policies = self._old.policy, self._new.policy
        request = trimmed(request, lambda r: [(decide(r, p), _standing(r, p)) for p in policies])
        before, after = (decide(request, policy) for policy in policies)
        was, now = (_standing(request, policy) for policy in policies)
        return Change(request, in_words(request), before, after, was, now, odd)

    def _cause(self, change: Change) -> Term:
        """Where the same rules decide. If one of the two was edited, that one alone is the cause."""
        edited: list[Term] = []
        others: list[Term] = []
        sides = zip((change.before, change.after), (self._old, self._new), self._readings, strict=True)
        for decision, atlas, reading in sides:
            if placed := atlas.rules.get(decision.rule):
                term = reading.fails(placed) if decision.layer == "error" else reading.speaks(placed)
                both = (self._old.rules.get(decision.rule), self._new.rules.get(decision.rule))
                is_kept = all(found and found.rule == placed.rule for found in both)
                (others if is_kept else edited).append(term)
            elif decision.layer == "error":
                edited.append(self._problem.no(reading.located))
        unruled = self._problem.all(
            self._problem.both(terms[0], self._problem.no(terms[-1])) for terms in self._standings
        )
        return self._problem.all(edited or others or [unruled])


def _standing(request: Request, policy: Policy) -> Standing:
    if (decision := decide(request, policy)).layer != "default":
        return "permitted" if decision.permit else "denied"
    return "unheard" if request.kind == "peer" and HEARD not in policy.who(request) else "open"
