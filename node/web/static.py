"""The page's files. They hold no data, and so need no token."""

import re
from pathlib import Path

from aiohttp import web

from relay import pages

FOLDER = Path(__file__).with_name("page")

_NAME = re.compile(r"([\w-]+/)*[\w-]+\.(?P<kind>\w+)", re.ASCII)
_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}


async def file(request: web.Request) -> web.StreamResponse:
    name = request.match_info["file"] or "index.html"
    found = _NAME.fullmatch(name) if len(name) < 200 else None
    if not (found and found["kind"] in _TYPES and (FOLDER / name).is_file()):
        raise web.HTTPNotFound
    headers = {"Content-Type": f"{_TYPES[found['kind']]}; charset=utf-8", "Cache-Control": "no-cache"}
    return web.FileResponse(FOLDER / name, headers=headers)


async def verifier(request: web.Request) -> web.Response:
    """It brings a policy of its own, under which it can send nothing anywhere."""
    page = pages.verifier()
    return web.Response(body=page.body, headers=page.headers)
