"""The constants that a form can hold, each checked and put in its one spelling."""

import shlex

from dag.errors import Invalid
from node.gate import values
from node.gate.errors import PolicyError
from node.gate.reader import Form, Word, quote
from node.gate.request import Value
from node.gate.values import STR, WORDS, Type

SHOWN = 80  # characters of a bad value that an error quotes
TRUTHS = {"true": True, "false": False}

_OPERATORS = {"&&", "||", "|", "&", ">", ">>", "<"}


def literal(form: Form) -> Value | None:
    if isinstance(form.value, Word):
        return TRUTHS.get(form.value.name)
    return None if isinstance(form.value, list) else form.value


def constant(form: Form, type_: Type) -> Value:
    value = literal(form)
    if value is None:
        raise PolicyError(form.line, "expected a string in double quotes, a whole number, true or false")
    try:
        return values.canonical(type_, value)
    except Invalid as error:
        raise PolicyError(form.line, f"`{str(value)[:SHOWN]}` does not fit here: {error}") from None


def prose(form: Form) -> str:
    """A string whose line breaks and indentation mean nothing."""
    if not isinstance(form.value, str):
        raise PolicyError(form.line, "expected a string in double quotes")
    return " ".join(form.value.split())


def segment(form: Form) -> str:
    text = str(constant(form, STR))
    fixed = text.removesuffix("*") if text.endswith("*") else text.removeprefix("*")
    if not fixed or "/" in fixed or "*" in fixed or text in (".", ".."):
        raise PolicyError(form.line, 'a segment is written "name", "start*" or "*end", with no `/`')
    return text


def word(form: Form) -> str:
    if values.UNKNOWN in (text := str(constant(form, STR))):
        raise PolicyError(form.line, "U+FFFD stands for a word that is not known, so no rule can name it")
    return text


def prefix(form: Form) -> str:
    words = values.words(text := str(constant(Form(word(form), form.line), WORDS)))
    if len(words) > values.MAX_PREFIX or words[-1].endswith("*"):
        cause = f"a prefix is up to {values.MAX_PREFIX} whole words, and needs no `*`: anything may follow it"
        raise PolicyError(form.line, cause)
    if joined := _OPERATORS.intersection(words):
        cause = f"a prefix names one command, so it has no `{min(joined)}`; each command of a line is judged alone"
        raise PolicyError(form.line, cause)
    folder, _, program = words[0].rpartition("/")
    return shlex.join((program, *words[1:])) if program and folder in values.SYSTEM_FOLDERS else text


def pattern(type_: Type, text: str, line: int) -> str:
    try:
        return values.pattern(type_, text)
    except Invalid as error:
        raise PolicyError(line, f"{quote(text[:SHOWN])} can match nothing: {error}") from None
