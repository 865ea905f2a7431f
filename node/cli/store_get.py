"""`store get`."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from node import buffers, units
from node.cli import session, shell
from node.cli.store_place import Whose, amount, queueing, report, whose
from node.client import Client
from node.errors import BadInput, NotFound, file_trouble
from node.services.store import Entry
from node.store import paths, records
from node.store.client import AnyStore
from node.store.download import Saved, pieces, save
from node.store.files import save_folder


@click.command(cls=shell.Command, short_help="Read a record, a file or a folder.")
@click.argument("path")
@click.option("-r", "--recursive", is_flag=True, help="Get all under PATH, into a folder.")
@click.option("-o", "--output", metavar="F", help="Write to this file, or with -r this folder.")
@click.option("--version", metavar="V", help="An earlier version, from `store history`.")
@whose("--from")
def get(path: str, recursive: bool, output: str | None, version: str | None, **options: Any) -> None:
    """Give the bytes at PATH, on standard output unless -o names a file.

    A file appears whole or not at all. Run it again to go on after a stop; what is unchanged is not fetched.
    """
    place, path = Whose(**options), paths.prefix(path)
    if recursive and (version or output == "-"):
        raise BadInput("-r writes the current versions into a folder.", "Leave out --version and `-o -`.")
    if path == paths.ROOT and not recursive:
        raise BadInput("/ is the whole store.", "Add -r for all that is under it.", code="is_folder")
    name = path.rpartition("/")[2] or "store"

    async def one(client: Client) -> None:
        store = place.store(client)
        entry = await place.answer(store.stat(path, version))
        file = _file_for(output, name)
        with session.progress(path, entry.size) as advance:
            if file and not (file.is_char_device() or file.is_fifo()):
                saved = await save(store, entry, file, advance)
            else:
                saved = None
                await _pour(store, entry, file, advance)
        if saved:
            said = (
                f"Saved {file} ({units.show_size(entry.size)})."
                if saved.fetched
                else f"{file} is up to date."
            )
            shell.emit(_as_json(saved), lambda _: said)
        if entry.conflict and not version:
            shell.note(
                f"Another version of {path} was written at the same time: see `passepartout store conflicts`."
            )

    async def many(client: Client) -> None:
        store, top = place.store(client), Path(output or name)
        if not (entries := (await place.answer(store.ls(path))).items):
            theirs = " For a folder that is shared with you, add --from WHO." * (place.who is None)
            hint = f"`passepartout store ls` lists what there is.{theirs}"
            raise NotFound(f"There is nothing under {path}.", hint)
        with session.progress(path, sum(entry.size for entry in entries)) as advance:
            outcome = await save_folder(store, entries, path, top, advance)
        fetched = [each.entry.size for each in outcome.saved if each.fetched]
        for each in outcome.saved:
            if not each.entry.path.endswith(f"/{each.file.name}"):
                shell.note(f"Saved {each.entry.path} as {each.file}, since its own name was taken.")
        said = f"Saved {amount(len(fetched), sum(fetched))} in {top}"
        counts = {"up to date": len(outcome.saved) - len(fetched), "waiting for them": outcome.queued}
        files = sorted(map(_as_json, outcome.saved), key=lambda each: str(each["path"]))
        report({"path": path, "files": files, "queued": outcome.queued}, said, counts, outcome.skipped)
        if outcome.queued and not shell.wants_json():
            shell.note(f"Run the same command again once {place.who} has been online.")
        if outcome.skipped:
            click.get_current_context().exit(NotFound.status)

    buffers.reuse_buffers()
    with queueing(path):
        session.run(many if recursive else one)


def _out(data: bytes) -> None:
    """Unbuffered, so that nothing is left to fail again at exit."""
    left = memoryview(data)
    while left:
        left = left[os.write(sys.stdout.fileno(), left) :]


def _as_json(saved: Saved) -> dict[str, Any]:
    return {
        **msgspec.to_builtins(saved.entry),
        "file": shell.plain(str(saved.file)),
        "fetched": saved.fetched,
    }


def _file_for(output: str | None, name: str) -> Path | None:
    if output in (None, "-", "/dev/stdout"):
        return None
    file = Path(output or ".")
    return file / name if os.path.isdir(file) or str(output).endswith("/") else file  # noqa: PTH112


async def _pour(store: AnyStore, entry: Entry, device: Path | None, advance: Callable[[int], None]) -> None:
    """Write to a pipe or a device. A terminal is given only text, which cannot steer it."""
    if not device and sys.stdout.isatty():
        text = None
        if entry.size <= records.MAX_RECORD:
            with contextlib.suppress(UnicodeDecodeError):
                text = records.text_of(b"".join([data async for data in pieces(store, entry)]))
        if text is None or "\0" in text:
            raise BadInput(
                f"{entry.path} is not a short text.", "Save it with -o FILE, or pipe it.", code="binary"
            )
        _out(shell.plain(text).removesuffix("\n").encode() + b"\n")
        return
    try:
        with device.open("wb") if device else contextlib.nullcontext() as out:
            async for data in pieces(store, entry, advance):
                await asyncio.to_thread(out.write if out else _out, data)
    except BrokenPipeError:
        click.get_current_context().exit(141)  # as if by SIGPIPE
    except OSError as error:
        raise file_trouble(error, f"write {device or 'the output'}") from None
