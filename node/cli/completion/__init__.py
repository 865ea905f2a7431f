"""`completion`: a script for each shell, which hands the line being typed back to this command.

`line` finds what the cursor is on, and `values` asks the home what could stand there. click's own completion is not
used, as its script for bash quotes nothing, and a contact chooses their own name.
"""

import contextlib
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from node.cli import shell
from node.cli.completion import line
from node.cli.completion.line import Offers

PATIENCE = 2  # seconds, after which nothing is offered


@click.command(cls=shell.Command)
@click.argument("which", metavar="bash|zsh|fish", type=click.Choice(["bash", "zsh", "fish"]))
@click.option("--line", "typed", hidden=True)  # up to the cursor
@click.option("--replacing", default="", hidden=True)  # the end of it that bash takes for a word
@click.pass_context
def completion(ctx: click.Context, /, which: str, typed: str | None, replacing: str) -> None:
    """Print the script that makes Tab complete commands, options, names, ids and paths.

    \b
    bash, in ~/.bashrc:               eval "$(passepartout completion bash)"
    zsh, in ~/.zshrc after compinit:  eval "$(passepartout completion zsh)"
    fish, in config.fish:             passepartout completion fish | source
    """
    if typed is None:
        script = Path(__file__).with_name(f"passepartout.{which}").read_text()
        shell.emit({"shell": which, "script": script}, lambda _: script.splitlines())
        return
    with _harmlessly():
        *words, last = line.split(typed)
        offers = line.offers(ctx.find_root(), [word.text for word in words[1:]], last.text)
        written = _for_bash(offers, last, replacing) if which == "bash" else _for(which, offers)
        shell.pour("".join(f"{each}\n" for each in (offers.kind, *written)).encode())


@contextlib.contextmanager
def _harmlessly() -> Iterator[None]:
    """Whatever is wrong with the line or the home, Tab prints no error and does not hang."""
    if os.environ.get("PASSEPARTOUT_DEBUG"):
        yield
        return
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    signal.signal(signal.SIGALRM, lambda *_: os._exit(0))
    signal.alarm(PATIENCE)
    with contextlib.suppress(Exception):
        yield


def _for_bash(offers: Offers, last: line.Word, replacing: str) -> Iterator[str]:
    """bash inserts these as they are, after any colon, equals sign or open quote in the word."""
    kept = len(last.text) - len(line.split(last.quote + replacing)[-1].text)
    for word in offers.words:
        rest = (offers.lead + word)[kept:]
        match last.quote:
            case "'":
                yield rest.replace("'", r"'\''")
            case '"':
                yield re.sub(r'([\\"$`])', r"\\\1", rest).replace("!", r'"\!"')
            case _:
                yield re.sub(r"([^\w@%+=:,./\x80-\U0010ffff-])", r"\\\1", rest)


def _for(which: str, offers: Offers) -> Iterator[str]:
    """zsh and fish quote for themselves, and show what each word means."""
    for word, meaning in offers.words.items():
        said = shell.plain(shell.one_line(meaning))[:80]
        if which == "fish":
            yield f"{offers.lead}{word}\t{said}"
        else:
            yield re.sub(r"([\\:])", r"\\\1", word) + (f":{said}" if said else "")
