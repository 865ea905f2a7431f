"""A rule against `rm -rf` is also meant against `rm -fr`, `rm x -r -f` and `rm --recursive --force`.

The gate compares whole words in order. So where a command means the same as words that the policy names, it is judged
a second time, respelt with those words. That can only add a denial.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from node.gate.values import UNKNOWN
from node.gate.values import words as split

_RECURSIVE = "-r -R --recursive"
_SAME = {  # a command's first words, and the options that are one
    "rm": (_RECURSIVE, "-f --force"),
    "cp": (_RECURSIVE, "-f --force"),
    "chmod": ("-R --recursive",),
    "chown": ("-R --recursive",),
    "sed": ("-i --in-place",),
    "git clean": ("-f --force",),
    "git checkout": ("-f --force",),
    "git branch": ("-d --delete", "-f --force"),
    "git commit": ("-n --no-verify", "-a --all"),
    "git push": ("-f --force", "-d --delete"),
}
_IMPLIED = {  # arguments that stand for options
    "git push": ((r"\+.+", "-f"), (r":.+", "-d"), ("--mirror", "-f")),
    "git branch": (("-D", "-d"), ("-D", "-f")),
}


def respelt(command: str, prefixes: Iterable[str], named: Iterable[str]) -> Iterator[str]:
    """The command with each of the prefixes, and of the named options, that it means but does not spell."""
    words = split(command)
    meant = _options(words)
    for prefix in prefixes:
        if not prefix.startswith(shlex.quote(words[0]) + " "):
            continue
        start = split(prefix)
        if words[: len(start)] != start and _has(meant, start) and _leads(_operands(start), words[1:]):
            yield shlex.join([*start, *(word for word in words[1:] if word not in start)])
    if more := [word for word in named if _is_option(word) and word not in words and _has(meant, ["", word])]:
        yield shlex.join([*words, *more])


def _is_option(word: str) -> bool:
    return re.fullmatch(r"-\w\S*|--\w[\w-]*(=.*)?", word) is not None


def _operands(words: Sequence[str]) -> list[str]:
    return [word for word in words[1:] if not _is_option(word)]


def _letters(option: str) -> set[str]:
    return {option} if option.startswith("--") else {f"-{letter}" for letter in option[1:]}


def _options(words: Sequence[str]) -> set[str]:
    """Every option that the command gives, under each of its names."""
    given = words[1 : words.index("--")] if "--" in words else words[1:]
    found = {each for word in filter(_is_option, given) for each in (*_letters(word), word.partition("=")[0])}
    for key in (words[0], " ".join([words[0], *_operands(words)[:1]])):
        found |= {
            option for like, option in _IMPLIED.get(key, ()) if any(re.fullmatch(like, w) for w in words)
        }
        for names in map(str.split, _SAME.get(key, ())):
            if any(_gives(found, name) for name in names):
                found.update(names)
    return found


def _gives(meant: set[str], option: str) -> bool:
    """A long option may be abbreviated."""
    return option in meant or any(
        len(each) > 2 and each[:2] == "--" and option.startswith(each) and not option.startswith(f"{each}-")
        for each in meant
    )


def _has(meant: set[str], words: Sequence[str]) -> bool:
    return all(_gives(meant, each) for word in filter(_is_option, words[1:]) for each in _letters(word))


def _leads(wanted: list[str], arguments: Sequence[str]) -> bool:
    """Whether these are the first operands. A word after an option may be its value, and so is passed over."""
    rest, after_option = wanted[::-1], False
    for word in arguments:
        if rest and (word == rest[-1] or (word == UNKNOWN and rest[-1].isdigit())):
            rest.pop()
        elif rest and not (word.startswith("-") or after_option):
            return False
        after_option = _is_option(word) and "=" not in word
    return not rest
