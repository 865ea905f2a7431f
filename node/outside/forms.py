"""An action written as a form: `(shell.run :command "git status")`, `(message.send :size 900)`."""

import os
from collections.abc import Mapping

from dag.errors import Invalid
from node.gate.reader import Form, Word, read
from node.gate.request import Value
from node.outside.acts import FETCH, READ, RUN, USE, WRITE, Act, Place, of_file, of_url
from node.outside.shell import of_line

_ARGUMENT = {RUN: "command", READ: "file", WRITE: "file", FETCH: "url", USE: "tool"}


def of_form(text: str, place: Place, effects: Mapping[str, str]) -> list[Act]:
    """`effects` has the node's own actions, whose facts are taken as they are written."""
    match read(text):
        case [Form([Form(Word(action)), *rest])] if len(rest) % 2 == 0:
            facts = dict(map(_fact, rest[::2], rest[1::2]))
        case _:
            raise Invalid("give one form: an action's name, and then a value after each :fact")
    if len(facts) * 2 != len(rest):
        raise Invalid("a fact is given twice")
    if action in effects:
        return [Act(action, tuple({**facts, "effect": effects[action]}.items()))]
    if action not in _ARGUMENT:
        raise Invalid(f"there is no action `{action[:80]}`")
    subject, cwd = facts.pop(_ARGUMENT[action], None), facts.pop("cwd", ".")
    if facts or not isinstance(subject, str) or not isinstance(cwd, str) or "\0" in cwd:
        raise Invalid(f"`{action}` takes the text :{_ARGUMENT[action]}, and may take :cwd")
    place = Place.here(os.path.join(place.cwd, os.path.expanduser(cwd)))
    if action == RUN:
        return of_line(subject, place)
    if action == USE:
        return [Act(USE, (("tool", subject),))]
    return of_url(subject, place) if action == FETCH else of_file(action, os.path.expanduser(subject), place)


def _fact(key: Form, value: Form) -> tuple[str, Value]:
    match key.value, value.value:
        case Word(name), Word("true" | "false" as truth) if name.startswith(":"):
            return name[1:], truth == "true"
        case Word(name), str(given) | int(given) if name.startswith(":"):
            return name[1:], given
    raise Invalid("a :fact is followed by a string, an integer, true or false")
