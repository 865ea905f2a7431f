"""`export` and `import`."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path

import click
import msgspec

from node import units
from node.archive import output, reading, writing
from node.archive.writing import SCALE, Exported
from node.cli import session, shell
from node.client import Client
from node.errors import BadInput, file_trouble
from node.home import Home
from node.services.archive import Lack

SHOWN = 20  # of the things that went wrong; `--json` lists more


@click.command(cls=shell.Command)
@click.option("-o", "--output", "path", type=Path, metavar="FILE", help="Where to write the archive, or -.")
@click.option("--car", is_flag=True, help="Write the bare CARv1, NOT encrypted, for IPLD tools.")
@click.option("--plain", type=Path, metavar="DIR", help="Instead, write ordinary files into a new folder.")
def export(path: Path | None, car: bool, plain: Path | None) -> None:
    """Write your contacts, messages and store to one archive, which only your recovery phrase opens."""
    if (path is None) == (plain is None) or (plain and car):
        raise BadInput(
            "Say where it should go.", "Give -o FILE for an archive, or else --plain DIR for files."
        )
    home = Home(shell.chosen_home())
    home.require()
    if str(path) != "-" and Path(os.path.realpath(path or plain or "")).is_relative_to(home.folder.resolve()):
        raise BadInput(
            "An export cannot be kept inside the home.", "It must outlive it: choose another place."
        )
    try:
        if plain:
            _as_plain_files(plain)
        elif path and str(path) not in ("-", "/dev/stdout"):
            _as_file(path, car)
        else:
            _as_output(car)
    except BrokenPipeError:
        os._exit(141)  # as if by SIGPIPE
    except OSError as error:
        raise file_trouble(error, f"write {plain or path}") from None


def _as_file(path: Path, car: bool) -> None:
    if path.is_dir():
        raise BadInput(f"{path} is a folder.", "Name a file in it, or use --plain for ordinary files.")
    place = path.resolve() if path.is_file() else path
    if replaces := place.is_file() and place.stat().st_size > 0:
        with place.open("rb") as old:
            if not reading.is_archive(old.read(64)):
                hint = "Choose another name: only an archive is replaced."
                raise BadInput(f"{path} exists, and is not an archive.", hint)
    kept = None
    with output.replacing(place) as file:
        done = session.run(functools.partial(_write, file.write, car))
        if done.lacking and replaces:  # the older one may be the only good copy of what this lacks
            names = (place.with_name(f"{place.name}.{number}") for number in count(1))
            kept = place.rename(next(name for name in names if not name.exists()))

    def render(_: object) -> Iterator[str]:
        yield f"Wrote {path}: {units.counted(done.items, 'item')}, {units.show_size(done.size)}."
        yield from _lacks(done.lacks, done.lacking)
        if kept:
            yield f"The archive that was there may have what this one lacks, so it is kept as {kept}."
        if car:
            yield "It is NOT encrypted: whoever gets it can read all your messages and files."
        else:
            yield "Only your present recovery phrase opens it, so keep the two apart."
        yield f"To bring it back: passepartout import {path} --phrase-file SHEET"

    shell.emit({"file": str(path), **msgspec.to_builtins(done), "kept": kept and str(kept)}, render)


def _as_output(car: bool) -> None:
    if sys.stdout.isatty() or shell.wants_json():
        raise BadInput("An archive cannot go to a terminal, or among JSON.", "Give -o FILE, or use a pipe.")
    done = session.run(functools.partial(_write, sys.stdout.buffer.write, car))
    sys.stdout.buffer.flush()
    for line in _lacks(done.lacks, done.lacking):
        shell.note(line)


async def _write(put: Callable[[bytes], object], car: bool, client: Client) -> Exported:
    with session.progress("Exporting", SCALE) as advance:
        return await writing.export(client, put, encrypted=not car, progress=advance)


def _as_plain_files(folder: Path) -> None:
    from node.cli import plain_export

    done = session.run(lambda client: plain_export.write(client, folder))

    def render(_: object) -> Iterator[str]:
        amounts = (done.contacts, "contact"), (done.messages, "message"), (done.attachments, "attachment")
        said = ", ".join(units.counted(*each) for each in amounts)
        yield f"Wrote {said} and {units.counted(done.files, 'file')} of your store into {folder}."
        yield from _lacks(done.lacks, len(done.lacks))
        yield "Nothing there is encrypted, and `import` cannot read it. For a backup, use `export -o FILE`."

    shell.emit(done, render)


def _lacks(lacks: Sequence[Lack], total: int) -> Iterator[str]:
    if total:
        yield f"It is NOT complete: {total:,} could not be read whole."
        yield from (f"  {line}" for line in shell.table([(lack.what, lack.reason) for lack in lacks[:SHOWN]]))
    if total > SHOWN:
        yield f"  and {total - SHOWN:,} more"


@click.command("import", cls=shell.Command)
@click.argument("path", metavar="FILE", type=Path)
@click.option(
    "--phrase-file", metavar="FILE", help="The recovery sheet of when it was written, or its words."
)
@click.option("--relay", "relays", multiple=True, metavar="URL", help="Use this relay, not the archive's.")
def import_archive(path: Path, phrase_file: str | None, relays: Sequence[str]) -> None:
    """Check an archive, and merge it into your home. With no home, make one, as a new device of yours."""
    from node.archive.restoring import restore

    phrase = None if phrase_file is None else session.read_sheet(phrase_file)
    home = Home(shell.chosen_home())
    if home.exists():  # a new one is not asked for a passphrase
        home = Home(home.folder, session.ask_passphrase)
    try:
        with contextlib.ExitStack() as stack:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            advance = stack.enter_context(session.progress("Importing", SCALE))
            done = session.run_alone(restore(home, file, phrase, relays, advance))
    except OSError as error:
        raise file_trouble(error, f"read {path}") from None

    def render(_: object) -> Iterator[str]:
        news = f"{done.changed:,} of its {units.counted(done.items, 'item')} brought something new"
        blocks = f", and so did {units.counted(done.blocks, 'block')} of files" if done.blocks else ""
        yield f"Imported the archive of {units.show_moment(done.time)}: {news}{blocks}."
        if done.refused:
            yield f"{units.counted(done.refused, 'item')} could not be merged:"
            yield from (f"  {shell.one_line(fault)}" for fault in done.faults[:SHOWN])
        if done.unfinished:
            yield f"The content of {done.unfinished:,} of your messages and files is still not all here."
        yield from map(shell.one_line, done.warnings)
        if done.created:
            yield f"{home.folder} is now a new device of {done.did}."
            yield "If all the others are lost, cut them off: passepartout device revoke --others --phrase-file SHEET"
        if not done.relays:
            yield "You have no relay, so nobody can reach you. Add one: passepartout relays add URL"

    shell.emit(done, render)
