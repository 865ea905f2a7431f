"""Salted commitments: an event fixes its private content without holding it.

    digest     = SHA-256(salt, value)
    commitment = SHA-256(field, salt, digest)

Whoever has the salt and the value can show that the event meant exactly that. The salt and the digest alone
can be checked too, and let someone who holds the value test it. Without the salt, not even "yes" can be
guessed. The field's name is bound, so one field's opening cannot pass as another's.
"""

import hashlib

from dag import codec

SALT_SIZE = 32


def digest(salt: bytes, value: object) -> bytes:
    return hashlib.sha256(b"passepartout/1/value\n" + codec.encode([salt, value])).digest()


def seal(field: str, salt: bytes, value_digest: bytes) -> bytes:
    return hashlib.sha256(b"passepartout/1/commitment\n" + codec.encode([field, salt, value_digest])).digest()


def commit(field: str, salt: bytes, value: object) -> bytes:
    return seal(field, salt, digest(salt, value))
