"""The types of facts: which values each admits, how they are spelt, and the patterns over them."""

import re
from ipaddress import IPv6Address

import msgspec

from dag.errors import Invalid
from node.gate.request import Value, kind_of

MAX_NAME = 255  # characters in the name of an action or a host

_DOTTED = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")


class Type(msgspec.Struct, frozen=True):
    """`base` is how values are held; `name` may narrow that, and `choices` lists those of a `one-of`."""

    name: str
    base: type
    choices: tuple[str, ...] = ()


BOOL = Type("bool", bool)
INT = Type("int", int)
STR = Type("str", str)
HOSTNAME = Type("hostname", str)
ACTION = Type("action", str)
PRINCIPAL = Type("principal", str)

DECLARABLE = {type_.name: type_ for type_ in (BOOL, INT, STR, HOSTNAME)}
BUILT_IN = {"action": ACTION, "principal": PRINCIPAL}


def canonical(type_: Type, value: object) -> Value:
    """The one spelling of a value, in rules and requests alike. `Invalid` says what is expected instead."""
    if not isinstance(value, type_.base) or (isinstance(value, bool) and type_ != BOOL):
        raise Invalid(f"it must be of type {type_.base.__name__}")
    if not isinstance(value, str):
        assert isinstance(value, int)
        return value
    if type_.choices and value not in type_.choices:
        raise Invalid("it must be one of " + ", ".join(type_.choices))
    if type_ == HOSTNAME:
        return _hostname(value)
    if type_ == ACTION and not _is_dotted(value):
        raise Invalid("an action's name is lower-case words joined by dots")
    if type_ == PRINCIPAL:
        kind_of(value)
    return value


def pattern(type_: Type, text: str) -> str:
    """The one spelling of a pattern: a value, `*`, `group.*` for actions or `*.example.org` for hosts."""
    if type_ == ACTION and text.endswith(".*"):
        return f"{canonical(type_, text[:-2])}.*"
    if type_ == HOSTNAME and text.startswith("*."):
        return f"*.{canonical(type_, text[2:])}"
    return text if text == "*" else str(canonical(type_, text))


def covering(type_: Type, value: str) -> list[str]:
    """Every pattern that matches a canonical value. Matching is looking these up, however many there are."""
    patterns = ["*", value]
    dot = value.find(".")
    while dot >= 0 and type_ in (ACTION, HOSTNAME):
        patterns.append(value[:dot] + ".*" if type_ == ACTION else "*" + value[dot:])
        dot = value.find(".", dot + 1)
    return patterns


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
