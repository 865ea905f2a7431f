"""The encryption around an archive's CAR. Writing takes only the public recovery key; reading takes the phrase.

    "passepartout-archive 1\\n", a salt (16 bytes), SHA-256(salt, DID) (32),
    a sealed box of the stream's key (80), the stream's header (24), frames

The frames are a libsodium secret stream. Each holds `FRAME` bytes but the last, which holds fewer and is tagged
as final, so a frame that is lost, moved or cut shows. Anyone can write such a file: who did is told by the CAR.
"""

import hashlib
import os
import re
from collections.abc import Callable
from typing import BinaryIO

from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from dag.errors import Invalid
from identity.keys import SecretKey

NAME = b"passepartout-archive "
VERSION = 1
FRAME = 1 << 20  # bytes

_MAGIC = NAME + b"%d\n" % VERSION
_SALT, _OWNER, _BOX, _HEADER = 16, 32, 80, 24
_MORE = sodium.crypto_secretstream_xchacha20poly1305_TAG_MESSAGE
_FINAL = sodium.crypto_secretstream_xchacha20poly1305_TAG_FINAL


class Encrypting:
    def __init__(self, put: Callable[[bytes], object], did: str, recovery: bytes) -> None:
        key, salt = os.urandom(32), os.urandom(_SALT)
        self._put = put
        self._waiting = bytearray()
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        self._start = _MAGIC + salt + _owner(salt, did) + sodium.crypto_box_seal(key, recovery)
        put(self._start + sodium.crypto_secretstream_xchacha20poly1305_init_push(self._state, key))

    def write(self, data: bytes) -> None:
        self._waiting += data
        while len(self._waiting) >= FRAME:
            self._push(_MORE)

    def finish(self) -> None:
        self._push(_FINAL)

    def _push(self, tag: int) -> None:
        frame = bytes(self._waiting[:FRAME])
        del self._waiting[:FRAME]
        self._put(sodium.crypto_secretstream_xchacha20poly1305_push(self._state, frame, self._start, tag))


class Envelope:
    """The start of an encrypted archive."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.seek(0)
        start = file.read(len(_MAGIC) + _SALT + _OWNER + _BOX)
        if (version := re.match(NAME + rb"(\d{1,9})\n", start)) and int(version[1]) != VERSION:
            raise Invalid(f"it is of version {int(version[1])}, and this release reads {VERSION}")
        self._start, self._header = start, file.read(_HEADER)
        if not start.startswith(_MAGIC) or len(self._header) < _HEADER:
            raise Invalid("its start is damaged or cut short")

    def is_of(self, did: str) -> bool:
        """A hint, by which the wrong identity is told from the wrong phrase."""
        salt = self._start[len(_MAGIC) :][:_SALT]
        return self._start[-_BOX - _OWNER : -_BOX] == _owner(salt, did)

    def key(self, recovery: SecretKey) -> bytes | None:
        try:
            return sodium.crypto_box_seal_open(self._start[-_BOX:], recovery.public.raw, recovery.raw)
        except CryptoError:
            return None

    def opened(self, key: bytes) -> "Decrypting":
        """The content, from its start."""
        if len(key) != 32:
            raise Invalid("its key is malformed")
        self._file.seek(len(self._start) + _HEADER)
        return Decrypting(self._file, key, self._start, self._header)


class Decrypting:
    def __init__(self, file: BinaryIO, key: bytes, start: bytes, header: bytes) -> None:
        self._file = file
        self._start = start
        self._ready = bytearray()
        self._ended = False
        self._state = sodium.crypto_secretstream_xchacha20poly1305_state()
        sodium.crypto_secretstream_xchacha20poly1305_init_pull(self._state, header, key)

    def read(self, size: int) -> bytes:
        while len(self._ready) < size and not self._ended:
            self._pull()
        data = bytes(self._ready[:size])
        del self._ready[:size]
        return data

    def _pull(self) -> None:
        at = self._file.tell()
        frame = self._file.read(FRAME + sodium.crypto_secretstream_xchacha20poly1305_ABYTES)
        try:
            data, tag = sodium.crypto_secretstream_xchacha20poly1305_pull(self._state, frame, self._start)
        except CryptoError:
            raise Invalid(f"it is cut short or damaged after byte {at:,}") from None
        self._ready += data
        self._ended = tag == _FINAL
        if self._ended and self._file.read(1):
            raise Invalid("it goes on after its end")


def _owner(salt: bytes, did: str) -> bytes:
    return hashlib.sha256(salt + did.encode()).digest()
