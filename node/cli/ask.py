"""`ask`."""

import sys
from collections.abc import Iterator, Sequence

import click

from node.cli import session, shell
from node.errors import Unreachable
from node.services.agent import DEFAULT, MAX_QUESTION, Answer, AskAgent

_NOTHING = (
    "Nothing was found. `passepartout memex folders` lists where it looked, and `memex add DIR` adds notes."
)


@click.command(cls=shell.Command)
@click.argument("words", metavar="TEXT...", nargs=-1, required=True)
@click.option("--as", "agent", metavar="agent:NAME", help=f"Who acts.  [default: agent:{DEFAULT}]")
@click.option(
    "--steps", type=click.IntRange(0, 50), default=8, show_default=True, help="Forms that it may run."
)
@click.option(
    "--attempts", type=click.IntRange(1, 10), default=3, show_default=True, help="Setbacks at which it stops."
)
@click.option(
    "--tokens",
    type=click.IntRange(100, 30_000),
    default=3_000,
    show_default=True,
    help="Of notes to show it.",
)
@click.option("--no-memory", is_flag=True, help="Keep no record of this question.")
def ask(
    words: Sequence[str], agent: str | None, steps: int, attempts: int, tokens: int, no_memory: bool
) -> None:
    """Have your agent answer TEXT (- for standard input) or act on it. With no model, show what it finds."""
    question = session.message_text(" ".join(words), 4 * MAX_QUESTION)
    name = agent and agent.removeprefix("agent:")
    answer = session.call(AskAgent(question, name, steps, attempts, tokens, not no_memory))
    if not shell.wants_json():
        for line in _asides(answer):
            shell.note(shell.one_line(line))
    shell.emit(answer, _answered)
    if answer.outcome == "no_answer":
        sys.exit(Unreachable.status)


def _asides(answer: Answer) -> Iterator[str]:
    """What was really done, whatever the model says of it."""
    for step in answer.steps:
        yield f"{step.outcome}{' (repaired)' if step.repaired else ''}: {step.form}"
        if step.outcome != "done":
            yield f"> {step.result}" + (
                f" Done before that: {', '.join(step.actions)}." if step.actions else ""
            )
    yield from answer.notices


def _answered(answer: Answer) -> list[str]:
    if answer.answer:
        return [answer.answer]
    recalled = [f"- {shell.one_line(text)}" for text in answer.recalled]
    lines = [answer.found.rstrip("\n")] if answer.found else []
    return [*lines, *(["Remembered:", *recalled] if recalled else [])] or [_NOTHING]
