"""The routes, and listening on them."""

import asyncio
import contextlib
import functools
import logging
import socket
from collections.abc import AsyncIterator

from aiohttp import web

from node.catalogue import Catalogue
from node.errors import BadInput
from node.web import api, files, guards, openapi, static
from node.web.api import ROOT
from node.web.callers import Door
from node.web.changes import Changes
from node.web.replies import encoded
from node.web.setup import STEPS, Setup
from node.web.site import Site

IDLE = 75.0  # seconds for which a connection may wait for its next request

_silent = logging.Logger("aiohttp", logging.CRITICAL + 1)  # of a malformed request, it would quote the token


def application(site: Site, door: Door, setup: Setup, catalogue: Catalogue) -> web.Application:
    @functools.cache
    def described() -> asyncio.Future[bytes]:
        """Once, since it is slow to make and any token may ask."""
        return asyncio.ensure_future(asyncio.to_thread(lambda: encoded(openapi.describe(catalogue))))

    async def description(request: web.Request) -> web.Response:
        return web.Response(body=await asyncio.shield(described()), content_type="application/json")

    downloads = files.Downloads()
    app = web.Application(middlewares=[guards.explained, guards.same_origin(site), door.guard])
    app.on_response_prepare.append(guards.add_headers)
    app.add_routes(
        [
            web.post(ROOT + "/actions/{action}", api.Actions(catalogue).call),
            web.get(ROOT + "/changes", Changes().stream, allow_head=False),
            web.get(ROOT + "/session", api.session),
            web.delete(ROOT + "/session", api.sign_out),
            web.post(ROOT + "/setup/{step:" + "|".join(STEPS) + "}", setup.ask),
            web.get(ROOT + "/openapi.json", description),
            web.post(ROOT + "/qr", api.QrCodes().draw),
            web.post(ROOT + "/uploads", files.upload),
            web.post(ROOT + "/downloads", downloads.issue),
            web.get("/downloads/{ticket}", downloads.send, allow_head=False),
            web.get("/verify", static.verifier),
            web.get("/{file:(?!api/|downloads/).*}", static.file),
        ]
    )
    return app


@contextlib.asynccontextmanager
async def listening(site: Site, door: Door, setup: Setup, catalogue: Catalogue) -> AsyncIterator[Site]:
    """Serve until the block ends. It is given the site with its real port. A caller who hangs up cancels their work."""
    with _bound(site) as listener:
        site = site._replace(port=listener.getsockname()[1])
        runner = web.AppRunner(
            application(site, door, setup, catalogue),
            access_log=None,
            logger=_silent,
            keepalive_timeout=IDLE,
            handler_cancellation=True,
            auto_decompress=False,
            shutdown_timeout=0.1,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield site
        finally:
            await runner.cleanup()


def _bound(site: Site) -> socket.socket:
    family = socket.AF_INET6 if ":" in site.host else socket.AF_INET
    try:
        return socket.create_server((site.host, site.port), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        hint = "Choose another place, like `--web 127.0.0.1:0` for any free port."
        raise BadInput(
            f"Cannot listen on {site.host}:{site.port}: {cause}.", hint, code="cannot_listen"
        ) from None
