"""Paths in a store, and prefixes of them.

A path is `/` and then segments joined by `/`. It has one spelling: Unicode NFC, with no empty, `.` or `..`
segment and no control character. Case matters. Nothing is ever resolved: `/a/../b` is refused, not read as `/b`.

A prefix is whole segments, so `/a` covers `/a` and `/a/b` but nothing of `/ab`. The prefix `/` covers all.
"""

import re
import unicodedata

from node.errors import BadInput

ROOT = "/"
MAX_PATH = 1_024  # bytes of UTF-8
MAX_SEGMENT = 255  # bytes
MAX_DEPTH = 64  # segments

# Control characters, the marks that reorder or break a line, the byte order mark, and lone surrogates.
_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")


def path(text: str) -> str:
    """The one spelling of a path. The slash at its start may be left out."""
    if len(text) > 4 * MAX_PATH:  # composing shrinks no text that much
        raise _bad(text, f"it is longer than {MAX_PATH:,} bytes")
    if found := _FORBIDDEN.search(text):
        is_undecoded = "\ud800" <= found[0] <= "\udfff"
        raise _bad(text, "it is not UTF-8" if is_undecoded else "it holds a control character")
    spelled = ROOT + unicodedata.normalize("NFC", text).removeprefix("/")
    parts = spelled.encode().split(b"/")[1:]
    if not parts[-1]:
        raise _bad(text, "it does not end in a name")
    if b"" in parts:
        raise _bad(text, "it has two slashes in a row")
    if b"." in parts or b".." in parts:
        raise _bad(text, "it has a `.` or `..` segment")
    if len(spelled.encode()) > MAX_PATH:
        raise _bad(text, f"it is longer than {MAX_PATH:,} bytes")
    if max(map(len, parts)) > MAX_SEGMENT:
        raise _bad(text, f"a segment is longer than {MAX_SEGMENT} bytes")
    if len(parts) > MAX_DEPTH:
        raise _bad(text, f"it has more than {MAX_DEPTH} segments")
    return spelled


def prefix(text: str) -> str:
    """The one spelling of a prefix: `/`, or a path. A slash at its end is dropped."""
    return ROOT if text == ROOT else path(text.removesuffix("/"))


def is_path(text: str) -> bool:
    """Whether this is already a path's one spelling, as what comes from outside must be."""
    try:
        return path(text) == text
    except BadInput:
        return False


def is_prefix(text: str) -> bool:
    return text == ROOT or is_path(text)


def covers(outer: str, inner: str) -> bool:
    """Whether a path or a prefix lies at or under a prefix. Both are in their one spelling."""
    return outer in (ROOT, inner) or inner.startswith(outer + "/")


def segments(spelled: str) -> list[str]:
    return [] if spelled == ROOT else spelled.split("/")[1:]


def prefixes(spelled: str) -> list[str]:
    """Every prefix that covers a path, from `/` to the path itself."""
    parts = segments(spelled)
    return [ROOT + "/".join(parts[:count]) for count in range(len(parts) + 1)]


def below(spelled: str) -> tuple[str, str]:
    """The two texts between which, in the order of bytes, lie exactly the paths under a prefix."""
    stem = spelled.removesuffix("/")
    return stem + "/", stem + "0"


def _bad(text: str, why: str) -> BadInput:
    shown = text if len(text) <= 80 else text[:80] + "..."
    return BadInput(
        f"{shown!r} is not a store path: {why}.", "Write it like /notes/today.json.", code="bad_path"
    )
