"""What a command would print, for the few whose output is often used as an argument."""

import os
import re

from node.outside.shell import options
from node.outside.shell.state import ANY, BENEATH, TOKEN

_TOKEN = re.compile(
    r"nproc|wc -l|id -[ug]|date( -u)? \+%[YmdHMSsFT](%[YmdHMSsFTN]|[-_:T])*|seq( \d+){1,3}"
    r"|git rev-parse( --short)? HEAD[~^\d]*|git merge-base( \w[\w/.~^-]*){2}"
)
_HERE = re.compile(
    r"git ls-files( -[zmoc]| --exclude-standard| [\w*][\w*./-]*)*"
    r"|git diff( --cached| --staged| \w[\w/~^-]*)* --name-only( --cached| --staged| \w[\w/~^-]*)*"
)
_FILTER = re.compile(r"(sort|uniq|head|tail)( -[unrz]| -?\d+)*|grep( -[viEF]+)? [^- ][^ ]*")


def printed(words: list[str], cwd: str, fed: str) -> str:
    line = " ".join(words)
    if line == "cat" or (fed.endswith(BENEATH) and _FILTER.fullmatch(line)):
        return fed
    if line == "pwd":
        return cwd
    if _TOKEN.fullmatch(line):
        return TOKEN
    if line in ("mktemp", "mktemp -d"):
        return f"{os.environ.get('TMPDIR') or '/tmp'}/tmp.{TOKEN}"
    if line == "git rev-parse --show-toplevel":
        return _repository(os.path.realpath(cwd))
    if _HERE.fullmatch(line) and ".." not in line:
        return f"./{BENEATH}"
    if words[0] == "echo" and not re.search(r"^echo -|\\", line):
        return " ".join(words[1:])
    if (
        words[0] in ("basename", "dirname")
        and len(words) == 2
        and re.fullmatch(r"[\w./][\w./ -]*\w", words[1])
    ):
        return os.path.basename(words[1]) if words[0] == "basename" else os.path.dirname(words[1]) or "."
    return _listed(words)


def _listed(words: list[str]) -> str:
    """The names of files beneath one folder."""
    roots: list[str] = []
    mark = BENEATH
    if words[0] == "find" and not any(re.match("-printf|-f?ls|-fprint|-L|-follow", word) for word in words):
        roots = find_roots(words[1:])
        mark = find_mark(words)
    elif words[0] in ("grep", "rg"):
        given = options.read(words[1:])
        plain = all(
            re.fullmatch("-[lrinEFwZ0]|--include|--exclude(-dir)?", name) for name, _ in given.options
        )
        if plain and given.has("-l"):
            roots = given.operands[1:] or ["."]
    return f"{roots[0]}/{mark}" if len(roots) == 1 else ANY


def find_mark(words: list[str]) -> str:
    return BENEATH if find_names(words) else BENEATH * 2


def find_names(words: list[str]) -> list[str]:
    """The patterns that `find` looks for, and not those that it avoids."""
    tests = zip(words, words[1:], words[2:], [*words[3:], ""], strict=False)
    return [
        name
        for before, test, name, after in tests
        if test in ("-name", "-iname") and before not in ("!", "-not") and after != "-prune"
    ]


def find_roots(arguments: list[str]) -> list[str]:
    roots: list[str] = []
    for word in arguments:
        if roots or not re.fullmatch(r"-[HLP]|-O\d|--", word):
            if re.match(r"[-(!]", word):
                break
            roots.append(word)
    return roots or ["."]


def _repository(folder: str) -> str:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == "/":
            return ANY
        folder = os.path.dirname(folder)
    return folder
