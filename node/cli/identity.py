"""`init`, `id` and `passphrase`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from node.cli import session, shell
from node.client import Client
from node.errors import BadInput
from node.services.home import Created, Identity, SetPassphrase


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
    yield "Print it or move it somewhere safe: if this machine is lost, it brings everything back."


@click.command("id", cls=shell.Command)
def identify() -> None:
    """Show who you are."""

    def render(me: Identity) -> list[str]:
        notes = [" (this one)" if d.this else " (revoked)" if d.revoked else "" for d in me.devices]
        devices = [("Device", device.id + note) for device, note in zip(me.devices, notes, strict=True)]
        return shell.table([("Name", me.name), ("DID", me.did), *devices, ("Address", me.address)])

    shell.emit(session.run(Client.id), render)


@click.command(cls=shell.Command)
@click.option("--file", "path", metavar="FILE", help="Read the new one from there; - for standard input.")
@click.option("--remove", is_flag=True, help="Do without one.")
def passphrase(path: str | None, remove: bool) -> None:
    """Set, change or remove the passphrase that protects this home's keys, and so its messages and files.

    Commands then ask for it, unless `serve` is running or PASSEPARTOUT_PASSPHRASE_FILE names a file that holds it.
    """
    if remove and path:
        raise click.UsageError("Give --file or --remove, not both.")

    def chosen() -> str:
        if not (path or shell.interactive()):
            raise BadInput("There is no terminal at which to ask for it.", "Give it with --file.")
        if path:
            typed = session.read_text(path, 4_096).rstrip("\r\n")
        else:
            typed = click.prompt("New passphrase", hide_input=True, confirmation_prompt=True, err=True)
        if not typed:
            raise BadInput("The passphrase is empty.", "To do without one, use --remove.")
        return typed

    session.run(lambda client: client.call(SetPassphrase(None if remove else chosen())))
    said = (
        "The keys have no passphrase now."
        if remove
        else "The keys are protected. If you forget it, only `recover` helps."
    )
    shell.emit({"passphrase": not remove}, lambda _: said)
