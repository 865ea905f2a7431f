"""The three content ciphers of DIDComm, behind one shape."""

import hmac
from collections.abc import Callable
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.padding import PKCS7
from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from dag.errors import Invalid

CBC, GCM, XC20P = "A256CBC-HS512", "A256GCM", "XC20P"

_Transform = Callable[[bytes, bytes, bytes, bytes], bytes]  # key, iv, data, associated data


class ContentCipher(NamedTuple):
    key_size: int
    iv_size: int
    tag_size: int
    seal: _Transform  # gives the ciphertext with the tag after it
    unseal: _Transform

    def encrypt(self, key: bytes, iv: bytes, plaintext: bytes, aad: bytes) -> tuple[bytes, bytes]:
        sealed = self.seal(key, iv, plaintext, aad)
        return sealed[: -self.tag_size], sealed[-self.tag_size :]

    def decrypt(self, key: bytes, iv: bytes, ciphertext: bytes, tag: bytes, aad: bytes) -> bytes:
        if (len(key), len(iv), len(tag)) != (self.key_size, self.iv_size, self.tag_size):
            raise Invalid("an envelope's key, `iv` or `tag` has the wrong length")
        try:
            return self.unseal(key, iv, ciphertext + tag, aad)
        except (InvalidTag, CryptoError, ValueError):
            raise Invalid("an envelope does not decrypt: it was changed on the way") from None


def _cbc_tag(key: bytes, iv: bytes, ciphertext: bytes, aad: bytes) -> bytes:
    """RFC 7518, section 5.2."""
    return hmac.digest(key[:32], b"".join((aad, iv, ciphertext, (8 * len(aad)).to_bytes(8))), "sha512")[:32]


def _cbc_seal(key: bytes, iv: bytes, plaintext: bytes, aad: bytes) -> bytes:
    padder, aes = PKCS7(128).padder(), Cipher(algorithms.AES(key[32:]), modes.CBC(iv)).encryptor()
    ciphertext = aes.update(padder.update(plaintext) + padder.finalize()) + aes.finalize()
    return ciphertext + _cbc_tag(key, iv, ciphertext, aad)


def _cbc_unseal(key: bytes, iv: bytes, sealed: bytes, aad: bytes) -> bytes:
    ciphertext, tag = sealed[:-32], sealed[-32:]
    if not hmac.compare_digest(tag, _cbc_tag(key, iv, ciphertext, aad)):
        raise InvalidTag
    unpadder, aes = PKCS7(128).unpadder(), Cipher(algorithms.AES(key[32:]), modes.CBC(iv)).decryptor()
    return unpadder.update(aes.update(ciphertext) + aes.finalize()) + unpadder.finalize()


def _gcm_seal(key: bytes, iv: bytes, plaintext: bytes, aad: bytes) -> bytes:
    return AESGCM(key).encrypt(iv, plaintext, aad)


def _gcm_unseal(key: bytes, iv: bytes, sealed: bytes, aad: bytes) -> bytes:
    return AESGCM(key).decrypt(iv, sealed, aad)


def _xc20p_seal(key: bytes, iv: bytes, plaintext: bytes, aad: bytes) -> bytes:
    return sodium.crypto_aead_xchacha20poly1305_ietf_encrypt(plaintext, aad, iv, key)


def _xc20p_unseal(key: bytes, iv: bytes, sealed: bytes, aad: bytes) -> bytes:
    return sodium.crypto_aead_xchacha20poly1305_ietf_decrypt(sealed, aad, iv, key)


CIPHERS = {
    CBC: ContentCipher(64, 16, 32, _cbc_seal, _cbc_unseal),
    GCM: ContentCipher(32, 12, 16, _gcm_seal, _gcm_unseal),
    XC20P: ContentCipher(32, 24, 16, _xc20p_seal, _xc20p_unseal),
}
