"""Which of a domain's rules can concern a request, found without looking at the others.

Most rules begin `(and (= principal …) (= action …) (under file …) …)`. Those leading tests are filed in a trie.
A rule is left out only if one of them is false and all before it are true, and then it would neither have
spoken nor failed. Where a fact cannot be read, every rule that would have read it is kept, and fails in its
turn. So a decision is the same as if every rule had been evaluated, down to the rule that it names.
"""

from collections.abc import Callable, Iterable
from functools import cached_property

from node.gate.closures import Closure, Context, compile_rule
from node.gate.errors import FactError
from node.gate.request import Decision, Layer, Value
from node.gate.syntax import (
    Call,
    Carries,
    Constant,
    Expression,
    Fact,
    Is,
    Matches,
    OneOf,
    Rule,
    Selector,
    Starts,
    Under,
)
from node.gate.values import STR, covering

FEW = 4  # so many rules are as quickly evaluated as looked up
MAX_DEPTH = 6  # tests of one rule that are filed

_NO_FACT = Fact("", STR)

# How to get, from a request, the keys to look up; and from which fact.
_Question = tuple[Callable[[Context, Fact], Iterable[Value]], Fact]
_Step = tuple[_Question, Iterable[Value]]


class Entry:
    """A rule, compiled when it is first needed, and the decision that it gives."""

    def __init__(self, rule: Rule, domain: str) -> None:
        self.rule = rule
        self.kind = rule.kind
        self._domain = domain

    @cached_property
    def speaks(self) -> Closure:
        return compile_rule(self.rule)

    @cached_property
    def decision(self) -> Decision:
        rule = self.rule
        layer: Layer = "boundary" if rule.kind == "boundary" else "constraint"
        return Decision(rule.kind == "permit", layer, self._domain, rule.name, rule.reason, rule.hint)


class Index:
    def __init__(self, rules: list[Rule], domain: str) -> None:
        self._entries = [Entry(rule, domain) for rule in rules]
        self._root = _Node([(position, _conjuncts(rule.scope)) for position, rule in enumerate(rules)], 0)

    def concerned(self, context: Context) -> list[Entry]:
        """In the order of the file."""
        if len(self._entries) <= FEW:
            return self._entries
        found: set[int] = set()
        self._root.gather(context, found)
        return [self._entries[position] for position in sorted(found)]


class _Node:
    """The rules whose first `depth` tests hold. It is split by their next test when a request first gets here."""

    def __init__(self, rules: list[tuple[int, list[Expression]]], depth: int) -> None:
        self.rules = rules
        self.depth = depth

    def gather(self, context: Context, found: set[int]) -> None:
        here, branches = self._split
        found.update(here)
        for (ask, fact), children in branches:
            try:
                keys = ask(context, fact)
            except FactError:
                found.update(position for child in children.values() for position, _ in child.rules)
                continue
            for key in keys:
                if key in children:
                    children[key].gather(context, found)

    @cached_property
    def _split(self) -> "tuple[list[int], list[tuple[_Question, dict[Value, _Node]]]]":
        here: list[int] = []
        branches: dict[_Question, dict[Value, _Node]] = {}
        for rule in self.rules:
            position, tests = rule
            step = _step(tests[self.depth]) if self.depth < min(len(tests), MAX_DEPTH) else None
            if step is None or len(self.rules) == 1:
                here.append(position)
                continue
            children = branches.setdefault(step[0], {})
            for key in set(step[1]):
                if key not in children:
                    children[key] = _Node([], self.depth + 1)
                children[key].rules.append(rule)
        return here, list(branches.items())


def keys_of(selector: Selector) -> tuple[str, ...]:
    """The selector holds where one of these is among those that `covering` gives for its fact."""
    if isinstance(selector, Matches):
        return selector.patterns
    return selector.folders if isinstance(selector, Under) else selector.prefixes


def _conjuncts(test: Expression) -> list[Expression]:
    if isinstance(test, Call) and test.operator == "and":
        return [part for argument in test.arguments for part in _conjuncts(argument)]
    return [test]


def _step(test: Expression) -> _Step | None:
    match test:
        case Call("=", (Fact() as fact, Constant(value)) | (Constant(value), Fact() as fact)):
            return (_value, fact), (value,)
        case OneOf(fact, values):
            return (_value, fact), values
        case Matches(fact) | Under(fact) | Starts(fact):
            return (_patterns, fact), keys_of(test)
        case Is(name):
            return (_who, _NO_FACT), (name,)
        case Carries(fact):
            return (_carried, fact), (True,)
    return None


def _value(context: Context, fact: Fact) -> Iterable[Value]:
    return (context.read(fact),)


def _patterns(context: Context, fact: Fact) -> Iterable[Value]:
    return covering(fact.type, str(context.read(fact)))


def _who(context: Context, _: Fact) -> Iterable[Value]:
    return context.who


def _carried(context: Context, fact: Fact) -> Iterable[Value]:
    return (fact.name in context.facts,)
