"""Between a store's paths and the files of a folder.

Going out, names may be a peer's, so:

- every folder is opened from the one above it, and no symbolic link below the top is followed or replaced;
- no file takes the place of another from the same run, whatever the disk treats as one name. The later one gets
  a number, as `name (2).txt`, and so does a file whose name a folder has;
- names are given in the order of the paths, so a second run gives the same ones.

Coming in, only regular files are read, and no symbolic link below the top is followed.
"""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path, PurePath
from typing import NamedTuple

from node.errors import BadInput
from node.store import paths

PART = ".passepartout-part"  # ends the name of an unfinished download

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


class Skipped(NamedTuple):
    name: str
    reason: str


class Found(NamedTuple):
    file: Path
    path: str
    size: int


class InTheWay(Exception):
    """Its text says what stands where a file or a folder should go."""


def part_name(name: str) -> str:
    """Where a file lies until it is whole. In a tree, give its whole path: a disk may fold two folders into one."""
    return f".{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}{PART}"


class Destination:
    """A folder that is being filled. Enter every subfolder once before the first file is named."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._filled: set[tuple[int, int]] = set()

    @contextlib.contextmanager
    def inside(self, names: Sequence[str]) -> Iterator[int]:
        """The descriptor of a subfolder, which is made if need be."""
        folder = os.open(self._top, _FOLDER)
        try:
            for name in names:
                folder, above = _enter(folder, name), folder
                os.close(above)
            yield folder
        finally:
            os.close(folder)

    def name_for(self, folder: int, wanted: str) -> str:
        for name in (_numbered(wanted, number) for number in count(1)):
            try:
                there = os.lstat(name, dir_fd=folder)
            except FileNotFoundError:
                break
            if not stat.S_ISDIR(there.st_mode):
                if not stat.S_ISREG(there.st_mode):
                    raise InTheWay(f"{name} is {_kind(there.st_mode)}")
                if (there.st_dev, there.st_ino) not in self._filled:
                    break
        return name

    def filled(self, folder: int, name: str) -> None:
        there = os.lstat(name, dir_fd=folder)
        self._filled.add((there.st_dev, there.st_ino))


def _enter(folder: int, name: str) -> int:
    name = _numbered(name, 1)
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, 0o700, dir_fd=folder)
    if not stat.S_ISDIR(mode := os.lstat(name, dir_fd=folder).st_mode):
        raise InTheWay(f"{name} is {_kind(mode)}, not a folder")
    return os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)


def _numbered(name: str, number: int) -> str:
    if PART in name.casefold():  # it must not pass for another file's unfinished download
        name = name.casefold().replace(PART, PART.replace("-", "_"))
    if number == 1:
        return name
    suffix = PurePath(name).suffix if len(PurePath(name).suffix.encode()) <= 16 else ""
    ending = f" ({number}){suffix}"
    stem = name.removesuffix(suffix).encode()[: paths.MAX_SEGMENT - len(ending.encode())]
    return stem.decode(errors="ignore") + ending


def gather(top: Path, prefix: str, avoid: Path) -> tuple[list[Found], list[Skipped]]:
    """The files under a folder, with the paths that they would have under a prefix. `avoid` is the home."""
    found: dict[str, Found] = {}
    skipped: list[Skipped] = []
    waiting = [(top, prefix.removesuffix("/"))]
    while waiting:
        folder, above = waiting.pop()
        try:
            if folder.samefile(avoid):
                skipped.append(Skipped(str(folder), "it is this node's home"))
                continue
            files = sorted(folder.iterdir())
        except OSError as error:
            if folder == top:
                raise
            skipped.append(Skipped(str(folder), f"it cannot be read ({error.strerror})"))
            continue
        for file in files:
            try:
                there, path = file.lstat(), paths.path(f"{above}/{file.name}")
                if stat.S_ISDIR(there.st_mode):
                    waiting.append((file, path))
                elif not stat.S_ISREG(there.st_mode):
                    skipped.append(Skipped(str(file), f"it is {_kind(there.st_mode)}"))
                elif file.name.endswith(PART):
                    skipped.append(Skipped(str(file), "it is an unfinished download"))
                elif found.setdefault(path, Found(file, path, there.st_size)).file != file:
                    skipped.append(Skipped(str(file), "another file's name differs only in its Unicode form"))
            except OSError as error:
                skipped.append(Skipped(str(file), f"it cannot be read ({error.strerror})"))
            except BadInput as error:
                why = error.message.rpartition(": ")[2].removesuffix(".")
                skipped.append(Skipped(str(file), f"its name makes no store path: {why}"))
    return [found[path] for path in sorted(found)], skipped


def _kind(mode: int) -> str:
    kinds = {
        stat.S_IFLNK: "a symbolic link",
        stat.S_IFSOCK: "a socket",
        stat.S_IFIFO: "a pipe",
        stat.S_IFREG: "a file",
    }
    return kinds.get(stat.S_IFMT(mode), "a device")
