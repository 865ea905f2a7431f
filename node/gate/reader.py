"""Text to s-expressions, each with its line. The reader gives no word a meaning."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from node.gate.errors import PolicyError

MAX_DEPTH = 32
MAX_TOKEN = 4096  # characters in a word or a string
MAX_DIGITS = 18

# Blanks, a comment, a parenthesis, a string, a word, or a quote that nothing closes: every character is
# part of one, so none is skipped.
_TOKEN = re.compile(r'\s+|;[^\r\n]*|[()]|"(?:[^"\\]++|\\.)*+"|[^\s;()"]+|"', re.DOTALL)


class Word(NamedTuple):
    name: str


class Form(msgspec.Struct, frozen=True):
    """A word, a string, an integer or a list of forms, and the line on which it starts."""

    value: "Word | str | int | list[Form]"
    line: int


def read(text: str, line: int = 1) -> list[Form]:
    """Every form in `text`, which starts on `line`."""
    top: list[Form] = []
    stack = [(top, line)]  # the lists still open, and where each began
    for match in tokens(text):
        token = match[0]
        if token == "(":
            if len(stack) > MAX_DEPTH:
                raise PolicyError(line, f"forms are nested more than {MAX_DEPTH} deep")
            stack.append(([], line))
        elif token == ")":
            if len(stack) == 1:
                raise PolicyError(line, "this `)` closes nothing; remove it, or one before it")
            items, start = stack.pop()
            stack[-1][0].append(Form(items, start))
        elif token[0] != ";" and not token.isspace():
            stack[-1][0].append(Form(_atom(token, line), line))
        line += token.count("\n")
    if len(stack) > 1:
        raise PolicyError(
            stack[1][1], f"the form that starts here is not closed; it lacks {len(stack) - 1} `)`"
        )
    return top


def tokens(text: str) -> Iterator[re.Match[str]]:
    """The pieces of `text`, blanks and comments among them. A lone `"` opens a string that nothing closes."""
    return _TOKEN.finditer(text)


def token_at(text: str, position: int) -> str:
    return next(_TOKEN.finditer(text, position))[0]


def spans(text: str) -> list[tuple[int, int]]:
    """Where each outermost list of a readable text starts and stops."""
    found, opened = [], []
    for token in tokens(text):
        if token[0] == "(":
            opened.append(token.start())
        elif token[0] == ")":
            start = opened.pop()
            if not opened:
                found.append((start, token.end()))
    return found


def quote(text: str) -> str:
    """The string that reads as `text`."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _atom(token: str, line: int) -> Word | str | int:
    if len(token) > MAX_TOKEN:
        raise PolicyError(line, f"a word or string is longer than {MAX_TOKEN} characters")
    if token[0] == '"':
        return _string(token, line)
    if token[0] in "'“”„«‘’":
        raise PolicyError(line, 'write strings between straight double quotes, "like this"')
    digits = token.removeprefix("-")
    if not (digits.isascii() and digits.isdigit()):
        return Word(token)
    if len(digits) > MAX_DIGITS:
        raise PolicyError(line, f"a number has more than {MAX_DIGITS} digits")
    return int(token)


def _string(token: str, line: int) -> str:
    if token == '"':
        raise PolicyError(line, 'a string is not closed; a `"` is missing here or above')
    pieces = [piece.split('\\"') for piece in token[1:-1].split("\\\\")]
    if any("\\" in part for piece in pieces for part in piece):
        raise PolicyError(line, 'in a string, a backslash may only come before `"` or another backslash')
    return "\\".join('"'.join(piece) for piece in pieces)
