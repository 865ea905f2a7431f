"""Which files are notes: those under a root that end in `.org`, less editors' litter and what is excluded."""

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from operator import attrgetter
from typing import NamedTuple
from unicodedata import normalize

from node.outside.acts import inside, printable
from node.services.memex import Root, Trouble

MAX_DEPTH = 64  # folders
MAX_NAMES = 16  # by which one folder is reached

# Locks, auto-saves, hidden folders such as .git, and the copies that sync tools leave.
_LITTER = re.compile(r"^[.#]|^__MACOSX$|\.sync-conflict-\d|conflicted copy")
_BACKUPS = ("/logseq/bak", "/logseq/version-files")


def folded(text: str) -> str:
    """An exclusion holds however a name is capitalised or composed."""
    return normalize("NFC", text).casefold()


class Exclusions:
    """Those of every root. Where roots overlap, what one excludes the other does not bring back."""

    def __init__(self, roots: Sequence[Root]) -> None:
        self._globs = [(r.folder, glob, _compiled(r.folder, glob)) for r in roots for glob in r.exclude]
        self._tags = sorted((folded(tag), root.folder) for root in roots for tag in root.exclude_tags)

    def matching(self, path: str) -> list[str]:
        """The globs that match a path, or a folder above it."""
        return [
            glob
            for folder, glob, pattern in self._globs
            if inside(path, folder) and pattern.match(folded(path[len(folder.rstrip("/")) :]) + "/")
        ]

    def tags(self, path: str, real: str) -> list[str]:
        """The tags that exclude a subtree in a file with these names, folded."""
        return [tag for tag, folder in self._tags if inside(path, folder) or inside(real, folder)]


def _compiled(folder: str, glob: str) -> re.Pattern[str]:
    """A glob matches whole names at any depth, and `*` crosses folders: in doubt, it excludes."""
    glob = folded(glob).removeprefix(folded(folder) + "/").removeprefix("./").strip("/")
    forms = {glob, glob.replace("**/", "")}
    patterns = [translate(f"*/{form}/*") for form in forms] + [f".*/{re.escape(glob)}/"]
    return re.compile("|".join(patterns), re.S)


class File(NamedTuple):
    path: str
    real: str  # with every symbolic link followed
    stat: os.stat_result


class Walk:
    """One pass over the roots. A file that several links lead to is found once, or never if one is excluded."""

    def __init__(self, roots: Sequence[Root], home: str) -> None:
        self.exclusions = Exclusions(roots)
        self.files: dict[str, File] = {}
        self.troubles: list[Trouble] = []
        self.excluded: set[str] = set()  # real paths
        self.used: set[str] = set()  # globs
        self._home = home
        self._entered: dict[str, list[str]] = {}
        self._links = False
        for root in roots:
            self._enter(root.folder, os.path.realpath(root.folder), 0)
        if self._links:
            self.files = {file.path: file for file in self._distinct()}

    def excludes(self, real: str) -> bool:
        """Whether a glob matched any name of this file, or of a folder above it."""
        while real and real not in self.excluded:
            real = real.rpartition("/")[0]
        return bool(real)

    def _distinct(self) -> Iterable[File]:
        by_real: dict[str, File] = {}
        for file in sorted(self.files.values(), key=lambda file: (file.path != file.real, file.path)):
            if not self.excludes(file.real):
                by_real.setdefault(file.real, file)
        return by_real.values()

    def _enter(self, folder: str, real: str, depth: int) -> None:
        names = self._entered.setdefault(real, [])  # each is walked, as a glob may match under only one
        if real == self._home or any(inside(folder, name) for name in names):
            return
        if len(names) >= MAX_NAMES and folder != real:
            self._skip(folder, f"over {MAX_NAMES} links lead to it")
            return
        names.append(folder)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not _LITTER.search(entry.name)]
        except OSError as error:
            self._skip(folder, error.strerror or str(error))
            return
        for entry in sorted(entries, key=attrgetter("name")):
            try:
                self._visit(entry, real, depth)
            except OSError as error:
                self._skip(entry.path, error.strerror or str(error))

    def _visit(self, entry: os.DirEntry[str], folder: str, depth: int) -> None:
        path, is_folder = entry.path, entry.is_dir()
        if path.endswith(_BACKUPS) or not (is_folder or path.lower().endswith(".org")):
            return
        real = os.path.realpath(path) if entry.is_symlink() else f"{folder.rstrip('/')}/{entry.name}"
        self._links |= real != path
        if globs := self.exclusions.matching(path) or (real != path and self.exclusions.matching(real)):
            self.used.update(globs)
            self.excluded.add(real)
        elif printable(path + real) != path + real:
            self._skip(path, "its name is not UTF-8")
        elif not is_folder:
            self.files[path] = File(path, real, entry.stat())
        elif depth < MAX_DEPTH:
            self._enter(path, real, depth + 1)
        else:
            self._skip(path, f"it lies over {MAX_DEPTH} folders deep")

    def _skip(self, path: str, reason: str) -> None:
        self.troubles.append(Trouble(printable(path), None, reason))
