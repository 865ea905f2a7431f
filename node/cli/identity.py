"""`init` and `id`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from node.cli import session, shell
from node.client import Client
from node.services.home import Created, Identity


@click.command(cls=shell.Command)
@click.option("--name", required=True, help="What you are called in invitations.")
@click.option(
    "--relay", "relays", multiple=True, metavar="URL", help="A relay to hold your mail. Repeatable."
)
@click.option(
    "--recovery-file", type=Path, metavar="FILE", help="Where the recovery sheet goes [beside the home]."
)
def init(name: str, relays: Sequence[str], recovery_file: Path | None) -> None:
    """Make an identity and a home for it.

    The identity comes from 24 words, which are written to a recovery sheet outside the home and kept nowhere else.
    """
    created = session.run_alone(Client.create(shell.chosen_home(), name, relays, recovery_file))
    step = "invite" if relays else "relays add URL"
    shell.emit(created, lambda _: [*describe(created), "", f"Next: passepartout {step}"])


def describe(created: Created) -> Iterator[str]:
    yield f"You are {created.did}"
    yield f"Your recovery sheet is {created.recovery_file}"
    yield "Print it or move it somewhere safe: with it you can replace a stolen or copied key."
    yield "Back up the home too. It is the only copy of your contacts and messages."


@click.command("id", cls=shell.Command)
def identify() -> None:
    """Show who you are."""

    def render(me: Identity) -> list[str]:
        notes = [" (this one)" if d.this else " (revoked)" if d.revoked else "" for d in me.devices]
        devices = [("Device", device.id + note) for device, note in zip(me.devices, notes, strict=True)]
        return shell.table([("Name", me.name), ("DID", me.did), *devices, ("Address", me.address)])

    shell.emit(session.run(Client.id), render)
