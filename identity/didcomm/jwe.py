"""The encrypted envelope: a JWE in general JSON form, by ECDH-ES (anoncrypt) or ECDH-1PU (authcrypt).

In ECDH-1PU the content is encrypted first and its key is wrapped second, under a key that depends on the
content's tag. So one recipient, who learns the content key, cannot forge other content to the rest. That
holds only for a tag that commits to its content, which is why authcrypt allows one cipher.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, NamedTuple

import msgspec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.concatkdf import ConcatKDFHash
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from msgspec import Meta, Struct

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity.did import bounded_json
from identity.did.document import MAX_KEYS
from identity.did.syntax import MAX_KID
from identity.didcomm.ciphers import CBC, CIPHERS
from identity.keys import PublicKey, SecretKey

ENCRYPTED = "application/didcomm-encrypted+json"
ANONCRYPT, AUTHCRYPT = "ECDH-ES+A256KW", "ECDH-1PU+A256KW"

MAX_RECIPIENTS = MAX_KEYS
MAX_PROTECTED = 32_768  # characters; it spells the sender's kid twice

_Short = Annotated[str, Meta(max_length=128)]


class Sender(NamedTuple):
    """Who authcrypts, and the static secret that they share with each recipient's key."""

    kid: str
    agree: Callable[[PublicKey], bytes]


class _Protected(Struct, omit_defaults=True):
    alg: str
    enc: str
    epk: dict[str, Any]
    apv: str
    typ: str | None = None
    apu: str | None = None
    skid: str | None = None
    crit: Any = None
    zip: Any = None


class _Header(Struct):
    kid: Annotated[str, Meta(max_length=MAX_KID)]


class _Recipient(Struct):
    header: _Header
    encrypted_key: _Short


class _Envelope(Struct, omit_defaults=True):
    protected: Annotated[str, Meta(max_length=MAX_PROTECTED)]
    recipients: Annotated[list[_Recipient], Meta(min_length=1, max_length=MAX_RECIPIENTS)]
    iv: _Short
    ciphertext: str
    tag: _Short
    aad: Annotated[str, Meta(max_length=MAX_PROTECTED)] | None = None


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_PROTECTED = msgspec.json.Decoder(_Protected)


def encrypt(plaintext: bytes, to: Mapping[str, PublicKey], enc: str, sender: Sender | None = None) -> bytes:
    """Encrypt to keys that share one curve."""
    cipher, kids = CIPHERS[enc], sorted(to)
    ephemeral = SecretKey.generate(to[kids[0]].curve)
    alg, apu, apv = AUTHCRYPT if sender else ANONCRYPT, sender.kid.encode() if sender else b"", _apv(kids)
    header = _Protected(alg, enc, ephemeral.public.jwk, to_base64url(apv), ENCRYPTED)
    if sender:
        header.skid, header.apu = sender.kid, to_base64url(apu)
    protected = to_base64url(msgspec.json.encode(header))

    key, iv = os.urandom(cipher.key_size), os.urandom(cipher.iv_size)
    ciphertext, tag = cipher.encrypt(key, iv, plaintext, protected.encode())
    recipients = []
    for kid in kids:
        shared = ephemeral.agree(to[kid]) + (sender.agree(to[kid]) if sender else b"")
        wrapped = aes_key_wrap(_wrapping_key(shared, alg, apu, apv, tag), key)
        recipients.append(_Recipient(_Header(kid), to_base64url(wrapped)))
    return msgspec.json.encode(
        _Envelope(protected, recipients, to_base64url(iv), to_base64url(ciphertext), to_base64url(tag))
    )


class Encrypted:
    """An envelope whose form has been checked. `skid` is a claim until `decrypt` returns."""

    def __init__(self, data: bytes) -> None:
        self._envelope = envelope = bounded_json.read(data, _ENVELOPE, "an envelope")
        self._header = header = bounded_json.read(
            from_base64(envelope.protected), _PROTECTED, "an envelope's header"
        )
        if header.alg not in (ANONCRYPT, AUTHCRYPT):
            raise Invalid(f"an envelope's `alg` is neither {ANONCRYPT} nor {AUTHCRYPT}")
        if header.enc not in CIPHERS:
            raise Invalid(f"an envelope's `enc` is none of {', '.join(CIPHERS)}")
        if header.crit is not None or header.zip is not None:
            raise Invalid("an envelope asks for `crit` or `zip`, which DIDComm does not use")
        self.kids = [recipient.header.kid for recipient in envelope.recipients]
        self._apu, self._apv = from_base64(header.apu or ""), from_base64(header.apv)
        if self._apv != _apv(self.kids):
            raise Invalid("an envelope's `apv` does not match its recipients")
        self.skid = self._claimed_sender() if header.alg == AUTHCRYPT else None

    def decrypt(self, kid: str, secret: SecretKey, static: bytes = b"") -> bytes:
        """Open it as `kid`. For authcrypt, `static` is the secret shared with the key that `skid` names."""
        envelope, header = self._envelope, self._header
        shared = secret.agree(PublicKey.from_jwk(header.epk)) + static
        wrapped = from_base64(envelope.recipients[self.kids.index(kid)].encrypted_key)
        iv, tag = from_base64(envelope.iv), from_base64(envelope.tag)
        try:
            key = aes_key_unwrap(_wrapping_key(shared, header.alg, self._apu, self._apv, tag), wrapped)
        except (InvalidUnwrap, ValueError):
            raise Invalid("an envelope does not decrypt: it was changed, or made with other keys") from None
        aad = envelope.protected if envelope.aad is None else f"{envelope.protected}.{envelope.aad}"
        return CIPHERS[header.enc].decrypt(key, iv, from_base64(envelope.ciphertext), tag, aad.encode())

    def _claimed_sender(self) -> str:
        if self._header.enc != CBC:
            raise Invalid(f"authcrypt allows only {CBC}")
        if not self._apu or not self._apu.isascii():
            raise Invalid("an authcrypt envelope does not name its sender's key in `apu`")
        skid = self._apu.decode()
        if self._header.skid not in (None, skid):
            raise Invalid("an envelope's `skid` and `apu` differ")
        return skid


def _apv(kids: Iterable[str]) -> bytes:
    return hashlib.sha256(".".join(sorted(kids)).encode()).digest()


def _wrapping_key(shared: bytes, alg: str, apu: bytes, apv: bytes, tag: bytes) -> bytes:
    """RFC 7518, section 4.6.2. ECDH-1PU adds the tag, which like the other fields follows its length."""
    context = _sized(alg.encode()) + _sized(apu) + _sized(apv) + (256).to_bytes(4)
    if alg == AUTHCRYPT:
        context += _sized(tag)
    return ConcatKDFHash(SHA256(), 32, context).derive(shared)


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4) + data
