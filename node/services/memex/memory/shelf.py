"""Durable memories as headings in one Org file. Whoever wrote one, its text is quoted, so it stays text.

    * My dentist is Dr Okafor
    :PROPERTIES:
    :ID:       5f0c…
    :MEMORY:   1 profile
    :BY:       owner
    :CREATED:  [2030-01-05 Sat 09:30]
    :CONFLICTS: [[id:81d2…]]
    :END:

`MEMORY` holds the format's version and the kind. The owner may edit, move or delete any of it.
"""

import re
import time
from pathlib import Path
from typing import Literal, NamedTuple, cast, get_args

from node import org
from node.errors import BadInput
from node.home import Home
from node.services.memex.memory import Kind, Memory, Procedure
from node.services.memex.memory.grounds import Ground

MARK = "MEMORY"
VERSION = "1"
MAX_MEMORIES = 5_000  # in one file
TITLE = 100  # characters

Relation = Literal["RELATED", "CONFLICTS"]

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_QUOTED = re.compile(r"^:(?: .*)?$\n?", re.M)
_LINK = re.compile(r"\[\[id:([^]]+)\]")


class Shelved(NamedTuple):
    memory: Memory
    grounds: list[Ground]
    entry: org.Entry


def private_file(home: Home, who: str) -> Path:
    """It is in the home, which no index enters and no agent may touch."""
    return home.folder / "memory" / f"{who.replace(':', '-')}.org"


class Shelf:
    """One reading of a file. The edits that it gives are against that reading."""

    def __init__(self, path: Path, *, is_private: bool) -> None:
        self.path = path
        self.is_private = is_private
        self.document = org.read(path, missing_ok=True)
        self.memories = [each for entry in self.document.headings if (each := self._shelved(entry))]

    def add(self, memory: Memory, grounds: list[Ground], now: float) -> list[org.Splice]:
        if len(self.memories) >= MAX_MEMORIES:
            hint = "Forget some with `passepartout memex memory forget`, or move them to another file."
            raise BadInput(f"That file holds {MAX_MEMORIES:,} memories already.", hint, code="full")
        properties = {
            "ID": memory.id,
            **_described(memory, grounds),
            "BY": memory.by,
            "CREATED": _stamp(now),
            "RELATED": _links(memory.related),
            "CONFLICTS": _links(memory.conflicts),
        }
        present = {name: value for name, value in properties.items() if value}
        return [org.append_entry(self.document, *_worded(memory), properties=present)]

    def replace(self, old: Shelved, memory: Memory, grounds: list[Ground], now: float) -> list[org.Splice]:
        """Only quoted lines are ours. Any others in the body are the owner's, and stay."""
        title, body = _worded(memory)
        added = _QUOTED.sub("", old.entry.body)
        return [
            org.replace_title(self.document, old.entry, title),
            org.set_properties(
                self.document, old.entry, {**_described(memory, grounds), "UPDATED": _stamp(now)}
            ),
            org.replace_body(self.document, old.entry, org.Markup(org.quote_body(body) + added)),
        ]

    def relate(self, old: Shelved, relation: Relation, key: str) -> list[org.Splice]:
        links = _links([*_LINK.findall(old.entry.properties.get(relation, "")), key])
        return [org.set_properties(self.document, old.entry, {relation: links})]

    def remove(self, old: Shelved) -> list[org.Splice]:
        """With the links that other memories have to it."""
        if old.entry.subtree_end > old.entry.end:
            raise BadInput("That memory has headings beneath it.", "Move or delete them first.")
        splices = [org.Splice(old.entry.start, old.entry.end, b"")]
        for memory, _, entry in self.memories:
            linked = {"RELATED": memory.related, "CONFLICTS": memory.conflicts}
            rest = {
                name: _links([key for key in ids if key != old.memory.id])
                for name, ids in linked.items()
                if old.memory.id in ids
            }
            if rest and entry is not old.entry:
                splices.append(org.set_properties(self.document, entry, rest))
        return splices

    def write(self, splices: list[org.Splice]) -> None:
        org.rewrite(self.path, self.document.data, splices)

    def _shelved(self, entry: org.Entry) -> Shelved | None:
        properties = entry.properties
        version, _, kind = properties.get(MARK, "").partition(" ")
        if version != VERSION or kind not in get_args(Kind) or not entry.id:
            return None
        title, body = org.unquote(entry.title), org.unquote(entry.body).strip()
        is_whole = " ".join(body.split()).startswith(title.removesuffix("…"))
        text, procedure = body if is_whole else f"{title}\n{body}".strip(), None
        if kind == "procedure":
            if not self.is_private:  # or whoever may write a note could put words in the owner's mouth
                return None
            text, procedure = title, Procedure(properties.get("PROCEDURE", ""), body)
        memory = Memory(
            entry.id,
            text,
            cast(Kind, kind),
            "durable",
            org.unquote(properties.get("BY", "owner")),
            file=None if self.is_private else str(self.path),
            line=None if self.is_private else entry.line,
            related=_LINK.findall(properties.get("RELATED", "")),
            conflicts=_LINK.findall(properties.get("CONFLICTS", "")),
            procedure=procedure,
        )
        words = org.unquote(properties.get("SOURCES", "")).split()
        return Shelved(memory, list(map(Ground.parse, words)), entry)


def _worded(memory: Memory) -> tuple[str, str]:
    """A title and a body. A text that is too much for a title is whole in the body."""
    line = " ".join(memory.text.split())
    if memory.procedure:
        return line, memory.procedure.template
    if line == memory.text and len(line) <= TITLE:
        return line, ""
    return line if len(line) <= TITLE else line[: TITLE - 1].rsplit(" ", 1)[0] + "…", memory.text


def _described(memory: Memory, grounds: list[Ground]) -> dict[str, str | None]:
    return {
        MARK: f"{VERSION} {memory.kind}",
        "PROCEDURE": memory.procedure.name if memory.procedure else None,
        "SOURCES": " ".join(map(str, grounds)) or None,
    }


def _links(ids: list[str]) -> org.Markup | None:
    return org.Markup(" ".join(org.link_to(f"id:{key}") for key in ids)) if ids else None


def _stamp(now: float) -> org.Markup:
    moment = time.localtime(now)
    return org.Markup(time.strftime(f"[%Y-%m-%d {_DAYS[moment.tm_wday]} %H:%M]", moment))
