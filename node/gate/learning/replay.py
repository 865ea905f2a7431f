"""What a change of policy would have done to the requests of the past."""

from collections.abc import Iterable
from typing import NamedTuple

from node.gate.layers import decide
from node.gate.policy import Policy
from node.gate.request import Decision, Request

ANSWERED = ("oracle", "approval")  # the layers at which someone was asked
MAX_SHOWN = 200  # characters of a request


class Past(NamedTuple):
    """A request that was given the same answer, by the same layer, `times` times."""

    request: Request
    permit: bool
    layer: str
    times: int = 1


class Changes(NamedTuple):
    denied: list[Past]  # were let through, and would not be
    permitted: list[Past]  # the reverse
    settled: list[Past]  # the same answer, but from a rule, with nobody asked


def replay(log: Iterable[Past], old: Policy, new: Policy) -> Changes:
    """Where `old` leaves a request open, the answer that the oracle or the owner gave stands in for it."""
    changes = Changes([], [], [])
    for past in log:
        before, after = (ruling(decide(past.request, policy)) for policy in (old, new))
        if before != after:
            was, would = (past.permit if answer is None else answer for answer in (before, after))
            (changes.settled if was == would else changes.permitted if would else changes.denied).append(past)
    return changes


def ruling(decision: Decision) -> bool | None:
    """Whether the rules permit, or None if they leave it to the oracle and the owner."""
    return None if decision.layer == "default" else decision.permit


def describe(request: Request) -> str:
    """The request in a line, for people."""
    facts = request.facts
    main = next((str(facts[name]) for name in ("command", "file", "host") if name in facts), None)
    rest = " ".join(f"{name}={value}" for name, value in sorted(facts.items()) if name != "effect")
    line = f"{request.principal} {request.action} {main or rest}".strip()
    return line if len(line) <= MAX_SHOWN else line[: MAX_SHOWN - 1] + "…"
