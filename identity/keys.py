"""Keys on the six curves that DIDs use, and their spellings as multibase and JWK.

A `PublicKey` that exists is a valid point in its one canonical encoding, so equal keys compare equal.
libsodium serves both 25519 curves, on which it is the faster; OpenSSL serves the rest.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature, encode_dss_signature
from nacl import bindings as sodium
from nacl.exceptions import BadSignatureError

from dag.bases import from_base58, from_base64, to_base58, to_base64url
from dag.errors import Invalid

MAX_MULTIBASE = 1024  # characters: enough to tell an RSA key, which we pass over, from rubbish


class UnknownCurve(Invalid):
    """A key of a kind that we do not use. It may be perfectly good."""

    def __init__(self) -> None:
        super().__init__(f"a key is on none of the curves {', '.join(CURVES)}")


class _Weierstrass(NamedTuple):
    curve: ec.EllipticCurve
    size: int  # bytes in a coordinate or a scalar
    digest: hashes.HashAlgorithm


_WEIERSTRASS = {
    "P-256": _Weierstrass(ec.SECP256R1(), 32, hashes.SHA256()),
    "P-384": _Weierstrass(ec.SECP384R1(), 48, hashes.SHA384()),
    "P-521": _Weierstrass(ec.SECP521R1(), 66, hashes.SHA512()),
    "secp256k1": _Weierstrass(ec.SECP256K1(), 32, hashes.SHA256()),
}
_MULTICODEC = {
    "Ed25519": b"\xed\x01",
    "X25519": b"\xec\x01",
    "P-256": b"\x80\x24",
    "P-384": b"\x81\x24",
    "P-521": b"\x82\x24",
    "secp256k1": b"\xe7\x01",
}
CURVES = tuple(_MULTICODEC)

_SECP256K1_ORDER = 2**256 - 0x14551231950B75FC4402DA1732FC9BEBF
_X25519_PRIME = 2**255 - 19
_X25519_SMALL_ORDER = {
    0,
    1,
    _X25519_PRIME - 1,
    0x00B8495F16056286FDB1329CEB8D09DA6AC49FF1FAE35616AEB8413B7C7AEBE0,
    0x57119FD0DD4E22D8868E1C58C45C44045BEF839C55B1D0B1248C50A3BC959C5F,
}


class PublicKey(msgspec.Struct, frozen=True):
    """`raw` is 32 bytes on the 25519 curves, and a SEC 1 point, kept compressed, on the others."""

    curve: str
    raw: bytes

    def __post_init__(self) -> None:
        if self.curve == "X25519":
            u = int.from_bytes(self.raw, "little")
            valid = len(self.raw) == 32 and u < _X25519_PRIME and u not in _X25519_SMALL_ORDER
        elif self.curve == "Ed25519":
            valid = len(self.raw) == 32 and sodium.crypto_core_ed25519_is_valid_point(self.raw)
        elif self.curve in _WEIERSTRASS:
            try:
                msgspec.structs.force_setattr(self, "raw", _compress(self.curve, self._point()))
                valid = True
            except ValueError:
                valid = False
        else:
            raise UnknownCurve
        if not valid:
            raise Invalid(f"a key is not a valid {self.curve} point")

    @classmethod
    def from_multibase(cls, text: str) -> Self:
        if not text.startswith("z") or len(text) > MAX_MULTIBASE:
            raise Invalid(f"a key is not base58 multibase of at most {MAX_MULTIBASE} characters")
        data = from_base58(text[1:])
        for curve, prefix in _MULTICODEC.items():
            if data.startswith(prefix):
                key = cls(curve, data[2:])
                if key.raw != data[2:]:
                    raise Invalid("a multibase key is not a compressed point")
                return key
        raise UnknownCurve

    @classmethod
    def from_jwk(cls, jwk: Mapping[str, Any]) -> Self:
        curve = jwk.get("crv")
        if curve not in CURVES:
            raise UnknownCurve
        if jwk.get("kty") != ("EC" if curve in _WEIERSTRASS else "OKP"):
            raise Invalid(f"a JWK has the wrong `kty` for {curve}")
        if curve not in _WEIERSTRASS:
            return cls(curve, _member(jwk, "x"))
        size = _WEIERSTRASS[curve].size  # some writers drop leading zeros
        return cls(curve, b"\x04" + b"".join(_member(jwk, name).rjust(size, b"\0") for name in "xy"))

    @property
    def multibase(self) -> str:
        return "z" + to_base58(_MULTICODEC[self.curve] + self.raw)

    @property
    def jwk(self) -> dict[str, str]:
        if self.curve not in _WEIERSTRASS:
            return {"kty": "OKP", "crv": self.curve, "x": to_base64url(self.raw)}
        point, size = self._point().public_numbers(), _WEIERSTRASS[self.curve].size
        x, y = (to_base64url(number.to_bytes(size)) for number in (point.x, point.y))
        return {"kty": "EC", "crv": self.curve, "x": x, "y": y}

    def verify(self, data: bytes, signature: bytes) -> None:
        """Raise `Invalid` unless `signature` is what `SecretKey.sign` gives for `data`."""
        try:
            if self.curve == "Ed25519" and len(signature) == 64:
                sodium.crypto_sign_open(signature + data, self.raw)
                return
            group = _WEIERSTRASS.get(self.curve)
            if group and len(signature) == 2 * group.size:
                r, s = int.from_bytes(signature[: group.size]), int.from_bytes(signature[group.size :])
                self._point().verify(encode_dss_signature(r, s), data, ec.ECDSA(group.digest))
                return
        except (BadSignatureError, InvalidSignature):
            pass
        raise Invalid("a signature does not match")

    def to_x25519(self) -> "PublicKey":
        """The agreement key that `did:key` derives from an Ed25519 key."""
        if self.curve != "Ed25519":
            raise ValueError(f"a {self.curve} key has no X25519 twin")
        return PublicKey("X25519", sodium.crypto_sign_ed25519_pk_to_curve25519(self.raw))

    def _point(self) -> ec.EllipticCurvePublicKey:
        return ec.EllipticCurvePublicKey.from_encoded_point(_WEIERSTRASS[self.curve].curve, self.raw)


class SecretKey:
    """`raw` is the seed for Ed25519, and the scalar on every other curve."""

    __slots__ = ("_expanded", "_scalar", "curve", "public", "raw")

    def __init__(self, curve: str, raw: bytes) -> None:
        if curve not in CURVES:
            raise UnknownCurve
        group = _WEIERSTRASS.get(curve)
        if len(raw) != (group.size if group else 32):
            raise Invalid(f"a secret key has the wrong length for {curve}")
        if group:
            try:
                self._scalar = ec.derive_private_key(int.from_bytes(raw), group.curve)
            except ValueError:
                raise Invalid(f"a secret key is out of range for {curve}") from None
            point = _compress(curve, self._scalar.public_key())
        elif curve == "Ed25519":
            point, self._expanded = sodium.crypto_sign_seed_keypair(raw)
        else:
            point = sodium.crypto_scalarmult_base(raw)
        self.curve = curve
        self.raw = raw
        self.public = PublicKey(curve, point)

    def __repr__(self) -> str:
        return f"<SecretKey for {self.public.multibase}>"

    @classmethod
    def generate(cls, curve: str) -> Self:
        if group := _WEIERSTRASS.get(curve):
            scalar = ec.generate_private_key(group.curve).private_numbers().private_value
            return cls(curve, scalar.to_bytes(group.size))
        return cls(curve, os.urandom(32))

    @classmethod
    def from_jwk(cls, jwk: Mapping[str, Any]) -> Self:
        public, raw = PublicKey.from_jwk(jwk), _member(jwk, "d")
        if group := _WEIERSTRASS.get(public.curve):
            raw = raw.rjust(group.size, b"\0")
        secret = cls(public.curve, raw)
        if secret.public != public:
            raise Invalid("a JWK's secret does not match its public key")
        return secret

    def sign(self, data: bytes) -> bytes:
        """An Ed25519 signature, or an ECDSA one as JOSE spells it: r, then s."""
        if self.curve == "Ed25519":
            return sodium.crypto_sign(data, self._expanded)[:64]
        if self.curve == "X25519":
            raise ValueError("an X25519 key cannot sign")
        group = _WEIERSTRASS[self.curve]
        r, s = decode_dss_signature(self._scalar.sign(data, ec.ECDSA(group.digest)))
        if self.curve == "secp256k1":  # most verifiers on this curve take only the lower s
            s = min(s, _SECP256K1_ORDER - s)
        return r.to_bytes(group.size) + s.to_bytes(group.size)

    def agree(self, other: PublicKey) -> bytes:
        """The Diffie-Hellman secret shared with `other`, to be put through a KDF."""
        if other.curve != self.curve or self.curve == "Ed25519":
            raise Invalid(f"no secret can be agreed between {self.curve} and {other.curve} keys")
        if self.curve == "X25519":
            return sodium.crypto_scalarmult(self.raw, other.raw)
        return self._scalar.exchange(ec.ECDH(), other._point())

    def to_x25519(self) -> "SecretKey":
        """The secret of `self.public.to_x25519()`."""
        if self.curve != "Ed25519":
            raise ValueError(f"a {self.curve} key has no X25519 twin")
        return SecretKey("X25519", sodium.crypto_sign_ed25519_sk_to_curve25519(self._expanded))


def _compress(curve: str, key: ec.EllipticCurvePublicKey) -> bytes:
    point = key.public_numbers()
    return bytes([2 + point.y % 2]) + point.x.to_bytes(_WEIERSTRASS[curve].size)


def _member(jwk: Mapping[str, Any], name: str) -> bytes:
    value = jwk.get(name)
    if not isinstance(value, str):
        raise Invalid(f"a JWK lacks `{name}`")
    return from_base64(value)
