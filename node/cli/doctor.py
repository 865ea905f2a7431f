"""`doctor` and `mend`."""

from collections.abc import Iterator

import click

from node.cli import session, shell
from node.client import Client
from node.services.devices import Mend
from node.services.home import Diagnose, Finding


@click.command(cls=shell.Command)
def doctor() -> None:
    """Check the home, the clock, the relays, the outbox and the recovery sheet. Exits with 1 on a failure."""
    findings = session.call(Diagnose())
    well = all(finding.state != "fail" for finding in findings)
    shell.emit({"ok": well, "checks": findings}, lambda _: _render(findings))
    raise click.exceptions.Exit(0 if well else 1)


def _render(findings: list[Finding]) -> Iterator[str]:
    for finding in findings:
        yield f"{finding.state:5} {finding.check:9} {shell.one_line(finding.message)}"
        if finding.hint:
            yield f"{'':15} -> {shell.one_line(finding.hint)}"


@click.command(cls=shell.Command)
@session.phrase_file
@click.option("--timeout", type=session.Seconds(), default="60", help="How long to wait for each group [60].")
@click.option(
    "--now", is_flag=True, help="Do not first catch up with your groups, as when a copy was stolen."
)
def mend(phrase_file: str, timeout: float, now: bool) -> None:
    """Give this home a new device key, and revoke the one that it shares with any copy.

    Run it in the one copy that you mean to keep. Your DID, contacts and messages stay, and contacts are told.
    """
    changed = session.call(Mend(session.read_sheet(phrase_file), None if now else timeout))
    said = [
        "This home has a new device key, and your contacts are being told.",
        "Delete any other copy of it.",
    ]
    shell.emit(session.run(Client.id), lambda _: [*said, *map(shell.one_line, changed.warnings)])
