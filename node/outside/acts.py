"""An act is one thing that a program would do outside the node: run a command, touch a file or reach a host."""

import fnmatch
import os
import re
from itertools import islice
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

from dag.errors import Invalid
from node.gate import Request
from node.gate.values import HOSTNAME, MAX_PATH, canonical

RUN, READ, WRITE, FETCH, USE = "shell.run", "file.read", "file.write", "net.fetch", "tool.use"

MAX_LISTED = 10_000  # entries of a folder that is searched, read or removed whole

Beneath = Literal["none", "some", "all"]  # how much of what is in a folder an act reaches

_STREAMS = re.compile(r"/dev/(null|zero|u?random|tty|stdin|stdout|stderr|fd/\d+)")
_OF_A_PROCESS = re.compile(r"/proc/(self|thread-self|\d+)/(task|cwd|root|fd|map_files)(/|$)|/dev/fd/\d+/")
_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21, "ssh": 22, "sftp": 22, "git": 9418}


class Unclear(Exception):
    """We cannot tell what would be done, so it is not permitted. The message completes "The gate cannot tell"."""


class Place(NamedTuple):
    """Where something is done. Both are absolute paths."""

    cwd: str
    user: str  # what `~` stands for

    @classmethod
    def here(cls, cwd: str = ".") -> "Place":
        return cls(os.path.abspath(cwd), os.path.expanduser("~"))


class Act(NamedTuple):
    """An `incidental` act needs no permit of its own, but a rule against it still denies the whole."""

    action: str
    facts: tuple[tuple[str, str | int | bool], ...]
    incidental: bool = False
    beneath: Beneath = "none"

    @property
    def subject(self) -> str:
        """The command, file, host or tool."""
        return str(self.facts[0][1]) if self.facts else ""

    def about(self, subject: str) -> "Act":
        """The same act on something else, which this one implies."""
        return Act(self.action, ((self.facts[0][0], subject), *self.facts[1:]), incidental=True)

    def request(self, principal: str) -> Request:
        return Request(self.action, principal, facts={"effect": "outside", **dict(self.facts)})


def of_file(
    action: str, path: str, place: Place, *, beneath: Beneath = "none", incidental: bool = False
) -> list[Act]:
    """A path is judged both as it is typed and as the kernel would resolve it."""
    if "\0" in path or len(path) > MAX_PATH:
        raise Unclear(f"which file is meant by a path with a NUL, or of over {MAX_PATH:,} characters")
    full = os.path.join(place.cwd, path)
    typed = normal(full)
    if _STREAMS.fullmatch(full):
        return []
    if any(_OF_A_PROCESS.match(form) for form in (re.sub(r"/(\.?/)+", "/", full), typed)):
        raise Unclear(f"where {path} leads in another process")
    forms = dict.fromkeys((typed, os.path.realpath(full)))
    return [Act(action, (("file", printable(form)),), incidental, beneath) for form in forms]


def of_url(url: str, place: Place, *, incidental: bool = False) -> list[Act]:
    """Without a scheme it is `http`, as for curl."""
    if url.lower().startswith("file:"):
        path = re.sub(r"(?i)^file:(//[^/]*)?", "", url)
        return of_file(READ, unquote(re.split("[?#]", path)[0]), place, beneath="all", incidental=incidental)
    try:
        parts = urlsplit(url if re.match(r"[\w+.-]+://", url) else f"http://{url}")
        if re.search(r"[\\\s]|@.*@", parts.netloc):  # programs differ on where such a host begins
            raise ValueError
        scheme = parts.scheme.rpartition("+")[2]
        host, port = _host(parts.hostname or ""), parts.port or _PORTS.get(scheme, 0)
    except (ValueError, Invalid):
        raise Unclear(f"which host is meant by {url[:80]!r}") from None
    return [Act(FETCH, (("host", host), ("port", port), ("scheme", scheme)), incidental)]


def _host(name: str) -> str:
    name = str(canonical(HOSTNAME, name))
    if not re.fullmatch(r"(0x[0-9a-f]*|\d+)(\.(0x[0-9a-f]*|\d+)){0,3}", name):
        return name
    import socket

    try:
        return socket.inet_ntoa(socket.inet_aton(name))  # 0x7f.1 and 2130706433 are 127.0.0.1
    except OSError:
        raise ValueError(name) from None


def files_named(folder: str, patterns: list[str]) -> list[str]:
    """The folder's own plain files that a search's globs select."""
    names = [each.rpartition("/")[2].lower() for pattern in patterns for each in _alternatives(pattern)]
    try:
        with os.scandir(folder) as entries:
            plain = [entry for entry in islice(entries, MAX_LISTED) if entry.is_file(follow_symlinks=False)]
    except (OSError, ValueError):
        return []
    return [entry.path for entry in plain if any(fnmatch.fnmatch(entry.name.lower(), name) for name in names)]


def _alternatives(pattern: str) -> list[str]:
    """`*.{c,h}` is two globs. Any further braces are taken to match everything."""
    if not (braces := re.search(r"\{([^{}]*)\}", pattern)):
        return [pattern]
    spelt = (pattern[: braces.start()] + choice + pattern[braces.end() :] for choice in braces[1].split(","))
    return ["*" if "{" in each else each for each in spelt]


def normal(path: str) -> str:
    return "/" + os.path.normpath(path).lstrip("/")


def inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def printable(text: str) -> str:
    """A file's name need not be UTF-8, but the log must be."""
    return text.encode(errors="replace").decode()
