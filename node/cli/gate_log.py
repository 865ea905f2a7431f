"""`gate log`."""

from datetime import datetime

import click

from node import units
from node.cli import session, shell
from node.cli.gate_hook import principal
from node.services.gate import CheckGateLog, Decided, LogCheck, ReadGateLog

SHOWN = 50  # decisions, unless asked for more


@click.command(cls=shell.Command)
@click.option("--denied", is_flag=True, help="Only denials.")
@click.option("--as", "who", metavar="PRINCIPAL", callback=principal, help="Only what they asked for.")
@click.option("--verify", is_flag=True, help="Check the hash chain instead of listing.")
@session.listed
def log(denied: bool, who: str | None, verify: bool, limit: int | None, since: datetime | None) -> None:
    """List the latest decisions, oldest first.

    The log holds the commands, paths and hosts that were judged, but not what a message or a file says.
    """
    if verify:
        check = session.call(CheckGateLog())
        shell.emit(check, _checked)
        raise click.exceptions.Exit(0 if check.valid else 1)
    found = session.call(
        ReadGateLog(limit or (None if since or shell.wants_json() else SHOWN), since, denied, principal=who)
    )
    session.emit_listing(found, lambda decisions: shell.table(list(map(_row, decisions))), "No decisions.")


def _row(decided: Decided) -> tuple[str, ...]:
    facts = decided.facts
    about = [str(facts[name])[:80] for name in ("command", "file", "tool") if name in facts]
    about += [f"{facts['host']}:{facts['port']}"] if {"host", "port"} <= facts.keys() else []
    what = (decided.name[:32], " ".join([decided.action, *about]), decided.decision)
    return (str(decided.seq), units.show_moment(decided.time), *what, decided.reason or decided.rule or "")


def _checked(check: LogCheck) -> str:
    if check.valid:
        kept = units.counted(check.entries - check.pruned, "decision")
        since = f", after the first {check.pruned:,}, which were pruned" * bool(check.pruned)
        return f"The chain of {kept} holds{since}. Its head is {check.head}"
    return f"The chain is broken after decision {check.entries}: the log has been changed."
