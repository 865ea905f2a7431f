"""Between the notes and other people: `inward` files a message or a record into Org, and `outward` shares a subtree.

Both reach messages and the store through their actions, so the gate judges those steps too, for the same principal.
"""

from typing import Literal

from msgspec import Struct

from node.actions import Action, Moment, Service
from node.services.memex import Name, Names

service = Service("filing", __name__)


class Filed(Struct):
    file: str
    line: int
    id: str | None  # of the heading
    cid: str
    status: Literal["filed", "already"]
    whole: bool  # false if the content is too long, or is not text


class Shared(Struct):
    path: str  # in the store
    cid: str | None
    status: str  # "stored", or "unchanged"
    headings: int
    left_out: int | None  # headings; only the owner is told
    to: str | None  # a contact's name
    grant: str | None


@service.action("memex.file", "write", "inward:file")
class FileAway(Action[Filed]):
    """File a message (by its id) or a store record (by its /path) into Org, as quoted text with its CID."""

    source: Name
    to: Name | None = None  # an Org file in a folder of the memex; by default inbox.org in the first
    under: Name | None = None  # or the ID of a heading
    title: Name | None = None
    tags: Names = ()


@service.action("memex.share", "write", "outward:share")
class Share(Action[Shared]):
    """Copy a note and all beneath it to the store, less what is private, and let the contact `who` read it."""

    note: Name  # its ID, a FILE or FILE:LINE
    who: Name | None = None
    path: Name | None = None  # by default under /notes
    expires: Moment | None = None
