"""From bytes to an outline, as Emacs reads it.

Only LF ends a line. Stars and a space at the margin make a heading, even within a block or a drawer. A property
drawer counts only straight after a heading or its planning line, or after nothing but comments at the top of the file.
"""

import codecs
import datetime
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from node.org.coding import decode, first_stray_byte, normalize
from node.org.document import Document, Entry, Flaw
from node.org.elements import without_blocks

TODO_SETTINGS = ("TODO", "SEQ_TODO", "TYP_TODO")
MAX_WARNINGS = 100  # of each kind, in a file

_PROPERTY = rb"[ \t]*+:(?!END:[ \t\r]*$)\S+:(?:[ \t].*|\r)?\n"
_DRAWER = rb"([ \t]*+:PROPERTIES:[ \t\r]*+\n((?:%b)*+)[ \t]*+:END:[ \t\r]*+$\n?|)" % _PROPERTY  # or nothing
_HEADING = re.compile(rb"(\*+) (.*)\n?(?:[ \t]*+(?:CLOSED|DEADLINE|SCHEDULED):.*\n?)?" + _DRAWER, re.I | re.M)
_TOP = re.compile(rb"(?:[ \t]*+#(?: .*|\r)?\n)*+" + _DRAWER, re.I | re.M)
_NEXT_HEADING = re.compile(rb"\n\*++ ")
_KEYWORD = re.compile(rb"\n[ \t]*+#\+([^\s:]++):(.*)")
_PRIORITY = re.compile(r"\[#(.|\d\d)\][ \t]*")
_TAG_MARKS = str.maketrans("_@#%:", "aaaaa")
_STAMP = re.compile(
    rb"-(?<=[<\[]\d{4}-)\d\d-\d\d(?: [^\s\d\]>]{1,20})?(?: (\d\d?):(\d\d))?[^\]>\n]{0,40}[\]>]"
)
_DEFAULT_TODO = {"TODO": False, "DONE": True}


def scan(source: bytes) -> Document:
    data, _ = normalize(source)
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    text = b"\n" + data[start:]  # so that every line follows an LF, which is quick to search for
    starts = [start + found.start() for found in _NEXT_HEADING.finditer(text)]
    keywords = _keywords(text)
    top = _top(data, start, starts[0] if starts else len(data), keywords)
    document = Document(data, [top], keywords, _todo_keywords(keywords), [])
    _add_headings(document, starts)
    for flaws in _repeated_ids(document), _bad_dates(data), _bad_bytes(data):
        document.warnings += islice(flaws, MAX_WARNINGS)
    document.warnings.sort(key=lambda flaw: flaw.line)
    return document


def _keywords(text: bytes) -> dict[str, list[str]]:
    keywords: dict[str, list[str]] = {}
    for name, value in _KEYWORD.findall(without_blocks(text)):
        keywords.setdefault(decode(name).upper(), []).append(decode(value.strip()))
    return keywords


def _todo_keywords(keywords: dict[str, list[str]]) -> dict[str, bool]:
    sequences = [line for name in TODO_SETTINGS for line in keywords.get(name, ())]
    states = {} if sequences else dict(_DEFAULT_TODO)
    for sequence in sequences:
        words = [word.partition("(")[0] for word in sequence.split()]
        first_done = words.index("|") if "|" in words else len(words) - 1
        states |= {word: place >= first_done for place, word in enumerate(words) if word not in ("|", "")}
    return states


def _top(data: bytes, start: int, end: int, keywords: dict[str, list[str]]) -> Entry:
    found = _TOP.match(data, start, end)
    assert found  # every part of it is optional
    tags = tuple(dict.fromkeys(" ".join(keywords.get("FILETAGS", ())).replace(":", " ").split()))
    return Entry(
        data,
        index=0,
        line=1,
        level=0,
        todo=None,
        priority=None,
        commented=False,
        title=" ".join(keywords.get("TITLE", ())),
        tags=tags,
        above=None,
        properties=_properties(found[2]),
        start=start,
        drawer_start=found.start(1),
        body_start=found.end() if found[1] else start,
        end=end,
        subtree_end=len(data),
    )


def _add_headings(document: Document, starts: list[int]) -> None:
    data, entries = document.data, document.entries
    path = [document.top]
    for start, end in zip(starts, [*starts[1:], len(data)], strict=False):
        found = _HEADING.match(data, start, end)
        assert found  # `starts` has only headings
        level = len(found[1])
        while path[-1].level >= level:
            path.pop().subtree_end = start
        parent, previous = path[-1], entries[-1]
        todo, priority, commented, title, tags = _headline(decode(found[2]), document.todo_keywords)
        entry = Entry(
            data,
            len(entries),
            previous.line + data.count(b"\n", previous.start, start),
            level,
            todo,
            priority,
            commented,
            title,
            tags,
            parent,
            _properties(found[4]),
            start,
            found.start(3),
            found.end(),
            end,
            len(data),
        )
        entries.append(entry)
        path.append(entry)


def _headline(
    text: str, states: dict[str, bool]
) -> tuple[str | None, str | None, bool, str, tuple[str, ...]]:
    """The keyword, priority, COMMENT mark, title and tags of what follows the stars."""
    text = text.strip(" \t\r")
    todo = priority = None
    tags: tuple[str, ...] = ()
    if text.endswith(":"):
        cut = max(text.rfind(" "), text.rfind("\t")) + 1
        if len(text) - cut > 2 and text[cut] == ":" and is_tags(text[cut:]):
            text, tags = text[:cut], tuple(filter(None, text[cut:].split(":")))
    word, space, rest = text.partition(" ")
    if space and word in states:
        todo, text = word, rest.lstrip(" \t")
    if text.startswith("[#") and (found := _PRIORITY.match(text)):
        priority, text = found[1], text[found.end() :]
    if commented := text[:8] in ("COMMENT", "COMMENT "):
        text = text[8:]
    return todo, priority, commented, text.strip(" \t"), tags


def is_tags(text: str) -> bool:
    """Emacs counts combining marks as letters, and Python does not."""
    letters = text.translate(_TAG_MARKS)
    return letters.isalnum() or all(unicodedata.category(letter)[0] in "LMN" for letter in letters)


def _properties(drawer: bytes | None) -> dict[str, str]:
    if not drawer:
        return {}
    values: dict[str, list[str]] = {}
    for line in drawer.split(b"\n")[:-1]:
        key, *value = map(decode, line.strip().split(None, 1))
        name = key[1:-1].upper()
        if name.endswith("+"):
            values.setdefault(name[:-1], []).extend(value)
        else:
            values[name] = value
    return {name: " ".join(parts) for name, parts in values.items()}


def _repeated_ids(document: Document) -> Iterator[Flaw]:
    first: dict[str, int] = {}
    for entry in document.entries:
        if entry.properties and entry.id and first.setdefault(entry.id, entry.line) != entry.line:
            yield Flaw(entry.line, f"this ID is also that of line {first[entry.id]}")


def _bad_dates(data: bytes) -> Iterator[Flaw]:
    line, counted = 1, 0
    for found in _STAMP.finditer(data):
        start = found.start() - len("2000")
        try:
            datetime.date.fromisoformat(data[start : start + len("2000-01-01")].decode())
            real = not found[1] or (int(found[1]) <= 24 and int(found[2]) < 60)
        except ValueError:
            real = False
        if not real:
            line, counted = line + data.count(b"\n", counted, start), start
            yield Flaw(line, "there is no such date or time")


def _bad_bytes(data: bytes) -> Iterator[Flaw]:
    if (stray := first_stray_byte(data)) is not None:
        yield Flaw(data.count(b"\n", 0, stray) + 1, "this is not UTF-8, and was read as Latin-1")
