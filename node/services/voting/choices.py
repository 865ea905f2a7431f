"""From what a voter types to a ballot's grades, and back to words."""

import re
from collections.abc import Sequence
from itertools import groupby

from governance.events import Motion
from node import names
from node.errors import BadInput
from node.units import counted

_ANSWERS = {"yes": 1, "y": 1, "no": -1, "n": -1, "abstain": 0}
_STATUS_QUO = ("0", "none", "status quo", "status-quo")


def grades(motion: Motion, typed: Sequence[str]) -> tuple[int, ...]:
    words = [word for word in map(names.fold, typed) if word]
    if motion.method == "yes-no":
        if len(words) != 1 or words[0] not in _ANSWERS:
            raise BadInput("This is a yes-no question.", "Vote yes, no or abstain.", code="bad_choice")
        return (_ANSWERS[words[0]],)
    if words == ["abstain"] and not _places(motion, "abstain"):
        return (0,) * len(motion.options)
    if "=" in words:  # a shell has split `1 = 3`
        words = "\n".join(words).replace("\n=\n", "=").split("\n")
    tiers = [tier for word in words for tier in _tiers(motion, word)]
    named = [place for tier in tiers for place in tier]
    if not named or len(set(named)) < len(named):
        raise _bad(motion, "Name each option at most once." if named else "Name at least one option.")
    if named == [None]:
        return (-1,) * len(motion.options)
    if motion.method == "approval":
        if None in named:
            raise _bad(motion, "`none` cannot go with options that you approve.")
        return tuple(int(place in named) for place in range(len(motion.options)))
    line = next((number for number, tier in enumerate(tiers) if None in tier), None)
    level = {
        place: (len(tiers) if line is None else line) - n for n, tier in enumerate(tiers) for place in tier
    }
    rest = 0 if line is None else line - len(tiers)
    return tuple(level.get(place, rest) for place in range(len(motion.options)))


def checked(motion: Motion, given: Sequence[int]) -> tuple[int, ...]:
    """Grades that were given as numbers: only such as words could have given."""
    count = len(motion.choices)
    if motion.method == "approval":
        sound, rule = set(given) <= {0, 1} or set(given) == {-1}, "Each is 1 or 0; or all are -1, for none."
    else:
        sound, rule = all(abs(grade) <= count for grade in given), f"Each is from -{count} to {count}."
    if len(given) != count or not sound:
        raise BadInput(f"That ballot needs {counted(count, 'grade')}.", rule, code="bad_choice")
    return tuple(given)


def _places(motion: Motion, word: str) -> list[int]:
    return [place for place, option in enumerate(motion.options) if names.fold(option) == word]


def _tiers(motion: Motion, word: str) -> list[list[int | None]]:
    """One word may be an option's whole text, or several options: `2,1=3`, `2>1` or `2 1`."""
    if _places(motion, word):
        return [[_option(motion, word)]]
    word = re.sub(" ?= ?", "=", word)
    parts = re.split("[ ,>]" if re.fullmatch("[#0-9=,> ]+", word) else "[,>]", word)
    return [[_option(motion, each.strip()) for each in part.split("=")] for part in parts if part.strip()]


def _option(motion: Motion, word: str) -> int | None:
    """None is the status quo. A number is the option's place, unless that would be in doubt."""
    meant: set[int | None] = set(_places(motion, word))
    if re.fullmatch("[0-9]{1,2}", word) and 1 <= int(word) <= len(motion.options):
        meant.add(int(word) - 1)
    if re.fullmatch("#[0-9]{1,2}", word) and 1 <= int(word[1:]) <= len(motion.options):
        meant = {int(word[1:]) - 1}
    if not meant and word in _STATUS_QUO:
        return None
    if not meant and word and not word.isdigit():
        meant = {place for place, option in enumerate(motion.options) if names.fold(option).startswith(word)}
    if len(meant) > 1:
        raise _bad(motion, f"{word[:70]!r} could be more than one option; '#2' always means the second.")
    if not meant:
        raise _bad(motion, f"There is no option {word[:70]!r}.")
    return meant.pop()


def _bad(motion: Motion, message: str) -> BadInput:
    listed = ", ".join(f"{number} {option}" for number, option in enumerate(motion.options, 1))
    return BadInput(message, f"The options are: {listed}.", code="bad_choice")


def words(motion: Motion, given: Sequence[int]) -> str:
    if not any(given):
        return "abstain"
    if motion.method == "yes-no":
        return "yes" if given[0] > 0 else "no"
    graded = list(zip(given, motion.options, strict=True))
    if motion.method == "approval" or set(given) == {-1}:
        return ", ".join(option for grade, option in graded if grade > 0) or "none"
    shown = [*graded, (0, "status quo")] if min(given) < 0 else [each for each in graded if each[0]]
    tiers = groupby(sorted(shown, key=lambda each: -each[0]), key=lambda each: each[0])
    return " > ".join(" = ".join(option for _, option in tier) for _, tier in tiers)
