"""Anybody's text, written so that neither Org nor Emacs takes any of it for structure or for code.

A body becomes fixed-width lines, in which Org sees no markup. Where that cannot be done, a zero-width space, which
is Org's own escape, breaks up whatever would be markup.
"""

import re

ESCAPE = "\u200b"

_CONTROLS = re.compile("[\0-\b\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufeff]")
# Emacs finds these by searching, so they act even on a fixed-width line.
_ANYWHERE = (
    r"local(?= variables:)|-(?=\*-)"  # file variables
    r"|%(?=%\()|<(?=\d{4}-\d\d-\d\d)|<(?=<)"  # the agenda's expressions and dates; targets
    r"|\[(?=\[)|(?<![a-z0-9])(?:id|file(?:\+sys|\+emacs)?|elisp|shell)(?=:\S)"  # links
)
_IN_BODY = re.compile(_ANYWHERE, re.I)
_IN_LINE = re.compile(
    _ANYWHERE + r"|\{(?=\{\{)|(?<![a-z0-9])(?:src|call)(?=_\S)|@(?=@)|\A(?=:)|\[(?=fn:|cite[:/])",
    re.I,  # what an export would expand
)
_OPENS_HEADLINE = re.compile(
    r"\[#|COMMENT|[A-Z][A-Z_-]{2,}(?: |$)"
)  # Emacs may know keywords that the file does not
_FIXED_WIDTH = re.compile(r"^:(?: |$)", re.M)


class Markup(str):
    """Org that we wrote or have quoted, and that is written as it stands. Joining it gives a plain `str` again."""

    __slots__ = ()


def quote_line(text: str) -> Markup:
    """For the value of a property, or any other part of a line that does not begin it."""
    if isinstance(text, Markup):
        return text
    return Markup(_IN_LINE.sub(_escaped, _printable(" ".join(text.split()))))


def quote_title(text: str) -> Markup:
    """A title that has no keyword, priority or tags."""
    if isinstance(text, Markup):
        return text
    title = quote_line(text)
    before = ESCAPE if _OPENS_HEADLINE.match(title) else ""
    after = ESCAPE if title.endswith(":") and title.count(":") > 1 else ""  # Org 9.7 finds a tag in `10:30:`
    return Markup(before + title + after)


def quote_cell(text: str) -> Markup:
    """A cell that holds no bar, and no formula."""
    if isinstance(text, Markup):
        return text
    cell = quote_line(text).replace("|", r"\vert{}")
    return Markup(ESCAPE + cell if cell.startswith(("=", ":=")) else cell)


def quote_body(text: str) -> Markup:
    """Whole lines, each ending in LF."""
    if isinstance(text, Markup):
        return text
    lines = (_IN_BODY.sub(_escaped, _printable(line)) for line in text.splitlines())
    return Markup("".join(f": {line}\n" if line else ":\n" for line in lines))


def unquote(text: str) -> str:
    """The text that was quoted, but for its control characters and, outside a body, its spacing."""
    return _FIXED_WIDTH.sub("", text).replace(ESCAPE, "")


def link_to(target: str, description: str = "") -> Markup:
    """A link to a `target` that we chose, such as `id:…`, under anybody's description."""
    path = re.sub(r"[][\\]", r"\\\g<0>", " ".join(target.split()))
    words = quote_line(description).replace("[", "(").replace("]", ")")
    return Markup(f"[[{path}][{words}]]" if words else f"[[{path}]]")


def _printable(text: str) -> str:
    return _CONTROLS.sub("\ufffd", text)


def _escaped(found: re.Match[str]) -> str:
    return found[0] + ESCAPE
