"""What is known at one point of a line, and what has been found so far.

A word is a string in which a mark stands for each part that only running the line would tell.
"""

import os
import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple

from node.gate.values import UNKNOWN
from node.outside import acts
from node.outside.acts import READ, RUN, WRITE, Act, Place, Unclear

ANY = "\0"  # any text at all
MANY = "\1"  # the same, unquoted: any number of words
TOKEN = "\2"  # a number, a hash or a date: never an option, and never a way out of a folder
BENEATH = "\3"  # ends a path: some of what is in that folder; or, written twice, all of it

MAX_ACTS = 5_000
MAX_SHOWN = 8_000  # characters of a command that are judged and logged, and
MAX_WORD = 1_000  # of each of its words

_MARKS = dict.fromkeys(range(4), UNKNOWN)

# Variables that choose what a permitted program loads, runs or talks to.
_STEERING = re.compile(
    r"PATH|HOME|SHELL|ENV|BASH\w*|PS[0-4]|ZDOTDIR|(LD|DYLD|XDG|SSH|SUDO|PASSEPARTOUT)_\w+|LESS(OPEN|CLOSE)|VISUAL|BROWSER"
    r"|GIT_(?!AUTHOR_|COMMITTER_|TERMINAL_PROMPT)\w+|PYTHON(STARTUP|HOME)|PERL5\w+|RUBYOPT|MAKEF\w+|GCONV_PATH|\w*WGETRC"
    r"|CURL_HOME|\w*(PAGER|EDITOR|ASKPASS|_COMMAND|_OPTIONS|_WRAPPER|_RSH|_PROXY|_proxy|_CONFIG\w*|_config_\w+)"
)
_SHAPING = {"IFS", "CDPATH", "GLOBIGNORE", "SHELLOPTS", "POSIXLY_CORRECT", "PWD", "OLDPWD"}


def unknown(word: str) -> bool:
    return ANY in word or MANY in word


def shown(word: str) -> str:
    return acts.printable(word.translate(_MARKS))


class State(NamedTuple):
    """One way in which the shell may stand. A variable that is not here could hold anything."""

    cwd: str
    variables: dict[str, str]  # a function is kept under "name()"

    def copy(self) -> "State":
        return State(self.cwd, dict(self.variables))


def joined(states: Iterable[State]) -> list[State]:
    """One state for each folder, which knows what all the states there agree on."""
    folders: dict[str, dict[str, str]] = {}
    for cwd, theirs in states:
        ours = folders.get(cwd, theirs)
        folders[cwd] = {name: _either(ours.get(name, ANY), theirs.get(name, ANY)) for name in ours | theirs}
    return [State(*each) for each in folders.items()]


def _either(one: str, other: str) -> str:
    if one == other:
        return one
    return TOKEN if re.fullmatch(f"[0-9{TOKEN}]+ [0-9{TOKEN}]+", f"{one} {other}") else ANY


class Findings:
    """The acts of a line, in order and once each."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.acts: dict[Act, None] = {}
        self.covered: list[str] = []  # a command that the permit of its runner is enough for
        self.relinked = False  # the line makes or moves links, so the disk no longer shows where `..` leads

    def add(self, found: Iterable[Act]) -> None:
        self.acts.update(dict.fromkeys(found))
        if len(self.acts) > MAX_ACTS:
            raise Unclear(f"what a line does that names over {MAX_ACTS:,} commands and files")

    def run(self, words: list[str], cwd: str, *, incidental: bool = False) -> None:
        incidental, self.covered = incidental or self.covered == words, []
        command = shlex.join(_cut(shown(word)) for word in words)
        if len(command) > MAX_SHOWN:  # many files, as a rule: keep the start, and every option
            kept = [*words[:8], ANY, *dict.fromkeys(word for word in words[8:] if word.startswith("-"))]
            if len(command := shlex.join(_cut(shown(word)) for word in kept)) > MAX_SHOWN:
                raise Unclear(f"what a command does whose options take over {MAX_SHOWN:,} characters")
        for folder in dict.fromkeys((cwd, os.path.realpath(cwd))):
            self.add([Act(RUN, (("command", command), ("cwd", shown(folder))), incidental)])

    def file(self, action: str, word: str, cwd: str, *, deep: bool = False, incidental: bool = False) -> None:
        """With `deep`, all that is in it too."""
        if unknown(word):
            raise Unclear(f"which file is meant by `{shown(word)}`")
        word, beneath, rest = word.partition(BENEATH)
        if "/" in rest or (self.relinked and re.search(r"[^./]/+\.\.(/|$)", word)):
            raise Unclear(f"where `{shown(word + beneath + rest)}` leads")
        place = self.place._replace(cwd=cwd)
        reach: acts.Beneath = "none"
        if beneath or deep:
            reach = "some" if beneath and BENEATH not in rest else "all"
        self.add(acts.of_file(action, word.translate(_MARKS), place, beneath=reach, incidental=incidental))

    def url(self, word: str, cwd: str, *, incidental: bool = False) -> None:
        if unknown(word) and not re.match(r"https?://[\w.:-]+/", word):
            raise Unclear(f"which host is meant by `{shown(word)}`")
        self.add(
            acts.of_url(
                word.translate(dict.fromkeys(range(4), "%")),
                self.place._replace(cwd=cwd),
                incidental=incidental,
            )
        )

    def mention(self, word: str, cwd: str) -> None:
        """An argument that we know nothing about. If it names a file or a host, the program may well go there."""
        if re.match(r"[a-z+]+://[\w.-]+(:\d+)?(/|$)", word):
            self.url(word, cwd, incidental=True)
            return
        for path in dict.fromkeys((word, re.sub(r"^[^=@]*[=@]+|^-\w", "", word, count=1))):
            there = not unknown(path) and os.path.lexists(os.path.join(cwd, path.rstrip(BENEATH)))
            if path and there:
                self.file(READ, path, cwd, incidental=True)

    def assign(self, name: str, value: str, state: State) -> None:
        """Setting a variable that steers programs is judged as the command `export NAME`."""
        if name in _SHAPING or not name.isidentifier():
            raise Unclear(f"what the rest of a line means once it sets `{shown(name)}`")
        if _STEERING.fullmatch(name) and not (
            name.endswith(("PAGER", "EDITOR")) and value in ("", "cat", "true")
        ):
            self.run(["export", name], state.cwd)
        state.variables[name] = value

    def stays(self, folder: str) -> bool:
        """Whether a folder is there, and nothing so far would have taken it away."""
        gone = (act for act in self.acts if act.action == WRITE and acts.inside(folder, act.subject))
        return os.path.isdir(folder) and os.access(folder, os.X_OK) and not any(gone)


def _cut(word: str) -> str:
    return word if len(word) <= MAX_WORD else word[:MAX_WORD] + UNKNOWN
