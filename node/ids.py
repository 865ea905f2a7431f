"""Ids as people see and type them. Listings show the start of a CID's hash, and any start of that will do."""

MIN_TYPED = 4  # characters of a hash

_HEAD = 8  # characters of a CID's text that say only what kind it is
_SHOWN = 10


def short(cid: object) -> str:
    """The form of a CID, or of its text, that listings show."""
    return str(cid)[_HEAD : _HEAD + _SHOWN]


def start_of(typed: str) -> str:
    """What someone has given of a hash, whether they typed a CID or its short form."""
    text = typed.strip().lower()
    return text[_HEAD:] if text.startswith("bafyrei") else text


def is_named(cid: object, typed: str) -> bool:
    """Whether that is the CID, its short form, or enough of the start of either."""
    return len(start := start_of(typed)) >= MIN_TYPED and str(cid).startswith(start, _HEAD)
