"""An entry as the passages that a model reads. A model takes in only a paragraph or two at once."""

import hashlib
import re

SIZE = 900  # bytes, which in most scripts is about as much as a small model reads
MAX_PASSAGES = 32  # of one entry; the rest of it is found by its words alone
MAX_TITLE = 200  # characters

_LINK = re.compile(r"\[\[[^\[\]\n]{1,500}\]\[([^\]\n]{1,500})\]\]")
_MARKUP = re.compile(r"^[ \t]*(?:#\+|:[A-Z_-]+:(?= |\r?$)|CLOCK:).*", re.MULTILINE)
_PASSAGE = re.compile(
    rf"""\S(?: .{{0,{SIZE}}}$
             | .{{{SIZE // 2},{SIZE}}}(?: [.!?](?=[ ]) | 。)
             | .{{{SIZE // 2},{SIZE}}}(?=[ ])
             | .{{0,{SIZE}}}(?![\x80-\xbf]) )""".encode(),  # at worst, between two characters
    re.X,
)


def passages(title: str, body: str) -> list[str]:
    """Each starts with the title, and ends with a sentence where it can."""
    title = _prose(title)[:MAX_TITLE]
    text = _prose(_MARKUP.sub("", body[: 2 * SIZE * MAX_PASSAGES])).encode()
    pieces = _PASSAGE.findall(text)[:MAX_PASSAGES]
    return [f"{title}\n{piece.decode()}" for piece in pieces] or ([title] if title else [])


def digest(passage: str) -> bytes:
    return hashlib.sha256(passage.encode()).digest()[:16]


def _prose(text: str) -> str:
    return " ".join((_LINK.sub(r"\1", text) if "[[" in text else text).split())
