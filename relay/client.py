"""Using a relay: posting to it, having it stamp hashes, and (through `Mediator`) collecting mail.

Every call ends in its result, in `Refused` when the other side said no, or in `Unreachable` when no
answer came that could be used. An answer that fails a check is `Unreachable`, too.
"""

import re
from collections.abc import Sequence

import msgspec

from dag.bases import to_base64
from dag.checkpoint import NotaryKey, Stamp, check_stamp
from dag.errors import Invalid
from relay.answers import accepted, unusable
from relay.mediator import Live, Mediator
from relay.transport import Transport, Unreachable
from relay.wire import (
    ATTACHED,
    ENVELOPE,
    JSON,
    MAX_LEAVES,
    NOT_ENROLLED,
    OVER_QUOTA,
    RATE_LIMITED,
    TOO_LARGE,
    UNKNOWN_RECIPIENT,
    Description,
    Limits,
    Mail,
    Refused,
    read_json,
)

__all__ = [
    "NOT_ENROLLED",
    "OVER_QUOTA",
    "RATE_LIMITED",
    "TOO_LARGE",
    "UNKNOWN_RECIPIENT",
    "Description",
    "Limits",
    "Live",
    "Mail",
    "Mediator",
    "Refused",
    "Unreachable",
    "describe",
    "post",
    "stamp",
]

_STAMP_SIZE = 32_768  # bytes that one stamp may take


class _Stamps(msgspec.Struct):
    stamps: list[Stamp]


async def describe(transport: Transport, url: str) -> Description:
    response = await transport.request("GET", url)
    try:
        if 400 <= response.status < 500 and response.status not in (408, 429):
            raise Invalid(f"it has no description (HTTP {response.status})")
        description = read_json(accepted(response), Description, "its description")
        NotaryKey.parse(description.notary_key)
    except Invalid as error:
        raise Unreachable(f"{url} does not answer as a relay does: {error}") from None
    return description


async def post(transport: Transport, url: str, envelope: bytes) -> int:
    """Hand an envelope to any DIDComm endpoint. Gives how many it is known to take in one forward.

    DIDComm allows several, but many mediators keep only the first, and say nothing.
    """
    accepted(response := await transport.request("POST", url, envelope, ENVELOPE))
    stated = response.headers.get(ATTACHED.lower(), "")
    return int(stated) if re.fullmatch("[1-9][0-9]{0,8}", stated) else 1


async def stamp(transport: Transport, url: str, leaves: Sequence[bytes]) -> list[Stamp]:
    """Have each 32-byte leaf logged and timed. The stamps are sound; whose keys they bear is not judged."""
    stamps: list[Stamp] = []
    for start in range(0, len(leaves), MAX_LEAVES):
        batch = leaves[start : start + MAX_LEAVES]
        body = msgspec.json.encode({"leaves": [to_base64(leaf) for leaf in batch]})
        endpoint = url.rstrip("/") + "/notary/stamp"
        response = await transport.request("POST", endpoint, body, JSON, limit=_STAMP_SIZE * len(batch))
        with unusable(url):
            given = read_json(accepted(response), _Stamps, "the notary's answer").stamps
            if len(given) != len(batch):
                raise Invalid("there is not one stamp for each leaf")
            for each, leaf in zip(given, batch, strict=True):
                check_stamp(each, leaf)
        stamps += given
    return stamps
