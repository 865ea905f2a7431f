"""What every request must pass, and what every response carries.

A page on another site can make a browser send requests here. It has no token, as there is no cookie to borrow;
and it is refused before that, by the name that it used for us and by where the browser says that it is from.
"""

import logging

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from node.errors import NodeError
from node.web.replies import Refused, failure
from node.web.site import Site

log = logging.getLogger(__name__)

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

_PRIVATE = ("/api/", "/downloads/")


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Server"] = "passepartout"


@web.middleware
async def explained(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Whatever goes wrong leaves as `{"error": {code, message, hint}}`."""
    try:
        return await handler(request)
    except NodeError as error:
        return failure(error)
    except web.HTTPMethodNotAllowed as error:
        allowed = error.headers["Allow"]
        return failure(
            Refused(405, "bad_method", "That method is not served here.", f"Use {allowed}.", Allow=allowed)
        )
    except web.HTTPNotFound:
        return failure(Refused(404, "no_route", "Nothing is served there.", "See /api/v1/openapi.json."))
    except Exception as error:
        route = request.match_info.route.resource  # not the path, which may hold a ticket
        log.exception("A fault in %s", request.match_info.get("action") or (route and route.canonical))
        return failure(
            NodeError(f"Something unexpected happened: {error!r}", "This is a bug: see `serve`'s log.")
        )


def same_origin(site: Site) -> Middleware:
    origins = site.origins
    hosts = {origin.partition("://")[2] for origin in origins}

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Host", "").lower() not in hosts:
            hint = "Use the link that `serve --web` printed. Behind a proxy, name it with --web-origin."
            raise Refused(421, "wrong_host", "This node does not go by that name.", hint)
        if _is_foreign(request, origins):
            raise Refused(
                403, "wrong_origin", "Another site may not use this node.", "Open the node's own page."
            )
        return await handler(request)

    return guard


def _is_foreign(request: web.Request, origins: frozenset[str]) -> bool:
    """A link from elsewhere may open the page, which holds no data. `same-site` includes the host's other ports."""
    if any(origin not in origins for origin in request.headers.getall("Origin", ())):
        return True
    if request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none"):
        return False
    return request.headers.get("Sec-Fetch-Dest") != "document" or request.path.startswith(_PRIVATE)
