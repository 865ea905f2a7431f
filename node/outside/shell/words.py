"""Expanding a word as bash would, as far as that can be known.

A word first becomes a *pattern*, in which a backslash guards whatever was quoted. Braces, `~`, splitting and globs
then work on the pattern, in bash's order.
"""

import codecs
import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise

from node.outside.acts import Unclear
from node.outside.shell.parsing import Tree
from node.outside.shell.state import ANY, BENEATH, MANY, TOKEN, Findings, State, unknown

MAX_WORDS = 2_000  # that one word may become
MAX_VALUE = 200_000  # characters

_NUMBER = re.compile(f"-?[0-9{TOKEN}]*")
_SPECIAL = {"?": TOKEN, "$": TOKEN, "!": TOKEN, "#": TOKEN, "RANDOM": TOKEN, "SECONDS": TOKEN, "_": ANY}


class Words:
    """`substitute` judges the statements in `$(…)`, and says what they would print."""

    def __init__(self, found: Findings, substitute: Callable[[list[Tree], State], str]) -> None:
        self._found = found
        self._substitute = substitute

    def expand(self, word: Tree, state: State) -> list[str]:
        """The arguments that a word becomes."""
        patterns = list(islice(_braces(self._pattern(word, state)), MAX_WORDS + 1))
        words: list[str] = []
        for pattern in patterns:
            for field in re.findall(r"(?s)(?:\\.|[^\\ \t\n])+", self._tilde(pattern, state)):
                words += _matches(field, state.cwd) or [_unguard(field)]
        if len(words) > MAX_WORDS:
            raise Unclear(f"what a word does that stands for over {MAX_WORDS:,} others")
        return words

    def value(self, word: Tree | None, state: State) -> str:
        """A word where it is not split or globbed, as in an assignment."""
        return _unguard(self._tilde(self._pattern(word or {}, state), state)).replace(MANY, ANY)

    def document(self, redirect: Tree, state: State) -> str:
        """The text of a here-document."""
        parts = redirect.get("Hdoc", {}).get("Parts", [])
        if any(part["Type"] != "Lit" or "\\" in part["Value"] for part in redirect["Word"]["Parts"]):
            return "".join(part["Value"] for part in parts)
        return self._quoted(parts, state, "$`\\")

    def arithmetic(self, tree: Tree | None, state: State) -> None:
        """Bash evaluates a variable's text as arithmetic too, where an index can run commands. So: only numbers."""
        if not tree:
            return
        if tree["Type"] == "Word":
            text = self.value(tree, state)
            if not _NUMBER.fullmatch(state.variables.get(text, "") if text.isidentifier() else text):
                raise Unclear("what arithmetic does on something that may not be a number")
            return
        self.arithmetic(tree.get("Y"), state)
        if tree.get("Op") != "=":
            self.arithmetic(tree["X"], state)
        if re.fullmatch(r"\+\+|--|([-+*/%&|^]|<<|>>)?=", tree.get("Op", "")):
            self._found.assign(self.value(tree["X"], state), TOKEN, state)

    def _pattern(self, word: Tree, state: State) -> str:
        pattern, named = "", False
        for part in word.get("Parts", ()):
            match part["Type"]:
                case "Lit":
                    if "{" in part["Value"] and (named or "$" in part["Value"]):
                        raise Unclear("which variable is meant where braces make up its name")
                    pattern += re.sub(r"(?s)\\.|\s|\\$", lambda m: m[0].rjust(2, "\\"), part["Value"])
                case "SglQuoted":
                    text = part.get("Value", "")
                    pattern += _guard(_ansi(text) if part.get("Dollar") else text)
                case "DblQuoted":
                    pattern += _guard(self._quoted(part.get("Parts", []), state, '$`\\"'))
                case _:
                    text = self._dynamic(part, state).replace(ANY, MANY)
                    pattern += re.sub(r"[\\{},~]", r"\\\g<0>", text)
            named = bool(part.get("Short"))
        if len(pattern) > 2 * MAX_VALUE:
            raise Unclear(f"what a word of over {MAX_VALUE:,} characters is")
        return pattern

    def _quoted(self, parts: list[Tree], state: State, escapable: str) -> str:
        def unescaped(escape: re.Match[str]) -> str:
            return "" if escape[1] == "\n" else escape[1] if escape[1] in escapable else escape[0]

        return "".join(
            re.sub(r"(?s)\\(.)", unescaped, part["Value"])
            if part["Type"] == "Lit"
            else self._dynamic(part, state)
            for part in parts
        )

    def _dynamic(self, part: Tree, state: State) -> str:
        match part["Type"]:
            case "CmdSubst":
                return self._substitute(part.get("Stmts", []), state)
            case "ProcSubst":
                self._substitute(part.get("Stmts", []), state)
                return "/dev/fd/63"
            case "ArithmExp":
                self.arithmetic(part.get("X"), state)
                return TOKEN
            case "ParamExp":
                return self._parameter(part, state)
        raise Unclear("what an extended glob matches")

    def _parameter(self, part: Tree, state: State) -> str:
        name, operator = part["Param"]["Value"], part.get("Exp", {}).get("Op")
        if part.get("Excl") or operator == "@":
            raise Unclear("what an indirect or transformed variable stands for")
        value = _SPECIAL.get(name) or (state.cwd if name == "PWD" else state.variables.get(name, ANY))
        index = part.get("Index")
        every = name in "@*" or (index and index.get("Parts", [{}])[0].get("Value") in ("@", "*"))
        for number in (None if every else index, *part.get("Slice", {}).values()):
            self.arithmetic(number, state)
        for word in map(part.get("Repl", {}).get, ("Orig", "With")):
            self.value(word, state)
        operand = self.value(part.get("Exp", {}).get("Word"), state)
        if operator in ("=", ":="):
            self._found.assign(name, ANY, state)
        if part.get("Length"):
            return TOKEN
        if every:
            return MANY
        if index or "Slice" in part or "Repl" in part:
            return ANY
        return _operated(value, operator, operand) if operator else value

    def _tilde(self, pattern: str, state: State) -> str:
        if not (tilde := re.match(r"([A-Za-z_]\w*=)?~([\w.+-]*)(?=/|$)", pattern)):
            return pattern
        name = tilde[2]
        if not name:
            folder = state.variables.get("HOME", ANY)
        else:
            folder = os.path.expanduser(f"~{name}") if name[0].isalpha() else ANY
        return (tilde[1] or "") + _guard(folder) + pattern[tilde.end() :]


def _operated(value: str, operator: str, operand: str) -> str:
    """`${value:-operand}`, and the trimming of a plain prefix or suffix."""
    if re.search(f"[{ANY}-{BENEATH}]", value) or unknown(operand):
        return ANY
    if operator in (":-", "-", ":?", "?") and value:
        return value
    if operator in ("%", "%%", "#", "##") and not re.search(r"[*?\[\\]", operand):
        return value.removesuffix(operand) if operator[0] == "%" else value.removeprefix(operand)
    return ANY


def _guard(text: str) -> str:
    """Even nothing leaves a trace, since `""` is still an argument."""
    return re.sub(r"(?s).", r"\\\g<0>", text) or "\\\4"


def _unguard(pattern: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", pattern).replace("\4", "")


def _ansi(text: str) -> str:
    """The inside of `$'…'`."""
    if not re.fullmatch(r"""(?:[^\\]|\\[abfnrtv\\'"]|\\x[2-7][0-9a-fA-F]|\\[01][0-7]{2})*""", text):
        return ANY
    decoded = codecs.decode(text.encode("latin-1", "backslashreplace"), "unicode_escape")
    return ANY if re.search("[\0-\4]", decoded) else decoded


def _braces(pattern: str) -> Iterator[str]:
    opened: list[list[int]] = []  # for each open brace, where it and its commas are
    for token in re.finditer(r"(?s)\\.|[{,}]", pattern):
        if token[0] == "{":
            opened.append([token.start()])
        elif token[0] == "," and opened:
            opened[-1].append(token.start())
        elif token[0] == "}" and opened:
            cuts = [*opened.pop(), token.start()]
            choices = [pattern[start + 1 : end] for start, end in pairwise(cuts)]
            if len(choices) == 1:
                if not re.fullmatch(r"-?\w+\.\.-?\w+(\.\.-?\d+)?", choices[0]):
                    if opened or re.search(r",.*\}", pattern[token.end() :]):
                        yield MANY  # bash may pair these braces in another way
                        return
                    continue
                choices = [TOKEN if re.fullmatch(r"[\d.]+", choices[0]) else MANY]
            for choice in choices:
                yield from _braces(pattern[: cuts[0]] + choice + pattern[token.end() :])
            return
    yield pattern


def _matches(pattern: str, cwd: str) -> list[str]:
    """The files that a glob names now."""
    bare = re.sub(r"(?s)\\.", "", pattern)
    if unknown(pattern) or not re.search(r"[*?]|\[.*\]", bare):
        return []
    if re.search(rf"\[[^]]*(\[[:=.]|\\)|[{TOKEN}{BENEATH}]", pattern):
        return [MANY]
    wanted = re.sub(r"(?s)\\(.)", lambda guarded: glob.escape(guarded[1]), pattern.replace("[^", "[!"))
    wanted = wanted.replace("\4", "")
    found = sorted(islice(glob.iglob(wanted, root_dir=cwd), MAX_WORDS + 1))
    if any(
        step.startswith(".") and step != ".." and fnmatch.fnmatch("..", step)
        for step in wanted.split("/")[:-1]
    ):
        return [MANY]  # before version 5.2, bash matches `..` too
    return found
