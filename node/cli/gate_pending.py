"""`gate pending`, `gate approve`, `gate reject` and `gate repair`."""

from collections.abc import Iterator
from datetime import datetime

import click

from node import units
from node.cli import session, shell
from node.services.oracle import (
    MAX_FORM,
    Approve,
    Approved,
    Asked,
    ListPending,
    Mended,
    Reject,
    RepairForm,
    Waiting,
)

_NUMBER = click.IntRange(1, 2**62)


@click.command(cls=shell.Command)
@session.listed
def pending(limit: int | None, since: datetime | None) -> None:
    """List what no rule settled, and so waits for you."""
    session.emit_listing(session.call(ListPending(limit, since)), _listed, "Nothing waits for you.")


def _listed(questions: list[Waiting]) -> Iterator[str]:
    for question in questions:
        times = f", {question.times:,} times" if question.times > 1 else ""
        state = question.state + (", repaired" if question.repaired else "")
        yield f"{question.id}  {units.show_moment(question.time)}  {shell.one_line(question.name)}{times}  ({state})"
        yield from _details(question)
        yield f"    why: {shell.one_line(question.why)}"
    if any(question.state == "waiting" for question in questions):
        yield "Next: passepartout gate approve ID [--always], or passepartout gate reject ID"


def _details(question: Waiting) -> Iterator[str]:
    """Whoever asked wrote all this. Line ends are shown, as they change what a shell does."""
    lines = [f"as typed: {question.subject}"] if question.subject else []
    lines += map(_request, question.requests)
    arguments = question.readable or question.arguments
    lines += [f"with: {arguments}"] if arguments not in ("", "{}") else []
    return (f"    {line}".replace("\r", "\\r").replace("\n", "\\n") for line in lines)


def _request(asked: Asked) -> str:
    facts = (f"{name}={value!r}" for name, value in asked.facts.items() if name != "effect")
    return "  ".join([asked.action, *facts])


@click.command(cls=shell.Command)
@click.argument("number", metavar="ID", type=_NUMBER)
@click.option("--always", is_flag=True, help="Add a rule that permits it from now on.")
def approve(number: int, always: bool) -> None:
    """Allow exactly what waits under ID, once.

    It must be tried again within a day.
    """

    def render(approved: Approved) -> Iterator[str]:
        name = shell.one_line(approved.question.name)
        yield f"{name} may {'do this from now on' if always else 'now try this again, once'}:"
        yield from _details(approved.question)
        for rule in approved.rules:
            yield f"Added to the policy:\n{rule}"

    shell.emit(session.call(Approve(number, always)), render)


@click.command(cls=shell.Command)
@click.argument("number", metavar="ID", type=_NUMBER)
def reject(number: int) -> None:
    """Turn down what waits under ID, or take back its approval."""
    said = "Rejected. For a day it is denied without asking; `passepartout gate forbid` makes that last."
    shell.emit(session.call(Reject(number)), lambda _: said)


@click.command(cls=shell.Command)
@click.argument("form")
def repair(form: str) -> None:
    """Mend a malformed FORM (- for standard input) and print it. Nothing is run or deployed."""
    mended: Mended = session.call(RepairForm(session.message_text(form, MAX_FORM)))
    shell.emit(mended, lambda _: mended.text)
    if mended.tier and not shell.wants_json():
        for line in (*mended.diagnostics, "Read it before you use it: a repair can widen a form."):
            shell.note(shell.one_line(line))
