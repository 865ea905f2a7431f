"""`serve --web`."""

import contextlib
from collections.abc import AsyncIterator

from node.catalogue import Catalogue
from node.context import OWNER
from node.home import Home
from node.services.home import Identify, Identity
from node.services.web import MakeLink
from node.services.web.handlers import Page
from node.serving import served
from node.web.callers import Door
from node.web.server import listening
from node.web.site import Site


@contextlib.asynccontextmanager
async def serving(home: Home, site: Site) -> AsyncIterator[tuple[Identity, str]]:
    with contextlib.closing(Door(home)) as door:
        async with served(home) as node, listening(site, door, Catalogue.of(node.registry)) as site:
            door.node = node
            node.resource(Page).origin = site.origin
            yield await node.dispatch(OWNER, Identify()), (await node.dispatch(OWNER, MakeLink())).url
