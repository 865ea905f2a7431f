"""The facts that one principal may see.

A link stands for the title of the note that it leads to, looked up now. If the principal may not see that note,
there is no fact, just as if the link led nowhere.
"""

import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar

from node import org
from node.context import Task
from node.org.elements import links_in
from node.services.memex.facts import Fact, Origin
from node.services.memex.facts.prose import Readings, readings
from node.services.memex.facts.tables import predicate_of
from node.services.memex.indexing import tags_of, target_of
from node.services.memex.looking import View, look

T = TypeVar("T")

LINKS_TO, TAGGED = "links-to", "tagged"
FILED = ":filed:"

_BOOKKEEPING = ("ID", "CUSTOM_ID")
_BRACKETED = re.compile(r"\[\[([^][]+)\](?:\[([^][]+)\])?\]")
_GROUND = "path, line, title, tags"


async def drawing(task: Task, work: Callable[["Assertions"], T]) -> T:
    read = await task.transact(readings)
    return await look(task, lambda view: work(Assertions(view, read)))


class Assertions:
    def __init__(self, view: View, read: Readings) -> None:
        self._db = view.db
        self._read = read
        self._title = cache(self._look_up)

    def of(self, wanted: Callable[[str], bool]) -> list[Fact]:
        """Those whose predicate is wanted, in the order of the notes."""
        parts = [self._properties(wanted), self._cells(wanted), self._prose(wanted)]
        parts += [self._links()] if wanted(LINKS_TO) else []
        parts += [self._tags()] if wanted(TAGGED) else []
        found = dict.fromkeys(fact for part in parts for fact in part if fact.subject and fact.object)
        return sorted(
            found, key=lambda fact: (fact.file, fact.line, fact.subject, fact.predicate, fact.object)
        )

    def _links(self) -> Iterator[Fact]:
        query = f"SELECT kind, target, {_GROUND} FROM links JOIN seen ON seen.id = entry"
        for kind, target, *ground in self._db.execute(query).fetchall():
            yield _fact(None, LINKS_TO, self._title(kind, target), "link", ground)

    def _tags(self) -> Iterator[Fact]:
        for ground in self._db.execute(f"SELECT {_GROUND} FROM seen WHERE tags > ''"):
            yield from (_fact(None, TAGGED, tag, "tag", ground) for tag in tags_of(ground[-1]))

    def _properties(self, wanted: Callable[[str], bool]) -> Iterator[Fact]:
        query = f"SELECT value, {_GROUND} FROM properties JOIN seen ON seen.id = entry WHERE name = ?"
        for (name,) in self._db.execute("SELECT DISTINCT name FROM properties").fetchall():
            if name not in _BOOKKEEPING and wanted(predicate := predicate_of(name)):
                for value, *ground in self._db.execute(query, (name,)).fetchall():
                    for thing in self._things(value, ground[0]):
                        yield _fact(None, predicate, thing, "property", ground)

    def _cells(self, wanted: Callable[[str], bool]) -> Iterator[Fact]:
        query = (
            f"SELECT subject, object, {_GROUND} FROM cells JOIN seen ON seen.id = entry WHERE predicate = ?"
        )
        for (predicate,) in self._db.execute("SELECT DISTINCT predicate FROM cells").fetchall():
            for first, value, *ground in self._db.execute(query, (predicate,)) if wanted(predicate) else ():
                for subject in self._things(first, ground[0]):
                    for thing in self._things(value, ground[0]):
                        yield _fact(subject, predicate, thing, "table", ground)

    def _prose(self, wanted: Callable[[str], bool]) -> Iterator[Fact]:
        for body, *ground in self._db.execute(f"SELECT body, {_GROUND} FROM seen") if self._read else ():
            for each in self._read.of(ground[2], body):
                if wanted(each.predicate):
                    yield _fact(each.subject, each.predicate, each.object, "prose", ground, each.quote)

    def _things(self, value: str, path: str) -> list[str]:
        """A value that is only links names each of their targets. Any other is one thing."""
        if "[[" not in value or _BRACKETED.sub("", value).strip(" ,;"):
            return [_plain(value)]
        return [self._title(link.kind, target_of(link, path)) for link in links_in(value.encode())]

    def _look_up(self, kind: str, target: str) -> str:
        if kind == "id":
            query = "SELECT title FROM seen WHERE org_id = ? ORDER BY path, line"
        elif kind == "file" and os.path.splitext(target)[1].lower() in (".org", ".gpg"):  # noqa: PTH122
            query = "SELECT title FROM seen WHERE path = ? AND level = 0"
        else:
            return target.removeprefix("*") if kind in ("fuzzy", "file", "custom-id") else f"{kind}:{target}"
        row = self._db.execute(query, (target,)).fetchone()
        return _plain(row[0]) if row else ""


def _fact(
    subject: str | None, predicate: str, thing: str, origin: Origin, ground: Any, quote: str | None = None
) -> Fact:
    """With no subject, it is about its own heading."""
    path, line, title, tags = ground
    subject = _plain(title) if subject is None else subject
    return Fact(subject, predicate, thing, origin, path, line, FILED in tags, quote)


def _plain(text: str) -> str:
    """As Emacs shows it."""
    return org.unquote(_BRACKETED.sub(lambda link: link[2] or link[1], text)).strip()
