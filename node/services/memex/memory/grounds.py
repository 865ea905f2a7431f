"""The notes that a memory stands on. It may be shown only to someone who may read all of them now.

A note is found again by its ID or else its title, since lines move. One that cannot be found may have been moved
somewhere private, so it counts as hidden.
"""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from node import org
from node.errors import BadInput, NotFound
from node.outside.acts import inside
from node.services.memex.memory import Source
from node.services.memex.sight import Sight


class Ground(NamedTuple):
    file: str
    name: str  # "id:…", "*Title", or nothing for the whole file
    hidden: int  # how many notes beneath it were hidden already

    def __str__(self) -> str:
        return f"{quote(self.file)}#{quote(self.name)}#{self.hidden}"

    @classmethod
    def parse(cls, word: str) -> "Ground":
        """A word that was mangled gives a ground that nobody can see."""
        match word.split("#"):
            case [file, name, hidden] if hidden.isdecimal() and len(hidden) < 9:
                return cls(unquote(file), unquote(name), int(hidden))
        return cls("", "", 0)


class Witness:
    """Reads notes as one principal may, each file once. It blocks, so use it in a thread."""

    def __init__(self, sight: Sight) -> None:
        self.sight = sight
        self._allows = cache(sight.allows)
        self._documents: dict[str, org.Document | None] = {}
        self._found: dict[Ground, Source | None] = {}

    def ground(self, sources: Iterable[Source]) -> list[Ground]:
        grounds = []
        for file, line in {(source.file, source.line) for source in sources}:
            if not (document := self._document(file)):
                raise NotFound("A source is not among the notes.", "Name each as `memex.search` gave it.")
            on_line = (entry for entry in document.headings if entry.line == line and self.sees(file, entry))
            entry = next(on_line, document.top)
            grounds.append(Ground(file, _name(entry), self._hidden(file, document, entry)))
        return sorted(set(grounds))

    def sources(self, grounds: Iterable[Ground]) -> list[Source] | None:
        """Where they are now; or None, if any is out of sight."""
        sources = []
        for ground in grounds:
            if ground not in self._found:
                self._found[ground] = self._find(ground)
            if not (source := self._found[ground]):
                return None
            sources.append(source)
        return sources

    def sees(self, file: str, entry: org.Entry) -> bool:
        return self._allows(file, entry.all_tags)

    def may_add_to(self, file: str) -> bool:
        return self._is_in_sight(file) and (not os.path.lexists(file) or bool(self._document(file)))

    def _is_in_sight(self, file: str) -> bool:
        is_plain = file.lower().endswith(".org") and os.path.normpath(file) == file and "\0" not in file
        return (
            is_plain
            and any(inside(file, root.folder) for root in self.sight.roots)
            and self.sight.allows(file)
        )

    def _find(self, ground: Ground) -> Source | None:
        if not (document := self._document(ground.file)):
            return None
        namesakes = [entry for entry in document.entries if _name(entry) == ground.name]
        for entry in namesakes:
            if (
                not self.sees(ground.file, entry)
                or self._hidden(ground.file, document, entry) > ground.hidden
            ):
                return None
        return Source(ground.file, namesakes[0].line if ground.name else 0) if namesakes else None

    def _document(self, file: str) -> org.Document | None:
        if file not in self._documents:
            self._documents[file] = self._read(file)
        return self._documents[file]

    def _read(self, file: str) -> org.Document | None:
        if not self._is_in_sight(file):
            return None
        try:
            document = org.read(Path(file))
        except BadInput:
            return None
        return document if self.sees(file, document.top) else None

    def _hidden(self, file: str, document: org.Document, entry: org.Entry) -> int:
        return sum(not self.sees(file, each) for each in document.subtree(entry)[1:])


def _name(entry: org.Entry) -> str:
    if not entry.level:
        return ""
    return f"id:{entry.id}" if entry.id else f"*{entry.title}"
