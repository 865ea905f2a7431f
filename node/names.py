"""Names for people and groups: short, on one line, and never mistaken for a DID or a flag."""

import unicodedata
from collections.abc import Iterable

from node.errors import BadInput

MAX_NAME = 64

_JOINERS = "\u200c\u200d"  # invisible, but Persian, Indic scripts and emoji need them


def tidy(claimed: str) -> str:
    """Make a usable name of what someone else calls themselves."""
    spaced = " ".join(unicodedata.normalize("NFC", claimed).split())
    name = "".join(c for c in spaced if c in _JOINERS or unicodedata.category(c) not in ("Cc", "Cf", "Cs"))
    name = name.lstrip("- ")[:MAX_NAME].strip()
    return "someone" if not fold(name) or fold(name).startswith("did:") else name


def checked(name: str) -> str:
    """A name that the owner typed."""
    if tidy(name) != " ".join(unicodedata.normalize("NFC", name).split()):
        hint = f"Use 1 to {MAX_NAME} visible characters, not starting with '-' or 'did:'."
        raise BadInput(f"{name[: MAX_NAME + 1]!r} cannot be a name.", hint)
    return tidy(name)


def fold(name: str) -> str:
    """Names that fold alike are the same name."""
    visible = "".join(c for c in " ".join(name.split()) if c not in _JOINERS)
    return unicodedata.normalize("NFKC", visible).casefold()


def guess(typed: str, known: Iterable[str]) -> str:
    """The start of a hint that offers the names which begin so, or else the closest; or nothing."""
    from difflib import get_close_matches

    folded, wanted = {fold(name): name for name in known}, fold(typed)
    close = [name for name in folded if wanted and name.startswith(wanted)][:3]
    offered = " or ".join(folded[name] for name in close or get_close_matches(wanted, folded, 1))
    return f"Did you mean {offered}? " if offered else ""
