"""What a credential says, in data model 1.1 or 2.0, however it was signed.

The issuer is one key. It speaks for a person only if the signed credential carries that person's key log,
and the log holds the key. Both are needed: anyone can list another's key in a log of their own.
"""

import json
import math
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

import msgspec

from dag.bases import from_exact_base64
from dag.errors import Invalid
from identity.did import bounded_json, key_of
from identity.keylog import KeyLog
from identity.keys import PublicKey, UnknownCurve

MAX_SIZE = 512 << 10  # bytes, with room for the longest key log
MAX_DEPTH = 32
SKEW = 300  # seconds by which an issuer's clock may be ahead of ours

V1, V2 = "https://www.w3.org/2018/credentials/v1", "https://www.w3.org/ns/credentials/v2"
BASE_TYPE = "VerifiableCredential"
KEY_LOG = "PassepartoutKeyLog"  # the type of the evidence that ties a device to a person

Standing = Literal["valid", "void", "early", "expired"]

_OBJECT = msgspec.json.Decoder(dict[str, Any])
_UNCHECKED = {
    "credentialStatus": "whether its issuer's status list has withdrawn it",
    "credentialSchema": "whether it fits the schema that it names",
    "termsOfUse": "its terms of use",
}


class Unsupported(Invalid):
    """A credential of a kind that cannot be judged here. It may be perfectly good."""


class Credential(NamedTuple):
    """A credential whose signature has been checked."""

    id: str | None
    types: list[str]
    key: str  # the did:key that signed
    log: KeyLog | None  # of the person whose device that is
    subject: str | None
    claims: dict[str, Any]
    starts: float | None
    ends: float | None
    unchecked: list[str]  # conditions that it states, and that cannot be tested offline
    document: dict[str, Any]  # all that it gives away

    @classmethod
    def of(cls, document: dict[str, Any], key: str) -> Self:
        context = listed(document.get("@context"))[:1]
        if context not in ([V1], [V2]):
            raise Invalid("its first `@context` is not that of a W3C credential")
        types = listed(document.get("type"))
        if BASE_TYPE not in types or not all(isinstance(each, str) for each in types):
            raise Invalid(f"its `type` is not a list of names with {BASE_TYPE} among them")
        if id_of(document.get("issuer"), "issuer") != key:
            raise Invalid("it was not signed by the issuer that it names")
        starts, ends = (
            _times(document, "issuanceDate", "validFrom"),
            _times(document, "expirationDate", "validUntil"),
        )
        if context == [V1] and not starts:
            raise Invalid("it has no date of issue")
        return cls(
            id_of(document, "id"),
            types,
            key,
            _key_log(document, key),
            *_subject(document),
            max(starts, default=None),
            min(ends, default=None),
            [what for member, what in _UNCHECKED.items() if member in document],
            document,
        )

    @property
    def issuer(self) -> str:
        """On whose word it stands: the person, or else the bare key."""
        return self.log.did if self.log else self.key

    @property
    def name(self) -> str | None:
        name = self.claims.get("name")
        return name if isinstance(name, str) else None

    def standing(self, now: float, known: KeyLog | None = None) -> Standing:
        """`known` is what the verifier holds of the issuer's key log, which may be newer than the credential."""
        if self._is_void(known):
            return "void"
        if self.starts is not None and now + SKEW < self.starts:
            return "early"
        return "expired" if self.ends is not None and now >= self.ends else "valid"

    def _is_void(self, known: KeyLog | None) -> bool:
        key = key_of(self.key).raw
        if not self.log:  # a person's DID is also their first root key, which says nothing once handed over
            return known is not None and (known.contested or known.root != key)
        try:
            log = known.merge(self.log) if known else self.log
        except Invalid:  # no honest log outgrows its limits by meeting another copy of itself
            return True
        return log.contested or not log.is_live(key)


def read_json(data: bytes, what: str) -> dict[str, Any]:
    """An object that every reader takes the same way: no member is given twice."""

    def distinct(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise Invalid(f"{what} repeats a member")

    document = bounded_json.read(data, _OBJECT, what, MAX_DEPTH)
    json.loads(data, object_pairs_hook=distinct, parse_int=str)
    return document


def issuing_key(did: str | None) -> PublicKey:
    if not did or not did.startswith("did:"):
        raise Unsupported("its issuer is not named by a DID")
    if not did.startswith("did:key:"):
        raise Unsupported(f"its issuer, {did[:100]}, is not a did:key")
    try:
        return key_of(did)
    except UnknownCurve as error:
        raise Unsupported(str(error)) from None


def listed(value: Any) -> list[Any]:
    """The data model lets one value stand for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def id_of(value: Any, what: str) -> str | None:
    """The identifier that stands alone, or in an object's `id`."""
    found = value.get("id") if isinstance(value, dict) else value
    if not isinstance(found, str | None):
        raise Invalid(f"its `{what}` is not an identifier")
    return found


def to_date(seconds: Any) -> str:
    try:
        if type(seconds) not in (int, float) or not math.isfinite(seconds):
            raise ValueError
        return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
    except (ValueError, OverflowError, OSError):
        raise Invalid("one of its times is not a number of seconds up to the year 9999") from None


def _times(document: dict[str, Any], *members: str) -> list[float]:
    try:
        dates = [datetime.fromisoformat(document[name].upper()) for name in members if name in document]
    except (AttributeError, ValueError):
        raise Invalid(f"its `{'` or `'.join(members)}` is not a date") from None
    return [date.replace(tzinfo=date.tzinfo or UTC).timestamp() for date in dates]


def _subject(document: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    subjects = listed(document.get("credentialSubject"))
    if not subjects or not all(each and isinstance(each, dict) for each in subjects):
        raise Invalid("it has no `credentialSubject`")
    if len(subjects) > 1:
        return None, {"subjects": subjects}
    return id_of(subjects[0], "credentialSubject"), {k: v for k, v in subjects[0].items() if k != "id"}


class _Evidence(msgspec.Struct):
    person: str
    entries: list[str]


def _key_log(document: dict[str, Any], key: str) -> KeyLog | None:
    objects = (each for each in listed(document.get("evidence")) if isinstance(each, dict))
    if not (given := [each for each in objects if KEY_LOG in listed(each.get("type"))]):
        return None
    try:
        (evidence,) = msgspec.convert(given, tuple[_Evidence])
    except msgspec.ValidationError as error:
        raise Invalid(f"its key log is malformed: {error}") from None
    log = KeyLog.verify([from_exact_base64(entry) for entry in evidence.entries])
    signer = key_of(key)
    if log.did != evidence.person or signer.curve != "Ed25519" or signer.raw not in log.devices:
        raise Invalid("the key that signed it is not a device of the person that it names")
    return log
