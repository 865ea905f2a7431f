"""Judging a program: the command itself, and the files that the well-known ones read and write."""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from node.gate.values import SYSTEM_FOLDERS
from node.outside.acts import READ, WRITE, Unclear, files_named
from node.outside.shell import builtins, git, network, options, scripts
from node.outside.shell.state import ANY, BENEATH, MANY, Findings, State, shown, unknown

_INTERPRETER = re.compile(r"python[\d.]*|node|perl|ruby|php|lua")

# These only look at their arguments, which may therefore be anything.
_INERT = {
    "echo",
    "printf",
    "test",
    "[",
    "sleep",
    "basename",
    "dirname",
    "seq",
    "expr",
    "tr",
    "which",
    "type",
    "pwd",
}
# Options whose value is only text, and may be unknown if it is quoted.
_TEXT = {
    "git": {"-m", "-am", "--message", "--grep"},
    "gh": {"--title", "--body", "-t", "-b"},
    "grep": {"-e"},
    "rg": {"-e"},
}


class _Files(NamedTuple):
    """How a program names its files. Each field but the first lists options."""

    operands: str = READ  # what it does to them
    valued: str = ""  # take a value that is no file
    reads: str = ""
    writes: str = ""
    deep: str = ""  # make it descend into folders; "*" if it always does
    script: str = ""  # give its pattern or program, which is otherwise the first operand
    opaque: str = ""  # make it run a command, or take the names of its files from elsewhere


_LISTS = "--files0-from"
_GREP = _Files(
    valued="-e --regexp -A -B -C -m -d --include --exclude --exclude-dir",
    reads="-f --file --exclude-from",
    deep="-r -R -d --recursive --dereference-recursive --directories",
    script="-e --regexp -f --file",
)
_AWK = _Files(
    valued="-F -v", reads="-f --file", script="-f --file", opaque="-i -e -E -l -o -p -d --include --source"
)
_READERS = (
    "cat tac nl less more file stat wc od xxd hexdump strings base64 cmp comm paste rev zcat du ls readlink"
)
_FILES = {
    **dict.fromkeys(
        f"{_READERS} realpath md5sum sha1sum sha256sum shasum source .".split(), _Files(opaque=_LISTS)
    ),
    **dict.fromkeys(("head", "tail"), _Files(valued="-n -c --lines --bytes")),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    **dict.fromkeys(("awk", "gawk", "mawk"), _AWK),
    **dict.fromkeys(
        ("tee", "rmdir", "unlink", "shred", "gzip", "gunzip", "xz", "bzip2"), _Files(WRITE, deep="-r")
    ),
    **dict.fromkeys(
        ("chmod", "chown", "chgrp"), _Files(WRITE, deep="-R --recursive", script="--reference -w -x -r")
    ),
    "rg": _GREP._replace(
        valued="-e --regexp -A -B -C -m -g --glob --iglob -t --type -T -r --replace -j -M --max-depth",
        deep="*",
        script=_GREP.script + " --files",
        opaque="--pre --hostname-bin",
    ),
    "cut": _Files(valued="-d -f -c -b"),
    "diff": _Files(valued="-U -x -I", reads="--from-file --to-file", deep="*"),
    "jq": _Files(valued="--indent", reads="-f --from-file", script="-f --from-file"),
    "sed": _Files(valued="-e --expression", script="-e --expression", opaque="-f --file"),
    "sort": _Files(valued="-k -t -S", writes="-o --output -T", opaque=f"--compress-program {_LISTS}"),
    "tree": _Files(valued="-L -I -P", writes="-o"),
    "uniq": _Files(valued="-f -s -w"),
    "mkdir": _Files(WRITE, valued="-m --mode"),
    "rm": _Files(WRITE, deep="-r -R --recursive"),
    "touch": _Files(WRITE, valued="-d -t --date", reads="-r --reference"),
    "truncate": _Files(WRITE, valued="-s --size", reads="-r --reference"),
}


def name(program: str) -> str:
    """`/usr/bin/git` is `git`. But `./git` could be anything, and a permit for `git` must not cover it."""
    folder, base = os.path.split(program)
    return base if folder in SYSTEM_FOLDERS else program


def judge(words: list[str], state: State, fed: str, found: Findings) -> list[str]:
    """Note all that a program would do, and give its words as they were judged."""
    program, cwd = os.path.basename(words[0]), state.cwd
    if program not in _INERT:
        _require_known(words, _TEXT.get(program, set()))
    if program == "git":
        words, cwd = git.peeled(words, cwd, found)
    found.run(words, cwd)
    for alias in _aliases(words, cwd):
        found.run(alias, cwd, incidental=True)
    if program in _INERT:
        _inert(words, state, found)
    elif program in _FILES:
        _files(program, words[1:], cwd, found)
    elif program in _OWN_WAYS:
        _OWN_WAYS[program]([program, *words[1:]], cwd, found)
    elif program != "find":
        if _INTERPRETER.fullmatch(program):
            _interpreter(words, fed, cwd, found)
        for word in words[1:]:
            found.mention(word, cwd)
    return words if cwd == state.cwd else [ANY]


def _require_known(words: list[str], text_options: set[str]) -> None:
    """An unknown argument could be any option or file, so no rule against one could be checked."""
    for before, word in zip(["", *words], words, strict=False):
        if MANY in word or (ANY in word and before not in text_options):
            raise Unclear(f"what the argument `{shown(word)[:80]}` of `{shown(words[0])}` would be")


def _aliases(words: list[str], cwd: str) -> list[list[str]]:
    """Other names for the same command, so that a rule against one of them holds."""
    program, found = words[0], []
    if "/" in program:
        names = (program, os.path.realpath(os.path.join(cwd, program)))
        found = [[base, *words[1:]] for base in dict.fromkeys(map(os.path.basename, names))]
    if os.path.basename(program).startswith("python"):
        given = options.read(words[1:], "-m -c -W -X")
        for module in given.values("-m")[:1]:
            start = next(at for at, word in enumerate(words) if at and word.endswith(module))
            found.append(
                ["passepartout" if module.partition(".")[0] == "node" else module, *words[start + 1 :]]
            )
        found += [[script] for script in given.operands[:1] if os.path.basename(script) == "passepartout"]
    return found


def _inert(words: list[str], state: State, found: Findings) -> None:
    first = "".join(words[1:2])
    if words[0] == "printf" and first.startswith(("-v", ANY, MANY)):
        found.assign(first[2:] or "".join(words[2:3]) if first[0] == "-" else ANY, ANY, state)
    elif words[0] in ("test", "[") and "-v" in words[:-1]:
        builtins.require_name(words[words.index("-v") + 1])


def _interpreter(words: list[str], fed: str, cwd: str, found: Findings) -> None:
    given = options.read(words[1:], "-c -e -m -p" if "perl" not in words[0] else "-e -E")
    inline = given.has("-c -e -E -m -p --version -V -v --eval --test --help")
    if not inline and given.operands[:1] in ([], ["-"], ["/dev/stdin"], ["/dev/fd/63"]) and unknown(fed):
        raise Unclear(f"what program `{words[0]}` would read from its input")
    if "perl" in words[0] and given.has("-i"):
        for path in given.operands:
            found.file(WRITE, path, cwd)


def _files(program: str, arguments: list[str], cwd: str, found: Findings) -> None:
    how = _FILES[program]
    given = options.read(arguments, f"{how.valued} {how.reads} {how.writes}")
    if given.has(how.opaque):
        raise Unclear(f"what `{program}` would run or read with that option")
    files, texts = given.operands, given.values("-e --expression")
    if how.script and not given.has(how.script):
        files, texts = files[1:], files[:1]
    if (escapes := scripts.ESCAPES.get(program)) and any(map(escapes, texts)):
        raise Unclear(f"what that `{program}` program would run, or which files it would open")
    deep = how.deep == "*" or given.has(how.deep)
    sifts = deep and (
        not given.has("-u -. --hidden") if program == "rg" else given.has("--include --exclude")
    )
    for folder in (files or ["."]) if sifts else ():
        for path in _sifted(os.path.join(cwd, folder), given, "*" if program != "rg" else ""):
            found.file(READ, path, cwd, incidental=True)
    if not files and (deep or program in ("ls", "du", "tree")):
        found.file(READ, f"./{BENEATH}" if sifts else ".", cwd, deep=deep, incidental=True)
    for action, paths in ((READ, given.values(how.reads)), (WRITE, given.values(how.writes))):
        for path in paths:
            found.file(action, path, cwd)
    in_place = program == "sed" and given.has("-i --in-place")
    for position, path in enumerate(files):
        written = in_place or (program in ("uniq", "xxd") and position and position == len(files) - 1)
        if path != "-":
            path += f"/{BENEATH}" if sifts and BENEATH not in path else ""
            found.file(WRITE if written else how.operands, path, cwd, deep=deep)


def _sifted(folder: str, given: options.Arguments, otherwise: str) -> list[str]:
    """The folder's own files that a search would open, going by its options."""
    if unknown(folder) or BENEATH in folder:
        return []
    wanted = files_named(folder, given.values("--include -g --glob --iglob") or [otherwise])
    unwanted = given.values("--exclude") if not given.has("--include") else []
    return [path for path in wanted if not any(fnmatchcase(os.path.basename(path), no) for no in unwanted)]


def _copy(words: list[str], cwd: str, found: Findings) -> None:
    """`cp`, `install`, `mv` and `ln`. A link is as good as its target, and a move removes its source."""
    program = words[0]
    given = options.read(words[1:], "-t --target-directory -S --suffix -m --mode -o -g")
    if given.has("--parents --strip-program"):
        raise Unclear(f"where `{program}` would write with that option")
    sources, targets = given.operands, given.values("-t --target-directory")
    if not targets:
        sources, targets = (sources[:-1], sources[-1:]) if len(sources) > 1 else (sources, ["."])
    links = program == "ln" or given.has("-s -l -d --link --symbolic-link")
    for target in targets:
        into = os.path.isdir(os.path.join(cwd, target))
        found.file(WRITE, target, cwd, deep=not into or given.has("-T --no-target-directory"))
        for source in sources:
            made = os.path.join(target, os.path.basename(source.rstrip("/")))
            found.file(WRITE, made, cwd, deep=True, incidental=not into)
            if program == "ln" and given.has("-s --symbolic") and not given.has("-r --relative"):
                source = os.path.join(target if into else os.path.dirname(target), source)
            for action in (READ, WRITE) if links or program == "mv" else (READ,):
                found.file(action, source, cwd, deep=True)
    found.relinked = True


def _dd(words: list[str], cwd: str, found: Findings) -> None:
    for key, _, path in (word.partition("=") for word in words[1:]):
        if key in ("if", "of"):
            found.file(READ if key == "if" else WRITE, path, cwd)


def _tar(words: list[str], cwd: str, found: Findings) -> None:
    arguments = [word if at or word.startswith("-") else f"-{word}" for at, word in enumerate(words[1:])]
    given = options.read(arguments, "-f --file -C --directory --exclude --strip-components")
    plain = "-c -x -t -v -z -j -J -a -p -f -C --file --directory --exclude --strip-components --create --extract --list"
    if any(option not in f"{plain} --gzip --zstd --verbose".split() for option, _ in given.options):
        raise Unclear("what `tar` would do with that option")
    creates = given.has("-c --create")
    for archive in given.values("-f --file"):
        if ":" in archive or (not words[1].startswith("-") and "f" in words[1][:-1] and archive in words[1]):
            raise Unclear("which archive is meant")
        found.file(WRITE if creates else READ, archive, cwd)
    if len(folders := given.values("-C --directory")) > 1:
        raise Unclear("which folder each of `tar`'s files is in")
    folder = os.path.join(cwd, *folders)
    for path in given.operands if creates else ():
        for base in dict.fromkeys(
            (folder, cwd) if os.path.lexists(os.path.join(cwd, path)) and path != "." else (folder,)
        ):
            found.file(READ, path, base, deep=True)
    if given.has("-x --extract"):
        found.file(WRITE, f"{folder}/{BENEATH}", cwd)
        found.relinked = True


def _zip(words: list[str], cwd: str, found: Findings) -> None:
    given = options.read(words[1:], "-d -x" if words[0] == "unzip" else "-x")
    if given.has("-T -@ -m -: --unzip-command"):
        raise Unclear(f"what `{words[0]}` would do with that option")
    for position, path in enumerate(given.operands if words[0] == "zip" else given.operands[:1]):
        found.file(WRITE if words[0] == "zip" and not position else READ, path, cwd, deep=True)
    if words[0] == "unzip" and not given.has("-l -p -t"):
        found.file(WRITE, os.path.join((given.values("-d") or ["."])[-1], BENEATH), cwd)


_OWN_WAYS: dict[str, Callable[[list[str], str, Findings], None]] = {
    **dict.fromkeys(("cp", "install", "mv", "ln"), _copy),
    **dict.fromkeys(("zip", "unzip"), _zip),
    **network.PROGRAMS,
    "dd": _dd,
    "git": git.judge,
    "tar": _tar,
}
