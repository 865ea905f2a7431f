"""git, whose options can come before its subcommand, and whose settings can run anything."""

import os
import re

from node.outside.acts import READ, WRITE, Unclear
from node.outside.shell import network, options
from node.outside.shell.state import Findings, shown

_PLAIN_SETTING = re.compile(
    r"(?i)(user\.(name|email)|(color|advice)\.[\w.]+|init\.defaultbranch|pull\.(rebase|ff)|commit\.gpgsign"
    r"|core\.(quotepath|autocrlf))(=.*)?|core\.(pager|editor)=(cat|true)"
)
_RUNS = {
    "rebase": "-x --exec",
    "grep": "-O --open-files-in-pager",
    "clone": "-u -c --upload-pack --config --template",
    **dict.fromkeys(("fetch", "pull", "ls-remote"), "--upload-pack --exec"),
    **dict.fromkeys(("push", "archive"), "--receive-pack --exec"),
}
_RUNNERS = {"bisect": "run", "submodule": "foreach"}
_REMOTE = {"clone", "fetch", "pull", "push", "ls-remote", "remote", "submodule"}


def peeled(words: list[str], cwd: str, found: Findings) -> tuple[list[str], str]:
    """`git -C a --no-pager log` is `git log` in `a`."""
    given = options.read(words[1:], "-C -c", flags="-P --no-pager --no-optional-locks --version --help -v -h")
    for setting in given.values("-c"):
        if not _PLAIN_SETTING.fullmatch(setting):
            raise Unclear(f"what git would do with the setting `{shown(setting)[:80]}`")
    for folder in given.values("-C"):
        found.file(READ, folder, cwd)
        cwd = os.path.realpath(os.path.join(cwd, folder))
    return [words[0], *given.operands] if given.operands else words, cwd


def judge(words: list[str], cwd: str, found: Findings) -> None:
    verb = "".join(words[1:2])
    given = options.read(words[2:], "-m --message --grep --output --output-directory")
    if (
        given.has(_RUNS.get(verb, ""))
        or _RUNNERS.get(verb) in given.operands
        or verb in ("filter-branch", "difftool")
    ):
        raise Unclear(f"what `git {verb}` would run")
    if verb == "config" and len(given.operands) > 1 and not given.has("--get --get-all --get-regexp"):
        if given.operands[0] != "get" and not _PLAIN_SETTING.fullmatch(
            given.operands[given.operands[0] == "set"]
        ):
            raise Unclear("what git would later do with that setting")
        if given.has("--global"):
            found.file(WRITE, ".gitconfig", found.place.user)
    for path in given.values("--output --output-directory"):
        found.file(WRITE, path, cwd)
    for word in given.operands:
        if verb in _REMOTE and re.match(
            r"[\w+.-]+::|[\w+.-]+://|([^/:]+@[^/:]+|[\w-]+(\.[\w-]+)*\.[a-z]+):", word
        ):
            network.remote(word, cwd, found)
        elif verb in ("rm", "mv", "restore", "checkout") and os.path.lexists(os.path.join(cwd, word)):
            found.file(WRITE, word, cwd, incidental=True)
        else:
            found.mention(word, cwd)
            found.mention(word.partition(":")[2], cwd)  # HEAD:FILE
    for folder in _made(verb, words[2:]):
        found.file(WRITE, folder, cwd)
    for _, value in given.options:
        if "/" in value and not re.search(r"\s", value):
            found.mention(value, cwd)


def _made(verb: str, arguments: list[str]) -> list[str]:
    """The folders that it would fill, move or remove."""
    if verb == "worktree":
        operands = options.read(arguments, "-b -B --reason --expire").operands
        return operands[1:2] if operands[:1] == ["add"] else operands[1:]
    if verb not in ("clone", "init"):
        return []
    operands = options.read(arguments).operands
    return [word for word in operands[verb == "clone" :] if not re.search(r"://|@", word)]
