"""Bytes as text: base64 in its two alphabets, and base58."""

import binascii

from dag.errors import Invalid

MAX_BASE58 = 16_384  # characters; decoding takes quadratic time
BULK = 16_384  # bytes from which pybase64's speed is worth its import

_TO_URL = bytes.maketrans(b"+/", b"-_")
_FROM_URL = bytes.maketrans(b"-_", b"+/")
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_BASE58_VALUE = {digit: value for value, digit in enumerate(_BASE58)}


def settle_in() -> None:
    """For a server, in which pybase64's import is soon repaid by envelopes of any size."""
    global BULK
    BULK = 256


def to_base64(data: bytes) -> str:
    """The standard alphabet, padded."""
    if len(data) >= BULK:
        import pybase64

        return pybase64.b64encode_as_string(data)
    return binascii.b2a_base64(data, newline=False).decode()


def to_base64url(data: bytes) -> str:
    """The URL alphabet, unpadded."""
    if len(data) >= BULK:
        import pybase64

        return pybase64.b64encode_as_string(data, altchars=b"-_").rstrip("=")
    return binascii.b2a_base64(data, newline=False).translate(_TO_URL, b"=").decode()


def from_base64(text: str) -> bytes:
    """Read either alphabet, padded or not, as other people's software writes it."""
    try:
        digits = text.encode("ascii").rstrip(b"=")
        padded = digits + b"=" * (-len(digits) % 4)
        if len(digits) < BULK:
            return binascii.a2b_base64(padded.translate(_FROM_URL), strict_mode=True)
        import pybase64

        if b"+" in padded or b"/" in padded:
            return pybase64.b64decode(padded.translate(_FROM_URL), validate=True)
        return pybase64.b64decode(
            padded, altchars=b"-_", validate=True
        )  # translating takes longer than decoding
    except ValueError:
        raise Invalid("not base64") from None


def from_exact_base64(text: str) -> bytes:
    """Read only what `to_base64` writes, so that changed text always means changed bytes."""
    data = from_base64(text)
    if to_base64(data) != text:
        raise Invalid("not canonical base64")
    return data


def to_base58(data: bytes) -> str:
    number = int.from_bytes(data)
    digits = []
    while number:
        number, value = divmod(number, 58)
        digits.append(_BASE58[value])
    zeros = len(data) - len(data.lstrip(b"\0"))
    return "1" * zeros + "".join(reversed(digits))


def from_base58(text: str) -> bytes:
    if len(text) > MAX_BASE58:
        raise Invalid(f"base58 text is longer than {MAX_BASE58} characters")
    number = 0
    try:
        for digit in text:
            number = number * 58 + _BASE58_VALUE[digit]
    except KeyError:
        raise Invalid("not base58") from None
    zeros = len(text) - len(text.lstrip("1"))
    return bytes(zeros) + number.to_bytes((number.bit_length() + 7) // 8)
