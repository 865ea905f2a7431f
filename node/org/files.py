"""Org files on disk, which their owner may be editing at this moment."""

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from dag import files
from node.errors import BadInput, file_trouble
from node.org.coding import normalize
from node.org.document import Document
from node.org.scanning import scan
from node.org.splices import Splice, apply

MAX_SIZE = 64 * 2**20


def read(path: Path, *, missing_ok: bool = False) -> Document:
    """Scan a file. With `missing_ok`, one that does not exist is empty."""
    try:
        return scan(_contents(path, missing_ok))
    except OSError as error:
        raise file_trouble(error, f"read {path}") from None


def rewrite(path: Path, expected: bytes, splices: Iterable[Splice]) -> None:
    """Make all the splices or none, if the file still holds `expected`. An absent file holds nothing.

    Raises `BadInput` with the code `locked` while Emacs has unsaved changes to it, and `changed` if it has changed.
    """
    target = Path(os.path.realpath(path))  # a symbolic link stays one
    try:
        with _turn(target.parent):
            source = _contents(target, missing_ok=True)
            if normalize(source)[0] != normalize(expected)[0]:
                raise _changed(path)
            with files.drafted(target.parent, 0o600) as (draft, file):
                _take_after(target, file.fileno())
                file.write(apply(source, splices))
                files.flush(file)
                _check_unlocked(path, target)  # last of all, as flushing is slow and an editor takes no turn
                if _contents(target, missing_ok=True) != source:
                    raise _changed(path)
                draft.replace(target)
    except OSError as error:
        raise file_trouble(error, f"write {path}") from None


def _contents(path: Path, missing_ok: bool) -> bytes:
    try:
        status = path.stat()
    except FileNotFoundError:
        if missing_ok:
            return b""
        raise
    if not stat.S_ISREG(status.st_mode):
        raise BadInput(f"{path} is not an ordinary file.", "Name an Org file.")
    if status.st_size > MAX_SIZE:
        raise BadInput(f"{path} is larger than {MAX_SIZE // 2**20} MiB.", "Split it into smaller files.")
    return path.read_bytes()


@contextlib.contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Keep our own writers apart. The folder is locked, since each write replaces the file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # some network file systems have no such lock
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _take_after(target: Path, draft: int) -> None:
    """Give the draft the mode and owner of the file. A new file stays private."""
    if not target.exists():
        return
    status = target.stat()
    if not (status.st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "it is read-only")
    with contextlib.suppress(PermissionError):
        os.fchown(draft, status.st_uid, status.st_gid)
    os.fchmod(draft, stat.S_IMODE(status.st_mode))


def _check_unlocked(*names: Path) -> None:
    for name in names:
        if os.path.lexists(lock := name.with_name(f".#{name.name}")):
            hint = f"Save it there and try again. If Emacs has crashed, delete {lock}."
            raise BadInput(f"Emacs has unsaved changes to {name}.", hint, code="locked")


def _changed(path: Path) -> BadInput:
    return BadInput(f"{path} changed meanwhile, so nothing was written.", "Try again.", code="changed")
