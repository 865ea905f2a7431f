"""The two folders of a sweep. Each input's output has the same name, in the other folder.

Names are always the user's own: no provider chooses one.
"""

import os
from pathlib import Path, PurePosixPath

from dag import files
from node.errors import BadInput, file_trouble
from node.store.folders import Skipped

_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}


def gather(inputs: Path, out: Path, most: int) -> tuple[dict[str, Path], list[Skipped]]:
    """The files under `inputs` by their names there, in order, and what is left out.

    A hidden file or an editor's backup would cost as much to run as any other, so it is left out. A link to
    a file counts, and one to a folder does not. `out` may lie inside.
    """
    found: dict[str, Path] = {}
    skipped: list[Skipped] = []
    try:
        if (outputs := out.resolve()) == inputs.resolve():
            raise BadInput("The outputs would take the place of the inputs.", "Give --out another folder.")
        waiting = [inputs]
        while waiting:
            for file in waiting.pop().iterdir():
                name = file.relative_to(inputs).as_posix()
                if reason := _unfit(file):
                    skipped.append(Skipped(printable(name), reason))
                elif file.is_file():
                    found[name] = file
                elif file.resolve() != outputs:
                    waiting.append(file)
                if len(found) > most:
                    raise BadInput(
                        f"{inputs} holds more than {most:,} files.", "Split it into several sweeps."
                    )
        sources = {file.resolve() for file in found.values()}
        if clash := next((name for name in found if outputs / name in sources), None):
            raise BadInput(f"{out / clash} is one of the inputs.", "Give --out another folder.")
    except OSError as error:
        raise file_trouble(error, f"read {error.filename or inputs}") from None
    except RuntimeError:  # how Python before 3.13 reports a loop of links
        raise BadInput(f"{inputs} or {out} is a loop of links.", "Check the paths.") from None
    if not found:
        raise BadInput(f"There is no input in {inputs}.", "Put one file there for each run of the job.")
    return dict(sorted(found.items())), sorted(skipped)


def _unfit(file: Path) -> str | None:
    name = file.name
    if name.startswith((".", "~$")) or name.lower() in _LITTER:
        return "it is a hidden or a system file"
    if name.endswith("~") or name[0] == name[-1] == "#":
        return "it is an editor's backup"
    if printable(name) != name:
        return "its name is not UTF-8"
    if file.is_dir():
        return "it is a link to a folder" if file.is_symlink() else None
    return None if file.is_file() else "it is not a regular file"


def printable(name: str) -> str:
    """A file's name as text, whatever its bytes."""
    return os.fsencode(name).decode(errors="replace")


def make_room(file: Path, *sources: Path) -> str:
    """As `make_ready`, for one output."""
    if os.path.isdir(file):  # noqa: PTH112 (never raises)
        raise BadInput(f"{file} is a folder.", "Name a file for the output.")
    if os.path.exists(file) and not file.is_file():  # noqa: PTH110 (a pipe or a device)
        return str(file.absolute())
    if any(os.path.realpath(file) == os.path.realpath(source) for source in sources):
        raise BadInput(
            f"The output would take the place of {file}, which the job needs.", "Choose another name."
        )
    return str(Path(make_ready(file.parent), file.name))


def make_ready(out: Path) -> str:
    """Find out, before anything is paid for, that the outputs can be written. Gives the folder's full path."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with files.drafted(out):
            return str(out.resolve())
    except OSError as error:
        raise file_trouble(error, f"write into {out}") from None


def place_of(out: Path, name: str) -> Path:
    """A sweep made by another program may have any names, so they are checked here."""
    path = PurePosixPath(name)
    if path.is_absolute() or not path.parts or ".." in path.parts or "\0" in name:
        raise BadInput(f"{name!r} cannot name a file in {out}.", "Name inputs by relative paths.")
    return out / path


def is_there(out: Path, name: str) -> bool:
    return os.path.lexists(place_of(out, name))


def write(file: Path, output: bytes) -> None:
    """Whole or not at all. One that is already right keeps its time."""
    try:
        if not (file.is_file() and file.stat().st_size == len(output) and file.read_bytes() == output):
            file.parent.mkdir(parents=True, exist_ok=True)
            files.replace(file, output)
    except OSError as error:
        raise file_trouble(error, f"write {file}") from None
