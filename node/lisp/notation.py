"""Text to forms, and values back to text that evaluates to them.

The tokens are the gate's, so its repair works here too. Strings and numbers are JSON's, since the values are.
"""

import json
import math
import re
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

from node.errors import BadInput
from node.gate.reader import MAX_DEPTH, MAX_DIGITS, tokens

MAX_TEXT = 1 << 20  # characters
WIDTH = 100  # columns

_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_BARE_KEY = re.compile(r"[A-Za-z0-9_.-]+")
_CONSTANTS = {"true": True, "false": False, "nil": None, "null": None}


class Malformed(BadInput):
    """The text cannot be read, so none of it was run."""

    code = "bad_form"


class Name(Struct, frozen=True):
    text: str


class Keyword(Struct, frozen=True):
    """`:who`. It names an argument or a field; as a function, it gets that field."""

    text: str


Form: TypeAlias = "Name | Keyword | str | int | float | bool | list[Form] | None"


def read(text: str) -> list[Form]:
    if len(text) > MAX_TEXT:
        raise BadInput(f"That is more than {MAX_TEXT:,} characters.", "Send it in parts.", code="too_large")
    stack: list[list[Form]] = [[]]
    for token in tokens(text):
        try:
            _take(token[0], stack)
        except ValueError as error:
            line = text.count("\n", 0, token.start()) + 1
            raise Malformed(f"Line {line}: {error}.", "Nothing was run.") from None
    if len(stack) > 1:
        raise Malformed(f"The last form lacks {len(stack) - 1} `)`.", "Nothing was run.")
    return stack[0]


class Opened(NamedTuple):
    """What the text so far has left open, which tells a reader of lines when to wait for more."""

    forms: int = 0
    string: bool = False

    def after(self, lines: str) -> "Opened":
        forms = self.forms
        for token in tokens('"' * self.string + lines):
            if token[0] == '"':
                return Opened(forms, string=True)
            forms = max(0, forms + (token[0] == "(") - (token[0] == ")"))
        return Opened(forms)

    def __bool__(self) -> bool:
        return self.string or self.forms > 0


def _take(token: str, stack: list[list[Form]]) -> None:
    if token == "(":
        if len(stack) > MAX_DEPTH:
            raise ValueError(f"forms are nested more than {MAX_DEPTH} deep")
        stack.append([])
    elif token == ")":
        if len(stack) == 1:
            raise ValueError("a `)` closes nothing")
        closed = stack.pop()
        stack[-1].append(closed)
    elif token[0] != ";" and not token.isspace():
        stack[-1].append(_atom(token))


def _atom(token: str) -> Form:
    if token[0] == '"':
        return _string(token)
    if token[0] in "'“”„«‘’`[{":
        raise ValueError('write a string "like this", a list as (list 1 2), and a record as (record :a 1)')
    if number := _NUMBER.fullmatch(token):
        whole = not any(number.groups())
        if len(token.lstrip("-")) > MAX_DIGITS if whole else not math.isfinite(float(token)):
            raise ValueError("a number is too large")
        return int(token) if whole else float(token)
    if token[0] == ":" and token[1:]:
        return Keyword(token[1:])
    return _CONSTANTS.get(token, Name(token))


def _string(token: str) -> str:
    if token == '"':
        raise ValueError("a string is not closed")
    try:
        text: str = json.loads(token, strict=False)
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("a string is not valid Unicode") from None
    except ValueError:
        raise ValueError(
            r"a string's escapes are \" \\ \n \t and \uXXXX; double any other backslash"
        ) from None
    return text


def show(value: Any, width: int | None = WIDTH) -> str:
    """On one line if `width` is None or it fits, and otherwise an item or a field to a line."""
    return _shown(value, 0, width)


def _shown(value: Any, column: int, width: int | None) -> str:
    if isinstance(value, list):
        opening, parts = "(list ", [("", each) for each in value]
    elif isinstance(value, dict):
        opening, parts = "(record ", [(f"{_key(key)} ", each) for key, each in value.items()]
    elif isinstance(value, str | int | float):
        return json.dumps(value, ensure_ascii=False)
    else:
        return "nil" if value is None else f"#<function {value.name}>"
    line = (opening + " ".join(label + _shown(each, 0, None) for label, each in parts)).rstrip() + ")"
    if width is None or column + len(line) <= width or not parts:
        return line
    column += len(opening)
    lines = (label + _shown(each, column + len(label), width) for label, each in parts)
    return opening + ("\n" + " " * column).join(lines) + ")"


def _key(key: str) -> str:
    return f":{key}" if _BARE_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False)
