"""`recover`, and `store mirror`."""

import functools
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import click

from node import units
from node.cli import session, shell
from node.cli.devices import GRANTS_END
from node.client import Client
from node.errors import BadInput, Denied, NodeError
from node.home import Home
from node.services.mirror import ClearMirrors, GetMirrorStatus, Mirror, Mirrors, MirrorStatus, Progress

if TYPE_CHECKING:
    from node.recovery import Recovery

MAX_WARNINGS = 10  # that are printed; --json has them all
_STEPS = 1_000  # of a progress bar


@click.command(cls=shell.Command)
@click.option(
    "--phrase-file", required=True, metavar="FILE", help="The recovery sheet, or its 24 words; - for stdin."
)
@click.option(
    "--relay", "relays", multiple=True, metavar="URL", help="A relay that you used, besides the sheet's."
)
@click.option("--name", help="What you are called in invitations [as before].")
@click.option("--revoke-others", is_flag=True, help="Also cut off every other device of yours.")
@click.option("--empty", is_flag=True, help="If there is no mirror, take the DID back with nothing else.")
def recover(
    phrase_file: str, relays: Sequence[str], name: str | None, revoke_others: bool, empty: bool
) -> None:
    """Bring your identity back on a new machine, from the recovery sheet.

    This machine becomes a new device, with the contacts, messages and store that your mirror holds. Your
    contacts need do nothing. If it stops on the way, run it again.
    """
    from node import recovery  # slow to import, and `store` loads this file

    text, home = (
        session.read_sheet(phrase_file),
        Home(shell.chosen_home(), functools.cache(session.ask_passphrase)),
    )
    with session.progress("Reading the mirror", _STEPS) as advance:

        def watch(progress: Progress) -> None:
            advance(_STEPS * progress.done // max(progress.total, 1))

        watching = watch if sys.stderr.isatty() else None
        done = session.run_alone(
            recovery.recover(
                home, text, relays, name=name, revoke_others=revoke_others, empty=empty, watch=watching
            )
        )
        advance(_STEPS)
    shell.emit(done, lambda done: _recovered(done, phrase_file))


def _recovered(done: "Recovery", phrase_file: str) -> Iterator[str]:
    yield f"You are {shell.one_line(done.name)} again: {done.did}"
    if done.mirror_date:
        yield f"The mirror was last written on {units.show_moment(done.mirror_date)}. Anything later was not in it."
        yield f"You have {units.counted(done.contacts, 'contact')}." + (
            " They have been told of this device; later messages come back from them as they come online."
            * bool(done.contacts)
        )
    else:
        yield "Nothing came from a mirror, so you have no contacts or history unless another device sends them."
    if done.overflowed:
        yield "The mirror was full, so some earlier changes were not in it either."
    if done.missing_files:
        lost = f"{units.counted(done.missing_files, 'file')} ({units.show_size(done.missing_bytes)})"
        yield f"Not in the mirror: the content of {lost}. The names and the history are back."
    yield from map(shell.one_line, done.warnings[:MAX_WARNINGS])
    if more := len(done.warnings[MAX_WARNINGS:]):
        yield f"There are {more:,} more such warnings."
    if done.revoked:
        yield f"Revoked {units.counted(len(done.revoked), 'other device')}."
        yield GRANTS_END
    if done.other_devices:
        yield ""
        yield "Until it is revoked, a lost device can still read your new mail and write as you. To cut one off:"
        sheet = "SHEET" if phrase_file == "-" else shlex.quote(phrase_file)
        yield from (
            f"  passepartout device revoke {each} --phrase-file {sheet}" for each in done.other_devices
        )


@click.command(cls=shell.Command)
@click.option(
    "--rebuild", is_flag=True, help="Clear it and write it afresh, without what you have since erased."
)
@click.option("--phrase-file", metavar="FILE", help="The recovery sheet, which --rebuild needs.")
@click.option("--force", is_flag=True, help="Rebuild even if some of it cannot be read.")
def mirror(rebuild: bool, phrase_file: str | None, force: bool) -> None:
    """Bring the encrypted mirror at your relays up to date now.

    A mirror only grows. Forgotten messages and purged files leave the relay when you --rebuild it.
    """
    if rebuild != bool(phrase_file) or (force and not rebuild):
        message = "Only the recovery phrase can clear a mirror, and nothing else here needs it."
        raise BadInput(message, "Give --rebuild and --phrase-file FILE together, or neither.")
    text = session.read_sheet(phrase_file) if phrase_file else None

    async def work(client: Client) -> Mirrors:
        if text is not None:
            await client.call(ClearMirrors(text, force))
        try:
            with session.progress("Writing the mirror", _STEPS) as advance:
                return await _fill(client, advance)
        except NodeError as error:
            if rebuild:
                error.message = f"The mirror was cleared, and is not complete again. {error.message}"
                error.hint = (
                    "This device has the only full copy. Run `passepartout store mirror` until it succeeds."
                )
            raise

    found = session.run(work)
    for each in found.relays:
        if each.revoked:
            hint = "To use this identity here again, run `passepartout recover` with an empty --home."
            raise Denied(f"The relay {each.url} says that this device is revoked.", hint, code="revoked")
    shell.emit(found, lambda found: _mirrors(found, rebuilt=rebuild))


async def _fill(client: Client, advance: Callable[[int], None]) -> Mirrors:
    start = None
    while True:
        more, found = await client.call(Mirror()), await client.call(GetMirrorStatus())
        size = sum(each.size for each in found.relays)
        start = size if start is None else start
        if not more:
            advance(_STEPS)
            return found
        goal = sum(min(each.quota, each.size + each.waiting_bytes) for each in found.relays)
        advance(min(_STEPS * max(size - start, 0) // max(goal - start, 1), _STEPS))


def _mirrors(found: Mirrors, *, rebuilt: bool) -> Iterator[str]:
    if not found.on:
        yield (
            "The mirror has been cleared, and stays empty because it is off."
            if rebuilt
            else "The mirror is off."
        )
        yield "`passepartout config set mirror true` turns it on."
    elif not found.relays:
        yield "You have no relay, so there is no mirror. Add one with `passepartout relays add URL`."
    else:
        if rebuilt:
            yield "Cleared, and written afresh."
        for each in found.relays:
            yield from _one_mirror(each)


def _one_mirror(status: MirrorStatus) -> Iterator[str]:
    if not status.offered:
        yield f"{status.url} keeps no mirrors, or has no room for another."
        return
    whole = not (status.waiting or status.waiting_bytes or status.left_out or status.trouble)
    size = f"{units.show_size(status.size)} of {units.show_size(status.quota)}"
    yield f"The mirror at {status.url} is {'up to date' if whole else 'incomplete'}: {size}."
    if status.full:
        yield f"It is full, and lacks {units.counted(status.waiting, 'change')}."
    if status.left_out:
        yield f"{units.counted(status.left_out, 'file')} ({units.show_size(status.left_out_bytes)}) did not fit."
    if status.full or status.left_out:
        yield "Purge what you no longer need and --rebuild, or keep a copy with `passepartout export`."
    if status.waiting_bytes:
        yield f"{units.show_size(status.waiting_bytes)} of files have yet to reach this device."
    if status.trouble:
        yield shell.one_line(status.trouble[0].upper() + status.trouble[1:]).rstrip(".") + "."


COMMANDS = [mirror]
