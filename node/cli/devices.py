"""`device` and `rotate`."""

import asyncio
import os
import time
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from node import units
from node.cli import session, shell
from node.cli.contacts import read_link
from node.client import Client
from node.errors import BadInput, NodeError, Unreachable
from node.services.devices import AddDevice, Changed, RevokeDevices, Rotate
from node.services.home import DeviceInfo
from node.services.post import ListRelays

LINK_WAIT = 600  # seconds for which `device link` waits in a terminal
GRANTS_END = "Any grants that it gave are void. `passepartout store grants --all` lists them, to give again."


@click.group(cls=shell.Group, invoke_without_command=True)
@click.pass_context
def device(ctx: click.Context, /) -> None:
    """List, add or revoke your devices.

    To add one, run `device link` on the new machine, and then `device add` on an old one.
    """

    def render(devices: list[DeviceInfo]) -> list[str]:
        states = ["this one" if d.this else "revoked" if d.revoked else "live" for d in devices]
        return shell.table(
            [(d.id, f"added {units.show_moment(d.added)}", s) for d, s in zip(devices, states, strict=True)]
        )

    if not ctx.invoked_subcommand:
        shell.emit(session.run(Client.id).devices, render)


@device.command()
@click.option("--relay", "relays", multiple=True, metavar="URL", help="A relay to hold this device's mail.")
@click.option("--wait/--no-wait", default=None, help="Wait until it has been added [in a terminal].")
def link(relays: Sequence[str], wait: bool | None) -> None:
    """On the new machine: make a device key, and the link that `device add` takes."""
    from node import linking

    async def added() -> bool:
        deadline = time.monotonic() + LINK_WAIT
        while not (done := await linking.finish(home)) and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(1)
        return done

    home = session.home()
    made = session.run_alone(linking.begin(home, list(relays)))
    shell.emit(made, lambda _: made.url)
    if not shell.wants_json():
        shell.note(f"\nThis device is {made.device}")
        shell.note("On a device that you have, type: passepartout device add 'LINK' --phrase-file SHEET")
    if not (shell.interactive() if wait is None else wait):
        return
    if not session.run_alone(added()):
        raise Unreachable(
            "It has not been added yet.", "Once it is, run `passepartout sync` here.", code="timeout"
        )
    me = session.run(Client.id)
    shell.note(f"\nThis is now a device of {me.name}, {me.did}")
    shell.note("Its history comes as both devices run `passepartout sync`, or `serve`.")


@device.command()
@click.argument("url", metavar="LINK", nargs=-1, required=True)
@session.phrase_file
def add(url: Sequence[str], phrase_file: str) -> None:
    """On a device that you have: let in the one that made LINK. It will read and write all that you do."""
    from identity.did import Resolver, device_id
    from node import device_link

    text = read_link(url)
    if shell.interactive():
        (key,) = device_link.read(text, time.time(), Resolver())[1].addresses
        click.confirm(f"Does your new machine show {device_id(key)}?", abort=True, err=True)
    changed = session.call(AddDevice(text, session.read_sheet(phrase_file)))
    step = "Next: passepartout sync, on the new device, then here, then there again; or keep `serve` running."
    _emit(changed, f"Added {changed.devices[0]}", step)


@device.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--others", is_flag=True, help="Every device but this one.")
@click.option("--now", is_flag=True, help="Do not wait to compare groups first.")
@session.phrase_file
def revoke(ids: Sequence[str], others: bool, now: bool, phrase_file: str) -> None:
    """Cut off a device: contacts, grants and the mirror take nothing more from it, and give it nothing."""
    if bool(ids) == others:
        raise click.UsageError("Give a device's id, or --others.")
    action = RevokeDevices(list(ids), session.read_sheet(phrase_file))
    action.wait = None if now else action.wait
    changed = session.call(action)
    kept = "It keeps what it already holds. If the recovery sheet was with it, run `passepartout rotate` too."
    said = (
        [*(f"Revoked {each}" for each in changed.devices), GRANTS_END, kept]
        if changed.devices
        else ["You have no other device."]
    )
    _emit(changed, *said)


@click.command(cls=shell.Command)
@session.phrase_file
@click.option(
    "--recovery-file", type=Path, metavar="FILE", help="Where the new sheet goes [beside the home]."
)
def rotate(phrase_file: str, recovery_file: Path | None) -> None:
    """Hand your identity over to a new recovery phrase. Your DID and your devices stay; the old phrase is void."""
    from identity.phrase import ENTROPY, Phrase, Sheet
    from node.creation import place_for_sheet, write_sheet

    old, new = session.read_sheet(phrase_file), Phrase(os.urandom(ENTROPY))
    path = place_for_sheet(session.home(), recovery_file, new.root.public.multibase)

    async def hand_over(client: Client) -> Changed:
        """The new sheet is on disk before it comes into force, and stays unless we know that it has not."""
        me, relays = await client.id(), await client.call(ListRelays())
        sheet = Sheet(new, me.name, me.did, [relay.url for relay in relays])
        write_sheet(path, sheet)
        try:
            return await client.call(Rotate(old, sheet.text(), str(path)))
        except BadInput:
            path.unlink()
            raise
        except NodeError as error:
            error.hint += f" The hand-over may have been made: keep {path} until you know."
            raise

    changed = session.run(hand_over)
    lines = [
        f"Your new recovery sheet is {path}",
        "Print it or move it somewhere safe, and destroy the old one.",
    ]
    lines.append("Archives that you exported before now still open with the old words: export again.")
    shell.emit(
        {**msgspec.to_builtins(changed), "recovery_file": str(path)}, lambda _: [*lines, *changed.warnings]
    )


def _emit(changed: Changed, *lines: str) -> None:
    shell.emit(changed, lambda _: [*lines, *map(shell.one_line, changed.warnings)])
