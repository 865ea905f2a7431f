"""An Org file as a list of sections, each with its properties and the forms of its source blocks.

Org takes whatever it does not recognise for prose. In a policy that would drop a rule without a word, so
here everything that looks like structure must be understood.
"""

import codecs
import re
from collections.abc import Collection, Iterator

import msgspec

from node.gate.errors import PolicyError, unknown
from node.gate.reader import Form, read

VERSION = "1"
MAX_SIZE = 2_000_000  # characters; about ten thousand rules
MAX_LEVEL = 16
MAX_TITLE = 200
TOP = "top"  # the title of what comes before the first heading

_PROSE_BLOCKS = ("comment", "example", "quote")
_EMACS_PROPERTIES = ("ID", "CUSTOM_ID", "CREATED", "CATEGORY", "VISIBILITY")
_UNSUPPORTED_KEYWORDS = ("include", "setupfile", "property")
_FORM_OPENINGS = ("(boundary", "(permit", "(forbid", "(declare", "(role", "(group", "(relation")

_Lines = Iterator[tuple[int, str]]


class Section(msgspec.Struct):
    """A heading and what lies under it. `parent` is a position in the list of sections."""

    title: str
    line: int
    level: int
    parent: int | None
    properties: list[tuple[str, str | list[str], int]] = []  # name, patterns, line
    forms: list[Form] = []
    blocks: list[range] = []  # the lines on which forms stand
    stop: int = 0  # the line before which another block can go
    indent: int = 0  # of its keys, in YAML


def read_outline(source: list[str], properties: Collection[str]) -> list[Section]:
    """The sections in order, the first being `TOP`. Headings may have the named `properties`."""
    lines: _Lines = enumerate(source, 1)
    sections = [Section(TOP, 1, 0, None)]
    versioned = under_heading = False
    for number, line in lines:
        text = line.strip().lower()
        if not text or (text[0] == "#" and not text.startswith("#+")):
            continue
        if _is_heading(line):
            sections[-1].stop = number
            sections.append(_section(line, number, sections))
        elif text == ":properties:" and (under_heading or len(sections) == 1):
            drawer = _until(":end:", number, lines)
            sections[-1].properties += _properties(drawer, number + 1, properties if under_heading else ())
        elif text.startswith("#+begin_"):
            _block(text, number, lines, sections[-1])
        elif text.startswith("#+"):
            versioned |= _keyword(text, number, properties)
        else:
            _check_prose(text, number)
        under_heading = _is_heading(line)
    sections[-1].stop = len(source) + bool(source[-1])
    if not versioned:
        raise PolicyError(1, f"this is not a policy: it lacks the line `#+POLICY_VERSION: {VERSION}`")
    return sections


def lines_of(source: str | bytes) -> list[str]:
    """The lines, whatever the encoding, the line ends and the margin."""
    if len(source) > MAX_SIZE:
        raise PolicyError(1, f"the policy is longer than {MAX_SIZE:,} characters")
    text = source if isinstance(source, str) else _decode(source)
    lines = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, line in enumerate(lines, 1):
        if not line.isprintable() and (found := re.search("[\0-\b\x0e-\x1f\x7f-\x9f\ud800-\udfff]", line)):
            raise PolicyError(number, f"remove the character U+{ord(found[0]):04X}, which is not text")
    margin = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
    return [line[margin:] for line in lines]


def _decode(data: bytes) -> str:
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PolicyError(line, "this is not UTF-8 text; save the file as UTF-8") from None


def _is_heading(line: str) -> bool:
    return line.startswith("*") and line.lstrip("*")[:1].isspace()


def _section(line: str, number: int, earlier: list[Section]) -> Section:
    stars, *words = line.split()
    if words and words[-1].startswith(":") and words[-1].endswith(":"):
        words.pop()  # tags
    title = " ".join(words)
    if not 0 < len(title) <= MAX_TITLE:
        raise PolicyError(number, f"a heading needs a title of 1 to {MAX_TITLE} characters")
    if words[0] == "COMMENT":
        raise PolicyError(number, "COMMENT does not switch rules off; start their lines with `;` instead")
    if len(stars) > MAX_LEVEL:
        raise PolicyError(number, f"headings are nested more than {MAX_LEVEL} deep")
    parent = len(earlier) - 1
    while earlier[parent].level >= len(stars):
        parent = earlier[parent].parent or 0
    return Section(title, number, len(stars), parent)


def _until(end: str, start: int, lines: _Lines) -> list[str]:
    """The body of the drawer or block opened on line `start`. As in Org, none spans a heading."""
    body: list[str] = []
    prose = end.removeprefix("#+end_") in _PROSE_BLOCKS
    for _, line in lines:
        text = line.strip().lower()
        if text == end:
            return body
        if _is_heading(line) or (text.startswith("#+begin_") and not prose):
            break
        body.append(line)
    raise PolicyError(start, f"what starts here is not closed by a line `{end}`")


def _properties(drawer: list[str], start: int, known: Collection[str]) -> Iterator[tuple[str, str, int]]:
    for number, line in enumerate(drawer, start):
        text = line.strip()
        if not text or text.startswith("#"):
            continue
        key, colon, value = text[1:].partition(":")
        if text[0] != ":" or not colon:
            raise PolicyError(number, "a property is written `:NAME: value`, on one line")
        name = key.upper().removesuffix("+")
        if name in known:
            yield name, value, number
        elif name not in _EMACS_PROPERTIES:
            raise unknown(number, "property", key, [*known, *_EMACS_PROPERTIES])


def _block(opening: str, start: int, lines: _Lines, section: Section) -> None:
    kind, *arguments = opening.removeprefix("#+begin_").split() or [""]
    if kind != "src" and kind not in _PROSE_BLOCKS:
        raise unknown(start, "block", kind, ["src", *_PROSE_BLOCKS])
    if kind == "src" and arguments[:1] != ["lisp"]:
        raise PolicyError(start, "rules go in `#+begin_src lisp`, and other code in `#+begin_example`")
    body = _until(f"#+end_{kind}", start, lines)
    if kind == "src":
        section.forms += read("\n".join(body), start + 1)
        section.blocks.append(range(start + 1, start + 1 + len(body)))


def _keyword(text: str, number: int, properties: Collection[str]) -> bool:
    """Check a `#+` line, and say whether it gives the version."""
    key, colon, value = text.removeprefix("#+").partition(":")
    key = key.strip()
    if text.startswith("#+end_"):
        raise PolicyError(number, "this ends a block, but none is open; check its `#+begin_` line")
    if not colon or len(key.split()) != 1:
        raise PolicyError(number, "this is neither `#+KEYWORD: value` nor `#+begin_src lisp`")
    if key in _UNSUPPORTED_KEYWORDS or key.upper() in properties:
        raise PolicyError(number, f"#+{key.upper()} has no effect in a policy; write it out under a heading")
    if key == "policy_version" and value.strip() != VERSION:
        raise PolicyError(
            number, f"this node reads only policy version {VERSION}; a later one needs an upgrade"
        )
    return key == "policy_version"


def _check_prose(text: str, number: int) -> None:
    """Refuse prose that was surely meant as something else."""
    first = text.split()[0]
    if first in _FORM_OPENINGS:
        raise PolicyError(number, "this form is outside a block; put it in `#+begin_src lisp` … `#+end_src`")
    if first[0] == ":" and ":" in first[2:]:
        raise PolicyError(number, "properties go between `:PROPERTIES:` and `:END:`, right under a heading")
    if first[0] == "*" and (not first.strip("*") or "*" not in text.lstrip("*")):
        raise PolicyError(
            number, "a heading is stars at the margin, a space and a title; start lists with `-`"
        )
