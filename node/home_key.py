"""The file that holds a home's key, under which its device keys and its content are sealed.

With a passphrase, the key is in a libsodium secret box under Argon2id of it. Changing the passphrase
changes this file alone.
"""

import os
import unicodedata
from typing import Literal

import msgspec
from nacl.exceptions import CryptoError

from dag import files
from node.errors import HomeTrouble
from node.home import Home
from node.sealing import KEY_SIZE

PASSES, MEMORY = 3, 64 << 20  # RFC 9106's choice where memory is scarce


class _Argon2id(msgspec.Struct):
    salt: bytes
    passes: int
    memory: int  # bytes

    def derive(self, passphrase: str) -> bytes:
        from nacl.pwhash import argon2id

        typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
        return argon2id.kdf(KEY_SIZE, typed, self.salt, self.passes, self.memory)


class _KeyFile(msgspec.Struct):
    version: Literal[1]
    key: bytes
    argon2id: _Argon2id | None


def write(home: Home, key: bytes, passphrase: str | None) -> None:
    stored = _KeyFile(1, key, None)
    if passphrase:
        from nacl.secret import SecretBox

        stored.argon2id = _Argon2id(os.urandom(16), PASSES, MEMORY)
        stored.key = bytes(SecretBox(stored.argon2id.derive(passphrase)).encrypt(key))
    home.keys.mkdir(0o700, exist_ok=True)
    files.replace(home.key, msgspec.json.encode(stored) + b"\n", 0o600)


def is_protected(home: Home) -> bool:
    return bool(_stored(home).argon2id)


def read(home: Home) -> bytes:
    stored = _stored(home)
    if not stored.argon2id:
        return stored.key
    from nacl.secret import SecretBox

    if not (passphrase := home.passphrase()):
        hint = "Run it in a terminal, keep `serve` running, or set PASSEPARTOUT_PASSPHRASE_FILE."
        raise HomeTrouble(f"The home at {home.folder} needs its passphrase.", hint, code="locked")
    try:
        return SecretBox(stored.argon2id.derive(passphrase)).decrypt(stored.key)
    except CryptoError:
        hint = "If it is lost, `passepartout recover` makes a new home from your recovery sheet."
        raise HomeTrouble("That is not this home's passphrase.", hint, code="wrong_passphrase") from None


def _stored(home: Home) -> _KeyFile:
    try:
        stored = msgspec.json.decode(home.key.read_bytes(), type=_KeyFile)
        if len(stored.key) < KEY_SIZE:
            raise ValueError("it is cut short")
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise home.unreadable_key(home.key, error) from None
    return stored
