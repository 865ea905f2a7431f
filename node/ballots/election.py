"""What each reader makes, and the limits that they share."""

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from governance import tally
from node.errors import BadInput
from node.tables import folded

MAX_OPTIONS = 128
MAX_GRADES = 20_000_000  # ballots times options
MAX_WEIGHT = 10**12  # of one ballot

STATUS_QUO = "status quo"  # an option of this name is that, unless another is named


class Election(NamedTuple):
    question: tally.Question
    members: int
    weights: dict[str, int]
    ballots: dict[str, tuple[int, ...]]
    notes: Sequence[str] = ()  # how the file was read, where a user might have meant something else

    def counted(self) -> tally.Count:
        cast = [self.ballots[voter] for voter in self.weights]
        return tally.count_weighted(self.question, self.members, self.weights, cast)


class Ranked(NamedTuple):
    voter: str
    weight: int
    places: dict[int, int]  # by the option's index; lower is better, and those left out come last


class Rankings(NamedTuple):
    options: list[str]
    ballots: list[Ranked]
    notes: Sequence[str] = ()

    def election(self, status_quo: str | None) -> Election:
        if not self.ballots:
            raise BadInput("The file has no ballots.", "Add a line for each, below the options.")
        check_size(len(self.options), len(self.ballots))
        names = [*map(folded, self.options)]
        if status_quo is not None and folded(status_quo) not in names:
            raise BadInput(f"No option is called {quoted(status_quo)}.", f"They are {listed(self.options)}.")
        zero = names.index(name) if (name := folded(status_quo or STATUS_QUO)) in names else None
        others = [index for index in range(len(names)) if index != zero]
        check_size(len(others), len(self.ballots))

        grades = {}
        for voter, _, places in self.ballots:
            last = max(places.values(), default=0) + 1
            level = last if zero is None else places.get(zero, last)
            grades[voter] = tuple([level - places.get(index, last) for index in others])
        weights = {ballot.voter: ballot.weight for ballot in self.ballots}
        options = tuple(self.options[index] for index in others)
        question = tally.Question("ranked", options, status_quo=zero is not None)
        return Election(question, sum(weights.values()), weights, grades, self.notes)


def check_size(options: int, ballots: int) -> None:
    if not options:
        raise BadInput("There is no option to vote for.", "Name at least one, besides the status quo.")
    if options > MAX_OPTIONS or options * ballots > MAX_GRADES:
        limits = f"A count takes {MAX_OPTIONS} options, and {MAX_GRADES} ballots times options."
        raise BadInput(f"{ballots} ballots of {options} options are too many.", limits, code="too_large")


def share(text: str, what: str) -> Fraction:
    """From none to all."""
    if re.fullmatch(r"[0-9]{1,6}(/[1-9][0-9]{0,5}|(\.[0-9]{1,6})?%?)", written := text.replace(" ", "")):
        found = Fraction(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
        if found <= 1:
            return found
    raise BadInput(f"The {what} cannot be {quoted(text)}.", "Write it like 2/3 or 60%.")


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names[:12])) + (" and others" if names[12:] else "")
