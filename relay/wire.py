"""What a relay and its clients both need to know: its description, its refusals, and the shape of mail."""

from typing import Any, NamedTuple, TypeVar

import msgspec

from dag.errors import Invalid

T = TypeVar("T")

ENVELOPE = "application/didcomm-encrypted+json"
JSON = "application/json"
MAX_MESSAGE = 16 << 20  # bytes in one POST, unless the relay says otherwise
MAX_ATTACHED = 100  # envelopes in one forward
ATTACHED = "Forward-Attachments"  # the header in which a relay that has taken a forward states that limit
MAX_LEAVES = 256  # in one request to the notary

COORDINATE_2 = "https://didcomm.org/coordinate-mediation/2.0"
COORDINATE_3 = "https://didcomm.org/coordinate-mediation/3.0"
PICKUP = "https://didcomm.org/messagepickup/3.0"

# Why a relay says no. In a problem report the code follows `e.p.`.
MALFORMED = "malformed"
UNSUPPORTED = "unsupported"
UNAUTHENTICATED = "unauthenticated"
NOT_FOUND = "not-found"
TOO_LARGE = "too-large"
EXPIRED = "expired"
UNKNOWN_RECIPIENT = "unknown-recipient"
NOT_ENROLLED = "not-enrolled"
DENIED = "denied"
BANNED = "banned"
REWRITTEN = "rewritten"
OVER_QUOTA = "over-quota"
RATE_LIMITED = "rate-limited"
TOO_SLOW = "too-slow"
UNAVAILABLE = "unavailable"
NO_MIRROR = "no-mirror"
REVOKED = "revoked"
CHANGED = "changed"

STATUS = {
    MALFORMED: 400,
    UNSUPPORTED: 400,
    UNAUTHENTICATED: 400,
    DENIED: 403,
    BANNED: 403,
    NOT_ENROLLED: 403,
    REVOKED: 403,
    NOT_FOUND: 404,
    NO_MIRROR: 404,
    UNKNOWN_RECIPIENT: 404,
    TOO_SLOW: 408,
    CHANGED: 409,
    EXPIRED: 410,
    TOO_LARGE: 413,
    REWRITTEN: 422,
    RATE_LIMITED: 429,
    UNAVAILABLE: 503,
    OVER_QUOTA: 507,
}
# DIDComm wants one unchanging comment for each code. The reason in this case follows as an argument.
_COMMENTS = {
    MALFORMED: "the message cannot be read",
    UNSUPPORTED: "the relay does not handle this type of message",
    UNAUTHENTICATED: "the message does not prove who sent it",
    NOT_ENROLLED: "the relay does not know this account",
    BANNED: "the relay's operator has banned this account",
    UNKNOWN_RECIPIENT: "the relay holds no mailbox for this recipient",
    EXPIRED: "the message has expired",
    TOO_LARGE: "the message is larger than the relay takes",
    OVER_QUOTA: "there is no room for the message",
    RATE_LIMITED: "the relay is getting too many requests",
    UNAVAILABLE: "the relay cannot do it now",
}
_PASSING = {OVER_QUOTA, RATE_LIMITED, TOO_SLOW, UNAVAILABLE}


class Refused(Exception):
    """A relay said no, and kept nothing. `retry_after` is in seconds, where it suggested a wait."""

    def __init__(self, code: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.retry_after = retry_after

    @property
    def permanent(self) -> bool:
        """Whether asking the same again is pointless."""
        return self.code not in _PASSING

    @property
    def problem(self) -> tuple[str, ...]:
        """The code, the comment and any argument of the problem report that says this."""
        comment = _COMMENTS.get(self.code, "the relay refuses")
        return (f"e.p.{self.code}", comment, *([self.message] if self.message != comment else []))


class Limits(msgspec.Struct, frozen=True):
    """What a relay will keep. Where there is no limit, or none is stated, the value is 0."""

    max_message: int = MAX_MESSAGE  # bytes in one POST: the whole forward, as it is sent
    quota: int = 0  # bytes waiting for one account
    retention: int = 0  # seconds for which mail waits
    rate: float = 0  # requests a second from one IP address
    registration: str = "open"
    mirror_quota: int = 0  # bytes in one person's mirror; 0 where the relay keeps none
    mirror_retention: int = 0  # seconds for which a mirror that nobody uses is kept


class Description(msgspec.Struct, frozen=True):
    """The answer to `GET /`."""

    did: str
    notary_key: str
    limits: Limits = Limits()
    witness_key: str | None = None  # the notary key, as the verifier key of its cosignatures


class Mail(NamedTuple):
    id: str
    envelope: bytes  # empty where a mediator delivered something unreadable, which still needs acknowledging
    accepted: int | None  # when the relay took it, in seconds since 1970


def read_json(data: bytes, shape: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Invalid(f"{what} is malformed: {error}") from None


def read_body(body: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(body, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid(f"the message's body is malformed: {error}") from None
