"""What a problem report says. A code always has the same `comment`; what varies goes in `args`."""

import re
from collections.abc import Mapping
from typing import Any

MAX_ARGS = 16  # that are shown
MAX_WORDS = 1_024  # characters that are read of a comment, and of each argument

_PLACE = re.compile(r"\{([1-9][0-9]?)\}")


def is_warning(body: Mapping[str, Any]) -> bool:
    return str(body.get("code")).startswith("w.")


def in_words(body: Mapping[str, Any]) -> str:
    """The comment, or else the code, with its arguments put in. The text is the sender's, and is not made safe."""
    given = body.get("args")
    args = [_word(each) for each in given[:MAX_ARGS]] if isinstance(given, list) else []
    left = dict(enumerate(args, 1))

    def fill(place: re.Match[str]) -> str:
        left.pop(number := int(place[1]), None)
        return args[number - 1] if number <= len(args) else "?"

    text = _PLACE.sub(fill, _word(body.get("comment") or body.get("code")))
    return ", ".join([text, *left.values()])


def _word(value: object) -> str:
    return "?" if value is None else str(value)[:MAX_WORDS]
