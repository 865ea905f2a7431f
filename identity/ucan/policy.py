"""The policy language: statements that an invocation's arguments must all meet.

A policy is parsed whole before any of it is judged, so a malformed one is refused whatever the arguments.
A statement whose selector finds nothing, or a value of the wrong type, is false. `!=` is `not ==`.
Judging has a budget, because both the policy and the arguments are other people's.
"""

import operator
import re
from collections.abc import Callable
from typing import Any

from identity.ucan import selector
from identity.ucan.errors import Malformed

MAX_DEPTH = 16  # of statements inside statements
MAX_WORK = 100_000  # steps, in judging one policy

Spend = Callable[[int], None]
Test = Callable[[Any, Spend], bool]

_ORDER: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def parse(policy: object) -> Test:
    if not isinstance(policy, list):
        raise Malformed("a policy is a list of statements")
    return _statement(["and", policy], MAX_DEPTH + 1)


def matches(policy: object, arguments: Any) -> bool:
    left = MAX_WORK

    def spend(work: int) -> None:
        nonlocal left
        if (left := left - work) < 0:
            raise Malformed(f"a policy takes more than {MAX_WORK} steps to judge")

    return parse(policy)(arguments, spend)


def literal(text: str) -> str:
    """The part of a `like` pattern that matches exactly this text. It must not end in a backslash."""
    return text.replace("*", r"\*")


def _statement(form: Any, room: int) -> Test:
    if not room:
        raise Malformed(f"a policy nests more than {MAX_DEPTH} deep")
    match form:
        case ["not", inner]:
            denied = _statement(inner, room - 1)
            return lambda value, spend: not denied(value, spend)
        case ["!=", where, other]:
            return _statement(["not", ["==", where, other]], 2)
        case ["and" | "or" as word, list(inner)]:
            return _joined(
                all if word == "and" or not inner else any, [_statement(s, room - 1) for s in inner]
            )
        case ["==", where, other]:
            return _at(where, lambda value, spend: _equal(value, other, spend))
        case ["<" | "<=" | ">" | ">=" as sign, where, bound] if _is_number(bound):
            return _at(where, lambda value, spend: _is_number(value) and _ORDER[sign](value, bound))
        case ["like", where, str(pattern)]:
            pieces = [piece.replace(r"\*", "*") for piece in re.split(r"(?<!\\)\*", pattern)]
            return _at(where, lambda value, spend: isinstance(value, str) and _like(value, pieces, spend))
        case ["all" | "any" as word, where, inner]:
            return _at(where, _quantified(word, _statement(inner, room - 1)))
    raise Malformed("a policy holds a statement that is not in the language")


def _joined(join: Callable[[Any], bool], tests: list[Test]) -> Test:
    def test(value: Any, spend: Spend) -> bool:
        spend(1)
        return join(each(value, spend) for each in tests)

    return test


def _quantified(word: str, inner: Test) -> Test:
    """The specification leaves `any` of nothing open. Here it is false, although an empty `or` is true."""
    join = all if word == "all" else any
    return lambda value, spend: join(inner(member, spend) for member in selector.members(value))


def _at(where: object, inner: Test) -> Test:
    steps = selector.parse(where)

    def test(value: Any, spend: Spend) -> bool:
        spend(1)
        try:
            return inner(selector.select(steps, value, spend), spend)
        except selector.Unresolved:
            return False

    return test


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _equal(one: Any, other: Any, spend: Spend) -> bool:
    """1 is 1.0, but it is not true."""
    spend(1)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(_equal(a, b, spend) for a, b in zip(one, other, strict=True))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_equal(one[key], other[key], spend) for key in one)
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)


def _like(text: str, pieces: list[str], spend: Spend) -> bool:
    """`pieces` lie between the wildcards. The earliest place for each is always the best, so nothing backtracks."""
    spend(len(pieces) + len(text) // 64)
    if len(pieces) == 1:
        return text == pieces[0]
    first, *middle, last = pieces
    at, end = len(first), len(text) - len(last)
    if at > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        if (at := text.find(piece, at, end)) < 0:
            return False
        at += len(piece)
    return True
