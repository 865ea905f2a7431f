"""The types of facts: which values each admits, how they are spelt, and the patterns over them."""

import functools
import re
import shlex
from ipaddress import IPv6Address
from itertools import accumulate

import msgspec

from dag.errors import Invalid
from node.gate.request import Value, kind_of

MAX_NAME = 255  # characters in the name of an action or a host
MAX_PATH = 4096  # characters
MAX_COMMAND = 200_000  # characters
MAX_PREFIX = 32  # words that `starts` compares
UNKNOWN = "\ufffd"  # stands in a command for what is not known until it runs; no rule can name such a word
# A program in one of these is judged by its bare name.
SYSTEM_FOLDERS = {"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"}

_QUOTED = re.compile(r"""(?:[^\s'"\\]++|'[^']*+'|"[^"\\]*+")++""")
_QUOTES = re.compile("'([^']*)'|\"([^\"]*)\"")
_DOTTED = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")


class Type(msgspec.Struct, frozen=True, array_like=True):
    """`choices` lists the values of a `one-of`."""

    name: str
    choices: tuple[str, ...] = ()

    @property
    def base(self) -> type:
        """How its values are held."""
        return _BASES.get(self.name, str)


_BASES: dict[str, type] = {"bool": bool, "int": int}

BOOL = Type("bool")
INT = Type("int")
STR = Type("str")
HOSTNAME = Type("hostname")
PATH = Type("path")
WORDS = Type("words")
ACTION = Type("action")
PRINCIPAL = Type("principal")

DECLARABLE = {type_.name: type_ for type_ in (BOOL, INT, STR, HOSTNAME, PATH, WORDS)}
BUILT_IN = {"action": ACTION, "principal": PRINCIPAL}


def canonical(type_: Type, value: object) -> Value:
    """The one spelling of a value, in rules and requests alike. `Invalid` says what is expected instead."""
    base = _BASES.get(type_.name, str)
    if not isinstance(value, base) or (isinstance(value, bool) and base is not bool):
        raise Invalid(f"it must be of type {base.__name__}")
    if not isinstance(value, str):
        assert isinstance(value, int)
        return value
    if type_.choices and value not in type_.choices:
        raise Invalid("it must be one of " + ", ".join(type_.choices))
    return spell(value) if (spell := _SPELLINGS.get(type_.name)) else value


def pattern(type_: Type, text: str) -> str:
    """The one spelling of a pattern: a value, `*`, `group.*` for actions or `*.example.org` for hosts."""
    if type_ == ACTION and text.endswith(".*"):
        return f"{canonical(type_, text[:-2])}.*"
    if type_ == HOSTNAME and text.startswith("*."):
        return f"*.{canonical(type_, text[2:])}"
    return text if text == "*" else str(canonical(type_, text))


def covering(type_: Type, value: str) -> list[str]:
    """Every pattern that matches a canonical value. Matching is looking these up, however many there are."""
    if type_ == PATH:
        return ["/", *accumulate(f"/{segment}" for segment in segments(value))]
    if type_ == WORDS:
        return list(accumulate(map(shlex.quote, words(value)[:MAX_PREFIX]), "{} {}".format))
    patterns = ["*", value]
    dot = value.find(".")
    while dot >= 0 and type_ in (ACTION, HOSTNAME):
        patterns.append(value[:dot] + ".*" if type_ == ACTION else "*" + value[dot:])
        dot = value.find(".", dot + 1)
    return patterns


def segments(path: str) -> list[str]:
    return [segment for segment in path.split("/") if segment]


def segment_matches(pattern: str, segment: str) -> bool:
    """A pattern is a whole name, `start*` or `*end`."""
    if pattern.endswith("*"):
        return segment.startswith(pattern[:-1])
    return segment.endswith(pattern[1:]) if pattern.startswith("*") else segment == pattern


@functools.lru_cache(maxsize=16)
def words(command: str) -> tuple[str, ...]:
    """As `shlex.split` gives them. That is slow, so it is left with what `shlex.join` never writes."""
    found = _QUOTED.findall(command)
    if " ".join(found) == command:
        return tuple(_QUOTES.sub(r"\1\2", word) if "'" in word or '"' in word else word for word in found)
    try:
        return tuple(shlex.split(command))
    except ValueError:
        raise Invalid("a quote in the command is not closed") from None


def _command(text: str) -> str:
    if len(text) > MAX_COMMAND or not words(text):
        raise Invalid(f"a command has at least one word, and at most {MAX_COMMAND:,} characters")
    return shlex.join(words(text))


def _path(text: str) -> str:
    """What `..` means depends on symbolic links, which only the caller can follow."""
    parts = [segment for segment in segments(text) if segment != "."]
    if not text.startswith("/") or ".." in parts or "\0" in text or len(text) > MAX_PATH:
        raise Invalid(f"a path starts with `/`, has no `..`, and has at most {MAX_PATH:,} characters")
    return "/" + "/".join(parts)


def _is_dotted(name: str) -> bool:
    return len(name) <= MAX_NAME and _DOTTED.fullmatch(name) is not None


def _hostname(text: str) -> str:
    try:
        if ":" in text:
            address = IPv6Address(text.removeprefix("[").removesuffix("]").partition("%")[0])
            return str(address.ipv4_mapped or address)
        name = text if text.isascii() or len(text) > MAX_NAME else text.encode("idna").decode()
    except ValueError:
        name = ""
    name = name.lower().removesuffix(".")
    if not _is_dotted(name):
        raise Invalid("a host is a name or an IP address, with no scheme, port or path")
    return name


def _action(text: str) -> str:
    if not _is_dotted(text):
        raise Invalid("an action's name is lower-case words joined by dots")
    return text


def _principal(text: str) -> str:
    kind_of(text)
    return text


_SPELLINGS = {
    "hostname": _hostname,
    "path": _path,
    "words": _command,
    "action": _action,
    "principal": _principal,
}
