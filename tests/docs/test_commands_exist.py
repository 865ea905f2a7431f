"""Each command that the manual or a hint names is one that the program takes, with those options."""

import re
import shlex

import click
import pytest

from node.cli import root
from tests.docs import manual

PLUG_INS = {"notes", "todo"}  # the manual's examples of commands that a plug-in adds
WITHIN = {"docs/governance.md": "gov"}  # the group whose commands a page names by their last word


def in_blocks(page):
    """The arguments of each `passepartout` in the page's scripts."""
    for script in manual.scripts(page):
        words = shlex.shlex(
            script.replace("\\\n", "").replace("\n", "\n;"), posix=True, punctuation_chars=True
        )
        words.whitespace_split = True
        line = None
        for word in [*words, ";"]:
            if re.fullmatch(r"[;|&()<>]+", word):
                yield from [] if line is None else [line]
                line = None
            elif word.rpartition("/")[2] == "passepartout" and (line is None or not line):
                line = []
            elif line is not None:
                line.append(word)


def in_prose(text, *, bare, group=None):
    """The words of each quoted command. A `bare` one leaves out the program's name."""
    for span in re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", text)):
        first, *rest = re.sub(r"""'.*?'|".*?"|\\?\| .*| -- .*""", "X", span).split() or [""]
        if first == "passepartout":
            yield rest
        elif group and rest and first in members(resolve([group])[0]):
            yield [group, first, *rest]
        elif bare and rest and first in members(root):
            yield [first, *rest]


def members(group):
    return group.list_commands(click.Context(group))


def resolve(words):
    """The command that some words name, and the words that are left for it."""
    command, left, words = root, [], iter(words)
    for word in words:
        if word == "--home":
            next(words, None)
        elif isinstance(command, click.Group) and re.fullmatch("[a-z][a-z-]*", word) and not left:
            if not (command := command.get_command(click.Context(command), word)):
                raise click.UsageError(f"there is no command {word}")
        elif word != "--json":
            left.append(word)
    return command, left


def check_options(words):
    command, left = resolve(words)
    if isinstance(command, click.Group) and "".join(left[:1]).isupper():
        return  # it stands for any of the group's commands
    known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)} | {
        "--help",
        "-h",
    }
    if unknown := set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(left))) - known:
        raise click.UsageError(f"there is no {unknown}")


def check_whole(words):
    command, left = resolve(words)
    given, extra, _ = command.make_parser(click.Context(command)).parse_args(left)
    lacking = [
        each.name for each in command.params if each.required and each.value_is_missing(given.get(each.name))
    ]
    if lacking or extra:
        raise click.UsageError(f"it lacks {lacking}, and has no use for {extra}")


def faults(check, lines):
    for words in lines:
        try:
            if PLUG_INS.isdisjoint(words[:1]):
                check(words)
        except click.UsageError as error:
            yield f"{' '.join(words)}: {error.message}"


@pytest.mark.parametrize("page", manual.PAGES)
def test_a_page(page):
    assert list(faults(check_whole, in_blocks(page))) == []
    quoted = in_prose(manual.text(page), bare=True, group=WITHIN.get(page))
    assert list(faults(check_options, quoted)) == []


def test_the_hints():
    lines = [words for source in manual.sources().values() for words in in_prose(source, bare=False)]
    assert len(lines) > 100
    assert list(faults(check_options, lines)) == []


@pytest.mark.parametrize(
    "line", ["gov voet 1 yes", "gov vote 1", "send bob hi --notarise", "id me", "prove -o"]
)
def test_a_wrong_command_would_be_found(line):
    assert list(faults(check_whole, [line.split()]))
