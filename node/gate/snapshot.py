"""What the gate knows beyond the policy's text: envelopes, roles and relations that the owner has approved."""

import re
from collections.abc import Mapping
from typing import Literal

import msgspec

from node.gate.errors import FactError
from node.gate.request import Decision, Value

PARAMETER = "param."  # starts the name of a fact that gives a model's parameter

_NUMBER = re.compile(r"[+-]?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40})(?:[eE][+-]?[0-9]{1,4})?")
_HINT = "Stay inside the envelope; `passepartout gate snapshot` shows it."


class Range(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Both ends are included, and either may be absent. Numbers are decimal text, compared exactly."""

    low: str | None = None
    high: str | None = None

    def __post_init__(self) -> None:
        ends = [end for end in (self.low, self.high) if end is not None]
        if not ends or not all(map(_NUMBER.fullmatch, ends)) or not _ascending(ends):
            raise ValueError("a range has a low end, a high end or both, as decimal numbers in that order")

    def holds(self, number: str) -> bool:
        return _ascending([text for text in (self.low, number, self.high) if text is not None])

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"at most {self.high}" if self.low is None else f"at least {self.low}"
        return f"from {self.low} to {self.high}"


Envelopes = dict[str, dict[str, Range]]  # by model, then by parameter


class Snapshot(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    envelopes: Envelopes = {}
    roles: dict[str, tuple[str, ...]] = {}  # by principal; only those that the policy declares count
    relations: dict[str, dict[str, tuple[str, ...]]] = {}  # by name: what each thing links to
    v: Literal[1] = 1


def facts_read(envelopes: Envelopes) -> set[str]:
    """Every fact that `outside` may look at."""
    parameters = {PARAMETER + name for ranges in envelopes.values() for name in ranges}
    return {"model", *parameters} if envelopes else set()


def outside(envelopes: Envelopes, facts: Mapping[str, Value]) -> Decision | None:
    """The denial, if the request uses a model that has an envelope and does not show that it stays inside."""
    if not isinstance(model := facts.get("model"), str):
        if "model" in facts:
            raise FactError("the fact `model` is malformed: it must be of type str")
        return None
    for name, allowed in envelopes.get(model, {}).items():
        given = str(facts.get(PARAMETER + name))
        if not (stated := _NUMBER.fullmatch(given)) or not allowed.holds(given):
            fault = "" if stated else ", and the action gives no number for it"
            reason = f"The model `{model}` holds only where `{name}` is {allowed}{fault}."
            return Decision(False, "envelope", "", f"{model}:{name}", reason, _HINT)
    return None


def _ascending(texts: list[str]) -> bool:
    from decimal import Decimal

    numbers = [Decimal(text) for text in texts]
    return numbers == sorted(numbers)
