"""`store put` and `store get`, and what every command of the store shares."""

import asyncio
import contextlib
import io
import os
import shlex
import stat
import sys
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import click
import msgspec

from node import memory, units
from node.cli import session, shell
from node.client import Client
from node.errors import BadInput, NotFound, file_trouble
from node.services.store import RECORD, Entry, Written
from node.store import paths, records
from node.store.client import AnyStore, Queued, unwatched
from node.store.download import Saved, pieces, save
from node.store.files import put_folder, save_folder
from node.store.folders import Skipped, gather

T = TypeVar("T")

SILENCE = 4.0  # seconds for which a person is left to wonder why nothing happens


class Whose(NamedTuple):
    """Which store a command is about."""

    who: str | None
    timeout: float | None
    queue: bool

    def store(self, client: Client) -> AnyStore:
        if self.who is None:
            return client.store
        from node.store.peer import PeerStore

        return PeerStore(client, self.who, timeout=self.timeout, queue=self.queue)

    async def answer(self, asked: Awaitable[T]) -> T:
        """Wait for a command's first answer, and say why if it is slow to come."""
        if self.who is None or self.queue or shell.wants_json():
            return await asked
        why = f"Waiting for {self.who}, whose node must be online to answer. With --queue you need not wait."
        with contextlib.ExitStack() as stack:
            stack.callback(asyncio.get_running_loop().call_later(SILENCE, shell.note, why).cancel)
            return await asked


def whose(*flags: str) -> Callable[[session.F], session.F]:
    """Add the options that make a `Whose`."""

    def add(command: session.F) -> session.F:
        who = click.option(*flags, "who", metavar="WHO", help="Use that person's store, under their grant.")
        timeout = click.option("--timeout", type=session.Seconds(), help="How long to wait for their answer.")
        queue = click.option("--queue", is_flag=True, help="If they are away, leave the request waiting.")
        return who(timeout(queue(command)))

    return add


@contextlib.contextmanager
def queueing(path: str) -> Iterator[None]:
    """A read that was left waiting, as asked, is no failure."""
    try:
        yield
    except Queued as queued:
        if shell.wants_json():
            shell.emit({"path": path, "status": "queued"}, str)
        else:
            shell.note(f"{queued.message} {queued.hint}")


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
    memory.reuse_buffers()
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
    said = f"Stored {_amount(len(stored), size)} under {prefix}"
    _report({"path": prefix, "cid": None, "files": written}, said, counts, skipped + unread + refused)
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


def _amount(files: int, size: int) -> str:
    return f"{units.counted(files, 'file')} ({units.show_size(size)})" if files else "nothing new"


def _report(result: dict[str, Any], said: str, counts: dict[str, int], skipped: list[Skipped]) -> None:
    shown = [Skipped(shell.plain(name), shell.plain(reason)) for name, reason in skipped]
    for name, reason in shown:
        shell.note(shell.one_line(f"Skipped {name}: {reason}."))
    rest = "".join(
        f"; {count:,} {what}" for what, count in {**counts, "skipped": len(shown)}.items() if count
    )
    shell.emit({**result, "skipped": [each._asdict() for each in shown]}, lambda _: f"{said}{rest}.")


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
        said = f"Saved {_amount(len(fetched), sum(fetched))} in {top}"
        counts = {"up to date": len(outcome.saved) - len(fetched), "waiting for them": outcome.queued}
        files = sorted(map(_as_json, outcome.saved), key=lambda each: str(each["path"]))
        _report({"path": path, "files": files, "queued": outcome.queued}, said, counts, outcome.skipped)
        if outcome.queued and not shell.wants_json():
            shell.note(f"Run the same command again once {place.who} has been online.")
        if outcome.skipped:
            click.get_current_context().exit(NotFound.status)

    memory.reuse_buffers()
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
