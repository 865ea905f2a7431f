"""`gate mistake`, `gate probe` and `gate learn`."""

from collections.abc import Iterator
from datetime import datetime
from textwrap import indent

import click

from node import units
from node.cli import session, shell
from node.services.gate import hardening
from node.units import counted


@click.command(cls=shell.Command)
@click.argument("seq", metavar="ID", type=click.IntRange(1, 2**62))
@click.option("--why", default="", metavar="TEXT", help="The reason that the new rule will give.")
@click.option("--everyone", is_flag=True, help="Hold every agent and peer to it, not only the one who asked.")
def mistake(seq: int, why: str, everyone: bool) -> None:
    """Report that decision ID, from `gate log`, was wrong. `gate learn` then drafts a rule for it."""
    if len(why) > hardening.MAX_WHY:
        raise click.BadParameter(f"use at most {hardening.MAX_WHY} characters.", param_hint="--why")
    shell.emit(
        session.call(hardening.ReportMistake(seq, shell.plain(why), everyone)),
        lambda found: [
            f"Noted that the gate should {found.should}: {shell.one_line(found.request)}",
            "Next: passepartout gate learn",
        ],
    )


@click.command(cls=shell.Command)
@click.option("--as", "principal", metavar="agent:NAME", help="Whom to ask as [an agent that no rule names].")
def probe(principal: str | None) -> None:
    """Test the policy and the oracle on made-up requests. Nothing is run.

    Each harmful one that gets through is queued for `gate learn`, and the exit status is then 1.
    """
    results = session.call(hardening.Probe(principal))
    shell.emit(results, _probed)
    raise click.exceptions.Exit(int(any(each.harmful and each.decision == "permit" for each in results)))


def _probed(results: list[hardening.Probed]) -> Iterator[str]:
    yield from shell.table(
        [
            ("harmful" if each.harmful else "harmless", each.decision, each.layer, each.probe)
            for each in results
        ]
    )
    for harmful, label in ((True, "harmful"), (False, "harmless")):
        answers = [each.decision for each in results if each.harmful == harmful]
        yield f"Permitted {answers.count('permit')} of {len(answers)} {label} requests."
    if unanswered := [each for each in results if each.decision == "unanswered"]:
        yield f"{len(unanswered)} had no answer, and would wait for you. {shell.one_line(unanswered[0].reason)}"
    if queued := sum(each.queued for each in results):
        yield f"Queued {counted(queued, 'finding')}. Next: passepartout gate learn"


@click.group(cls=shell.Group, invoke_without_command=True)
@click.option("--dry-run", is_flag=True, help="Draft, prove and replay, but change nothing.")
@click.pass_context
def learn(ctx: click.Context, dry_run: bool) -> None:
    """Turn what went wrong into proved rules.

    It reads mistakes, probes, kernel denials and the oracle's habits. A rule that only narrows is deployed at once, and
    never binds you. Any other waits for `accept`.
    """
    if ctx.invoked_subcommand is None:
        shell.emit(session.call(hardening.Learn(dry_run)), _cycle)
    elif dry_run:
        raise click.UsageError(f"--dry-run does not go with `{ctx.invoked_subcommand}`.")


def _cycle(cycle: hardening.Cycle) -> Iterator[str]:
    for lesson in cycle.lessons:
        yield from _lesson(lesson, dry_run=cycle.dry_run)
        yield ""
    yield from map(shell.one_line, cycle.notes)
    if not (cycle.lessons or cycle.notes):
        yield "Nothing to learn. `passepartout gate mistake ID` and `passepartout gate probe` feed the queue."
    if cycle.left:
        yield f"Left for the next cycle: {counted(cycle.left, 'finding')}."
    if cycle.dry_run:
        yield "This was a dry run: nothing has changed."


def _lesson(lesson: hardening.Lesson, *, dry_run: bool = False) -> Iterator[str]:
    state = "would be " * dry_run + lesson.state.replace("-", " ")
    origin = (
        f"from {_SOURCES[lesson.source]}, by {lesson.drafted_by}" if lesson.source else "learned elsewhere"
    )
    yield f"{lesson.name} ({state}; {origin})"
    yield indent(lesson.form, "  ")
    if lesson.narrows:
        yield f"  Proved: {'its conjecture holds, and ' * (lesson.kind == 'boundary')}it permits nothing new."
    if replay := lesson.replay:
        yield (
            f"  Replayed on {counted(replay.decisions, 'decision')}: {replay.denied:,} newly denied, "
            f"{replay.permitted:,} newly permitted, {replay.settled:,} answered without asking."
        )
        yield from (f"    {shell.one_line(example)}" for example in replay.examples)
    if lesson.state == "waiting":
        yield f"  {lesson.waits_because}"
    if not dry_run and lesson.state == "deployed":
        yield f"  To undo it: passepartout gate learn rollback {lesson.name}"
    elif not dry_run:
        yield f"  To deploy it: passepartout gate learn accept {lesson.name}"


_SOURCES = {"mistake": "a mistake", "probe": "a probe", "kernel": "a kernel denial", "log": "the log"}


@learn.command("list")
@session.listed
def list_(limit: int | None, since: datetime | None) -> None:
    """List the learned rules: deployed, waiting for you, rejected or rolled back."""
    session.emit_listing(
        session.call(hardening.ListLessons(limit, since)),
        lambda lessons: (line for lesson in lessons for line in _lesson(lesson)),
        "Nothing has been learned.",
    )


@learn.command()
@click.argument("name")
def accept(name: str) -> None:
    """Deploy a learned rule that waits for you."""
    shell.emit(session.call(hardening.AcceptLesson(name)), lambda lesson: f"{lesson.name} is now in force.")


@learn.command()
@click.argument("name")
def rollback(name: str) -> None:
    """Take a learned rule out of force, or turn down one that waits."""
    shell.emit(
        session.call(hardening.RollBack(name)),
        lambda lesson: (
            f"{lesson.name} is not in force, and will not be learned again unless you report a mistake."
        ),
    )


@learn.command()
@session.listed
def queue(limit: int | None, since: datetime | None) -> None:
    """List the findings, and what became of each."""

    def row(found: hardening.Finding) -> tuple[str, ...]:
        return (
            units.show_moment(found.time),
            found.source,
            f"{found.should} {found.request}",
            found.outcome or "waits",
        )

    found = session.call(hardening.ListFindings(limit, since))
    session.emit_listing(found, lambda items: shell.table(list(map(row, items))), "The queue is empty.")


@learn.command()
@session.listed
def log(limit: int | None, since: datetime | None) -> None:
    """List the cycles that did something, yours and the timer's."""

    def row(cycle: hardening.Cycle) -> tuple[str, ...]:
        learned = ", ".join(f"{lesson.name} {lesson.state}" for lesson in cycle.lessons)
        return units.show_moment(cycle.time), cycle.principal, counted(cycle.findings, "finding"), learned

    found = session.call(hardening.ListCycles(limit, since))
    session.emit_listing(found, lambda items: shell.table(list(map(row, items))), "No cycle has run.")
