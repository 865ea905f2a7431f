"""The typed tree to Python closures.

Arguments are evaluated from left to right, and `and`, `or` and `implies` stop once their answer is known.
Reading a fact that is missing or ill typed raises `FactError`, which nothing in the language can catch.
"""

import operator
from collections.abc import Callable, Collection, Container, Mapping
from typing import Any, assert_never

import msgspec

from dag.errors import Invalid
from node.gate.errors import FactError
from node.gate.request import Value
from node.gate.syntax import (
    Call,
    Carries,
    Constant,
    Expression,
    Fact,
    HasSegment,
    HasWord,
    Is,
    Matches,
    OneOf,
    Related,
    Rule,
    Starts,
    Under,
    Within,
)
from node.gate.values import canonical, covering, segment_matches, segments, words


class Context(msgspec.Struct):
    """A request as rules see it."""

    facts: Mapping[str, Value]  # with `action` and `principal`
    who: Collection[str]  # the principal's kind, roles and groups
    domains: Container[str]
    related: Callable[[str, str], Container[Value]]  # what a relation leads to from a value
    known: dict[str, Value] = {}  # the facts read so far, each in its one spelling

    def read(self, fact: Fact) -> Value:
        if (value := self.known.get(fact.name)) is None:
            value = self.known[fact.name] = read_fact(fact, self.facts)
        return value


Closure = Callable[[Context], Value]

_BINARY: dict[str, Callable[[Any, Any], bool]] = {
    "iff": operator.eq,
    "=": operator.eq,
    "/=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def read_fact(fact: Fact, facts: Mapping[str, Value]) -> Value:
    if fact.name not in facts:
        raise FactError(f"this action does not carry the fact `{fact.name}`")
    try:
        return canonical(fact.type, facts[fact.name])
    except Invalid as error:
        raise FactError(f"the fact `{fact.name}` is malformed: {error}") from None


def compile_rule(rule: Rule) -> Closure:
    """True where the rule speaks: where a boundary is crossed, or a permit or forbid applies."""
    if rule.require is None:
        return compile_expression(rule.when)
    when, require = compile_expression(rule.scope), compile_expression(rule.require)
    return lambda context: when(context) and not require(context)


def compile_expression(node: Expression) -> Closure:
    match node:
        case Constant(value):
            return lambda _: value
        case Fact():
            return lambda context: context.read(node)
        case Call(name, arguments):
            return _call(name, [compile_expression(argument) for argument in arguments])
        case OneOf(fact, values):
            choices = frozenset(values)
            return lambda context: context.read(fact) in choices
        case Matches(fact, patterns) | Under(fact, patterns) | Starts(fact, patterns):
            misses = frozenset(patterns).isdisjoint
            return lambda context: not misses(covering(fact.type, str(context.read(fact))))
        case HasSegment(fact, patterns):
            matches = _segment_matcher(patterns)
            return lambda context: matches(segments(str(context.read(fact))))
        case HasWord(fact, wanted):
            lacks = frozenset(wanted).isdisjoint
            return lambda context: not lacks(words(str(context.read(fact))))
        case Related(relation, source, target):
            goal = compile_expression(target)

            def related(context: Context) -> bool:
                reached = context.related(relation, str(context.read(source)))
                return goal(context) in reached

            return related
        case Carries(fact):
            return lambda context: fact.name in context.facts
        case Is(name):
            return lambda context: name in context.who
        case Within(domain):
            return lambda context: domain in context.domains
        case _:
            assert_never(node)


def _segment_matcher(patterns: tuple[str, ...]) -> Callable[[list[str]], bool]:
    misses = frozenset(patterns).isdisjoint
    partial = [pattern for pattern in patterns if "*" in pattern]
    return lambda names: not misses(names) or any(segment_matches(p, name) for p in partial for name in names)


def _call(name: str, arguments: list[Closure]) -> Closure:
    first, last = arguments[0], arguments[-1]
    match name:
        case "and":
            return lambda context: all(argument(context) for argument in arguments)
        case "or":
            return lambda context: any(argument(context) for argument in arguments)
        case "not":
            return lambda context: not first(context)
        case "implies":
            return lambda context: not first(context) or last(context)
    compare = _BINARY[name]
    return lambda context: compare(first(context), last(context))
