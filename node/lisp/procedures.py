"""A procedure is a named template, `(fn (PARAMETER...) FORM...)`. Arguments are bound as values, never pasted in."""

import re

from node.errors import BadInput
from node.lisp.library import LIBRARY
from node.lisp.manual import SPECIAL_FORMS
from node.lisp.notation import Name, read


def check(name: str, template: str) -> list[str]:
    """Its parameters. A template that passes does nothing until it is called."""
    if (
        not re.fullmatch(r"[a-z][a-z0-9-]{0,63}", name)
        or name in LIBRARY
        or name in SPECIAL_FORMS
        or read(name) != [Name(name)]
    ):
        hint = "Use up to 64 small letters, digits and dashes, and no name that is built in."
        raise BadInput(f"{name[:80]!r} cannot name a procedure.", hint)
    match read(template):
        case [[Name("fn" | "lambda"), list(words), _, *_]] if all(isinstance(word, Name) for word in words):
            return [word.text for word in words if isinstance(word, Name)]
    hint = 'Write one function, like (fn (who) (message.send who "Running late")).'
    raise BadInput(f"The template of {name} is not a function.", hint)
