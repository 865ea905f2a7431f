"""Reading strangers' JSON into a known shape, within a size and a depth.

The depth is judged on the bytes, so it holds for the parts that are skipped or kept raw as well. What one
party accepts and passes on can therefore never be too deep for the next.
"""

from typing import TypeVar

import msgspec

from dag.errors import Invalid

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 64

_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))

T = TypeVar("T")


def read(data: bytes, shape: msgspec.json.Decoder[T], what: str, depth: int = MAX_DEPTH) -> T:
    """Decode `data`, or raise `Invalid` in words about `what`."""
    if len(data) > MAX_BYTES:
        raise Invalid(f"{what} is larger than {MAX_BYTES >> 20} MiB")
    try:
        if not data.isascii():
            data.decode()  # the decoder checks only the strings that it keeps
        value = shape.decode(data)
        if _within(data, depth):
            return value
    except UnicodeDecodeError:
        raise Invalid(f"{what} is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise Invalid(f"{what} is malformed: {error}") from None
    except RecursionError:
        pass
    raise Invalid(f"{what} nests deeper than {depth} levels")


def _within(data: bytes, depth: int) -> bool:
    """Whether well-formed JSON nests no deeper than `depth`."""
    opened = len(data) - len(data.replace(b"{", b"", depth + 1).replace(b"[", b"", depth + 1))
    if opened <= depth:  # nearly always; `replace` finds a rare byte many times faster than `count`
        return True
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(_SQUARE, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])  # those outside strings
    while len(brackets) > 2 * depth > 0:
        brackets, depth = brackets.replace(b"[]", b""), depth - 1  # takes off the innermost level
    return len(brackets) <= 2 * depth
