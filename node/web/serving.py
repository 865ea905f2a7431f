"""`serve --web`: the page from the start, and the node as soon as there is a home that opens."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable

from msgspec import Struct

from node import tokens
from node.catalogue import Catalogue
from node.context import OWNER
from node.home import Home
from node.runtime import Node
from node.services.home import Identify
from node.services.web import AdoptToken, MakeLink, Page
from node.serving import served
from node.web.callers import Door
from node.web.server import listening
from node.web.setup import Setup
from node.web.site import Site


class Announcement(Struct, omit_defaults=True, kw_only=True):
    status: str  # "setup" or "locked", if the page must be used first; then "ready"
    did: str | None = None
    name: str | None = None
    url: str


async def serve(home: Home, site: Site, announce: Callable[[Announcement], None], *, link: bool) -> None:
    """Until cancelled. Without `link`, no token is announced unless the home cannot be opened without one."""
    door, first = Door(home), tokens.generate(os.urandom)
    setup = Setup(door)

    async def open_home(home: Home) -> Node:
        node = await opened.enter_async_context(served(home))
        node.resource(Page).origin = site.origin
        try:
            if door.first:
                await node.dispatch(OWNER, AdoptToken(first))
        except BaseException:
            await opened.aclose()
            raise
        door.node, door.state, door.first = node, "ready", None
        return node

    async with contextlib.AsyncExitStack() as opened, contextlib.AsyncExitStack() as page:
        page.callback(door.close)
        await door.try_opening(open_home)
        site = await page.enter_async_context(listening(site, door, setup, Catalogue.of()))
        url = f"{site.origin}/"
        if node := door.node:
            node.resource(Page).origin = site.origin  # the port was not known before
            url = (await node.dispatch(OWNER, MakeLink())).url if link else url
        else:
            door.first = tokens.row_for(first, None, time.time(), None)
            waiting = "locked" if door.state == "locked" else "setup"
            announce(Announcement(status=waiting, url=tokens.link(site.origin, first)))
            node = await setup.until_open(open_home)
            url = tokens.link(site.origin, first) if link else url
        me = await node.dispatch(OWNER, Identify())
        announce(Announcement(status="ready", did=me.did, name=me.name, url=url))
        await asyncio.Event().wait()
