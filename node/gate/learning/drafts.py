"""Templates: the rules that could be learned from one request.

A request's text was chosen by whoever made it, so it enters a rule only as a quoted string, and never its reason.
"""

import hashlib
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from node.gate import values
from node.gate.reader import quote
from node.gate.request import Request
from node.gate.syntax import literal

PREFIX = "learned-"  # of the name of each learned rule
MAX_WORDS = 16  # of a command, that a rule tests one by one
MAX_NAMED = 1_000  # characters of a command, a word or a path

# Flags that turn an ordinary subcommand into a destructive one. Each is listed with its other spellings.
_FORCEFUL = (
    ("--force", "-f", "--force-with-lease"),
    ("-fd", "-fdx", "-df", "-xdf", "--force", "-f"),
    ("--hard",),
    ("--no-verify",),
    ("--privileged",),
    ("-auto-approve", "--auto-approve"),
)
_MAIN_FACTS = {"shell.run": "command", "file.read": "file", "file.write": "file", "net.fetch": "host"}
_SHARED_FOLDERS = (".config", ".local", ".cache")  # hidden, but of many programs
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9-]*")
_ANYONE_ELSE = "(or (is agent) (is peer) (is stranger))"

Kind = Literal["boundary", "forbid", "permit"]


class Draft(NamedTuple):
    """A rule about the requests for `action` by `who` for which `test` holds."""

    kind: Kind
    who: str
    action: str
    test: str
    why: str
    stops: str = "true"  # a boundary's conjecture is that it lets through nothing for which this holds
    spares_owner: bool = True
    by: Literal["template", "model"] = "template"

    @property
    def name(self) -> str:
        """The same for the same rule on every device, whatever its reason."""
        meaning = "\n".join((self.kind, self.who, self.action, self.test))
        return PREFIX + hashlib.sha256(meaning.encode()).hexdigest()[:8]

    @property
    def form(self) -> str:
        scope = f"{self.who} (= action {quote(self.action)})"
        hint = (
            f":hint {quote(f'The owner can lift this with `passepartout gate learn rollback {self.name}`.')}"
        )
        if self.kind == "boundary":
            options = [
                f":when (and {scope})",
                f":require (not {self.test})",
                f":conjecture (implies (and {scope}) (not {self.stops}))",
                *([":spares-owner"] if self.spares_owner else []),
                hint,
            ]
        else:
            options = [f":when (and {scope} {self.test})", *([hint] if self.kind == "forbid" else [])]
        return "\n  ".join([f"({self.kind} {self.name}", quote(self.why), *options]) + ")"


def who(principal: str) -> str:
    return f"(= principal {quote(principal)})"


def against(request: Request, declared: Collection[str], why: str, *, everyone: bool) -> list[Draft]:
    """Boundaries that deny the request, widest first. The last denies nothing else of that principal's."""
    bound, narrowest = who(request.principal), exactly(request, declared)
    if everyone:
        bound = _ANYONE_ELSE if request.kind not in ("owner", "system") else f"(or {bound} {_ANYONE_ELSE})"
    tests = dict.fromkeys([*_wider(request), narrowest])
    spares = request.kind != "owner"
    return [Draft("boundary", bound, request.action, test, why, narrowest, spares) for test in tests]


def for_it(request: Request, declared: Collection[str], why: str) -> Draft:
    """A permit for the request, and as little else as can be."""
    return Draft("permit", who(request.principal), request.action, exactly(request, declared), why)


def exactly(request: Request, declared: Collection[str]) -> str:
    """The test for this very request, wherever it is made from; or, unless `is_nameable`, for what can be named."""
    facts = request.facts
    if (main := _MAIN_FACTS.get(request.action)) and main in facts:
        if main == "command" and not is_nameable(request):
            return _with_words(words(request))
        if main == "file" and not is_nameable(request):
            folders = PurePosixPath(str(facts[main])).parents
            return under(
                next((folder for folder in folders if _can_name_path(str(folder))), PurePosixPath("/"))
            )
        return f"(= {main} {literal(facts[main])})"
    tested = sorted(
        fact for fact in facts if fact in declared and fact != "effect" and can_name(str(facts[fact]))
    )
    return _all_of([f"(carries {fact}) (= {fact} {literal(facts[fact])})" for fact in tested])


def is_nameable(request: Request) -> bool:
    """Whether a rule can spell out the whole request."""
    facts = request.facts
    return can_name(str(facts.get("command", ""))) and _can_name_path(str(facts.get("file", "")))


def can_name(text: str) -> bool:
    return text.isprintable() and values.UNKNOWN not in text and len(text) <= MAX_NAMED


def words(request: Request) -> list[str]:
    """Those of its command. It has been judged without an error, so it has at least one."""
    return list(values.words(str(request.facts["command"])))


def verb(command: list[str]) -> list[str]:
    """The program, and its subcommand if it seems to have one."""
    return command[: 2 if command[1:] and _SUBCOMMAND.fullmatch(command[1]) else 1]


def starts(command: list[str]) -> str:
    return f"(starts command {quote(shlex.join(command))})"


def under(folder: PurePosixPath) -> str:
    return f"(under file {quote(str(folder))})"


def _wider(request: Request) -> Iterator[str]:
    facts = request.facts
    if request.action == "shell.run" and "command" in facts:
        yield from _commands(words(request))
    elif _MAIN_FACTS.get(request.action) == "file" and "file" in facts:
        yield from _files(PurePosixPath(str(facts["file"])))
    elif isinstance(size := facts.get("size"), int):
        yield f"(and (carries size) (>= size {size}))"


def _commands(command: list[str]) -> Iterator[str]:
    program, *rest = command
    if subcommand := verb(command)[1:]:
        for flags in _FORCEFUL:
            if not set(flags).isdisjoint(rest):
                yield _all_of([starts([program]), _has(*subcommand), _has(*flags)])
                break
    operands = [word for word in rest if not word.startswith("-")]
    if any(can_name(word) and (word.startswith("/") or "://" in word) for word in operands):
        yield _with_words([program, *operands])
    if rest:
        yield _with_words(command)


def _with_words(command: list[str]) -> str:
    """That program, with those of the words that can be named, in any order."""
    named = list(dict.fromkeys(filter(can_name, command[1:])))[:MAX_WORDS]
    return _all_of([starts(command[:1]), *map(_has, named)])


def _files(file: PurePosixPath) -> Iterator[str]:
    hidden = [
        folder
        for folder in file.parents
        if folder.name not in _SHARED_FOLDERS
        and (folder.name.startswith(".") or folder.parent.name == ".config")
    ]
    for folder in hidden[:1]:  # one program's own, where its other secrets are too
        yield under(folder)


def _can_name_path(path: str) -> bool:
    return can_name(path) and "*" not in path


def _all_of(tests: list[str]) -> str:
    return f"(and {' '.join(tests)})" if tests else "true"


def _has(*choices: str) -> str:
    return f"(has-word command {' '.join(map(quote, choices))})"
