"""`store put`."""

import io
import os
import shlex
import stat
import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from node import buffers, units
from node.cli import session, shell
from node.cli.store_place import Whose, amount, report, whose
from node.client import Client
from node.errors import BadInput, file_trouble
from node.services.store import RECORD, Entry, Written
from node.store import paths, records
from node.store.client import unwatched
from node.store.files import put_folder
from node.store.folders import gather


@click.command(cls=shell.Command, short_help="Store a record, a file or a folder.")
@click.argument("path")
@click.argument("source", metavar="[FILE|-]", required=False)
@click.option("-r", "--recursive", is_flag=True, help="FILE is a folder: put all that it holds under PATH.")
@whose("--to")
def put(path: str, source: str | None, recursive: bool, **options: Any) -> None:
    """Store a JSON record or any file at PATH, from FILE or standard input.

    If PATH ends in a slash, the file's name is added to it.
    """
    _check_order(path, source)
    source = "-" if source is None else source
    place, is_folder = Whose(**options), source != "-" and os.path.isdir(source)  # noqa: PTH112
    if is_folder and not recursive:
        raise BadInput(f"{source} is a folder.", "Add -r to put all that it holds.", code="is_folder")
    if recursive and source == "-":
        raise BadInput("-r needs a folder.", "Write it like `passepartout store put /photos ./photos -r`.")
    buffers.reuse_buffers()
    if is_folder:
        session.run(lambda client: _put_folder(client, place, paths.prefix(path), Path(source)))
        return
    path = paths.path(path + Path(source).name if path.endswith("/") and source != "-" else path)

    async def write(client: Client, stream: BinaryIO) -> None:
        start, size = _extent(stream)
        with session.progress(path, size) as advance:
            written = await place.store(client).write(path, stream, advance if size else unwatched)
        shell.emit(written, describe)
        if path.lower().endswith(".json") and written.type != RECORD and written.status != "queued":
            shell.note(f"It is kept as a file, which --where passes over{_why_no_record(stream, start)}.")
        if place.who is None and written.status != "unchanged":
            await session.pass_on(client, written.size)

    try:
        with _opened(source) as stream:
            session.run(lambda client: write(client, stream))
    except OSError as error:
        trouble = file_trouble(error, f"read {source}")
        if isinstance(error, FileNotFoundError):
            trouble.hint = "Give the store's path first, then a file; or pipe the content in."
        raise trouble from None


def _check_order(path: str, source: str | None) -> None:
    """`cp` and its kin take the file first, so people name it first here too, or alone."""
    if source is None:
        is_lacking = stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)  # a terminal, or nothing
    else:
        is_lacking = source != "-" and not os.path.lexists(source)
    if is_lacking and not path.startswith("/") and os.path.exists(path):  # noqa: PTH110 (never raises)
        meant = [
            "store",
            "put",
            source or f"/{Path(path).resolve().name}",
            path,
            *["-r"] * Path(path).is_dir(),
        ]
        raise BadInput(
            "The path in the store comes first, and then what to put there.",
            f"Did you mean: passepartout {shlex.join(meant)}",
        )


def _opened(source: str) -> BinaryIO:
    if source != "-":
        return Path(source).open("rb")
    if not sys.stdin.isatty():
        return sys.stdin.buffer
    shell.note("Type the content, and end it with Ctrl-D.")
    return io.BytesIO(sys.stdin.buffer.read())  # here, where Ctrl-C can end the wait


def _extent(stream: BinaryIO) -> tuple[int | None, int]:
    """Where a regular file stands, and how much of it is left. A pipe has neither."""
    if not isinstance(stream, io.BytesIO) and stat.S_ISREG((there := os.fstat(stream.fileno())).st_mode):
        return stream.tell(), there.st_size - stream.tell()
    return None, 0


def _why_no_record(stream: BinaryIO, start: int | None) -> str:
    try:
        if start is not None:
            records.parse(os.pread(stream.fileno(), records.MAX_RECORD + 1, start))
    except records.NotARecord as why:
        return f", since {why}"
    return f", since it is not JSON of at most {records.MAX_RECORD >> 20} MiB"


def describe(written: Written) -> str:
    if written.status == "queued":
        return f"Asked them to store {written.path}. The request waits until they are online."
    if written.status == "unchanged":
        return f"{written.path} is unchanged."
    if written.status == "removed":
        return f"Removed {written.path}."
    kind = "record" if written.type == RECORD else "file"
    return f"Stored {written.path}: a {kind} of {units.show_size(written.size)}."


async def _put_folder(client: Client, place: Whose, prefix: str, top: Path) -> None:
    try:
        files, skipped = gather(top, prefix, session.home().folder)
    except OSError as error:
        raise file_trouble(error, f"read {top}") from None
    with session.progress(prefix, sum(file.size for file in files)) as advance:
        written, unread, refused = await put_folder(place.store(client), files, advance)
    stored = [each for each in written if each.status == "stored"]
    size, others = sum(each.size for each in stored), [each.status for each in written]
    counts = {"unchanged": others.count("unchanged"), "waiting for them": others.count("queued")}
    said = f"Stored {amount(len(stored), size)} under {prefix}"
    report({"path": prefix, "cid": None, "files": written}, said, counts, skipped + unread + refused)
    if place.who is None and not shell.wants_json():
        _note_leftovers((await client.store.ls(prefix)).items, written, top)
    if place.who is None and stored:
        await session.pass_on(client, size)
    if refused:
        click.get_current_context().exit(BadInput.status)


def _note_leftovers(there: list[Entry], written: list[Written], top: Path) -> None:
    """A file that was deleted from a folder to stop sharing it is still in the store."""
    put = {each.path for each in written}
    if left := [entry.path for entry in there if entry.path not in put]:
        named = ", ".join(left[:3]) + f" and {len(left[3:]):,} more" * bool(left[3:])
        shell.note(f"Still in the store, though not put from {top}: {named}. `store rm PATH` removes one.")
