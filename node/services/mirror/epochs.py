"""The mirror's keys, and the objects that they protect. Nothing here does I/O.

1. An epoch is a random key in a block that a device signed, so a relay can plant none.
2. The block names its reign: the root, the recovery key, and the devices that were not live when it was
   made. We write only under an epoch of the present reign whose maker is live. Its key has then been
   wrapped for current readers alone, and a revocation or a hand-over starts another.
3. A keyring holds every epoch that its writer knows, for the live devices and the recovery key.
4. An object is bound to its name, so a relay cannot pass off one as another.
"""

import contextlib
import hmac
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct
from nacl.exceptions import CryptoError
from nacl.public import PrivateKey, PublicKey, SealedBox
from nacl.secret import Aead

from dag import codec, signed
from dag.bases import to_base64url
from dag.cid import CID
from dag.errors import Invalid
from dag.signed import Body, Bytes32, Did, Signed
from identity.keylog import KeyLog
from identity.keys import SecretKey
from relay.mirror_wire import KEYS, MAX_OBJECT

KEYRING, NOTE, SEGMENT, CHUNK = f"{KEYS}r", f"{KEYS}n", "s", "c"  # how the names of objects start

_VERSION = b"\x01"
_ID = 8  # bytes that name an epoch
SEALING = (
    len(_VERSION) + _ID + Aead.NONCE_SIZE + Aead.MACBYTES
)  # bytes that an object has besides its content

Random = Callable[[int], bytes]


class Locked(Invalid):
    """The object may be sound, but its epoch has not been wrapped for us."""


class EpochKey(Body, frozen=True):
    TYPE = "mirror-epoch"

    did: Did
    key: Bytes32
    reign: Bytes32


class _Keyring(Struct, forbid_unknown_fields=True):
    v: Literal[1]
    readers: Annotated[list[tuple[Bytes32, bytes]], Meta(max_length=4096)]  # an X25519 key, and a sealed box
    epochs: bytes  # their blocks, encrypted with the key in the boxes


class Epoch:
    def __init__(self, record: Signed[EpochKey]) -> None:
        self.record = record
        self.id = self._derive("id")[:_ID]
        self._cipher, self._naming = Aead(self._derive("objects")), self._derive("names")

    @classmethod
    def start(cls, log: KeyLog, device: SecretKey, random: Random) -> Self:
        return cls(signed.sign(EpochKey(log.did, random(32), _reign(log)), device))

    def chunk_name(self, cid: CID) -> str:
        return CHUNK + to_base64url(hmac.digest(self._naming, cid.raw, "sha256")[:18])

    def seal(self, name: str, content: bytes, random: Random) -> bytes:
        return _VERSION + self.id + self._cipher.encrypt(content, name.encode(), random(Aead.NONCE_SIZE))

    def unseal(self, name: str, data: bytes) -> bytes:
        try:
            return self._cipher.decrypt(data[len(_VERSION) + _ID :], name.encode())
        except (CryptoError, ValueError):
            raise Invalid("it does not decrypt") from None

    def _derive(self, purpose: str) -> bytes:
        return hmac.digest(self.record.body.key, f"passepartout/1/mirror/{purpose}".encode(), "sha256")


def current(epochs: Iterable[Epoch], log: KeyLog) -> Epoch | None:
    """The one to write under. Devices that know the same epochs choose the same, and so name a chunk alike."""
    reign = _reign(log)
    usable = (e for e in epochs if e.record.body.reign == reign and log.is_live(e.record.key))
    return min(usable, key=lambda epoch: epoch.id, default=None)


def unseal(epochs: Iterable[Epoch], name: str, data: bytes | None) -> bytes:
    if data is None:
        raise Invalid("the relay lists it and does not have it")
    for epoch in epochs:
        if data.startswith(_VERSION + epoch.id):
            return epoch.unseal(name, data)
    raise Locked("there is no key for it")


def fresh_name(kind: str, random: Random) -> str:
    return kind + to_base64url(random(12))


def readers(log: KeyLog) -> list[bytes]:
    devices = [device.keys.agree for device in log.devices.values() if device.state == "live"]
    return sorted({*devices, *filter(None, [log.recovery])})


def coverage(epochs: Iterable[Epoch], log: KeyLog) -> bytes:
    """Changes when a new keyring is due."""
    return sha256(codec.encode([readers(log), sorted(epoch.record.cid for epoch in epochs)])).digest()


def wrap(epochs: Iterable[Epoch], log: KeyLog, random: Random) -> bytes:
    key, boxes = random(Aead.KEY_SIZE), []
    for reader in readers(log):
        with contextlib.suppress(CryptoError):  # a key that is no point has no holder to lock out
            boxes.append((reader, SealedBox(PublicKey(reader)).encrypt(key)))
    blocks = codec.encode([epoch.record.block for epoch in epochs])
    return codec.encode(_Keyring(1, boxes, bytes(Aead(key).encrypt(blocks, b"", random(Aead.NONCE_SIZE)))))


def unwrap(data: bytes | None, log: KeyLog, secrets: Iterable[SecretKey]) -> Iterator[Epoch]:
    """The epochs in a keyring that our devices made; none if it is not for any of these keys."""
    keyring = codec.decode_as(data or b"", _Keyring, limit=MAX_OBJECT)
    boxes = dict(keyring.readers)
    if not (secret := next((each for each in secrets if each.public.raw in boxes), None)):
        return
    try:
        key = SealedBox(PrivateKey(secret.raw)).decrypt(boxes[secret.public.raw])
        blocks = codec.decode_as(Aead(key).decrypt(keyring.epochs), list[bytes])
    except (CryptoError, ValueError):
        raise Invalid("it does not decrypt") from None
    for record in (signed.verify(block, EpochKey) for block in blocks):
        if record.body.did == log.did and is_ours(record.key, log):
            yield Epoch(record)


def is_ours(device: bytes, log: KeyLog) -> bool:
    """Whether a device was ever rightly added. What it wrote before its revocation is still needed."""
    return device in log.devices and log.devices[device].state != "void"


def _reign(log: KeyLog) -> bytes:
    gone = sorted(key for key in log.devices if not log.is_live(key))
    return sha256(codec.encode([log.root, log.recovery, gone])).digest()
