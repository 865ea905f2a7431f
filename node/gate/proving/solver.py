"""Z3, spoken to in SMT-LIB, which is many times quicker than building its Python objects.

A term is a name or a number. Every name is made up here, so no text of a policy ever reaches Z3.
"""

import contextlib
import re
from collections.abc import Iterable, Iterator

import z3  # type: ignore[import-untyped]

Term = str
Model = dict[Term, bool | int]

TRUE, FALSE = "true", "false"
EFFORT = 20_000_000  # for one question, in Z3's own steps: unlike seconds, the same on a busy machine

z3.set_param("ctrl_c", False)  # or Z3 would swallow the signal, and merely give up on one question

_VALUE = re.compile(r"\((v\d+) (true|false|\d+|\(- \d+\))\)")


class Undecided(Exception):
    """The question is too hard to answer either way."""


def number(value: int) -> Term:
    return str(value) if value >= 0 else f"(- {-value})"


class Solver:
    """One instance of Z3, for one thread. It holds one `Problem` at a time."""

    def __init__(self) -> None:
        self._context: z3.Context | None = None

    @contextlib.contextmanager
    def problem(self) -> Iterator["Problem"]:
        if self._context is None:
            self._context = z3.Context()
        self.run(f"(set-option :rlimit 0)(push)(set-option :rlimit {EFFORT})")
        try:
            yield Problem(self)
        finally:
            with contextlib.suppress(Undecided):
                self.run("(pop)")

    def run(self, commands: str) -> str:
        """Z3 may run out of steps in any command. Then it is not asked again about that problem."""
        if self._context is None:
            raise Undecided
        try:
            return str(z3.Z3_eval_smtlib2_string(self._context.ref(), commands))
        except z3.Z3Exception as error:
            if not re.search("canceled|resource limit", str(error)):
                raise
            self._context = None
            raise Undecided from None


class Problem:
    """Variables, terms over them, and what is assumed of them. Equal terms get the same name."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._variables: list[Term] = []
        self._names: dict[str, Term] = {}
        self._assumed = {TRUE}
        self._unsent: list[str] = []

    def variable(self, sort: str = "Bool") -> Term:
        self._variables.append(name := f"v{len(self._variables)}")
        self._unsent.append(f"(declare-const {name} {sort})")
        return name

    def apply(self, operator: str, *arguments: Term) -> Term:
        """A term that is true or false."""
        body = f"({operator} {' '.join(arguments)})"
        if body not in self._names:
            self._names[body] = name = f"t{len(self._names)}"
            self._unsent.append(f"(define-const {name} Bool {body})")
        return self._names[body]

    def all(self, terms: Iterable[Term]) -> Term:
        return self._join("and", terms, neutral=TRUE, decisive=FALSE)

    def any(self, terms: Iterable[Term]) -> Term:
        return self._join("or", terms, neutral=FALSE, decisive=TRUE)

    def both(self, *terms: Term) -> Term:
        return self.all(terms)

    def no(self, term: Term) -> Term:
        return {TRUE: FALSE, FALSE: TRUE}.get(term) or self.apply("not", term)

    def implies(self, premise: Term, conclusion: Term) -> Term:
        return self.any((self.no(premise), conclusion))

    def assume(self, term: Term) -> None:
        if term not in self._assumed:
            self._assumed.add(term)
            self._unsent.append(f"(assert {term})")

    def solve(self, goal: Term) -> Model | None:
        """Values that make the goal true, or None if it is proved that there are none."""
        if goal == FALSE:
            return None
        commands, self._unsent = "".join(self._unsent), []
        try:
            answer = self._solver.run(f"{commands}(push)(assert {goal})(check-sat)").strip()
            if answer == "unsat":
                return None
            if answer != "sat":
                raise Undecided
            values = self._solver.run(f"(get-value ({' '.join(self._variables)}))")
        finally:
            self._solver.run("(pop)")
        return {name: _value(text) for name, text in _VALUE.findall(values)}

    def other_than(self, model: Model) -> Term:
        """True where some truth value is not that of the model."""
        truths = (item for item in model.items() if isinstance(item[1], bool))
        return self.any(self.no(name) if value else name for name, value in truths)

    def _join(self, operator: str, terms: Iterable[Term], neutral: Term, decisive: Term) -> Term:
        parts: dict[Term, None] = {}
        for term in terms:
            if term == decisive:
                return term
            if term != neutral:
                parts[term] = None
        return self.apply(operator, *parts) if len(parts) > 1 else next(iter(parts), neutral)


def _value(text: str) -> bool | int:
    return text == TRUE if text in (TRUE, FALSE) else int(text.strip("()").replace(" ", ""))
