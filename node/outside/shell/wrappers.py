"""Programs that run another command, which is then judged as if it stood alone.

Most wrappers need no permit of their own. Those that change who runs the command, or do work of their own, do.
"""

import glob
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from node.outside.acts import READ, WRITE, Unclear, normal
from node.outside.shell import builtins, options, outputs
from node.outside.shell.state import ANY, BENEATH, MANY, Findings, State, shown, unknown

IN_THIS_SHELL = {"command", "builtin", "eval"}


class Inner(NamedTuple):
    command: list[str] | str  # its words, or a line for a shell
    state: State
    fed: str = ANY


class _Call(NamedTuple):
    words: list[str]
    state: State
    fed: str
    found: Findings


class _Prefix(NamedTuple):
    """A wrapper that takes options, then `skips` operands, then the command."""

    valued: str = ""
    flags: str = ""
    skips: int = 0
    permitted: bool = False  # it needs a permit of its own


_PREFIXES = {
    "builtin": _Prefix(),
    "busybox": _Prefix(),
    "caffeinate": _Prefix("-t", "-d -i -s"),
    "chrt": _Prefix("", "-b -f -i -o -r", 1),
    "command": _Prefix("", "-p"),
    "doas": _Prefix("-u", "-n", permitted=True),
    "exec": _Prefix("", "-c"),
    "ionice": _Prefix("-c -n", "-t"),
    "nice": _Prefix("-n --adjustment", "-0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    "nohup": _Prefix(),
    "setsid": _Prefix("", "-c -f -w --fork --wait"),
    "stdbuf": _Prefix("-i -o -e --input --output --error"),
    "sudo": _Prefix("-u -g --user --group", "-n -E -H -k -S --non-interactive", permitted=True),
    "taskset": _Prefix("", "-c -a", 1),
    "time": _Prefix("-f --format", "-p -v -l --verbose"),
    "timeout": _Prefix("-k -s --kill-after --signal", "-v --foreground --preserve-status", 1),
    "unbuffer": _Prefix(),
    "xvfb-run": _Prefix("", "-a"),
}
_RUNNERS = {
    *("uv run", "uv tool run", "uvx", "pipx run", "poetry run", "pipenv run", "pdm run", "bundle exec"),
    *("npm exec", "npx", "pnpm exec", "pnpm dlx", "yarn dlx", "bunx"),
}
_OPAQUE = {
    *("alias", "enable", "hash", "shopt", "bind", "fc", "complete", "compgen", "jobs"),
    *("export", "declare", "typeset", "local", "readonly", "let"),  # here only if quoted or wrapped
    *("su", "runuser", "pkexec", "chroot", "nsenter", "unshare", "script", "parallel", "strace", "ltrace"),
    *("at", "batch", "systemd-run", "fish", "csh", "tcsh"),
}


def peel(words: list[str], state: State, fed: str, found: Findings) -> list[Inner] | None:
    """The commands that this one runs, or None if it is no wrapper."""
    name, call = os.path.basename(words[0]), _Call(words, state, fed, found)
    if words == ["jobs"] or (name == "command" and words[1:2] in (["-v"], ["-V"])):
        found.run(words, state.cwd, incidental=True)
        return []
    if name in _OPAQUE:
        raise Unclear(f"what `{name}` would run, or change")
    for start in (1, 2, 3):
        if " ".join([name, *words[1:start]]) in _RUNNERS:
            return _runner(call, start)
    unwrap = _prefixed if name in _PREFIXES else _SPECIAL.get(name)
    if not unwrap or (inner := unwrap(call)) is None:
        return None
    needs_permit = "/" in words[0] or name == "find" or _PREFIXES.get(name, _Prefix()).permitted
    found.run(words, state.cwd, incidental=not needs_permit)
    return inner


def _known(words: list[str]) -> None:
    if any(map(unknown, words)):
        raise Unclear(f"what `{shown(' '.join(words))[:80]}` would run")


def _before(command: list[str], call: _Call) -> None:
    """An unknown word among the wrapper's own could shift where the command starts."""
    _known(call.words[: len(call.words) - len(command)])


def _child(state: State) -> State:
    """We do not follow which variables are exported."""
    return State(state.cwd, {"HOME": state.variables["HOME"]})


def _prefixed(call: _Call) -> list[Inner]:
    name = os.path.basename(call.words[0])
    prefix = _PREFIXES[name]
    command = options.read(call.words[1:], prefix.valued, flags=prefix.flags).operands[prefix.skips :]
    _before(command, call)
    if name == "sudo" and command and "=" in command[0]:
        command = ["env", *command]
    return (
        [Inner(command, call.state if name in IN_THIS_SHELL else _child(call.state), call.fed)]
        if command
        else []
    )


def _runner(call: _Call, start: int) -> list[Inner]:
    """`uv run pytest` needs a permit as it stands. That covers `pytest`, unless a rule is against it."""
    valued = "--with --python --extra --group --package -p --from --spec"
    flags = "-y --yes -q --quiet --frozen --locked --no-sync --all-extras --no-install"
    command = options.read(call.words[start:], valued, flags=flags).operands
    _before(command, call)
    call.found.run(call.words, call.state.cwd)
    call.found.covered = command
    return [Inner(command, _child(call.state), call.fed)] if command else []


def _env(call: _Call) -> list[Inner] | None:
    given = options.read(call.words[1:], "-u --unset -C --chdir", flags="-i --ignore-environment")
    command, state = given.operands[given.operands[:1] == ["-"] :], _child(call.state)
    for folder in given.values("-C --chdir")[-1:]:
        state = state._replace(cwd=os.path.realpath(os.path.join(state.cwd, shown(folder))))
    _before(command, call)
    while command and re.match(r"[^\0\1]*=", command[0]) and MANY not in command[0]:
        call.found.assign(*command[0].partition("=")[::2], state)
        command = command[1:]
    if given.options and not given.has("-C --chdir"):
        state.variables["HOME"] = ANY
    return [Inner(command, state, call.fed)] if command else None  # alone, it prints the environment


def _shell(call: _Call) -> list[Inner] | None:
    flags = "-c -e -u -x -v -l -n -s --login --norc --noprofile --version"
    given = options.read(call.words[1:], "-o", flags=flags)
    _before(given.operands, call)
    if not set(given.values("-o")) <= {"pipefail", "errexit", "nounset"} or call.words[-1:] == ["-"]:
        raise Unclear("what a shell would do in that mode")
    state = _child(call.state)
    if given.has("-c") and given.operands and not given.operands[0].startswith("+"):
        variables = builtins.with_arguments(state.variables, given.operands[1:])
        return [Inner(given.operands[0], State(state.cwd, variables))]
    if given.has("--version"):
        return None
    if given.operands and not given.has("-s"):
        if re.match(r"\+|-$|/+(dev|proc)/", given.operands[0]):
            raise Unclear("what a shell would read from another command")
        return None  # a script is a program like any other
    if unknown(call.fed):
        raise Unclear("what a shell would read from its input")
    return [Inner(call.fed, state)]


def _source(call: _Call) -> None:
    if len(call.words) < 2 or re.match(r"/(dev|proc)/", normal(os.path.join(call.state.cwd, call.words[1]))):
        raise Unclear("what a shell would read from another command")
    call.state.variables.update({name: ANY for name in call.state.variables if name != "HOME"})


def _eval(call: _Call) -> list[Inner]:
    _known(call.words)
    return [Inner(" ".join(options.read(call.words[1:], flags="").operands), call.state)]


def _trap(call: _Call) -> list[Inner]:
    """It runs later, so nothing is known of the variables. Nor of the folder, which is taken to be this one."""
    given = options.read(call.words[1:], flags="-p -l").operands
    if not {"DEBUG", "RETURN", "ERR"}.isdisjoint(word.upper() for word in given[1:]):
        raise Unclear("what a trap does between other commands")
    return [Inner(line, _child(call.state)) for line in given[:1] if line != "-"]


def _watch(call: _Call) -> list[Inner]:
    command = options.read(call.words[1:], "-n --interval", flags="-d -t -c -e -g").operands
    _known(call.words)
    return [Inner(" ".join(command), _child(call.state))]


def _flock(call: _Call) -> list[Inner]:
    lock, *command = options.read(call.words[1:], "-w -E", flags="-s -x -n -u -o").operands or [ANY]
    _before(command, call)
    if not command:
        return []
    call.found.file(WRITE, lock, call.state.cwd)
    return [
        Inner(
            ["sh", "-c", *command[1:]] if command[0] in ("-c", "--command") else command, _child(call.state)
        )
    ]


def _xargs(call: _Call) -> list[Inner]:
    given = options.read(
        call.words[1:], "-I -n -P -L --max-args --max-procs", flags="-0 -r -t --null --no-run-if-empty"
    )
    _before(given.operands, call)
    command, item = given.operands or ["echo"], call.fed if call.fed.endswith(BENEATH) else MANY
    for mark in given.values("-I")[-1:]:
        return [Inner([word.replace(mark, item) for word in command], _child(call.state))]
    return [Inner([*command, item], _child(call.state))]


def _find(call: _Call) -> list[Inner] | None:
    cwd, inner, rest = call.state.cwd, [], iter(call.words[1:])
    roots = outputs.find_roots(call.words[1:])
    changes, mark = "-delete" in call.words, outputs.find_mark(call.words)
    for word in rest:
        if word in ("-exec", "-ok"):
            command: list[str] = []
            while (each := next(rest, ";")) != ";" and not (each == "+" and command[-1:] == ["{}"]):
                command.append(each)
            for root in roots:
                inner.append(
                    Inner([each.replace("{}", f"{root}/{mark}") for each in command], _child(call.state))
                )
        elif word in ("-fprint", "-fprint0", "-fprintf", "-fls"):
            call.found.file(WRITE, next(rest, ANY), cwd)
        elif word in ("-execdir", "-okdir", "-files0-from", "-D"):
            raise Unclear(f"where `find {word}` would act")
    _known(call.words)
    if {"-L", "-follow"} & set(call.words) and (inner or changes):
        raise Unclear("where `find` would act when it follows links")
    action = WRITE if changes else READ
    for root in roots:
        call.found.file(action, f"{root}/{mark}" if changes else root, cwd)
        for name in outputs.find_names(call.words):
            for path in glob.glob(name, root_dir=os.path.join(cwd, root), include_hidden=True):
                call.found.file(action, os.path.join(root, path), cwd, incidental=True)
    return inner or None


_SPECIAL: dict[str, Callable[[_Call], list[Inner] | None]] = {
    **dict.fromkeys(("sh", "bash", "dash", "ash", "ksh", "zsh"), _shell),
    **dict.fromkeys(("source", "."), _source),
    "env": _env,
    "eval": _eval,
    "find": _find,
    "flock": _flock,
    "trap": _trap,
    "watch": _watch,
    "xargs": _xargs,
}
