"""An entry as the passages that a model reads. A model takes in only a paragraph or two at once."""

import hashlib
import re

SIZE = 900  # characters, which is about what MiniLM reads of English
MAX_PASSAGES = 32  # of one entry; the rest of it is found by its words alone
MAX_TITLE = 200  # characters

_LINK = re.compile(r"\[\[[^\]\n]{1,500}\]\[([^\]\n]{1,500})\]\]")
_MARKUP = re.compile(r"^[ \t]*(?:#\+|:[\w-]+:(?= |\r?$)|CLOCK:).*", re.MULTILINE)
_PASSAGE = re.compile(
    rf"\S(?:.{{0,{SIZE}}}$|.{{{SIZE // 2},{SIZE}}}[.!?。](?!\w)|.{{0,{SIZE}}}(?= )|.{{{SIZE}}})"
)


def passages(title: str, body: str) -> list[str]:
    """Each starts with the title, and ends with a sentence where it can."""
    title = _prose(title)[:MAX_TITLE]
    pieces = _PASSAGE.findall(_prose(_MARKUP.sub("", body[: 2 * SIZE * MAX_PASSAGES])))[:MAX_PASSAGES]
    return [f"{title}\n{piece}" for piece in pieces] or ([title] if title else [])


def digest(passage: str) -> bytes:
    return hashlib.sha256(passage.encode(errors="replace")).digest()[:16]


def _prose(text: str) -> str:
    return " ".join((_LINK.sub(r"\1", text) if "[[" in text else text).split())
