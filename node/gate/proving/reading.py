"""A policy as terms over an unknown request. This mirrors `closures` and `layers`, failures included."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, assert_never

from dag.errors import Invalid
from node.gate.closures import Context, compile_expression
from node.gate.policy import OPTIONAL_FACTS, Domain, Policy
from node.gate.proving.solver import FALSE, TRUE, Term, number
from node.gate.proving.unknown import PRINCIPAL, Unknown
from node.gate.request import HEARD, KINDS, Request, Value
from node.gate.snapshot import Snapshot
from node.gate.syntax import (
    Call,
    Carries,
    Constant,
    Expression,
    Fact,
    Group,
    HasSegment,
    HasWord,
    Is,
    Matches,
    OneOf,
    Related,
    Role,
    Rule,
    Selector,
    Starts,
    Under,
    Within,
)
from node.gate.values import ACTION, canonical


class Truth(NamedTuple):
    """Where a test is true, and where it is false. Elsewhere it fails, on a fact that it cannot read."""

    true: Term
    false: Term


class Placed(NamedTuple):
    rule: Rule
    domain: Domain


class Atlas:
    """A policy's rules and names, arranged for look-up.

    Envelopes only deny, whatever the rules say, and a request can have any roles. So what is proved without a
    snapshot's envelopes and roles holds with them.
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy.given(Snapshot(relations=policy.snapshot.relations))
        self.rules = {rule.name: Placed(rule, domain) for domain in policy.domains for rule in domain.rules}
        self.selectors: dict[str, list[Selector]] = defaultdict(list)  # a domain's own, then its descendants'
        self.groups: dict[str, list[Group]] = defaultdict(list)
        self.roles: set[str] = set()
        for domain in policy.domains:
            for ancestor in domain.lineage:
                self.selectors[policy.domains[ancestor].name] += domain.selectors
            for statement in domain.statements:
                if isinstance(statement, Group):
                    self.groups[statement.name].append(statement)
                elif isinstance(statement, Role):
                    self.roles.add(statement.name)
        self.top = policy.domains[0].name
        self.selecting = list(dict.fromkeys(selector.fact for selector in self.selectors[self.top]))

    def of_kind(self, *kinds: str) -> list[Placed]:
        return [placed for placed in self.rules.values() if placed.rule.kind in kinds]

    def evaluate(self, test: Expression, domain: Domain, request: Request) -> Value | None:
        """What the gate's own closures make of a test. None if it fails, or the request is not in the domain."""
        facts = {**request.facts, "action": request.action, "principal": request.principal}
        try:
            canonical(ACTION, request.action)
            domains = [found.name for found in self.policy.domains_of(facts)]
            context = Context(facts, self.policy.who(request), domains, self.policy.related, {})
            return compile_expression(test)(context) if domain.name in domains else None
        except Invalid:
            return None


class Reading:
    def __init__(self, atlas: Atlas, request: Unknown) -> None:
        self._atlas = atlas
        self._request = request
        self._problem = problem = request.problem
        self._named: dict[Is | Within, Term] = {}
        # Whether its domains can be told. If not, it is denied before any rule is asked.
        self.located = problem.all(
            problem.implies(
                request.carries(f.name) if f.name in OPTIONAL_FACTS else TRUE, request.readable(f)
            )
            for f in atlas.selecting
        )

    def reaches(self, domain: Domain) -> Term:
        return self._problem.both(self.located, self.truth(Within(domain.name)).true)

    def speaks(self, placed: Placed) -> Term:
        return self._problem.both(self.reaches(placed.domain), self.truth(speech(placed.rule)).true)

    def fails(self, placed: Placed) -> Term:
        answers = self._problem.any(self.truth(speech(placed.rule)))
        return self._problem.both(self.reaches(placed.domain), self._problem.no(answers))

    def denies(self, placed: Placed) -> Term:
        return self._problem.any(
            (self.fails(placed), FALSE if placed.rule.kind == "permit" else self.speaks(placed))
        )

    def standing(self) -> list[Term]:
        """Where the request reaches each `Standing` above the lowest."""
        problem = self._problem
        spared = problem.both(
            self.located, problem.no(problem.any(map(self.denies, self._atlas.rules.values())))
        )
        permit = problem.any(map(self.speaks, self._atlas.of_kind("permit")))
        heard = problem.implies(self._request.is_of_kind("peer"), self.truth(Is(HEARD)).true)
        return [spared, problem.both(spared, problem.any((permit, heard))), problem.both(spared, permit)]

    def truth(self, test: Expression) -> Truth:
        request, either = self._request, self._problem.any
        match test:
            case Constant(value):
                return self._where(TRUE if value else FALSE)
            case Fact():
                return self._where(request.scalar(test), test)
            case Call(operator, arguments):
                return self._call(operator, arguments)
            case OneOf(fact, choices):
                return self._where(either(self._equals(fact, choice) for choice in choices), fact)
            case Matches(fact, patterns):
                return self._where(either(map(request.text(fact).matches, patterns)), fact)
            case Under(fact, starts) | Starts(fact, starts):
                return self._where(either(map(request.text(fact).begins, starts)), fact)
            case HasSegment(fact, parts) | HasWord(fact, parts):
                return self._where(either(map(request.text(fact).holds, parts)), fact)
            case Related():
                return self.truth(self._atlas.policy.unfold(test))
            case Carries(fact):
                return self._where(request.carries(fact.name))
            case Is() | Within():
                if test not in self._named:
                    self._named[test] = either(self._ways(test))
                return self._where(self._named[test])
            case _:
                assert_never(test)

    def _where(self, holds: Term, *read: Expression) -> Truth:
        problem = self._problem
        readable = problem.all(self._request.readable(fact) for fact in read if isinstance(fact, Fact))
        return Truth(problem.both(readable, holds), problem.both(readable, problem.no(holds)))

    def _call(self, operator: str, arguments: tuple[Expression, ...]) -> Truth:
        first, last = arguments[0], arguments[-1]
        match operator:
            case "not":
                return _negated(self.truth(first))
            case "and":
                return self._conjunction([self.truth(test) for test in arguments])
            case "or":
                return _negated(self._conjunction([_negated(self.truth(test)) for test in arguments]))
            case "implies":
                return _negated(self._conjunction([self.truth(first), _negated(self.truth(last))]))
            case "/=":
                return _negated(self._call("=", arguments))
            case "iff" | "=" if _base(first) is bool:
                (p, not_p), (q, not_q), problem = self.truth(first), self.truth(last), self._problem
                agree = problem.any((problem.both(p, q), problem.both(not_p, not_q)))
                return Truth(agree, problem.any((problem.both(p, not_q), problem.both(not_p, q))))
        match first, last:
            case (Fact() as fact, Constant(str(text))) | (Constant(str(text)), Fact() as fact):
                holds = self._equals(fact, text)
            case Fact() as one, Fact() as other if _base(one) is str:
                holds = self._request.same_text(one, other)
            case _:
                holds = self._problem.apply(operator, self._integer(first), self._integer(last))
        return self._where(holds, first, last)

    def _conjunction(self, truths: list[Truth]) -> Truth:
        """It is false where one is false and all before it are true. Halving keeps a long one shallow."""
        if len(truths) == 1:
            return truths[0]
        problem, half = self._problem, len(truths) // 2
        left, right = self._conjunction(truths[:half]), self._conjunction(truths[half:])
        refuted = problem.any((left.false, problem.both(left.true, right.false)))
        return Truth(problem.both(left.true, right.true), refuted)

    def _equals(self, fact: Fact, value: Value) -> Term:
        if isinstance(value, str):
            return self._request.text(fact).equals(value)
        constant = str(value).lower() if isinstance(value, bool) else number(value)
        return self._problem.apply("=", self._request.scalar(fact), constant)

    def _integer(self, side: Expression) -> Term:
        if isinstance(side, Fact):
            return self._request.scalar(side)
        assert isinstance(side, Constant)
        return number(int(side.value))

    def _ways(self, test: Is | Within) -> Iterator[Term]:
        """Each way to be one of these, or to fall in that domain."""
        if isinstance(test, Within):
            everywhere = [TRUE] if test.domain == self._atlas.top else []
            yield from chain(everywhere, (self.truth(s).true for s in self._atlas.selectors[test.domain]))
            return
        names, seen = [test.name], {test.name}
        for name in names:
            if name in KINDS:
                yield self._request.is_of_kind(name)
            elif name in self._atlas.roles:
                yield self._request.has_role(name)
            for group in self._atlas.groups.get(name, ()):
                yield self._request.among(PRINCIPAL, group.principals)
                names += [included for included in dict.fromkeys(group.includes) if included not in seen]
                seen.update(group.includes)


def speech(rule: Rule) -> Expression:
    """True where a boundary is crossed, or a permit or forbid applies."""
    return Call("and", (rule.scope, Call("not", (rule.require,)))) if rule.require else rule.when


def _negated(truth: Truth) -> Truth:
    return Truth(truth.false, truth.true)


def _base(side: Expression) -> type:
    if isinstance(side, Constant):
        return type(side.value)
    return side.type.base if isinstance(side, Fact) else bool
