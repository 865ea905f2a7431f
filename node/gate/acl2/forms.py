"""A policy as data for the books.

Everything is printed from the checked tree, never from the policy's text. The only symbols written are the
language's own; every name and value that the user chose becomes a string.
"""

from collections.abc import Iterable, Mapping
from typing import assert_never

from dag.errors import Invalid
from node.gate import values
from node.gate.policy import OPTIONAL_FACTS, Domain, Policy
from node.gate.request import Request, Value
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
    Relation,
    Role,
    Rule,
    Starts,
    Under,
    Within,
)
from node.gate.values import PATH, STR, WORDS, Type


def listed(*items: str) -> str:
    return f"({' '.join(items)})"


def string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Printer:
    """Prints the parts of one policy, in the shapes that books/tests.lisp and books/layers.lisp describe."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._paths = {
            domain.name: listed(*(string(policy.domains[position].name) for position in domain.lineage[1:]))
            for domain in policy.domains
        }

    def vocabulary(self) -> str:
        domains, snapshot = self._policy.domains, self._policy.snapshot
        statements = [statement for domain in domains for statement in domain.statements]
        groups = [statement for statement in statements if isinstance(statement, Group)]
        relations = {name: _pairs(links) for name, links in snapshot.relations.items()}
        for statement in statements:
            if isinstance(statement, Relation):
                relations.setdefault(statement.name, []).extend(statement.links)
        parts = {
            "domains": (listed(self._paths[one.name], *map(self.test, one.selectors)) for one in domains),
            "optional": map(string, OPTIONAL_FACTS),
            "roles": (string(statement.name) for statement in statements if isinstance(statement, Role)),
            "holders": _links((role, principal) for principal, role in _pairs(snapshot.roles)),
            "members": _links((group.name, member) for group in groups for member in group.principals),
            "includes": _links((group.name, name) for group in groups for name in group.includes),
            "relations": (listed(string(name), *_links(links)) for name, links in relations.items()),
        }
        return listed(*(f":{name} {listed(*items)}" for name, items in parts.items()))

    def rule(self, rule: Rule, domain: Domain) -> str:
        tests = self.test(rule.when), self.test(rule.require) if rule.require else "nil"
        return listed(f":{rule.kind}", self._paths[domain.name], *tests, _value(rule.spares_owner))

    def test(self, node: Expression, type_: Type = STR) -> str:
        """A constant has no type of its own, and is printed as one of `type_`."""
        match node:
            case Constant(value):
                return "'" + _value(value, type_)
            case Fact(name, Type(kind, choices)):
                return listed("fact", string(name), listed(*map(string, choices)) if choices else f":{kind}")
            case Call(operator, arguments):
                compared = next((argument.type for argument in arguments if isinstance(argument, Fact)), STR)
                return listed(operator, *(self.test(argument, compared) for argument in arguments))
            case OneOf(fact, choices):
                return self._patterns("one-of", fact, choices, fact.type)
            case Matches(fact, patterns):
                return self._patterns("matches", fact, patterns, STR)
            case Under(fact, folders):
                return self._patterns("under", fact, folders, PATH)
            case HasSegment(fact, patterns):
                return self._patterns("has-segment", fact, patterns, STR)
            case Starts(fact, prefixes):
                return self._patterns("starts", fact, prefixes, WORDS)
            case HasWord(fact, words):
                return self._patterns("has-word", fact, words, STR)
            case Related(relation, source, target):
                return listed("related", string(relation), self.test(source), self.test(target))
            case Carries(fact):
                return listed("carries", self.test(fact))
            case Is(name):
                return listed("is", string(name))
            case Within(domain):
                return listed("within", self._paths[domain])
            case _:
                assert_never(node)

    def request(self, request: Request, use: str = "nil") -> str:
        """Facts that the policy does not declare are left out: no rule can read them."""
        given = {**request.facts, "action": request.action, "principal": request.principal}
        facts = [
            listed(string(name), ".", _spelt(value, self._policy.facts[name].type))
            for name, value in given.items()
            if name in self._policy.facts
        ]
        return listed(listed(*facts), listed(*map(string, sorted(request.roles))), use)

    def _patterns(self, test: str, fact: Fact, patterns: Iterable[Value], type_: Type) -> str:
        return listed(test, self.test(fact), *(_value(pattern, type_) for pattern in patterns))


def _spelt(value: Value, type_: Type) -> str:
    try:
        return _value(values.canonical(type_, value), type_)
    except Invalid:
        return ":malformed"


def _value(value: Value, type_: Type = STR) -> str:
    if isinstance(value, bool):
        return "t" if value else "nil"
    if isinstance(value, int):
        return str(value)
    if type_ in (PATH, WORDS):
        return listed(*map(string, values.segments(value) if type_ == PATH else values.words(value)))
    return string(value)


def _pairs(links: Mapping[str, Iterable[str]]) -> list[tuple[str, str]]:
    return [(source, target) for source, targets in links.items() for target in targets]


def _links(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [listed(string(source), ".", string(target)) for source, target in pairs]
