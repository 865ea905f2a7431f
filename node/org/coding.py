"""Between the bytes of a file and the UTF-8, with LF in every line end, that offsets count in."""

import codecs
from typing import NamedTuple

_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
_WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class Coding(NamedTuple):
    """How a file differs from that. Most do not, and then offsets are those of the file itself."""

    wide: str | None = None  # which UTF-16
    bare_cr: bool = False  # every line ends in CR alone

    def restore(self, data: bytes) -> bytes:
        if self.bare_cr:
            data = data.replace(b"\n", b"\r")
        return data.decode().encode(self.wide) if self.wide else data


def normalize(source: bytes) -> tuple[bytes, Coding]:
    """The inverse of `Coding.restore`. A byte-order mark stays, as UTF-8's."""
    if wide := _WIDE.get(source[:2]):
        try:
            source = source.decode(wide).encode()
        except UnicodeDecodeError:
            wide = None
    bare_cr = b"\n" not in source and b"\r" in source
    return source.replace(b"\r", b"\n") if bare_cr else source, Coding(wide, bare_cr)


def decode(data: bytes) -> str:
    """UTF-8, in which any stray byte is taken for Latin-1."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode(errors="surrogateescape").translate(_LATIN_1)


def first_stray_byte(data: bytes) -> int | None:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.start
    return None
