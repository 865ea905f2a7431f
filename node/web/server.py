"""The routes, and listening on them."""

import contextlib
import socket
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.typedefs import Handler

from node.catalogue import Catalogue
from node.errors import BadInput
from node.web import api, files, guards, static
from node.web.callers import CALLER, Door
from node.web.changes import Changes
from node.web.site import Site

API = "/api/v1"


def application(site: Site, door: Door, catalogue: Catalogue) -> web.Application:
    @web.middleware
    async def authenticated(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith("/api/"):
            request[CALLER] = await door.admit(request)
        return await handler(request)

    downloads = files.Downloads()
    app = web.Application(middlewares=[guards.explained, guards.same_origin(site), authenticated])
    app.on_response_prepare.append(guards.add_headers)
    app.add_routes(
        [
            web.post(API + "/actions/{action}", api.Actions(catalogue).call),
            web.get(API + "/changes", Changes().stream, allow_head=False),
            web.get(API + "/session", api.session),
            web.delete(API + "/session", api.sign_out),
            web.post(API + "/qr", api.qr),
            web.post(API + "/uploads", files.upload),
            web.post(API + "/downloads", downloads.issue),
            web.get("/downloads/{ticket}", downloads.send, allow_head=False),
            web.get("/{file:(?!api/|downloads/).*}", static.file),
        ]
    )
    return app


@contextlib.asynccontextmanager
async def listening(site: Site, door: Door, catalogue: Catalogue) -> AsyncIterator[Site]:
    """Serve until the block ends. It is given the site with its real port. A caller who hangs up cancels their work."""
    with _bound(site) as listener:
        site = site._replace(port=listener.getsockname()[1])
        runner = web.AppRunner(
            application(site, door, catalogue),
            access_log=None,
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
