"""What could come next on a half-typed line. It is walked, not parsed: no value is converted and no callback runs."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import click

from node.cli import shell
from node.cli.completion import values

_PIECE = re.compile(r"""(\s+)|'([^']*)('?)|"((?:\\.|[^"])*)("?)|\\(.?)|([^\s'"\\]+)""", re.DOTALL)


class Word(NamedTuple):
    text: str = ""
    quote: str = ""  # the one that is still open


class Offers(NamedTuple):
    kind: Literal["words", "files", "folders"]  # the shell lists files and folders itself
    words: Mapping[str, str] = {}  # and what each means
    lead: str = ""  # such as `--from=`, which comes before each


def split(line: str) -> list[Word]:
    """Words as a shell reads them. The last is the one being typed, and may be empty."""
    words = [Word()]
    for piece in _PIECE.finditer(line.lstrip()):
        space, single, single_end, double, double_end, escaped, bare = piece.groups()
        before = words[-1].text
        if space:
            words.append(Word())
        elif single is not None:
            words[-1] = Word(before + single, "" if single_end else "'")
        elif double is not None:
            words[-1] = Word(before + re.sub(r'\\([\\"$`])', r"\1", double), "" if double_end else '"')
        else:
            words[-1] = Word(before + (bare or escaped))
    return words


class _Place:
    """Where the words so far have led."""

    def __init__(self, ctx: click.Context) -> None:
        self.ctx = ctx
        self.command = ctx.command
        self.path: list[str] = []
        self.given: dict[str, str] = {}  # by parameter
        self.awaited: click.Parameter | None = None  # an option that has yet to get its value
        self.takes_options = True
        self._arguments = 0

    def options(self) -> dict[str, click.Option]:
        options = (each for each in self.command.params if isinstance(each, click.Option) and not each.hidden)
        return {flag: option for option in options for flag in (*option.opts, *option.secondary_opts)}

    def argument(self) -> click.Parameter | None:
        arguments = [each for each in self.command.params if isinstance(each, click.Argument)]
        reached = (each for n, each in enumerate(arguments) if n == self._arguments or each.nargs < 0)
        return next(reached, None)

    def is_option(self, word: str) -> bool:
        return self.takes_options and not self.awaited and word.startswith("-")

    def take(self, word: str) -> bool:
        """Move past a word. False if it names no command."""
        if self.awaited:
            self.given[str(self.awaited.name)], self.awaited = word, None
        elif word == "--":
            self.takes_options = False
        elif self.is_option(word) and word != "-":
            flag, equals, value = word.partition("=")
            if (option := self.options().get(flag)) and not option.is_flag:
                self.awaited = option
                return not equals or self.take(value)
        elif isinstance(self.command, click.Group):
            if not (command := self.command.get_command(self.ctx, word)):
                return False
            self.command, self.path = command, [*self.path, word]
        elif argument := self.argument():
            self.given[str(argument.name)] = word
            self._arguments += 1
        return True


def offers(ctx: click.Context, words: Sequence[str], typed: str) -> Offers:
    place, lead = _Place(ctx), ""
    if not all(map(place.take, words)):
        return Offers("words")
    if place.is_option(typed) and "=" in typed:
        flag, _, typed = typed.partition("=")
        place.take(flag)
        lead = f"{flag}="
    if place.is_option(typed):
        found = {flag: option.help or "" for flag, option in place.options().items()}
        found["--help"] = "Show the help."
    elif not place.awaited and isinstance(group := place.command, shell.Group):
        names = (name for name in group.list_commands(ctx) if name.startswith(typed))
        found = {name: group.summary(ctx, name) for name in names}
    elif not (parameter := place.awaited or place.argument()):
        return Offers("words")
    elif isinstance(parameter.type, click.Choice):
        found = dict.fromkeys(map(str, parameter.type.choices), "")
    elif source := values.source_for(" ".join(place.path), parameter):
        found = values.fetch(source, place.given, typed)
    else:
        return Offers(_on_disk(parameter))
    fit = [word for word in found if word.casefold().startswith(typed.casefold()) and _is_printable(word)]
    return Offers("words", {word: found[word] for word in fit[: values.MOST]}, lead)


def _is_printable(word: str) -> bool:
    return word == shell.plain(word) and not re.search("[\t\n]", word)


def _on_disk(parameter: click.Parameter) -> Literal["words", "files", "folders"]:
    kind, shown = parameter.type, set(re.findall(r"\w+", parameter.metavar or str(parameter.name).upper()))
    if "DIR" in shown or (isinstance(kind, click.Path) and not kind.file_okay):
        return "folders"
    is_file = isinstance(kind, click.Path) or kind.name == "file" or shown & {"F", "FILE", "PATH", "JOB"}
    return "files" if is_file else "words"
