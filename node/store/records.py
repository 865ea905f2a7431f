"""What makes content a record, and which records a `--where` selects.

A record is content that reads as JSON, within the limits below. It is stored byte for byte, so a byte order mark
or CRLF stays in it, and is passed over only when it is read.
"""

import contextlib
import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

from node.errors import BadInput

MAX_RECORD = 1 << 20  # bytes
MAX_NESTING = 64
MAX_CONDITIONS = 32
MAX_CONDITION = 4_096  # characters

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,4})?")
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "null": None, "none": None}


class NotARecord(ValueError):
    """Its text completes "It is no record, since ..."."""


def text_of(data: bytes) -> str:
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def parse(data: bytes) -> Any:
    if len(data) > MAX_RECORD:
        raise NotARecord(f"it is larger than {MAX_RECORD >> 20} MiB")
    try:
        text = text_of(data)
        value = msgspec.json.decode(text)
        if text.count("[") + text.count("{") > MAX_NESTING:
            _descend(value, MAX_NESTING)
    except UnicodeDecodeError as error:
        raise NotARecord(f"it is not UTF-8 text (at byte {error.start})") from None
    except RecursionError:
        raise NotARecord(f"it is nested more than {MAX_NESTING} deep") from None
    except msgspec.DecodeError as error:
        raise NotARecord(f"it is not JSON ({_fault(text, str(error))})") from None
    return value


def is_record(data: bytes) -> bool:
    try:
        parse(data)
    except NotARecord:
        return False
    return True


def _descend(value: Any, room: int) -> None:
    if isinstance(value, dict | list):
        if not room:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            _descend(inner, room - 1)


def _fault(text: str, complaint: str) -> str:
    """The parser's words, with a line in place of its offset."""
    if found := re.fullmatch(r"JSON is malformed: (.*) \(byte ([0-9]+)\)", complaint):
        line = text.encode()[: int(found[2])].count(b"\n") + 1
        return f"line {line}: {found[1]}"
    return ("it ends too soon" if text.strip() else "it is empty") if "truncated" in complaint else complaint


class Condition:
    """`KEY=VALUE`, as typed.

    KEY is dotted, and passes through a list by an index or by any of its items. VALUE matches the same text, or
    the number, truth value or null that it spells; in double quotes it matches only text.
    """

    def __init__(self, typed: str) -> None:
        key, equals, value = (part.strip() for part in _composed(typed).partition("="))
        if not (key and equals) or key[-1] in "!<>" or len(typed) > MAX_CONDITION:
            hint = "Write it like --where done=true or --where author.name=Ada. Only equality can be asked."
            raise BadInput(f"{typed[:80]!r} is not a condition.", hint, code="bad_where")
        is_quoted = len(value) > 1 and value[0] == value[-1] == '"'
        self._key = key
        self._text = value[1:-1] if is_quoted else value
        self._word = _WORDS.get(value.lower(), ...)
        self._number = None
        if _NUMBER.fullmatch(value.lower()):
            with contextlib.suppress(InvalidOperation):
                self._number = Decimal(value)

    def holds(self, record: Any) -> bool:
        return any(map(self._is_meant, _at(record, self._key)))

    def _is_meant(self, value: Any) -> bool:
        if isinstance(value, list):
            return any(map(self._is_meant, value))
        if isinstance(value, str):
            return _composed(value) == self._text
        if value is None or isinstance(value, bool):
            return value is self._word
        return isinstance(value, int | float) and Decimal(repr(value)) == self._number


def conditions(typed: list[str]) -> list[Condition]:
    if len(typed) > MAX_CONDITIONS:
        raise BadInput(f"There are more than {MAX_CONDITIONS} conditions.", "Give fewer.", code="bad_where")
    return [Condition(each) for each in typed]


def _at(value: Any, key: str) -> Iterator[Any]:
    """Every value that a dotted key leads to. A member's own name may hold dots."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if key == (name := _composed(name)):
                yield inner
            elif key.startswith(name + "."):
                yield from _at(inner, key[len(name) + 1 :])
    elif isinstance(value, list):
        first, _, rest = key.partition(".")
        if first.isascii() and first.isdigit():
            for inner in value[int(first) : int(first) + 1]:
                yield from _at(inner, rest) if rest else [inner]
        else:
            for inner in value:
                yield from _at(inner, key)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
