"""Keep links, and send them to your contacts."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from node import BadInput
from node.actions import Action, Facts, Limit, Listing, Service

if TYPE_CHECKING:
    from node.context import Context

SCHEMA = [
    "CREATE TABLE bookmarks (id INTEGER PRIMARY KEY AUTOINCREMENT, url TEXT NOT NULL UNIQUE, time REAL NOT NULL)",
    "ALTER TABLE bookmarks ADD COLUMN title TEXT NOT NULL DEFAULT ''",  # a later release appends a step
]

service = Service("bookmarks", __name__, SCHEMA)

Number = Annotated[int, Meta(ge=1, lt=2**53)]


class Bookmark(Struct):
    id: int
    url: str
    title: str
    time: datetime


@service.action("bookmarks.add", "write", "handlers:add")
class Add(Action[Bookmark]):
    """Keep a link. Adding it again changes its title."""

    url: Annotated[str, Meta(max_length=2_000)]
    title: Annotated[str, Meta(max_length=200, description="What to call it.")] = ""

    def facts(self, ctx: "Context") -> Facts:
        """So that a rule can say which sites an agent may bookmark."""
        try:
            host = urlsplit(self.url).hostname
        except ValueError:
            host = None
        if not host:
            raise BadInput("That is not a link.", "Write it like https://example.org/page.")
        return {"site": host}


@service.action("bookmarks.list", "read", "handlers:list_bookmarks")
class List(Action[Listing[Bookmark]]):
    """List your links, newest first."""

    grep: Annotated[str, Meta(description="Only those whose link or title holds this.")] = ""
    limit: Annotated[Limit, Meta(description="Show at most so many.")] = 50


@service.action("bookmarks.remove", "write", "handlers:remove")
class Remove(Action[None]):
    """Forget a link."""

    id: Number


@service.action("bookmarks.send", "write", "handlers:send")
class Send(Action[str]):
    """Send a link to a contact or a group, and give the message's id."""

    id: Number
    who: str
