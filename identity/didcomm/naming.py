"""When two names in DIDComm are the same name, though they are not spelled alike."""

import re
from collections.abc import Collection

_TYPE = re.compile(r"(.*[?/&:;=])([\w.-]+)/([0-9]{1,9})\.([0-9]{1,9})/([\w.-]+)", re.ASCII)
_PUNCTUATION = str.maketrans("", "", "_-.")


def as_known(kind: str, known: Collection[str]) -> str:
    """Our spelling of a message type, or `kind` itself if it is none of `known`.

    Case and punctuation do not count in the names of a protocol and its message; nor, from 1.0 on, does the
    minor version.
    """
    if kind in known or not (wanted := _essence(kind)):
        return kind
    return next((each for each in known if _essence(each) == wanted), kind)


def _essence(kind: str) -> tuple[str, str, int, int | None, str] | None:
    if not (match := _TYPE.fullmatch(kind)):
        return None
    place, protocol, major, minor, name = match.groups()
    return place, _plain(protocol), int(major), None if int(major) else int(minor), _plain(name)


def _plain(name: str) -> str:
    return name.translate(_PUNCTUATION).lower()


def our_id(quoted: str | None) -> str:
    """A `thid` or `pthid` as we wrote the id that it quotes. Ids have no case, and ours are in the lower."""
    return (quoted or "").lower()
