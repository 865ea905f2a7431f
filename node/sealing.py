"""Encryption at rest, under one random key for each home.

    sealed = 0x01, a random 12-byte nonce, AES-256-GCM(data, with the label as associated data)

The label says where the data belongs, so that one row's cannot be moved into another.
"""

import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from node.errors import HomeTrouble

KEY_SIZE = 32

_VERSION = b"\x01"
_NONCE, _TAG = 12, 16


class Sealer:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(hashlib.blake2b(b"passepartout/1/seal", key=key, digest_size=32).digest())
        self._naming = hashlib.blake2b(b"passepartout/1/name", key=key, digest_size=32).digest()

    def seal(self, data: bytes | memoryview, label: bytes) -> bytes:
        nonce = os.urandom(_NONCE)
        return _VERSION + nonce + self._cipher.encrypt(nonce, data, label)

    def seal_into(self, buffer: memoryview, data: bytes | memoryview, label: bytes) -> memoryview:
        """Like `seal`, with no copy. Gives the part of the buffer that it has filled."""
        nonce, sealed = os.urandom(_NONCE), buffer[: 1 + _NONCE + len(data) + _TAG]
        sealed[: 1 + _NONCE] = _VERSION + nonce
        self._cipher.encrypt_into(nonce, data, label, sealed[1 + _NONCE :])
        return sealed

    def open(self, sealed: bytes | memoryview, label: bytes) -> bytes:
        try:
            if sealed[:1] == _VERSION:
                return self._cipher.decrypt(sealed[1 : 1 + _NONCE], memoryview(sealed)[1 + _NONCE :], label)
        except (InvalidTag, ValueError):
            pass
        hint = "Check the disk. `passepartout recover` in a new home brings back what the mirror holds."
        raise HomeTrouble("Something stored in the home is damaged.", hint, code="damaged")

    def name(self, data: bytes) -> bytes:
        """A stand-in for looking `data` up, with which nobody who lacks the key can test a guess."""
        return hashlib.blake2b(data, key=self._naming, digest_size=20).digest()
