"""A DID document, cut down to what messaging needs, from any of the shapes that people write.

A key or a service that we cannot use is passed over, so that it does not hide those that we can. A key
that claims one of our curves and is not on it spoils the document.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, NamedTuple, Self

import msgspec

from dag.bases import from_base58
from dag.errors import Invalid
from identity.did.syntax import MAX_DID, MAX_KID, check_did
from identity.keys import MAX_MULTIBASE, PublicKey, UnknownCurve

MAX_KEYS = 32  # in each list of a document
MAX_ENDPOINTS = 16
MAX_ROUTING_KEYS = 8

PROFILE = "didcomm/v2"
SERVICE_TYPE = "DIDCommMessaging"

_KEY_NAME = re.compile(r"[!-~]{1,255}")
_BARE = re.compile(r"z[1-9A-HJ-NP-Za-km-z]{32,44}")  # 32 bytes, with no room for a multicodec prefix
_BASE58_CURVES = {
    "Ed25519VerificationKey2018": "Ed25519",
    "Ed25519VerificationKey2020": "Ed25519",
    "X25519KeyAgreementKey2019": "X25519",
    "X25519KeyAgreementKey2020": "X25519",
    "EcdsaSecp256k1VerificationKey2019": "secp256k1",
    "P256Key2021": "P-256",
}


class Endpoint(NamedTuple):
    """Where a DID takes messages. The `uri` is a URL or a mediator's DID."""

    uri: str
    routing_keys: tuple[str, ...] = ()


class Document(msgspec.Struct, frozen=True):
    """Keys are listed in the document's order, by absolute kid. Every kid belongs to `id`."""

    id: str
    authentication: Mapping[str, PublicKey]
    agreement: Mapping[str, PublicKey]
    endpoints: tuple[Endpoint, ...]

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        try:
            written = msgspec.convert(document, _Written)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Invalid(f"a DID document is malformed: {error}") from None
        did = check_did(written.id)
        listed = {_absolute(did, key.id): key for key in written.public_key + written.verification_method}
        endpoints = tuple(found for service in written.service for found in _endpoints(did, service))
        return cls(
            did,
            dict(_keys(did, written.authentication, listed, unfit="X25519")),
            dict(_keys(did, written.key_agreement, listed, unfit="Ed25519")),
            endpoints[:MAX_ENDPOINTS],
        )


_FEW = msgspec.Meta(max_length=MAX_KEYS)
_RoutingKeys = Annotated[
    list[Annotated[str, msgspec.Meta(max_length=MAX_KID)]], msgspec.Meta(max_length=MAX_ROUTING_KEYS)
]


class _Method(msgspec.Struct, rename="camel"):
    id: str
    type: str = ""
    public_key_jwk: dict[str, Any] | None = None
    public_key_multibase: str | None = None
    public_key_base58: str | None = None

    def key(self) -> PublicKey:
        if self.public_key_jwk is not None:
            if "d" in self.public_key_jwk:
                raise Invalid("a DID document gives away a secret key")
            if self.public_key_multibase is not None:
                raise Invalid("a DID document spells one key in two ways")
            return PublicKey.from_jwk(self.public_key_jwk)
        multibase, base58 = self.public_key_multibase or "", self.public_key_base58
        if multibase.startswith("z") and len(multibase) <= MAX_MULTIBASE:
            if _BARE.fullmatch(multibase) and self.type in _BASE58_CURVES:
                return PublicKey(_BASE58_CURVES[self.type], from_base58(multibase[1:]))
            return PublicKey.from_multibase(multibase)
        if base58 is not None and len(base58) <= MAX_MULTIBASE and self.type in _BASE58_CURVES:
            return PublicKey(_BASE58_CURVES[self.type], from_base58(base58))
        raise UnknownCurve


class _Written(msgspec.Struct, rename="camel"):
    id: str
    verification_method: Annotated[list[_Method], _FEW] = []
    public_key: Annotated[list[_Method], _FEW] = []  # the name before DID Core 1.0
    authentication: Annotated[list[str | _Method], _FEW] = []
    key_agreement: Annotated[list[str | _Method], _FEW] = []
    service: Annotated[list[Any], _FEW] = []


class _Destination(msgspec.Struct, rename="camel"):
    uri: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_DID)]
    accept: list[str] | None = None
    routing_keys: _RoutingKeys | None = None


def _absolute(did: str, kid: str) -> str:
    return did + kid if kid.startswith("#") else kid


def _keys(
    did: str, entries: list[str | _Method], listed: Mapping[str, _Method], unfit: str
) -> Iterator[tuple[str, PublicKey]]:
    for entry in entries:
        method = listed.get(_absolute(did, entry)) if isinstance(entry, str) else entry
        if method is None:
            continue
        kid = _absolute(did, method.id)
        owner, _, name = kid.partition("#")
        if owner != did or not _KEY_NAME.fullmatch(name):
            continue
        try:
            key = method.key()
        except UnknownCurve:
            continue
        if key.curve != unfit:
            yield kid, key


def _endpoints(did: str, service: object) -> Iterator[Endpoint]:
    if not isinstance(service, dict) or SERVICE_TYPE not in _one_or_many(service.get("type")):
        return
    for place in _one_or_many(service.get("serviceEndpoint"))[:MAX_ENDPOINTS]:
        # DIDComm 2.0 has a bare URI, with `accept` and `routingKeys` beside it; 2.1 has all in an object.
        fields = service | (place if isinstance(place, dict) else {"uri": place})
        try:
            found = msgspec.convert(fields, _Destination)
        except (msgspec.ValidationError, UnicodeError):
            continue
        if not found.accept or PROFILE in found.accept:
            yield Endpoint(found.uri, tuple(_absolute(did, kid) for kid in found.routing_keys or ()))


def _one_or_many(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
