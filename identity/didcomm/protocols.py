"""The standard message types, and the answers that every agent gives alike."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from dag.errors import Invalid
from identity.didcomm.jwe import ENCRYPTED
from identity.didcomm.message import MAX_HEADER, Message

MEDIA_TYPE = ENCRYPTED

BASIC_MESSAGE = "https://didcomm.org/basicmessage/2.0/message"
PING = "https://didcomm.org/trust-ping/2.0/ping"
PING_RESPONSE = "https://didcomm.org/trust-ping/2.0/ping-response"
QUERIES = "https://didcomm.org/discover-features/2.0/queries"
DISCLOSE = "https://didcomm.org/discover-features/2.0/disclose"
INVITATION = "https://didcomm.org/out-of-band/2.0/invitation"
PROBLEM_REPORT = "https://didcomm.org/report-problem/2.0/problem-report"
FORWARD = "https://didcomm.org/routing/2.0/forward"
EMPTY = "https://didcomm.org/empty/1.0/empty"

MAX_QUERIES = 64


class _Query(msgspec.Struct, rename="kebab"):
    feature_type: str
    match: Annotated[str, msgspec.Meta(max_length=MAX_HEADER)] = ""  # another type of feature may have none


class _Queries(msgspec.Struct):
    queries: Annotated[list[_Query], msgspec.Meta(max_length=MAX_QUERIES)]


def reply(to: Message, type: str, body: dict[str, Any]) -> Message:  # noqa: A002 (the header's name)
    """The next message in the thread of `to`. The caller sets `sender`."""
    return Message(type=type, body=body, thid=to.thid or to.id, to=[to.sender] if to.sender else None)


def problem_report(about: Message, code: str, comment: str, *args: str) -> Message:
    """A report opens a thread of its own, whose parent (`pthid`) is the thread that went wrong.

    One code must always have the same `comment`. What is particular to this case goes in `args`.
    """
    report = reply(about, PROBLEM_REPORT, {"code": code, "comment": comment})
    report.thid, report.pthid, report.ack = None, report.thid, [about.id]
    if args:
        report.body["args"] = list(args)
    return report


def disclose(
    query: Message, protocols: Sequence[str], headers: Sequence[str] = (), constraints: Mapping[str, int] = {}
) -> Message:
    """Answer a discover-features query with those of our features that it asks about."""
    try:
        queries = msgspec.convert(query.body, _Queries).queries
    except msgspec.ValidationError as error:
        raise Invalid(f"a feature query is malformed: {error}") from None
    features = [
        *({"feature-type": "protocol", "id": uri} for uri in protocols),
        *({"feature-type": "header", "id": name} for name in headers),
        *({"feature-type": "constraint", "id": name, name: str(most)} for name, most in constraints.items()),
    ]
    found = [
        feature
        for feature in features
        if any(
            q.feature_type == feature["feature-type"] and _matches(q.match, feature["id"]) for q in queries
        )
    ]
    return reply(query, DISCLOSE, {"disclosures": found})


def _matches(pattern: str, text: str) -> bool:
    """`*` stands for any text. A stranger writes the pattern, so this never backtracks."""
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    if not text.startswith(first):
        return False
    rest = text.removeprefix(first)
    for piece in filter(None, middle):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return rest.endswith(last)
