"""What may be typed next, given the text before the cursor. It calls no action."""

from typing import NamedTuple

from node.gate.reader import tokens
from node.lisp.evaluator import Environment
from node.lisp.manual import HELPS


class Completion(NamedTuple):
    word: str
    help: str


class _Place(NamedTuple):
    form: list[str]  # the finished words of the innermost open form
    word: str | None  # the one being typed; None in a string or a comment


def complete(environment: Environment, before: str) -> tuple[str, list[Completion]]:
    """The word being typed, and the names or keywords that could replace it. `sea` finds `memex.search` too."""
    form, word = _place(before)
    if word is None:
        return "", []
    entry = environment.catalogue.get(form[0]) if form else None
    if entry and word[:1] in ("", ":"):
        offers = {f":{name}": "required" * required for name, required in entry.parameters.items()}
        return word, [
            Completion(*each) for each in offers.items() if each[0].startswith(word) and each[0] not in form
        ]
    names = sorted(environment.names())
    found = [name for name in names if name.startswith(word)] or [
        name for name in names if f".{word}" in name
    ]
    return word, [Completion(name, _summary(environment, name)) for name in found]


def usage(environment: Environment, before: str) -> str:
    """Of the function whose arguments are being typed."""
    head = "".join(_place(before).form[:1])
    return environment.catalogue[head].usage if head in environment.catalogue else HELPS.get(head, "")


def _summary(environment: Environment, name: str) -> str:
    return environment.catalogue[name].summary if name in environment.catalogue else HELPS.get(name, "")


def _place(before: str) -> _Place:
    forms: list[list[str]] = [[]]
    for match in tokens(before):
        token, last = match[0], match.end() == len(before)
        if token == '"' or (last and token[0] in ';"'):
            return _Place(forms[-1], None)
        if token == "(":
            forms[-1].append(token)
            forms.append([])
        elif token == ")":
            del forms[max(1, len(forms) - 1) :]
        elif last and not token.isspace():
            return _Place(forms[-1], token)
        elif token[0] != ";" and not token.isspace():
            forms[-1].append(token)
    return _Place(forms[-1], "")
