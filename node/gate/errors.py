"""A policy can be wrong when it is read, and a request when it is judged."""

from collections.abc import Iterable

from dag.errors import Invalid


class PolicyError(Invalid):
    """The policy cannot be used. `line` counts from 1."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


class FactError(Invalid):
    """A request lacks something that the policy reads. The message names the fact, never its value."""


def unknown(line: int, what: str, word: str, known: Iterable[str]) -> PolicyError:
    """The error for a word that is not among those known, naming the one that was probably meant."""
    import difflib  # only a broken policy pays for this import

    word, names = word[:80], {name.lower(): name for name in sorted(known)}
    if close := difflib.get_close_matches(word.lower(), names, n=1):
        advice = f"did you mean `{names[close[0]]}`?"
    elif names:
        advice = "known: " + ", ".join(list(names.values())[:20])
    else:
        advice = "the policy declares none"
    return PolicyError(line, f"unknown {what} `{word}`; {advice}")
