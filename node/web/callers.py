"""Whose request it is. The token sets the principal, and nothing else in a request can."""

import contextlib
import sqlite3
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler

from node import tokens
from node.actions import Action
from node.context import OWNER, SYSTEM, Principal
from node.errors import HomeTrouble, NodeError
from node.home import Home
from node.runtime import Node
from node.services.transfer import PIECE
from node.services.web import TouchToken
from node.units import HOUR, MINUTE
from node.web.replies import MAX_BODY, Refused, type_of

R = TypeVar("R")
Open = Callable[[Home], Awaitable[Node]]
State = Literal["new", "locked", "ready"]

MAX_WRONG = 30  # tokens, or passphrases, in a minute
MAX_UNDER_WAY = 256  # requests of one principal; a large one counts once for each MiB that it may hold


class Misses:
    """Counts wrong guesses, from anyone: on loopback and behind a proxy, all come from one address."""

    def __init__(self) -> None:
        self._times = deque[float](maxlen=MAX_WRONG)

    def note(self) -> None:
        self._times.append(time.monotonic())

    def check(self) -> None:
        if len(self._times) == MAX_WRONG and time.monotonic() - self._times[0] < MINUTE:
            raise Refused(
                429, "slow_down", "There were too many wrong tries.", "Wait a minute.", Retry_After="60"
            )


class Door:
    """A home, open or not yet, and the tokens that let a caller in.

    Tokens are read on a connection of its own, so that they work while the home is locked, and end the moment
    that any process revokes them.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self.state: State = "new"
        self.node: Node | None = None
        self.first: tokens.Row | None = None  # the link that was printed before the home was open
        self._db: sqlite3.Connection | None = None
        self._misses = Misses()
        self._under_way = Counter[str]()

    def close(self) -> None:
        if self._db:
            self._db.close()

    async def try_opening(self, open_home: Open) -> None:
        """A home that is missing or locked is left for the page to deal with."""
        try:
            await open_home(self.home)
        except HomeTrouble as error:
            if error.code not in ("no_home", "locked"):
                raise
            self.state = "locked" if error.code == "locked" else "new"

    def find(self, token: str) -> tokens.Row | None:
        if self.first and self.first.is_for(token):
            return self.first
        try:
            if not self._db and self.home.exists():
                self._db = sqlite3.connect(self.home.database, isolation_level=None)
            return tokens.find(self._db, token, time.time()) if self._db else None
        except sqlite3.Error as error:
            if self.node:
                raise self.home.trouble(error) from None
            return None  # a locked home from before there were tokens

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith("/api/"):
            return await handler(request)
        request[CALLER] = caller = await self._admit(request)
        who, weight = caller.principal.name, _weight(request)
        if self._under_way[who] + weight > MAX_UNDER_WAY:
            message = f"{who} has too much under way already."
            raise Refused(429, "slow_down", message, "Wait for some of it to end.", Retry_After="1")
        self._under_way[who] += weight
        try:
            return await handler(request)
        finally:
            self._under_way[who] -= weight

    async def _admit(self, request: web.Request) -> "Caller":
        """A right token is never slowed down, so nobody can lock its holder out."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if not (row := self.find(token)):
            if token:
                self._misses.check()
                self._misses.note()
            raise signed_out()
        if self.node and (row.used or 0) < time.time() - HOUR:
            with contextlib.suppress(NodeError):  # a full disk must not keep its owner from making room
                await self.node.dispatch(SYSTEM, TouchToken(row.id))
        return Caller(self, token, row.id, OWNER if row.agent is None else Principal.agent(row.agent))


class Caller(NamedTuple):
    door: Door
    token: str
    id: str
    principal: Principal

    @property
    def node(self) -> Node:
        if not self.door.node:
            hint = "Open the page, to make an identity or to unlock it."
            raise Refused(409, "not_ready", "This node has no open home yet.", hint)
        return self.door.node

    def confirm(self) -> None:
        """For work that goes on after its request: the token may have ended since."""
        if not self.door.find(self.token):
            raise signed_out()

    async def call(self, action: Action[R]) -> R:
        self.confirm()
        result = await self.node.oblige(self.principal, action)
        if action.declared.effect == "read":  # which may have waited long for something to tell
            self.confirm()
        return result


CALLER = web.RequestKey("caller", Caller)


def _weight(request: web.Request) -> int:
    """A body is read before the gate can judge it, so even an agent that may do nothing needs a bound."""
    most = 3 * PIECE if type_of(request) == "application/octet-stream" else MAX_BODY
    return 1 + (min(request.content_length or most, most) >> 20 if request.body_exists else 0)


def signed_out() -> Refused:
    message = "That needs a token which is in force."
    hint = "Open a fresh link from `passepartout web`, or send `Authorization: Bearer TOKEN`."
    return Refused(401, "unauthorized", message, hint, WWW_Authenticate="Bearer")
