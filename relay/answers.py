"""Reading a no, from our relays and from anyone else's."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from dag.errors import Invalid
from identity.didcomm import problems
from relay import wire
from relay.transport import Response, Unreachable
from relay.wire import Refused

MAX_REASON = 300  # characters of another's explanation that we pass on
MAX_WAIT = 86_400  # seconds of `Retry-After` that we believe

# An endpoint that gives no code. Only these statuses are final: a 403 or 404 may be a proxy between upgrades.
_BY_STATUS = {
    400: (wire.MALFORMED, "the endpoint could not read the message"),
    410: (wire.UNKNOWN_RECIPIENT, "the endpoint is gone"),
    413: (wire.TOO_LARGE, "the message is too large for the endpoint"),
    415: (wire.UNSUPPORTED, "the endpoint does not take this kind of message"),
    422: (wire.MALFORMED, "the endpoint could not read the message"),
    429: (wire.RATE_LIMITED, "the endpoint is getting too many requests"),
    507: (wire.OVER_QUOTA, "the endpoint has no room"),
}


class _Error(msgspec.Struct):
    code: str
    message: str


class _Failure(msgspec.Struct):
    error: _Error


def accepted(response: Response) -> bytes:
    """The body of a 2xx response. Any other raises `Refused`."""
    if 200 <= response.status < 300:
        return response.body
    wait = response.headers.get("retry-after", "")
    retry_after = min(int(wait), MAX_WAIT) if re.fullmatch("[0-9]{1,9}", wait) else None
    with contextlib.suppress(Invalid):
        error = wire.read_json(response.body, _Failure, "the error").error
        if error.code in wire.STATUS:
            raise Refused(error.code, _tidy(error.message), retry_after)
    code, reason = _BY_STATUS.get(response.status, (wire.UNAVAILABLE, "the endpoint is not taking messages"))
    raise Refused(code, f"{reason} (HTTP {response.status})", retry_after)


def refusal(problem: Mapping[str, Any]) -> Refused:
    """What the body of a problem report says. Another mediator's codes are not taken as final."""
    code = str(problem.get("code"))
    ours = wire.NOT_ENROLLED if "not_enroll" in code else code.removeprefix("e.p.")
    match problem.get("args"):
        case [str(reason)] if code == f"e.p.{ours}" and ours in wire.STATUS:
            pass  # our relays' argument is the whole of it
        case _:
            reason = problems.in_words({**problem, "code": f"the mediator reported {code}"})
    return Refused(ours if ours in wire.STATUS else wire.UNAVAILABLE, _tidy(reason))


@contextlib.contextmanager
def unusable(url: str) -> Iterator[None]:
    """An answer that fails a check is as good as none."""
    try:
        yield
    except Invalid as error:
        raise Unreachable(f"{url} gave an answer that cannot be used: {error}") from None


def _tidy(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:MAX_REASON])
