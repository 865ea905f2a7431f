"""`?who works-on ?team, ?team part-of "Web shop"`: clauses of three terms, joined on their variables."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from node.actions import Listing, listing
from node.context import Task
from node.errors import BadInput
from node.services.memex.facts import Fact, FindFacts, Match
from node.services.memex.facts.drawing import Assertions, drawing
from node.services.memex.facts.tables import predicate_of

MAX_CLAUSES = 6
MAX_PARTIAL = 200_000  # matches of all clauses but the last

_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*)"|(,)|([^\s",]+)|(")', re.S)
_HINT = "Write SUBJECT PREDICATE OBJECT, like '?who works-on \"Web shop\"', with commas between clauses."


class Term(NamedTuple):
    """Text in which case does not matter. `pieces` are what lies between its stars."""

    pieces: tuple[str, ...] = ("", "")
    variable: str | None = None

    def fits(self, text: str) -> bool:
        text = text.casefold()
        if len(self.pieces) == 1:
            return text == self.pieces[0]
        first, *middle, last = self.pieces
        done = len(first)
        for piece in middle:
            if (found := text.find(piece, done)) < 0:
                return False
            done = found + len(piece)
        return text.startswith(first) and text.endswith(last, done)


Clause = Sequence[Term]  # a triple; or any other number of words, each to be found somewhere in the fact


async def find(task: Task, action: FindFacts) -> Listing[Match]:
    clauses = parse(action.pattern)

    def work(assertions: Assertions) -> Listing[Match]:
        return listing(solve(clauses, assertions.of), action.limit)

    return await drawing(task, work)


def parse(pattern: str) -> list[Clause]:
    clauses: list[list[Term]] = [[]]
    for found in _TOKEN.finditer(pattern):
        quoted, comma, word, stray = found.groups()
        if stray:
            raise BadInput("A quote in the pattern is not closed.", _HINT, code="bad_pattern")
        if comma:
            clauses.append([])
        elif word and word.startswith("?"):
            clauses[-1].append(Term(variable=word[1:] or None))
        else:
            pieces = word.split("*") if word else [re.sub(r"\\(.)", r"\1", quoted)]
            clauses[-1].append(Term(tuple(map(str.casefold, pieces))))
    if len(clauses) > MAX_CLAUSES:
        raise BadInput(f"A pattern has at most {MAX_CLAUSES} clauses.", _HINT, code="bad_pattern")
    return list(map(_clause, clauses))


def _clause(terms: list[Term]) -> Clause:
    if len(terms) == 3:
        subject, predicate, thing = terms
        return [subject, predicate._replace(pieces=tuple(map(predicate_of, predicate.pieces))), thing]
    if not terms or any(term.variable for term in terms):
        raise BadInput(
            "A clause is empty, or has variables and is not three terms.", _HINT, code="bad_pattern"
        )
    return [Term(("", *term.pieces, "")) for term in terms]


def solve(
    clauses: Sequence[Clause], facts_of: Callable[[Callable[[str], bool]], list[Fact]]
) -> Iterator[Match]:
    matches = iter([Match({}, [])])
    for clause in clauses:
        if len(partial := list(islice(matches, MAX_PARTIAL + 1))) > MAX_PARTIAL:
            hint = "Put the narrowest clause first, and let each share a variable with an earlier one."
            raise BadInput(f"The first clauses match more than {MAX_PARTIAL:,} ways.", hint, code="too_large")
        predicate = clause[1] if len(clause) == 3 else Term()
        matches = _joined(partial, clause, facts_of(predicate.fits) if partial else [])
    return matches


def _joined(partial: list[Match], clause: Clause, facts: list[Fact]) -> Iterator[Match]:
    shared = [term.variable for term in clause if partial and term.variable in partial[0].values]
    fitting: dict[tuple[str, ...], list[tuple[dict[str, str], Fact]]] = defaultdict(list)
    for fact in facts:
        if (values := _bound(clause, fact)) is not None:
            fitting[tuple(values[name].casefold() for name in shared if name)].append((values, fact))
    for match in partial:
        for values, fact in fitting.get(tuple(match.values[name].casefold() for name in shared if name), ()):
            yield Match(values | match.values, [*match.facts, fact])


def _bound(clause: Clause, fact: Fact) -> dict[str, str] | None:
    parts = fact.subject, fact.predicate, fact.object
    if len(clause) != len(parts):
        return {} if all(any(map(term.fits, parts)) for term in clause) else None
    values: dict[str, str] = {}
    for term, text in zip(clause, parts, strict=True):
        if term.variable:
            if values.setdefault(term.variable, text).casefold() != text.casefold():
                return None
        elif not term.fits(text):
            return None
    return values
