"""JSON in and out, and the status that each error gets."""

import asyncio
from typing import Any, Self, TypeVar

import msgspec
from aiohttp import web

from node import catalogue, units
from node.errors import BadInput, Denied, HomeTrouble, NodeError, NotFound, Unreachable

T = TypeVar("T")

MAX_BODY = 48 << 20  # bytes of JSON: a message of 32 MiB, in base64
MAX_DEPTH = 64
STALL = 60.0  # seconds for which a body may stop coming

# A peer or relay that does not answer is 424: this server has not failed, and a proxy must not think so.
_STATUS = {NotFound: 404, BadInput: 400, Denied: 403, Unreachable: 424, HomeTrouble: 503}
_STATUS_OF_CODE = {"too_large": 413, "disk_full": 507, "wrong_passphrase": 403, "home_exists": 409}


class Trouble(msgspec.Struct):
    code: str
    message: str
    hint: str

    @classmethod
    def of(cls, error: NodeError) -> Self:
        return cls(
            error.code, *(text.encode(errors="replace").decode() for text in (error.message, error.hint))
        )


class Failure(msgspec.Struct):
    error: Trouble


class Refused(NodeError):
    """A request that HTTP itself is enough to refuse."""

    def __init__(self, http: int, code: str, message: str, hint: str, **headers: str) -> None:
        super().__init__(message, hint, code=code)
        self.http = http
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}


def encoded(result: object) -> bytes:
    return msgspec.json.encode(catalogue.plain(result))


def reply(result: object, status: int = 200) -> web.Response:
    return web.Response(body=encoded(result), status=status, content_type="application/json")


def failure(error: NodeError) -> web.Response:
    response = reply(Failure(Trouble.of(error)), _status(error))
    if isinstance(error, Refused):
        response.headers.update(error.headers)
    return response


def _status(error: NodeError) -> int:
    if isinstance(error, Refused):
        return error.http
    by_kind = next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)
    return _STATUS_OF_CODE.get(error.code, by_kind)


def type_of(request: web.Request) -> str:
    """The body's media type. aiohttp's `content_type` also parses the parameters, and raises at some."""
    return request.headers.get("Content-Type", "").partition(";")[0].strip().lower()


def require_type(request: web.Request, wanted: str) -> None:
    """A form on another site cannot send these types, and a script there must first ask, and is refused."""
    if type_of(request) != wanted:
        raise Refused(415, "bad_type", f"The body must be {wanted}.", f"Send `Content-Type: {wanted}`.")


async def next_bytes(request: web.Request, most: int) -> bytes:
    """Some more of the body; none at its end."""
    try:
        async with asyncio.timeout(STALL):
            return await request.content.read(most)
    except TimeoutError:
        raise Refused(408, "timeout", "The request stopped coming.", "Send it again.") from None
    except (web.RequestPayloadError, ConnectionError):
        raise BadInput("The request's body is cut short or malformed.", "Send it again.") from None


async def arguments(request: web.Request, kind: type[T], limit: int = MAX_BODY) -> T:
    """The request's JSON. No body at all stands for `{}`."""
    if request.body_exists:
        require_type(request, "application/json")
    body = bytearray()
    while (request.content_length or 0) <= limit >= len(body) and (
        more := await next_bytes(request, 1 << 20)
    ):
        body += more
    if max(len(body), request.content_length or 0) > limit:
        hint = "Send less. A file of any size goes to /api/v1/uploads."
        raise BadInput(f"The request is larger than {units.show_size(limit)}.", hint, code="too_large")
    try:
        if not _is_too_deep(data := msgspec.json.decode(body or b"{}")):
            return msgspec.convert(data, kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadInput(f"The request cannot be read: {str(error)[:200]}.", "Send one JSON object.") from None
    except RecursionError:
        pass
    raise BadInput(f"The request is nested more than {MAX_DEPTH} deep.", "Send something flatter.")


def _is_too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH):
        containers = (each for each in level if isinstance(each, list | dict))
        level = [
            inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)
        ]
    return any(isinstance(each, list | dict) for each in level)
