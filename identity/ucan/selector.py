"""Selectors: the jq-like paths by which a policy reaches into an invocation's arguments.

Steps apply from left to right. A key that a map lacks gives null; any other miss fails the whole selector,
unless that very step is marked `?`, when it gives null too. After `[]`, the steps apply to each member.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from identity.ucan.errors import Malformed

MAX_STEPS = 32

_NUMBER = r"-?[0-9]{1,16}"
_STEP = re.compile(
    rf"""(?: \.(?P<name>[^\W\d]\w*)
          | \.?\[ (?: (?P<quoted>"(?:[^"\\]|\\.)*") | (?P<index>{_NUMBER})
                    | (?P<slice>{_NUMBER}:(?:{_NUMBER})?|:{_NUMBER}) | ) \]
         ) (?P<optional>\?*)""",
    re.VERBOSE,
)


class Unresolved(Exception):
    """There is no value at a selector."""


class Step(NamedTuple):
    key: str | int | slice | None  # None for every member
    optional: bool


def parse(text: object) -> tuple[Step, ...]:
    if not isinstance(text, str) or not text.startswith("."):
        raise Malformed("a selector is text that starts with a dot")
    steps: list[Step] = []
    at = 0
    while not re.fullmatch(r"(\.\?*)?", text[at:]):
        if not (found := _STEP.match(text, at)) or len(steps) == MAX_STEPS:
            raise Malformed(f"a selector cannot be read at character {at + 1}, or has over {MAX_STEPS} steps")
        steps.append(Step(_key(found), bool(found["optional"])))
        at = found.end()
    return tuple(steps)


def _key(found: re.Match[str]) -> str | int | slice | None:
    if found["quoted"]:
        try:
            return str(json.loads(found["quoted"]))
        except ValueError:
            raise Malformed("a selector holds a badly quoted key") from None
    if found["slice"]:
        return slice(*(int(end) if end else None for end in found["slice"].split(":")))
    return int(found["index"]) if found["index"] else found["name"]


def members(value: Any) -> list[Any]:
    """What a quantifier, or `[]`, ranges over."""
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list):
        return value
    raise Unresolved


def select(steps: tuple[Step, ...], value: Any, spend: Callable[[int], None] = lambda work: None) -> Any:
    """Raises `Unresolved`. `spend` is told of the work as it is done."""
    values, spread = [value], False
    for step in steps:
        found: list[Any] = []
        for each in values:
            try:
                found += _apply(step.key, each)
            except Unresolved:
                if not step.optional:
                    raise
                found.append(None)
            else:
                spread |= step.key is None
            spend(1 + (len(found[-1] or ()) if isinstance(step.key, slice) else 0))
        spend(len(found))
        values = found
    return values if spread else values[0]


def _apply(key: str | int | slice | None, value: Any) -> list[Any]:
    if key is None:
        return members(list(value) if isinstance(value, bytes) else value)
    if isinstance(key, str):
        if isinstance(value, dict):
            return [value.get(key)]
    elif isinstance(value, list | bytes) and (isinstance(key, slice) or -len(value) <= key < len(value)):
        return [value[key]]
    raise Unresolved
