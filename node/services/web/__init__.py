"""Who may use the page and the HTTP API (`node/web`). Tokens belong to one device: none is synced or mirrored."""

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from node.actions import Action, Limit, Listing, Moment, Service

if TYPE_CHECKING:
    from node.runtime import Node

SCHEMA = [
    """
    CREATE TABLE web_tokens (id TEXT PRIMARY KEY, digest BLOB NOT NULL, agent TEXT, created REAL NOT NULL,
        used REAL, expires REAL);
    """
]

service = Service("web", __name__, SCHEMA)


class Page:
    """A node's resource: where this process serves the page, if it does."""

    def __init__(self, node: "Node") -> None:
        self.origin: str | None = None

    async def close(self) -> None:
        self.origin = None


class Token(Struct):
    id: str
    principal: str  # `owner` for a link to the page, or `agent:NAME`
    created: datetime
    used: datetime | None  # to within an hour
    expires: datetime | None


class NewToken(Token):
    token: str  # shown this once: only its hash is kept


class Link(Struct):
    id: str
    url: str


@service.action("web.link", "admin", "handlers:link")
class MakeLink(Action[Link]):
    """Make a link that opens the page as the owner. `serve --web` must be running.

    It lapses if it is not opened within 7 days, or is then left unused for 90.
    """


@service.action("web.token.add", "admin", "handlers:add")
class AddToken(Action[NewToken]):
    """Make a token that acts as `agent:NAME`, and so may do only what the gate permits that agent.

    It expires after 90 days, unless you say when, or `forever`.
    """

    agent: str
    expires: Moment | None = None
    forever: bool = False


@service.action("web.token.list", "admin", "handlers:list_tokens")
class ListTokens(Action[Listing[Token]]):
    """List the tokens and links in force, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("web.token.revoke", "admin", "handlers:revoke")
class RevokeTokens(Action[list[Token]]):
    """End a token by its id, or all that act as a principal: `owner` or `agent:NAME`."""

    id: str


@service.action("web.token.adopt", "admin", "handlers:adopt")
class AdoptToken(Action[None]):
    """Keep the owner's link that was made before the home was open."""

    PLUMBING = True

    token: str


@service.action("web.token.touch", "upkeep", "handlers:touch")
class TouchToken(Action[None]):
    """Note that a token is in use."""

    PLUMBING = True

    id: str


@service.action("web.watch", "read", "handlers:watch")
class Watch(Action[None]):
    """Be told when anything has changed, though not what. `GET /api/v1/changes` asks the gate for this."""

    PLUMBING = True
