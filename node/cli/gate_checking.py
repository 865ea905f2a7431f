"""`gate check` and `gate run`."""

import os
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

import click

from dag.errors import Invalid
from node import outside
from node.cli import session, shell
from node.cli.gate_hook import principal
from node.client import Client
from node.errors import BadInput, Denied, NodeError
from node.gate import PolicyError
from node.outside import Act, Place, Unclear
from node.outside.acts import READ, WRITE, printable
from node.outside.judging import Verdict
from node.outside.reach import Reach
from node.services.gate import hardening
from node.services.oracle import RepairForm
from node.services.outside import CheckActs, FindReach

MAX_INPUT = 1 << 20  # bytes

_acting = click.option(
    "--as",
    "who",
    metavar="PRINCIPAL",
    default="owner",
    callback=principal,
    help="Who acts, like agent:claude [owner].",
)


@click.command(cls=shell.Command)
@_acting
@click.option("--shell", "line", metavar="TEXT", help="A shell line; - for standard input.")
@click.option("--read", metavar="PATH", help="A file to read.")
@click.option("--write", metavar="PATH", help="A file to write.")
@click.option("--url", metavar="URL", help="An address to fetch.")
@click.option("--form", metavar="SEXP", help="Any action, like (message.send :size 900).")
@click.option("--cwd", type=click.Path(), default=".", metavar="DIR", help="Where it would be done.")
def check(who: str, cwd: str, **given: str | None) -> None:
    """Ask the gate about one thing. Nothing is run, and a denial is exit status 3."""
    asked = [(kind, text) for kind, text in given.items() if text is not None]
    if len(asked) != 1 or not asked[0][1].strip():
        raise BadInput(
            "Say one thing to check.", "Give one of --shell, --read, --write, --url and --form.", code="usage"
        )
    ((kind, text),), place = asked, Place.here(cwd)
    if kind in ("line", "form"):
        text = session.message_text(text, MAX_INPUT)

    async def ask(client: Client) -> Verdict:
        if kind == "form":
            return await client.call(await _of_form(client, who, text, place))
        return await client.call(_question(who, text, place, lambda: _acts(kind, text, place)))

    verdict = session.run(ask)
    shell.emit(verdict, lambda _: filter(None, [str(verdict), verdict.hint]))
    raise click.exceptions.Exit(0 if verdict.decision == "permit" else Denied.status)


def _acts(kind: str, text: str, place: Place) -> list[Act]:
    if kind == "line":
        return outside.of_line(text, place)
    if kind == "url":
        return outside.of_url(text, place)
    return outside.of_file(READ if kind == "read" else WRITE, os.path.expanduser(text), place)  # noqa: PTH111


def _question(who: str, subject: str, place: Place, acts: Callable[[], list[Act]]) -> CheckActs:
    try:
        return CheckActs(who, place.user, printable(subject), acts())
    except Unclear as error:
        return CheckActs(who, place.user, printable(subject), [], printable(str(error)))


async def _of_form(client: Client, who: str, text: str, place: Place) -> CheckActs:
    from node.outside.forms import of_form
    from node.registry import Registry

    mended = await client.call(RepairForm(text))
    for line in mended.diagnostics:
        shell.note(line)
    try:
        question = _question(
            who, mended.text, place, lambda: of_form(mended.text, place, Registry.installed().effects)
        )
    except (Invalid, PolicyError) as error:
        raise BadInput(
            f"That form is no action: {error}.", 'Write it like (shell.run :command "ls").'
        ) from None
    question.repaired = mended.tier > 0
    return question


@click.command(cls=shell.Command, context_settings={"allow_interspersed_args": False})
@_acting
@click.option("--strict", is_flag=True, help="Do not run it if this machine cannot confine it fully.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(who: str, strict: bool, command: tuple[str, ...]) -> None:
    """Judge a command, and run it confined to the permitted files."""
    from node import confine, confined

    place, program = Place.here(), shutil.which(command[0])
    question = _question(who, shlex.join(command), place, lambda: outside.of_words(command, place))
    question.spend = True
    folders = [folder for folder in os.get_exec_path() if folder.startswith("/")]
    folders += [str(Path(program).resolve().parent)] if program and Path(program).is_symlink() else []

    async def admit(client: Client) -> Reach:
        verdict = await client.call(question)
        if verdict.decision != "permit":
            raise Denied(str(verdict), verdict.hint or "`passepartout gate rule list` shows the rules.")
        return await client.call(FindReach(who, place.user, question.acts, list(map(printable, folders))))

    reach, version = session.run(admit), confine.landlock_version()
    if gaps := "; ".join(confine.shortfalls(version, reach.network)):
        if strict:
            raise Denied(
                f"It cannot be confined fully here: {gaps}.", "Use a later Linux, or leave out --strict."
            )
        shell.note(f"Warning: it is {'only partly' if version else 'NOT'} confined: {gaps}.")
    try:
        status, refusals = confined.run(list(command), reach, version)
    except OSError as error:
        hint = "Check its name, and that the policy lets it be read: `passepartout gate allow --help`."
        raise BadInput(f"Cannot run {command[0]}: {error.strerror}.", hint, code="cannot_run") from None
    _report(who, refusals)
    raise click.exceptions.Exit(status)


def _report(who: str, refusals: list[tuple[str, str]]) -> None:
    """The program's exit status must get through, whatever becomes of this."""
    found = [
        hardening.Refusal("file.read" if action == READ else "file.write", path) for action, path in refusals
    ]
    for refusal in found:
        shell.note(f"The confinement refused {refusal.action} {refusal.file}")
    try:
        if found:
            session.call(hardening.ReportKernelDenials(who, found))
    except NodeError as error:
        shell.note(f"That could not be queued for `gate learn`: {error.message}")
