"""Reading strangers' JSON into a known shape, within a size, a depth and a number of values.

The depth is judged on the bytes, so it holds for the parts that are skipped or kept raw as well. What one
party accepts and passes on can therefore never be too deep for the next.
"""

from typing import TypeVar

import msgspec

from dag.errors import Invalid

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 50_000  # small values swell twentyfold as they are read
LONG = 4_096  # bytes in a string that is no name, and so can be passed over

_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_NOT_SEPARATOR = bytes(set(range(256)) - set(b',[{"'))

T = TypeVar("T")


def read(data: bytes, shape: msgspec.json.Decoder[T], what: str, depth: int = MAX_DEPTH) -> T:
    """Decode `data`, or raise `Invalid` in words about `what`."""
    if len(data) > MAX_BYTES:
        raise Invalid(f"{what} is larger than {MAX_BYTES >> 20} MiB")
    outline = gist(data)
    if len(outline) > MAX_VALUES and _is_dense(outline):
        raise Invalid(f"{what} holds more than {MAX_VALUES} JSON values")
    try:
        if not data.isascii():
            data.decode()  # the decoder checks only the strings that it keeps
        value = shape.decode(data)
        if _within(outline, depth):
            return value
    except UnicodeDecodeError:
        raise Invalid(f"{what} is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise Invalid(f"{what} is malformed: {error}") from None
    except RecursionError:
        pass
    raise Invalid(f"{what} nests deeper than {depth} levels")


def gist(data: bytes) -> bytes:
    """JSON of the same shape, with long strings emptied where that is quick. Most of a large envelope is one."""
    if len(data) < 8 * LONG or b"\\" in data:
        return data
    pieces, kept, end = [], 0, -1
    for _ in range(64 + len(data) // LONG):
        if (start := data.find(b'"', end + 1)) < 0 or (end := data.find(b'"', start + 1)) < 0:
            break
        if end - start > LONG:
            pieces.append(data[kept : start + 1])
            kept = end
    return b"".join([*pieces, data[kept:]])


def _within(data: bytes, depth: int) -> bool:
    """Whether well-formed JSON nests no deeper than `depth`."""
    opened = len(data) - len(data.replace(b"{", b"", depth + 1).replace(b"[", b"", depth + 1))
    if opened <= depth:  # nearly always; `replace` finds a rare byte many times faster than `count`
        return True
    brackets = _outside_strings(_marks(data, _NOT_STRUCTURE)).translate(_SQUARE)
    while len(brackets) > 2 * depth > 0:
        brackets, depth = brackets.replace(b"[]", b""), depth - 1  # takes off the innermost level
    return len(brackets) <= 2 * depth


def _is_dense(data: bytes) -> bool:
    """Each value but the first follows a comma or an opening bracket, and has at most four quotes."""
    marks = _marks(data, _NOT_SEPARATOR)
    return marks.count(b'"') > 4 * MAX_VALUES or len(_outside_strings(marks)) > MAX_VALUES


def _marks(data: bytes, unwanted: bytes) -> bytes:
    """Only the wanted punctuation, with no escaped quotes."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    return data.translate(None, unwanted)


def _outside_strings(marks: bytes) -> bytes:
    return b"".join(marks.replace(b'""', b"").split(b'"')[::2])
