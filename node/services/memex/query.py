"""A query: words to rank by, and filters that every hit must pass.

    pump "check valve" -diesel todo:NEXT,TODO tags:boat -tags:done file:projects/ STATUS=open

No query is malformed: what is not a filter is words.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from node.errors import BadInput
from node.services.memex.corpus import Corpus, Mask
from node.services.memex.indexing import ORDINAL_BITS, tags_of
from node.services.memex.looking import View
from node.services.memex.walking import folded
from node.services.memex.words import spaced, words

MAX_FILTERS = 32

_PART = re.compile(
    r"""(?P<negated>-(?=["“]|[^\W\d]))?
        (?: (?:prop(?:erty)?:)? (?P<name>[^\W\d][\w-]*) (?P<sign>[:=]) (?!//) (?P<value>"[^"]*"|\S*)
          | ["“] (?P<phrase>[^"”]*) ["”]
          | (?P<word>\S+) )""",
    re.X,
)


class Parsed(NamedTuple):
    text: str  # what is left when the filters are taken out
    allowed: Mask
    is_filtered: bool


def parse(query: str, view: View, corpus: Corpus) -> Parsed:
    text: list[str] = []
    masks: list[Mask] = []
    for part in _PART.finditer(query.replace("\0", " ")):
        said, mask = part["phrase"] or part[0], None
        if part["name"] and (part["value"] or part["name"] == "todo"):
            mask = _filter(view, corpus, part["name"], part["sign"], part["value"].strip('"'))
        if mask is None:
            if words(said) and (part["phrase"] or part["negated"]):
                phrase = '"{}"'.format(spaced(said).replace('"', " "))
                mask = corpus.among("SELECT rowid AS id FROM terms WHERE terms MATCH ?", phrase)
            if not part["negated"]:
                text.append(said)
        if mask is not None:
            masks.append(~mask if part["negated"] else mask)
        if len(masks) > MAX_FILTERS:
            raise BadInput(f"A query may have at most {MAX_FILTERS} filters and phrases.", "Use fewer.")
    return Parsed(
        " ".join(text), np.logical_and.reduce([np.ones(len(corpus.ids), np.bool_), *masks]), bool(masks)
    )


def unfiltered(query: str) -> str:
    """A query without what looks like a filter: the part that has a meaning for a model."""
    parts = (part for part in _PART.finditer(query) if not (part["negated"] or part["value"]))
    return " ".join(part["phrase"] or part[0] for part in parts if part[0] != "todo:")


def _filter(view: View, corpus: Corpus, name: str, sign: str, value: str) -> Mask | None:
    """None if it is no filter after all, like `E=mc2` where no note has the property `E`."""

    def having(column: str, test: Callable[[str], bool]) -> Mask:
        known = view.db.execute(f"SELECT DISTINCT {column} FROM entries WHERE {column} > ''")
        wanted = json.dumps([each for (each,) in known if test(folded(each))])
        select = (
            f"SELECT id FROM entries WHERE {column} > '' AND {column} IN (SELECT value FROM json_each(?))"
        )
        return corpus.among(select, wanted)

    choices = folded(value).split(",")
    match name.lower() + sign:
        case "todo:":
            return having("todo", lambda todo: value in ("", "*") or todo in choices)
        case "tags:" | "tag:":
            sets = [set(tags_of(choice.replace("+", ":"))) for choice in choices if choice]
            return having("tags", lambda tags: any(each.issubset(tags_of(tags)) for each in sets))
        case "level:":
            levels = json.dumps([int(each) for each in choices if re.fullmatch(r"\d{1,4}", each)])
            return corpus.among(
                "SELECT id FROM entries WHERE level IN (SELECT value FROM json_each(?))", levels
            )
        case "file:":
            paths = view.db.execute("SELECT id, path FROM files")
            files = [file for file, path in paths if any(choice in folded(path) for choice in choices)]
            return np.isin(corpus.ids >> ORDINAL_BITS, files)
    holders = corpus.among("SELECT entry AS id FROM properties WHERE name = ?", name.upper())
    if not holders.any():
        return None
    if value == "*":
        return holders
    select = "SELECT entry AS id FROM properties WHERE name = ? AND value = ? COLLATE NOCASE"
    return corpus.among(select, name.upper(), value)
