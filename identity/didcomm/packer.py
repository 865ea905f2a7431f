"""Putting messages into envelopes and taking them out.

An envelope is anoncrypt(authcrypt(sign(plaintext))) with any of the three layers left out; no other order
is opened, and no layer twice. Each layer is sound alone, so `unpack` must make them agree:

- every key that signed or authcrypted belongs to the DID in `from`, and is listed there for that purpose;
- a signed message says who it is for, so that a recipient cannot pass it on as if sent to another;
- `to`, if present, includes the DID that each layer was encrypted to;
- a `from_prior` is signed by its own issuer, and hands over to the DID in `from`.
"""

import functools
from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Raw, Struct

from dag.errors import Invalid
from identity.did import Resolver, Unresolved, bounded_json, did_of
from identity.did.syntax import brief
from identity.didcomm import jwe, jws
from identity.didcomm.ciphers import CBC, GCM
from identity.didcomm.keyring import Keyring
from identity.didcomm.message import Attachment, Message
from identity.didcomm.naming import as_known
from identity.didcomm.protocols import FORWARD
from identity.didcomm.routing import Route, agreement_keys
from identity.keys import PublicKey, SecretKey

MAX_STATIC_SECRETS = 4096
MAX_REWRAPS = 3  # forwards that mediators have addressed to the recipient, one inside another
CLOCK_SKEW = 300  # seconds by which a rotation may come before its `nbf`


class Expired(Invalid):
    """A sound message whose time has passed."""


class NotOurs(Invalid):
    """An envelope for other keys. A mediator may know whose they are."""

    def __init__(self, kids: list[str]) -> None:
        super().__init__("an envelope is encrypted to none of our keys")
        self.kids = kids


class Opened(Struct, frozen=True, kw_only=True):
    """A message, and what its envelope proved."""

    message: Message
    sender: str | None  # the DID that signed or authcrypted; never the bare `from`
    sender_key: PublicKey | None  # the agreement key if authcrypted, else the signing key
    signed: bool
    authcrypted: bool
    encrypted: bool
    recipient: str | None  # our DID that it was encrypted to
    prior: (
        str | None
    )  # the DID that `sender` has rotated from; None unless `sender` is proved, under encryption


class _Layer(Struct):
    """Enough of a JSON object to tell which kind it is."""

    ciphertext: Raw = Raw()
    signatures: Raw = Raw()
    signature: Raw = Raw()
    type: Raw = Raw()
    protected: Raw = Raw()
    payload: Raw = Raw()


class _Rotation(Struct, omit_defaults=True):
    iss: str
    sub: str | None = None  # without one, it ends a relationship
    iat: float | None = None
    nbf: float | None = None
    exp: float | None = None


_LAYER = msgspec.json.Decoder(_Layer)
_ROTATION = msgspec.json.Decoder(_Rotation)


class Packer:
    """Safe to share between threads."""

    def __init__(self, resolver: Resolver, keyring: Keyring) -> None:
        self.resolver = resolver
        self.keyring = keyring
        self._static = functools.lru_cache(MAX_STATIC_SECRETS)(SecretKey.agree)

    def sign(self, message: Message) -> bytes:
        if not message.sender or not message.to:
            raise ValueError("a signed message needs `sender` and `to`")
        return jws.sign(message.encode(), *self.keyring.signer(message.sender))

    def anoncrypt(self, payload: Message | bytes, to: str, enc: str = GCM) -> bytes:
        """Encrypt a message or an envelope to a kid, or to a DID's keys on the first curve that it lists."""
        keys = agreement_keys(self.resolver, to)
        plaintext = _addressed(payload, to).encode() if isinstance(payload, Message) else payload
        return jwe.encrypt(plaintext, _on_curve(keys, next(iter(keys.values())).curve), enc)

    def authcrypt(self, message: Message, to: str, sign: bool = False) -> bytes:
        """Encrypt from `message.sender`, on the first of its curves that `to` shares."""
        if not message.sender:
            raise ValueError("an authcrypted message needs `sender`")
        keys = agreement_keys(self.resolver, to)
        _addressed(message, to)
        for skid, secret in self.keyring.agreement(message.sender).items():
            if shared := _on_curve(keys, secret.curve):
                sender = jwe.Sender(skid, functools.partial(self._static, secret))
                return jwe.encrypt(self.sign(message) if sign else message.encode(), shared, CBC, sender)
        raise Invalid(f"{brief(did_of(to))} has no agreement key on a curve of ours")

    def forward(self, envelope: bytes, to: str, route: Route) -> bytes:
        """Wrap an envelope for `to` in one forward for each routing key, the last innermost."""
        for key in reversed(route.routing_keys):
            envelope, to = self.forward_together([envelope], to, key), key
        return envelope

    def forward_together(self, envelopes: Sequence[bytes], to: str, mediator: str) -> bytes:
        """One forward of several envelopes for `to`."""
        attachments = [Attachment.of_json(each, id=str(number)) for number, each in enumerate(envelopes)]
        forward = Message(type=FORWARD, to=[did_of(mediator)], body={"next": to}, attachments=attachments)
        return self.anoncrypt(forward, mediator)

    def from_prior(self, old_did: str, new_did: str, now: float) -> str:
        """The header by which `old_did` hands over to `new_did`."""
        if old_did == new_did:
            raise ValueError("a DID cannot rotate to itself")
        claims = msgspec.json.encode(_Rotation(old_did, new_did, int(now)))
        return jws.sign_token(claims, *self.keyring.signer(old_did))

    def unpack(self, envelope: bytes, now: float | None = None, *, need_prior: bool = True) -> Opened:
        """Open and check every layer. Times are enforced only when `now` is given.

        Without `need_prior`, a rotation from a DID whose document is not known is passed over.
        """
        data, layer = envelope, _layer(envelope)
        recipient: str | None = None
        provers: list[jws.Signer] = []
        while layer.ciphertext:
            encrypted = jwe.Encrypted(data)
            if provers or (recipient and not encrypted.skid):
                raise Invalid("an envelope's layers are not in the order anoncrypt, authcrypt, signature")
            data, reader, provers = self._decrypt(encrypted)
            if recipient not in (None, reader):
                raise Invalid("an envelope's layers are encrypted to different DIDs")
            recipient, layer = reader, _layer(data)
        authcrypted, signed = bool(provers), bool(layer.signatures or layer.signature)
        if signed:
            data, signers = jws.verify(data, self._signing_key)
            provers += signers

        message = Message.decode(data)
        if any(did_of(prover.kid) != message.sender for prover in provers):
            raise Invalid("a message's `from` is not the DID that signed or encrypted it")
        if signed and not message.to:
            raise Invalid("a signed message does not say who it is for")
        if recipient and not _is_for(message, recipient):
            raise Invalid("a message's `to` leaves out the DID that it was encrypted to")
        try:
            prior = (
                None if message.from_prior is None else self._prior(message.from_prior, message.sender, now)
            )
        except Unresolved:
            if need_prior:
                raise
            prior = None
        if now is not None and message.expires_time is not None and message.expires_time <= now:
            raise Expired("the message has expired")
        return Opened(
            message=message,
            sender=message.sender if provers else None,
            sender_key=provers[0].key if provers else None,
            signed=signed,
            authcrypted=authcrypted,
            encrypted=recipient is not None,
            recipient=recipient,
            prior=prior if provers and recipient else None,
        )

    def receive(self, envelope: bytes, now: float | None = None, *, need_prior: bool = True) -> Opened:
        """`unpack`, for the end of a route: a mediator may have wrapped the mail again, in a forward to us."""
        for _ in range(MAX_REWRAPS + 1):
            opened = self.unpack(envelope, now, need_prior=need_prior)
            message = opened.message
            if not opened.encrypted or not _is_forward(message):
                return opened
            if len(message.attachments) != 1:
                raise Invalid("a forward to its own recipient must hold one envelope")
            envelope = message.attachments[0].content()
        raise Invalid(f"a message is wrapped in more than {MAX_REWRAPS} forwards to its own recipient")

    def _decrypt(self, encrypted: jwe.Encrypted) -> tuple[bytes, str, list[jws.Signer]]:
        """The plaintext, our DID that opened it, and the key that authcrypted it, if one did."""
        opener = self.keyring.opener(encrypted.kids)
        if opener is None:
            raise NotOurs(encrypted.kids)
        kid, secret = opener
        if encrypted.skid is None:
            return encrypted.decrypt(kid, secret), did_of(kid), []
        key = self.resolver.resolve(did_of(encrypted.skid)).agreement.get(encrypted.skid)
        if key is None:
            raise Invalid("an envelope's `skid` is not among its DID's agreement keys")
        plaintext = encrypted.decrypt(kid, secret, self._static(secret, key))
        return plaintext, did_of(kid), [jws.Signer(encrypted.skid, key)]

    def _signing_key(self, kid: str) -> PublicKey:
        key = self.resolver.resolve(did_of(kid)).authentication.get(kid)
        if key is None:
            raise Invalid("a signature's `kid` is not among its DID's authentication keys")
        return key

    def _prior(self, token: str, sender: str | None, now: float | None) -> str:
        claims, signer = jws.verify_token(token, self._signing_key)
        rotation = bounded_json.read(claims, _ROTATION, "`from_prior`")
        if did_of(signer.kid) != rotation.iss:
            raise Invalid("`from_prior` is not signed by its issuer")
        if (
            rotation.sub is None
        ):  # nothing ties such a token to us, so anyone who was sent it could pass it on
            raise Invalid(f"`from_prior` says that {brief(rotation.iss)} has ended a relationship")
        if rotation.sub != sender or rotation.sub == rotation.iss:
            raise Invalid("`from_prior` does not hand over from another DID to the message's `from`")
        if now is not None and rotation.exp is not None and rotation.exp <= now:
            raise Expired("`from_prior` has expired")
        if now is not None and rotation.nbf is not None and rotation.nbf > now + CLOCK_SKEW:
            raise Invalid("`from_prior` is not valid yet")
        return rotation.iss


def _layer(data: bytes) -> _Layer:
    """It is read in full next, as the kind that it is. A plaintext may have a header such as `signature`."""
    layer = bounded_json.read(bounded_json.gist(data), _LAYER, "an envelope")
    return _Layer() if layer.type and not (layer.protected or layer.payload) else layer


def _is_forward(message: Message) -> bool:
    return "next" in message.body and as_known(message.type, [FORWARD]) == FORWARD


def _is_for(message: Message, did: str) -> bool:
    return not message.to or did in map(did_of, message.to)


def _addressed(message: Message, to: str) -> Message:
    if not _is_for(message, did_of(to)):
        raise ValueError("a message's `to` must include the DID that it is encrypted to")
    return message


def _on_curve(keys: Mapping[str, PublicKey], curve: str) -> dict[str, PublicKey]:
    return {kid: key for kid, key in keys.items() if key.curve == curve}
