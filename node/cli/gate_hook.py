"""`gate hook`. It runs before each of an agent's tool calls, so it imports little.

Both agents block a call when the hook exits with status 2 and gives a reason, and let it through after any other
failure. So here every failure is status 2. A permit is silence, which leaves the agent's own prompts in force.
"""

import gc
import signal
import sys
from typing import TYPE_CHECKING, NoReturn

import click

from node.cli import shell
from node.errors import BadInput, NodeError

if TYPE_CHECKING:
    from node.outside.judging import Verdict

MAX_CALL = 16 << 20  # bytes
PATIENCE = 50  # seconds; less than the agent waits, since a hook that is late is ignored too


def principal(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    from dag.errors import Invalid
    from node.gate.request import kind_of

    try:
        if value is not None:
            kind_of(value)
    except Invalid as error:
        meant = f" Did you mean agent:{value}?" if value and value.isalnum() and value.isascii() else ""
        raise click.BadParameter(f"{error}.{meant}") from None
    return value


@click.command(cls=shell.Command)
@click.option(
    "--as",
    "who",
    metavar="PRINCIPAL",
    callback=principal,
    help="Who the agent is [agent:AGENT, or agent:hook].",
)
@click.option(
    "--install",
    type=click.Choice(["claude", "claude-code", "codex"]),
    help="Add the hook to that agent's settings.",
)
@click.option("--project", is_flag=True, help="With --install: for this folder only.")
@click.option("--skip-prompts", is_flag=True, help="Claude Code only: do not ask about what a rule permits.")
def hook(who: str | None, install: str | None, project: bool, skip_prompts: bool) -> None:
    """Have Claude Code or Codex ask before each tool call.

    Set it up with --install. The agent then runs it, with the call as JSON on standard input.
    """
    if install:
        from node.cli.gate_hook_installing import install_hook

        install_hook(install.removesuffix("-code"), who, project=project, skip_prompts=skip_prompts)
        return
    if project or sys.stdin.isatty():
        raise BadInput(
            "This is for an agent to run.", "Set it up with `--install claude` or `--install codex`."
        )
    gc.disable()  # the process is too brief to need it
    signal.signal(signal.SIGALRM, lambda *_: _block("It took too long."))
    signal.alarm(PATIENCE)
    try:
        verdict = _judged(who or "agent:hook")
    except NodeError as error:
        _block(f"{error.message} {error.hint}")
    except Exception as error:
        _block(repr(error))
    if verdict.decision != "permit":
        _answer("deny", f"{verdict} {verdict.hint}".strip())
    elif skip_prompts and verdict.layer != "default":
        _answer("allow", str(verdict))


def _judged(who: str) -> "Verdict":
    import msgspec

    from node.home import Home
    from node.hook import by_the_rules
    from node.outside import Place, Unclear
    from node.outside.tools import ToolCall

    try:
        call = msgspec.json.decode(sys.stdin.buffer.read(MAX_CALL), type=ToolCall)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise BadInput(
            f"The input is not a PreToolUse call of at most {MAX_CALL >> 20} MiB: {error}."
        ) from None
    try:
        acts, unclear = call.acts(), None
    except Unclear as error:
        acts, unclear = [], str(error)
    user = Place.here("/").user
    if verdict := by_the_rules(Home(shell.chosen_home()), who, user, acts, unclear):
        return verdict
    from node.cli import session
    from node.services.outside import CheckActs

    return session.call(CheckActs(who, user, call.subject, acts, unclear, spend=True))


def _answer(decision: str, reason: str) -> None:
    import msgspec

    said = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": shell.plain(reason),
    }
    shell.pour(msgspec.json.encode({"hookSpecificOutput": said}) + b"\n")


def _block(why: str) -> NoReturn:
    shell.note(f"Passepartout's gate could not judge this call, so it is denied. {why}")
    sys.exit(2)
