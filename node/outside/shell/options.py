"""Reading a program's arguments as getopt does."""

from collections.abc import Sequence
from typing import NamedTuple

from node.outside.acts import Unclear
from node.outside.shell.state import shown


class Arguments(NamedTuple):
    options: list[tuple[str, str]]  # each with its value, or with ""
    operands: list[str]
    whole: list[
        str
    ]  # options that are known by these names, so `--exclude` is not short for `--exclude-from`

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def values(self, names: str) -> list[str]:
        """Of the options named, with spaces between. A long one may have been abbreviated."""
        wanted = names.split()
        return [
            value
            for option, value in self.options
            if (option in wanted if option in self.whole else _among(option, wanted))
        ]


def read(words: Sequence[str], valued: str = "", *, flags: str | None = None) -> Arguments:
    """`valued` names the options that take a value.

    With `flags`, these are a wrapper's arguments: the options end at the first operand, and each must be known, or we
    could mistake its value for the command.
    """
    rest, takes = iter(words), valued.split()
    found = Arguments([], [], takes)
    for word in rest:
        if word == "--":
            found.operands.extend(rest)
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            found.options.append((name, next(rest, "") if not equals and _among(name, takes) else value))
        elif word.startswith("-") and word != "-":
            for after, letter in enumerate(word[1:], 2):
                if f"-{letter}" in takes:
                    found.options.append((f"-{letter}", word[after:] or next(rest, "")))
                    break
                found.options.append((f"-{letter}", ""))
        else:
            found.operands.append(word)
            if flags is not None:
                found.operands.extend(rest)
    for option, _ in found.options if flags is not None else ():
        if option not in f"{valued} {flags}".split():
            raise Unclear(f"what the option `{shown(option)}` does to the command after it")
    return found


def _among(option: str, names: list[str]) -> bool:
    return option in names or (option.startswith("--") and any(name.startswith(option) for name in names))
