"""The functions that are not actions. They are pure, but for the two that read the clock.

A docstring is the function's help, and starts with its usage. A `TypeError` or `ValueError` is the user's mistake.
"""

import itertools
import json
import math
import operator
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from node import units
from node.catalogue import guess, plain
from node.lisp.notation import show

MAX_STRING = 1 << 24  # characters that `join` may make

Apply = Callable[..., Awaitable[Any]]
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Builtin:
    name: str
    help: str
    work: Callable[..., Any]
    peeks: bool = False  # its cost does not grow with the size of its arguments


LIBRARY: dict[str, Builtin] = {}


def _builtin(name: str, *, peeks: bool = False) -> Callable[[F], F]:
    def register(work: F) -> F:
        LIBRARY[name] = Builtin(name, work.__doc__ or "", work, peeks)
        return work

    return register


def truth(value: Any) -> bool:
    """False, nil, zero, and whatever is empty are false: a listing with no items too."""
    return bool(value.get("items", value) if isinstance(value, dict) else value)


def kind_of(value: Any) -> str:
    names = {dict: "a record", list: "a list", str: "a string", bool: "a boolean", type(None): "nil"}
    return names.get(type(value), "a number" if isinstance(value, int | float) else "a function")


def _items(value: Any) -> list[Any]:
    """Many actions give their list as the `items` of a record, beside whether it was cut."""
    found = value.get("items") if isinstance(value, dict) else value
    if not isinstance(found, list):
        raise ValueError(f"it needs a list, not {kind_of(value)}")
    return found


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"it needs a string, not {kind_of(value)}")
    return value


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"it needs a number, not {kind_of(value)}")
    if not abs(value) < (1 << 63 if isinstance(value, int) else math.inf):
        raise ValueError("the number is too large")
    return value


@_builtin("list")
def _list(*values: Any) -> list[Any]:
    """(list X...) Make a list."""
    return list(values)


@_builtin("record")
def _record(*pairs: Any) -> dict[str, Any]:
    """(record :KEY VALUE ...) Make a record. A key may be a string too."""
    if len(pairs) % 2:
        raise ValueError("the last key has no value")
    return dict(zip(map(_string, pairs[::2]), pairs[1::2], strict=True))


@_builtin("get", peeks=True)
def _get(value: Any, *path: Any) -> Any:
    """(get X KEY...) Follow fields and positions, which count from 0. (:a X) is short for (get X "a")."""
    for key in path:
        if value is None:
            break
        if isinstance(key, int):
            items = _items(value)
            value = items[key] if -len(items) <= key < len(items) else None
        elif not isinstance(value, dict):
            raise ValueError(f"{kind_of(value)} has no fields")
        elif _string(key) in value:
            value = value[key]
        else:
            known = ", ".join(itertools.islice(value, 30)) or "none"
            raise ValueError(
                f"there is no field `{key[:80]}`. {guess(key, value)}The fields are: {known[:600]}"
            )
    return value


@_builtin("keys")
def _keys(fields: Any) -> list[str]:
    """(keys RECORD) The names of its fields."""
    if not isinstance(fields, dict):
        raise ValueError(f"it needs a record, not {kind_of(fields)}")
    return list(fields)


@_builtin("pick")
def _pick(fields: Any, *keys: Any) -> dict[str, Any]:
    """(pick RECORD KEY...) A record of only those fields."""
    return {_string(key): _get(fields, key) for key in keys}


@_builtin("merge")
def _merge(*records: Any) -> dict[str, Any]:
    """(merge RECORD...) One record with all their fields. The last wins."""
    return {key: each[key] for each in records for key in _keys(each)}


@_builtin("count", peeks=True)
def _count(value: Any) -> int:
    """(count LIST) How many items it has; or characters, of a string."""
    return len(value if isinstance(value, str) else _items(value))


@_builtin("first", peeks=True)
def _first(items: Any) -> Any:
    """(first LIST) Its first item, or nil."""
    return _get(items, 0)


@_builtin("last", peeks=True)
def _last(items: Any) -> Any:
    """(last LIST) Its last item, or nil."""
    return _get(items, -1)


@_builtin("take")
def _take(count: Any, items: Any) -> Any:
    """(take N LIST) Its first N items, or a string's first N characters."""
    return (items if isinstance(items, str) else _items(items))[: int(_number(count))]


@_builtin("drop")
def _drop(count: Any, items: Any) -> Any:
    """(drop N LIST) All but its first N items, or characters."""
    return (items if isinstance(items, str) else _items(items))[int(_number(count)) :]


@_builtin("reverse")
def _reverse(items: Any) -> list[Any]:
    """(reverse LIST) Last first."""
    return _items(items)[::-1]


@_builtin("concat")
def _concat(*lists: Any) -> list[Any]:
    """(concat LIST...) One list of all their items."""
    return [item for each in lists for item in _items(each)]


@_builtin("distinct")
def _distinct(items: Any) -> list[Any]:
    """(distinct LIST) Without repeats."""
    return list({show(item, None): item for item in _items(items)}.values())


@_builtin("map")
async def _map(apply: Apply, function: Any, items: Any) -> list[Any]:
    """(map F LIST) What F gives for each item."""
    return [await apply(function, item) for item in _items(items)]


@_builtin("filter")
async def _filter(apply: Apply, function: Any, items: Any) -> list[Any]:
    """(filter F LIST) The items for which F is true."""
    return [item for item in _items(items) if truth(await apply(function, item))]


@_builtin("reduce")
async def _reduce(apply: Apply, function: Any, value: Any, items: Any) -> Any:
    """(reduce F START LIST) Fold the items into START, from the left."""
    for item in _items(items):
        value = await apply(function, value, item)
    return value


@_builtin("sort-by")
async def _sort_by(apply: Apply, function: Any, items: Any) -> list[Any]:
    """(sort-by F LIST) In the order of what F gives: numbers, or strings."""
    keys = _comparable(await _map(apply, function, items))
    return [item for _, item in sorted(zip(keys, _items(items), strict=True), key=operator.itemgetter(0))]


@_builtin("str")
def _str(*values: Any) -> str:
    """(str X...) One string of them all."""
    return "".join(each if isinstance(each, str) else show(each, None) for each in values)


@_builtin("join")
def _join(between: Any, items: Any) -> str:
    """(join SEPARATOR LIST) One string of its items."""
    if len(_string(between)) * len(_items(items)) > MAX_STRING:
        raise ValueError(f"that would be more than {MAX_STRING:,} characters")
    return str.join(between, map(_str, _items(items)))


@_builtin("split")
def _split(between: Any, text: Any) -> list[str]:
    """(split SEPARATOR STRING) Its parts."""
    return _string(text).split(_string(between))


@_builtin("lower")
def _lower(text: Any) -> str:
    """(lower STRING) In lower case."""
    return _string(text).lower()


@_builtin("contains")
def _contains(whole: Any, part: Any) -> bool:
    """(contains X PART) Whether a string has that text, a list that item, or a record that field."""
    if isinstance(whole, str | dict):
        return _string(part) in whole
    return whole is not None and part in _items(whole)


@_builtin("json")
def _json(value: Any) -> str:
    """(json X) X written as JSON."""
    return json.dumps(value, ensure_ascii=False, default=show)


@_builtin("parse-json")
def _parse_json(text: Any) -> Any:
    """(parse-json STRING) The value that it holds."""
    try:
        return msgspec.json.decode(_string(text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None


@_builtin("ago")
def _ago(when: Any) -> Any:
    """(ago "3d") A moment in the past, as `:since` takes it. A date works too."""
    return plain(units.moment(_string(when), time.time(), past=True))


@_builtin("from-now")
def _from_now(when: Any) -> Any:
    """(from-now "2h") A moment to come, as `:expires` takes it."""
    return plain(units.moment(_string(when), time.time(), past=False))


@_builtin("not", peeks=True)
def _not(value: Any) -> bool:
    """(not X) Whether X is false, nil, zero or empty."""
    return not truth(value)


@_builtin("=")
def _equal(one: Any, other: Any) -> bool:
    """(= A B) Whether they are equal."""
    return bool(one == other)


def _comparable(values: list[Any]) -> list[Any]:
    return values if all(isinstance(each, str) for each in values) else list(map(_number, values))


def _comparison(name: str, holds: Callable[[Any, Any], bool]) -> Builtin:
    def compare(one: Any, other: Any) -> bool:
        return holds(*_comparable([one, other]))

    return Builtin(name, f"({name} A B) Compare two numbers, or two strings.", compare)


def _arithmetic(name: str, combine: Callable[[float, float], float], unit: int) -> Builtin:
    def fold(*numbers: Any) -> float:
        total, *rest = map(_number, numbers if len(numbers) > 1 else (unit, *numbers))
        for number in rest:
            total = _number(combine(total, number))
        return total

    return Builtin(name, f"({name} N...) Arithmetic, from the left.", fold)


LIBRARY |= {
    each.name: each
    for each in (
        _comparison("<", operator.lt),
        _comparison("<=", operator.le),
        _comparison(">", operator.gt),
        _comparison(">=", operator.ge),
        _arithmetic("+", operator.add, 0),
        _arithmetic("-", operator.sub, 0),
        _arithmetic("*", operator.mul, 1),
        _arithmetic("/", operator.truediv, 1),
    )
}
