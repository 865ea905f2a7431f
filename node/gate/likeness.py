"""Requests that no test in a policy can tell apart get the same decision, so it need be worked out only once.

Two paths are alike if the deepest folder above them that the policy names is the same, and their segments match
the same patterns; two commands, likewise by prefixes and words. Any other value is like only itself, and so is
one that the policy names, compares with another fact, or would have to respell. Facts that no test reads do not
count. A decision never quotes its request, so nothing passes from one request to another.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import assert_never

from node.gate.request import Request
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
    Starts,
    Under,
    Within,
)
from node.gate.values import PATH, WORDS, segment_matches

MAX_TEXT = 512  # characters; a request with a longer value is like no other

# What parts the pieces of a value, and the values that are surely in their one spelling.
_SHAPES = {
    PATH: ("/", re.compile(r"(?:/\.?[^/.\0][^/\0]*+)++")),
    WORDS: (" ", re.compile(r"[\w@%+=:,./-]++(?: [\w@%+=:,./-]++)*+", re.ASCII)),
}

_Sorter = Callable[[str], Hashable]


class _Uses:
    """What a policy's tests ask of one fact."""

    def __init__(self) -> None:
        self.named: set[object] = set()
        self.pieces: set[str] = set()
        self.whole = False


def likeness(tests: Iterable[Expression], whole: Iterable[str]) -> Callable[[Request], Hashable | None]:
    """A function that gives equal keys only to requests that are alike; or None.

    `whole` names facts that something other than the tests reads.
    """
    sorters = {fact.name: _sorter(fact, uses) for fact, uses in _uses(tests).items()}
    sorters |= dict.fromkeys(whole)

    def key(request: Request) -> Hashable | None:
        found: list[object] = [request.action, request.principal, request.roles]
        for name, value in request.facts.items():
            if name not in sorters:
                continue
            if type(value) is not str:
                found += name, (type(value), value)  # or 1 would be like true
            elif len(value) > MAX_TEXT:
                return None
            else:
                found += name, sort(value) if (sort := sorters[name]) else value
        return tuple(found)

    return key


def _uses(tests: Iterable[Expression]) -> dict[Fact, _Uses]:
    found: defaultdict[Fact, _Uses] = defaultdict(_Uses)
    waiting = list(tests)
    while waiting:
        match test := waiting.pop():
            case Call(_, (Fact() as fact, Constant(value)) | (Constant(value), Fact() as fact)):
                found[fact].named.add(value)
            case Call(_, arguments):
                waiting += arguments
            case OneOf(fact, named) | Under(fact, named) | Starts(fact, named):
                found[fact].named.update(named)
            case HasSegment(fact, pieces) | HasWord(fact, pieces):
                found[fact].pieces.update(pieces)
            case Carries(fact):
                found.setdefault(fact, _Uses())
            case (Fact() as fact) | Matches(fact):
                found[fact].whole = True
            case Related(_, source, target):
                waiting += source, target
            case Constant() | Is() | Within():
                pass
            case _:
                assert_never(test)
    return found


def _sorter(fact: Fact, uses: _Uses) -> _Sorter | None:
    """A value's class is a number, or a set and a number; so it is never taken for a value."""
    if uses.whole or fact.type not in _SHAPES:
        return None
    separator, shape = _SHAPES[fact.type]
    is_plain = shape.fullmatch
    numbers = {name: number for number, name in enumerate({"", *uses.named})}
    partial = [piece for piece in uses.pieces if "*" in piece and fact.type == PATH]

    def by_start(value: str) -> Hashable:
        if value in numbers or not is_plain(value):
            return value
        while (value := value.rpartition(separator)[0]) not in numbers:
            pass
        return numbers[value]

    def by_pieces_too(value: str) -> Hashable:
        pieces = value.split(separator)
        matched = [pattern for pattern in partial if any(segment_matches(pattern, each) for each in pieces)]
        return frozenset([*uses.pieces.intersection(pieces), *matched]), by_start(value)

    return by_pieces_too if uses.pieces else by_start
