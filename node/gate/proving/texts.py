"""A fact that is text, without Z3's theory of strings, which gives up at a hundred rules.

Text is a sequence of parts: the segments of a path, the words of a command, the labels of a host from the right.
Rules ask only whether it begins with given parts, or holds a given part somewhere. Each such question is a
variable. Beginnings form a tree: each implies the one above it, and excludes its siblings.
"""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from dag.errors import Invalid
from node.gate import values
from node.gate.proving.solver import FALSE, TRUE, Model, Problem, Term
from node.gate.values import Type


class _Start(NamedTuple):
    """With `whole`, nothing follows the parts."""

    parts: tuple[str, ...]
    whole: bool = False

    def covers(self, other: "_Start") -> bool:
        return not self.whole and other.parts[: len(self.parts)] == self.parts


class _Spelling(NamedTuple):
    split: Callable[[str], list[str] | tuple[str, ...]]
    join: Callable[[list[str]], str]


_ONE_PART = _Spelling(lambda text: [text], "".join)
_SPELLINGS = {
    values.ACTION: _Spelling(lambda text: text.split("."), ".".join),
    values.HOSTNAME: _Spelling(lambda text: text.split(".")[::-1], lambda parts: ".".join(parts[::-1])),
    values.PATH: _Spelling(values.segments, lambda parts: "/" + "/".join(parts)),
    values.WORDS: _Spelling(values.words, shlex.join),
    values.PRINCIPAL: _Spelling(lambda text: text.split(":", 1), ":".join),
}


class Text:
    """A well-formed value of a type."""

    def __init__(self, problem: Problem, type_: Type) -> None:
        self._problem = problem
        self._type = type_
        self._spelling = _SPELLINGS.get(type_, _ONE_PART)
        self._starts = {_Start(()): TRUE}
        self._held: dict[str, Term] = {}
        self._settled = 0

    @property
    def questions(self) -> int:
        return len(self._starts) + len(self._held)

    def equals(self, text: str) -> Term:
        return self._start(_Start(tuple(self._spelling.split(text)), whole=True))

    def begins(self, text: str) -> Term:
        return self._start(_Start(tuple(self._spelling.split(text))))

    def matches(self, pattern: str) -> Term:
        """As `values.covering` has it."""
        if self._type == values.ACTION and pattern.endswith(".*"):
            stem = pattern[:-2]
        elif self._type == values.HOSTNAME and pattern.startswith("*."):
            stem = pattern[2:]
        else:
            return TRUE if pattern == "*" else self.equals(pattern)
        return self._problem.both(self.begins(stem), self._problem.no(self.equals(stem)))

    def holds(self, pattern: str) -> Term:
        """Some part matches."""
        if self._type == values.PATH and pattern == "*":
            return self._problem.no(self.equals("/"))
        if pattern not in self._held:
            self._held[pattern] = self._problem.variable()
        return self._held[pattern]

    def tie(self, other: "Text", same: Term) -> None:
        """Say what follows for `other` where the two are the same text."""
        problem = self._problem
        for start, term in list(self._starts.items()):
            if start.whole:
                text = self._spelling.join(list(start.parts))
                theirs = other.equals(text) if _is_canonical(other._type, text) else FALSE
                problem.assume(problem.implies(term, problem.apply("=", same, theirs)))
            elif self._type == other._type:
                problem.assume(problem.implies(problem.both(same, term), other._start(start)))
        for pattern, term in list(self._held.items()) if self._type == other._type else ():
            problem.assume(problem.implies(problem.both(same, term), other.holds(pattern)))

    def settle(self) -> None:
        """Say how the questions asked so far bear on each other. What is said stays true as more are asked."""
        if self._settled != self.questions:
            self._settled = self.questions
            for law in chain(self._laws_of_the_tree(), self._laws_of_parts()):
                self._problem.assume(law)

    def value(self, model: Model, filler: str) -> str:
        """A text that answers as the model does. Where any part would do, it is like `filler`."""
        true = (start for start, term in self._starts.items() if term == TRUE or model[term])
        start = max(true, key=lambda start: (start.whole, len(start.parts)))
        if start.whole:
            return self._spelling.join(list(start.parts))
        is_did = self._type == values.PRINCIPAL and start.parts == ("did",)
        filler = self._unused(f"example:{filler}" if is_did else filler)
        held = [
            pattern.replace("*", filler) if self._type == values.PATH else pattern
            for pattern, term in self._held.items()
            if model[term] and not any(self._fits(pattern, part) for part in start.parts)
        ]
        brief = _Start((*start.parts, *held), whole=True)
        strays = any(other.covers(brief) and not other.covers(start) for other in self._starts)
        enough = start.parts and (held or self._type == values.WORDS) and brief not in self._starts
        return self._spelling.join([*start.parts, *([] if enough and not strays else [filler]), *held])

    def _start(self, start: _Start) -> Term:
        if start not in self._starts:
            self._starts[start] = self._problem.variable()
        return self._starts[start]

    def _fits(self, pattern: str, part: str) -> bool:
        return values.segment_matches(pattern, part) if self._type == values.PATH else pattern == part

    def _laws_of_the_tree(self) -> Iterator[Term]:
        children = defaultdict(list)
        above: list[_Start] = []
        for start in sorted(self._starts):
            while above and not above[-1].covers(start):
                above.pop()
            if above:
                children[above[-1]].append(self._starts[start])
                yield self._problem.implies(self._starts[start], self._starts[above[-1]])
            above.append(start)
        for siblings in children.values():
            if len(siblings) > 1:
                yield self._problem.apply("(_ at-most 1)", *siblings)

    def _laws_of_parts(self) -> Iterator[Term]:
        problem = self._problem
        for pattern, term in self._held.items():
            shown = [
                (start.whole, any(self._fits(pattern, part) for part in start.parts), other)
                for start, other in self._starts.items()
            ]
            surely = [other for _, fits, other in shown if fits]
            # NUL is in no path, so what matches a pattern with NUL for its star matches all that it does.
            narrower = (p for p in self._held if self._type == values.PATH and p != pattern)
            surely += [self._held[p] for p in narrower if self._fits(pattern, p.replace("*", "\0"))]
            yield problem.implies(problem.any(surely), term)
            never = problem.any(other for whole, fits, other in shown if whole and not fits)
            yield problem.implies(never, problem.no(term))

    def _unused(self, filler: str) -> str:
        """A part of which no question was asked."""
        used = {part for start in self._starts for part in start.parts}
        spellings = chain([filler], (f"{n}{filler}{n}" for n in range(2, 100)))
        free = (p for p in spellings if p not in used and not any(self._fits(held, p) for held in self._held))
        return next(free, filler)


def _is_canonical(type_: Type, text: str) -> bool:
    try:
        return values.canonical(type_, text) == text
    except Invalid:
        return False
