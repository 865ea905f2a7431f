"""Signatures: the signed envelope (a JWS in JSON form), and the compact JWT of a DID rotation."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity.did import bounded_json
from identity.didcomm.jwe import MAX_PROTECTED
from identity.keys import PublicKey, SecretKey

SIGNED = "application/didcomm-signed+json"

MAX_SIGNATURES = 4

_ALGORITHMS = {
    "Ed25519": "EdDSA",
    "P-256": "ES256",
    "P-384": "ES384",
    "P-521": "ES512",
    "secp256k1": "ES256K",
}


class Signer(NamedTuple):
    """A key that a signature was verified with."""

    kid: str
    key: PublicKey


class _Header(Struct, omit_defaults=True):
    typ: str | None = None
    alg: str | None = None
    kid: str | None = None
    crit: Any = None


class _Signature(Struct, omit_defaults=True):
    protected: str = ""
    signature: str = ""
    header: _Header | None = None


class _Envelope(_Signature, kw_only=True):
    """The general form lists its signatures; the flattened form is one itself."""

    payload: str
    signatures: Annotated[list[_Signature], Meta(min_length=1, max_length=MAX_SIGNATURES)] | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_HEADER = msgspec.json.Decoder(_Header)


def sign(payload: bytes, kid: str, secret: SecretKey) -> bytes:
    protected, encoded, signature = _sign(payload, _Header(SIGNED, _ALGORITHMS[secret.curve]), secret)
    signatures = [_Signature(protected, signature, _Header(kid=kid))]
    return msgspec.json.encode(_Envelope(payload=encoded, signatures=signatures))


def verify(data: bytes, find_key: Callable[[str], PublicKey]) -> tuple[bytes, list[Signer]]:
    """The payload and all who signed it. One bad signature spoils the envelope."""
    envelope = bounded_json.read(data, _ENVELOPE, "a signed envelope")
    if envelope.signatures and envelope.signature:
        raise Invalid("a signed envelope is both general and flattened")
    signers = [_verify(envelope.payload, each, find_key) for each in envelope.signatures or [envelope]]
    return from_base64(envelope.payload), signers


def sign_token(claims: bytes, kid: str, secret: SecretKey) -> str:
    return ".".join(_sign(claims, _Header("JWT", _ALGORITHMS[secret.curve], kid), secret))


def verify_token(token: str, find_key: Callable[[str], PublicKey]) -> tuple[bytes, Signer]:
    """The claims of a JWT, and who signed them."""
    if token.count(".") != 2:
        raise Invalid("`from_prior` is not a JWT")
    protected, claims, signature = token.split(".")
    kind = (_header(protected).typ or "jwt").lower().removeprefix("application/")
    if kind != "jwt":  # a signed message must not pass for a token
        raise Invalid("`from_prior` was signed as something other than a JWT")
    return from_base64(claims), _verify(claims, _Signature(protected, signature), find_key)


def _sign(payload: bytes, header: _Header, secret: SecretKey) -> tuple[str, str, str]:
    protected, encoded = to_base64url(msgspec.json.encode(header)), to_base64url(payload)
    return protected, encoded, to_base64url(secret.sign(f"{protected}.{encoded}".encode()))


def _verify(payload: str, signature: _Signature, find_key: Callable[[str], PublicKey]) -> Signer:
    header = _header(signature.protected)
    kids = {each.kid for each in (header, signature.header) if each and each.kid}
    if len(kids) != 1:
        raise Invalid("a signature must name one `kid`")
    kid = kids.pop()
    key = find_key(kid)
    if header.alg != _ALGORITHMS[key.curve]:
        raise Invalid(f"a signature's `alg` does not suit its {key.curve} key")
    key.verify(f"{signature.protected}.{payload}".encode(), from_base64(signature.signature))
    return Signer(kid, key)


def _header(protected: str) -> _Header:
    if len(protected) > MAX_PROTECTED:
        raise Invalid(f"a signature's header is longer than {MAX_PROTECTED} characters")
    header = bounded_json.read(from_base64(protected), _HEADER, "a signature's header")
    if header.crit is not None:
        raise Invalid("a signature asks for `crit`, which DIDComm does not use")
    return header
