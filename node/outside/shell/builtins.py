"""The commands that change the shell itself: its folder and its variables. They need no permit."""

import os
import re

from node.outside.acts import Unclear, normal
from node.outside.shell import options
from node.outside.shell.parsing import Tree
from node.outside.shell.state import ANY, BENEATH, TOKEN, Findings, State, shown, unknown
from node.outside.shell.words import Words

SETTERS = {"read", "mapfile", "readarray", "getopts", "unset", "set", "shift", "wait", "true", "false", ":"}

_HARMLESS_MODE = re.compile(r"[-+][euxvo]+|pipefail|errexit|nounset|xtrace")


def change_folder(words: list[str], state: State, found: Findings) -> tuple[list[State], list[State]]:
    """The states if it succeeds, and if it fails."""
    found.run(words, state.cwd, incidental=True)
    given, variables = options.read(words[1:], flags="-L -P"), state.variables
    if words[0] == "popd":
        target = ANY if given.operands else variables.get("pushd from", ANY)
    else:
        (target, *more) = given.operands or [variables["HOME"] if words[0] == "cd" else ANY]
        target = ANY if more else variables.get("OLDPWD", ANY) if target == "-" else target
    if unknown(target) or BENEATH in target or target.startswith("+"):
        raise Unclear(f"which folder `{shown(' '.join(words))}` goes to")
    path = os.path.join(state.cwd, target)
    logical, physical = normal(path), os.path.realpath(path)
    folders = [physical] if given.has("-P") else [logical]
    if os.path.realpath(logical) != physical:  # a link, and then `..`
        folders = [logical, physical]
    stack = {"pushd": {"pushd from": state.cwd}, "popd": {"pushd from": ANY}}.get(words[0], {})
    moved = [State(folder, {**variables, "OLDPWD": state.cwd, **stack}) for folder in folders]
    return moved, [] if found.stays(logical) else [state]


def assign(tree: Tree, state: State, words: Words, found: Findings) -> None:
    name, value = tree["Name"]["Value"], words.value(tree.get("Value"), state)
    words.arithmetic(tree.get("Index"), state)
    for element in tree.get("Array", {}).get("Elems", ()):
        words.arithmetic(element.get("Index"), state)
        words.value(element.get("Value"), state)
    if "Index" in tree or "Array" in tree or state.variables.get(f"readonly {name}"):
        value = ANY
    found.assign(name, state.variables.get(name, ANY) + value if tree.get("Append") else value, state)


def declare(tree: Tree, state: State, words: Words, found: Findings) -> None:
    """`export`, `local` and their kin. Most of their options change what later assignments mean."""
    variant = tree["Variant"]["Value"]
    if not tree.get("Args"):
        found.run([variant], state.cwd)  # it prints the environment
    for argument in tree.get("Args", ()):
        if "Name" not in argument:
            if words.value(argument["Value"], state) not in ("-x", "-a", "--"):
                raise Unclear(f"what `{variant}` does with that option, or with a name that is computed")
            continue
        name = argument["Name"]["Value"]
        if not argument.get("Naked"):
            assign(argument, state, words, found)
        if variant == "local" and (argument.get("Naked") or "0" not in state.variables):
            state.variables[name] = ANY  # outside a function, `local` fails
        if variant == "readonly":
            state.variables[f"readonly {name}"] = "yes"


def set_variables(words: list[str], state: State, found: Findings) -> None:
    name, arguments = words[0], words[1:]
    found.run(words, state.cwd, incidental=words != ["set"])
    if name == "shift" or (name == "set" and arguments[:1] == ["--"]):
        state.variables.update({each: ANY for each in state.variables if each.isdigit()})
    elif name == "set" and not all(map(_HARMLESS_MODE.fullmatch, arguments)):
        raise Unclear(f"what the rest of a line means after `{shown(' '.join(words))}`")
    elif name == "wait":
        for variable in options.read(arguments, "-p").values("-p"):
            found.assign(variable, TOKEN, state)
    elif name in ("read", "mapfile", "readarray", "getopts", "unset"):
        valued = "-a -d -n -N -p -t -u" if name == "read" else ""
        given = options.read(arguments, valued, flags="-r -s -t -v")
        names = [*given.operands[1:2], "OPTARG"] if name == "getopts" else given.operands + given.values("-a")
        for variable in names or ["REPLY", "MAPFILE"]:
            found.assign(variable, ANY, state)
            if name == "unset" and f"{variable}()" in state.variables:
                state.variables[f"{variable}()"] = ANY


def require_name(word: str) -> None:
    """Where bash expects a variable's name, it evaluates an index, and any command in it."""
    if not word.isidentifier():
        raise Unclear(f"which variable is meant by `{shown(word)}`")


def with_arguments(variables: dict[str, str], words: list[str]) -> dict[str, str]:
    """The variables, with `$0`, `$1` and so on standing for these words."""
    named = {name: value for name, value in variables.items() if not name.isdigit()}
    counted = words[:1] if any(map(unknown, words)) else words
    return named | {str(number): word for number, word in enumerate(counted)}
