"""The envelope, and the two payloads that go in it.

    [signature, {"h": varsig header, "ucan/dlg@1.0.0" or "ucan/inv@1.0.0": payload}]

All of it is canonical DAG-CBOR, and the signature is over the map. The header must be the one for the curve
of the issuer's did:key. A field that is not known is refused, since it might have been meant to restrict.
"""

from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Meta

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from identity.did import key_of
from identity.keys import SecretKey
from identity.ucan import policy
from identity.ucan.errors import InvalidSignature, Malformed

MAX_TOKEN = 32 << 10  # bytes
VERSIONS = ("1.0.0", "1.0.0-rc.1")  # the first is written

# Varsig 1: its prefix and version; then the algorithm, its curve and its hash; then DAG-CBOR.
_VARSIG = {
    "Ed25519": bytes.fromhex("3401 ed01 ed01 13 71"),
    "P-256": bytes.fromhex("3401 ec01 8024 12 71"),
    "secp256k1": bytes.fromhex("3401 ec01 e701 12 71"),
}

Did = Annotated[str, Meta(pattern=r"^did:[a-z0-9]+:[!-~]+\Z", max_length=2_048)]
Time = Annotated[int, Meta(gt=-(2**53), lt=2**53)]


class _Payload(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    TAG: ClassVar[str]

    iss: Did
    cmd: str
    nonce: bytes
    exp: Time | None
    meta: dict[str, Any] | None = None
    nbf: Time | None = None
    iat: Time | None = None  # only the issuer's claim, so it binds nothing


class Delegation(_Payload, frozen=True, kw_only=True):
    """`iss` lets `aud` do `cmd` on `sub`, with arguments that meet `pol`. A null `sub` is the one before it."""

    TAG = "dlg"

    aud: Did
    sub: Did | None
    pol: list[Any]


class Invocation(_Payload, frozen=True, kw_only=True):
    """`iss` asks for `cmd` on `sub`. `prf` names the delegations that allow it, the subject's first."""

    TAG = "inv"

    sub: Did
    args: dict[str, Any]
    prf: list[CID]
    aud: Did | None = None
    cause: CID | None = None


P = TypeVar("P", Delegation, Invocation)


class Token(NamedTuple, Generic[P]):
    payload: P
    block: bytes
    cid: CID


def covers(command: str, other: str) -> bool:
    """Whether a delegation of `command` gives `other`: /crypto gives /crypto/sign, but not /cryptocurrency."""
    return command in ("/", other) or other.startswith(command + "/")


def bare(did: str) -> str:
    """A fragment says which key was used, and plays no part in alignment."""
    return did.partition("#")[0]


def sign(payload: P, key: SecretKey) -> Token[P]:
    fields = {
        field.name: value
        for field in msgspec.structs.fields(payload)
        if (value := getattr(payload, field.name)) is not None or field.required
    }
    signed = {"h": _VARSIG[key.curve], f"ucan/{payload.TAG}@{VERSIONS[0]}": fields}
    return load(codec.encode([key.sign(codec.encode(signed)), signed]), type(payload))


def verify(block: bytes, kind: type[P]) -> Token[P]:
    """Read a token from outside. This checks its form and its signature, but not its time or its proofs."""
    token, signature, signed = _open(block, kind)
    try:
        key = key_of(bare(token.payload.iss))
        if signed["h"] != _VARSIG.get(key.curve):
            raise Invalid("its varsig header is not the one for its issuer's key")
        key.verify(codec.encode(signed), signature)
    except Invalid as error:
        raise InvalidSignature(f"a token is not signed by its issuer: {error}") from None
    return token


def load(block: bytes, kind: type[P]) -> Token[P]:
    """Read a token from our own store."""
    return _open(block, kind)[0]


def _open(block: bytes, kind: type[P]) -> tuple[Token[P], bytes, dict[str, Any]]:
    try:
        match codec.decode(block, limit=MAX_TOKEN):
            case [bytes(signature), {"h": bytes(), **rest} as signed] if len(rest) == 1:
                ((tag, fields),) = rest.items()
            case _:
                raise Invalid("it is not a UCAN envelope")
        if tag not in [f"ucan/{kind.TAG}@{version}" for version in VERSIONS]:
            raise Invalid(f"it is not a UCAN 1.0 {kind.__name__.lower()}")
        payload = codec.convert(fields, kind)
    except Invalid as error:
        raise Malformed(f"a token cannot be read: {error}") from None
    first, *segments = payload.cmd.split("/")
    if payload.cmd != "/" and (
        first or not segments or not all(segments) or payload.cmd != payload.cmd.lower()
    ):
        raise Malformed("a command is lower-case segments, each after a slash")
    if isinstance(payload, Delegation):
        policy.parse(payload.pol)
    return Token(payload, block, CID.of(block)), signature, dict(signed)
