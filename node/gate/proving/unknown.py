"""Any request at all, as variables; and the search for a real one."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from node.gate import values
from node.gate.proving.solver import TRUE, Model, Problem, Term, Undecided
from node.gate.proving.texts import Text
from node.gate.request import KINDS, Request, Value
from node.gate.syntax import Fact
from node.gate.values import BOOL, INT, STR

ACTION, PRINCIPAL = Fact("action", values.ACTION), Fact("principal", values.PRINCIPAL)
EFFECT = Fact("effect", STR)

ATTEMPTS = 16  # models to try, when the closures do not confirm one

# The actions whose effect is "outside", and what each always carries, its subject first.
_OUTSIDE = {
    "shell.run": {"command": values.WORDS, "cwd": values.PATH},
    "file.read": {"file": values.PATH},
    "file.write": {"file": values.PATH},
    "net.fetch": {"host": values.HOSTNAME, "port": INT, "scheme": STR},
}
_FILLERS = {"principal": "someone", "action": "anything", "scheme": "https", "cwd": "some-folder"}


class Unknown:
    """Each fact is absent, malformed, or has a value. A request without a well-formed action and principal is
    denied by every policy, and is left out.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._carried = {ACTION.name: TRUE, PRINCIPAL.name: TRUE}
        self._formed = {ACTION: TRUE, PRINCIPAL: TRUE}
        self._texts: dict[Fact, Text] = {}
        self._scalars: dict[Fact, Term] = {}
        self._roles: dict[str, Term] = {}
        self._same: dict[tuple[Fact, Fact], Term] = {}
        self._numbers: dict[Fact, Term] = {}  # of texts that are compared: equal where the texts are
        problem.assume(problem.any(map(self.is_of_kind, KINDS)))

    def carries(self, name: str) -> Term:
        if name not in self._carried:
            self._carried[name] = self.problem.variable()
        return self._carried[name]

    def readable(self, fact: Fact) -> Term:
        if (plain := _plain(fact)) not in self._formed:
            self._formed[plain] = formed = self.problem.variable()
            self.problem.assume(self.problem.implies(formed, self.carries(fact.name)))
        chosen = self.among(fact, fact.type.choices) if fact.type.choices else TRUE
        return self.problem.both(self._formed[plain], chosen)

    def text(self, fact: Fact) -> Text:
        if (fact := _plain(fact)) not in self._texts:
            self._texts[fact] = Text(self.problem, fact.type)
        return self._texts[fact]

    def scalar(self, fact: Fact) -> Term:
        if fact not in self._scalars:
            self._scalars[fact] = self.problem.variable("Int" if fact.type == INT else "Bool")
        return self._scalars[fact]

    def among(self, fact: Fact, texts: Iterable[str]) -> Term:
        return self.problem.any(map(self.text(fact).equals, texts))

    def same_text(self, one: Fact, other: Fact) -> Term:
        one, other = sorted((_plain(one), _plain(other)), key=lambda fact: fact.name)
        if one != other and (one, other) not in self._same:
            for fact in (one, other):
                if fact not in self._numbers:
                    self._numbers[fact] = self.problem.variable("Int")
            self._same[one, other] = self.problem.apply("=", self._numbers[one], self._numbers[other])
        return self._same.get((one, other), TRUE)

    def has_role(self, name: str) -> Term:
        if name not in self._roles:
            self._roles[name] = self.problem.variable()
        return self._roles[name]

    def is_of_kind(self, kind: str) -> Term:
        who, scheme = self.text(PRINCIPAL), {"agent": "agent", "peer": "did"}.get(kind)
        return who.begins(scheme) if scheme else who.equals(kind)

    def tastes(self, effects: Mapping[str, str]) -> list[Term]:
        """What makes a good example. The first is true of every request that the node makes; the rest of most.

        `effects` gives the effect of each of the node's actions. Ask once every rule has been read.
        """
        problem, action = self.problem, self.text(ACTION)
        declared = {fact.name: fact for fact in self._formed}
        proper, familiar = [], []
        for name, effect in {**effects, **dict.fromkeys(_OUTSIDE, "outside")}.items():
            carried = _OUTSIDE.get(name, {})
            needed = [EFFECT, *(declared.get(fact, Fact(fact, type_)) for fact, type_ in carried.items())]
            complete = problem.both(self.among(EFFECT, [effect]), *map(self.readable, needed))
            proper.append(problem.implies(action.equals(name), complete))
            foreign = problem.any(self.carries(fact) for fact in ("command", "file") if fact not in carried)
            familiar.append(problem.both(action.equals(name), problem.no(foreign)))
        proper += [problem.implies(self._carried[fact.name], formed) for fact, formed in self._formed.items()]
        roles_are_for_peers = problem.implies(problem.any(self._roles.values()), self.is_of_kind("peer"))
        return [problem.all(proper), problem.any(familiar), roles_are_for_peers]

    def find(
        self, goal: Term, confirm: Callable[[Request], bool], wishes: Sequence[Term] = ()
    ) -> Request | None:
        """A request that `confirm` accepts, or None if none meets the goal. Earlier wishes count for more."""
        self._settle()
        if (model := self.problem.solve(goal)) is None:
            return None
        for wish in wishes:
            if better := self.problem.solve(self.problem.both(goal, wish)):
                if not confirm(self._request(better)):
                    continue
                goal, model = self.problem.both(goal, wish), better
        for _ in range(ATTEMPTS):
            if confirm(request := self._request(model)):
                return request
            goal = self.problem.both(goal, self.problem.other_than(model))
            if (model := self.problem.solve(goal)) is None:
                break
        raise Undecided

    def _settle(self) -> None:
        pairs = [(a, b, same) for pair, same in self._same.items() for a, b in (pair, pair[::-1])]
        asked = -1
        while pairs and asked != (asked := sum(text.questions for text in self._texts.values())):
            for one, other, same in pairs:  # what is asked of one fact travels along a chain of them
                self.text(one).tie(self.text(other), same)
        for text in self._texts.values():
            text.settle()

    def _request(self, model: Model) -> Request:
        def true(term: Term) -> bool:
            return term == TRUE or bool(model[term])

        formed = [fact for fact, term in self._formed.items() if true(term)]
        facts: dict[str, Value] = {
            name: self._malformed(name) for name, t in self._carried.items() if true(t)
        }
        for fact in formed:
            facts[fact.name] = self._value(fact, model)
        shared: dict[int, Value] = {}  # every text is a `str`, so one of a narrower type suits both
        for fact in sorted((f for f in formed if f in self._numbers), key=lambda fact: fact.type == STR):
            facts[fact.name] = shared.setdefault(model[self._numbers[fact]], facts[fact.name])
        action, principal = str(facts.pop(ACTION.name)), str(facts.pop(PRINCIPAL.name))
        return Request(
            action, principal, frozenset(r for r, term in self._roles.items() if true(term)), facts
        )

    def _value(self, fact: Fact, model: Model) -> Value:
        if fact.type.base is str:
            return self.text(fact).value(model, _FILLERS.get(fact.name, f"some-{fact.name.lower()}"))
        if fact not in self._scalars:
            return False if fact.type == BOOL else 0
        return model[self._scalars[fact]]

    def _malformed(self, name: str) -> Value:
        """For a fact that is carried. One that no rule reads may as well be true."""
        types = [fact.type for fact in self._formed if fact.name == name]
        return "?" if BOOL in types else True


def trimmed(request: Request, outcome: Callable[[Request], object]) -> Request:
    """Less the roles and facts that make no difference to the outcome."""
    expected, kept = outcome(request), (EFFECT.name, *list(_OUTSIDE.get(request.action, ()))[:1])
    for role in sorted(request.roles):
        if outcome(less := replace(request, roles=request.roles - {role})) == expected:
            request = less
    for name in [name for name in request.facts if name not in kept]:
        facts = {other: value for other, value in request.facts.items() if other != name}
        if outcome(less := replace(request, facts=facts)) == expected:
            request = less
    return request


def _plain(fact: Fact) -> Fact:
    """Two policies may give a fact different choices. It is the same text under both."""
    return Fact(fact.name, STR) if fact.type.choices else fact
