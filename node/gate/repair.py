"""The first tier of repair: make malformed forms readable, by rule and with no model.

Parentheses inside strings and comments are left alone. Nothing is dropped but a `)` that closes nothing:
whatever else is in the way becomes a comment, and every change leaves a mark. A readable form is not
thereby the one that was meant. `(and A B` may have been cut off before a third test, so closing it can widen it.
"""

import re
from typing import Literal

import msgspec

from node.gate.errors import PolicyError
from node.gate.reader import read, token_at, tokens

MAX_TEXT = 65_536  # characters

_Kind = Literal["closed-form", "closed-string", "extra-parenthesis", "quotes", "commented-out"]
_RULES = ("boundary", "permit", "forbid")
_OPTIONS = (":when", ":require", ":conjecture", ":hint", ":spares-owner")
_STATEMENT = re.compile(r"\((?:boundary|permit|forbid|declare|role|group|relation)\s")
_CURLY = re.compile(r'[“„”]([^“”"\\\n]*)[”“"]')
_FENCE = re.compile(r"```[a-z]*")
_PROSE = re.compile(r"(?:(?!\((?:[a-z][\w.-]*\s+[:\w\"(]))[^\n])+")  # up to the line's end, or to a form


class Mark(msgspec.Struct, frozen=True):
    """One change, and the line of the original at which it was made."""

    kind: _Kind
    line: int
    note: str


class Repaired(msgspec.Struct, frozen=True):
    text: str
    marks: tuple[Mark, ...]
    diagnostics: tuple[str, ...]  # each mark in words, and last whatever is still wrong
    readable: bool

    @property
    def may_widen(self) -> bool:
        """Whether the repair had to guess where something ends, or whether it was meant."""
        return any(mark.kind != "quotes" for mark in self.marks)


def repair(text: str) -> Repaired:
    """Well-formed text comes back unchanged, with no marks. This never raises."""
    if len(text) > MAX_TEXT:
        return Repaired(text, (), (f"line 1: only {MAX_TEXT:,} characters can be repaired",), readable=False)
    mending = _Mending(text)
    mended, marks = "".join(mending.pieces), tuple(mending.marks)
    said = tuple(f"line {mark.line}: {mark.note}" for mark in marks)
    try:
        read(mended)
    except PolicyError as error:
        return Repaired(mended, marks, (*said, f"{error} (not repaired)"), readable=False)
    return Repaired(mended, marks, said, readable=True)


class _Mending:
    """One pass over a text. `pieces` is the result."""

    def __init__(self, text: str) -> None:
        self.pieces: list[str] = []
        self.marks: list[Mark] = []
        self._text = text
        self._line = 1
        self._depth = 0
        self._in_rule = False
        self._last: int | None = None  # the last piece that is neither blank nor comment
        self._balance = self._surplus()
        position = 0
        while position < len(text):
            taken = self._take(position)
            self._line += taken.count("\n")
            position += len(taken)
        self._close(0, "at the end; it may have been cut off, and what is missing may have narrowed it")

    def _surplus(self) -> int:
        """How many more `(` than `)` the text has."""
        found = [token[0] for token in tokens(self._text)]
        return found.count("(") - found.count(")")

    def _take(self, position: int) -> str:
        """Deal with what starts here, and give the text that this used up."""
        token = token_at(self._text, position)
        if token.isspace() or token[0] == ";":
            self.pieces.append(token)
        elif found := _FENCE.match(self._text, position):
            return self._comment(found[0])
        elif token in ("(", ")"):
            self._parenthesis(token, position)
        elif token in _OPTIONS:
            self._option(token)
        elif not self._depth and (found := _PROSE.match(self._text, position)):
            return self._comment(found[0])
        elif found := _CURLY.match(self._text, position):
            self._mark("quotes", "straightened curly quotes")
            self._keep(f'"{found[1]}"')
            return found[0]
        elif token == '"':
            return self._open_string(self._text[position:])
        else:
            self._keep(token)
        return token

    def _parenthesis(self, token: str, position: int) -> None:
        if token == "(":
            if self._balance > 0 and _STATEMENT.match(self._text, position):
                self._close(0, "before the next form")
            if not self._depth:
                self._in_rule = self._text.startswith(_RULES, position + 1)
            self._depth += 1
            self._keep(token)
        elif self._depth:
            self._depth -= 1
            self._keep(token)
        else:
            self._balance += 1
            self._mark("extra-parenthesis", "removed a `)` that closes nothing")
            self.pieces.append(" " * (self._text[position + 1 : position + 2].strip() not in ("", ")")))

    def _option(self, token: str) -> None:
        """A rule's options stand directly inside it, which shows where a test ends."""
        if self._in_rule and self._balance > 0:
            self._close(1, f"before `{token}`")
        if self._in_rule and not self._depth and self._last is not None and self.pieces[self._last] == ")":
            self.pieces[self._last], self._depth = " " * (self._last == len(self.pieces) - 1), 1
            self._balance += 1
            self._mark("extra-parenthesis", f"removed the `)` that ended the rule before its `{token}`")
        self._keep(token)

    def _open_string(self, rest: str) -> str:
        body = rest.rstrip()
        dangling = (len(body) - len(body.rstrip("\\"))) % 2
        self._mark("closed-string", 'closed a string at the end; it was cut off, or a `"` is missing above')
        self._keep(body + "\\" * dangling + '"')
        return rest

    def _comment(self, text: str) -> str:
        self._mark("commented-out", f"made a comment of text that is no form: {text.strip()[:60]}")
        self.pieces.append("; " + text.replace("\r", " ").rstrip() + "\n")
        return text

    def _close(self, depth: int, where: str) -> None:
        if (missing := self._depth - depth) > 0 and self._last is not None:
            self.pieces[self._last] += ")" * missing
            self._depth, self._balance = depth, self._balance - missing
            self._mark("closed-form", f"added {missing} `)` {where}")

    def _keep(self, piece: str) -> None:
        self._last = len(self.pieces)
        self.pieces.append(piece)

    def _mark(self, kind: _Kind, note: str) -> None:
        self.marks.append(Mark(kind, self._line, note))
