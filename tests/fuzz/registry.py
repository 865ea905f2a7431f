"""What a target is, and the list of them. Import that from `targets`, which fills it."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from dag.errors import Invalid


class Target(NamedTuple):
    parse: Callable[[bytes], object]
    seeds: list[bytes]

    def __call__(self, data):
        """Whether the input was accepted."""
        try:
            return self.parse(data) is not False
        except Invalid:
            return False


TARGETS: dict[str, Target] = {}


def target(*seeds):
    def register(parse):
        encoded = [each.encode() if isinstance(each, str) else each for each in seeds]
        TARGETS[parse.__name__.removeprefix("fuzz_")] = Target(parse, encoded)
        return parse

    return register


def text(data):
    """As a command line hands it over: bytes that are not UTF-8 become lone surrogates."""
    return data.decode(errors="surrogateescape")


def json_object(data):
    try:
        return msgspec.json.decode(data, type=dict)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise Invalid("not JSON, so it would not have come this far") from None
