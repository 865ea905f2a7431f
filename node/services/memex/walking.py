"""Which files are notes: those under a root that end in `.org`, less editors' litter and what is excluded."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import translate
from typing import NamedTuple
from unicodedata import normalize

from node.outside.acts import inside, printable
from node.services.memex import Root, Trouble

MAX_DEPTH = 64  # folders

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
        self._tags = [(root.folder, set(map(folded, root.exclude_tags))) for root in roots]

    def matching(self, path: str) -> list[str]:
        """The globs that match a path, or a folder above it."""
        return [
            glob
            for folder, glob, pattern in self._globs
            if inside(path, folder) and pattern.match(folded(path[len(folder.rstrip("/")) :]) + "/")
        ]

    def tags(self, *paths: str) -> set[str]:
        """The tags that exclude a subtree in a file with these names, folded."""
        return {tag for folder, tags in self._tags if any(inside(p, folder) for p in paths) for tag in tags}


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
        self.troubles: list[Trouble] = []
        self.excluded: set[str] = set()  # real paths
        self.used: set[str] = set()  # globs
        self._home = home
        self._entered: set[str] = set()
        self._links = False
        found = [
            file for root in roots for file in self._enter(root.folder, os.path.realpath(root.folder), 0)
        ]
        self.files = {file.path: file for file in (self._distinct(found) if self._links else found)}

    def _distinct(self, found: list[File]) -> Iterable[File]:
        by_real: dict[str, File] = {}
        for file in sorted(found, key=lambda file: (file.path != file.real, file.path)):
            if not any(inside(file.real, excluded) for excluded in self.excluded):
                by_real.setdefault(file.real, file)
        return by_real.values()

    def _enter(self, folder: str, real: str, depth: int) -> Iterator[File]:
        if real in self._entered or real == self._home:
            return
        self._entered.add(real)
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not _LITTER.search(entry.name)]
        except OSError as error:
            self._skip(folder, error.strerror or str(error))
            return
        for entry in sorted(entries, key=lambda entry: (entry.is_symlink(), entry.name)):
            try:
                is_folder = entry.is_dir()
                if not (is_folder or entry.name.lower().endswith(".org")):
                    continue
                target = self._resolved(entry, real)
                if self._excludes(entry.path, target):
                    continue
                if (
                    not (entry.path + target).isascii()
                    and printable(entry.path + target) != entry.path + target
                ):
                    self._skip(entry.path, "its name is not UTF-8")
                elif not is_folder:
                    yield File(entry.path, target, entry.stat())
                elif depth >= MAX_DEPTH:
                    self._skip(entry.path, f"it lies over {MAX_DEPTH} folders deep")
                elif not entry.path.endswith(_BACKUPS):
                    yield from self._enter(entry.path, target, depth + 1)
            except OSError as error:
                self._skip(entry.path, error.strerror or str(error))

    def _resolved(self, entry: os.DirEntry[str], folder: str) -> str:
        if not entry.is_symlink():
            return f"{folder.rstrip('/')}/{entry.name}"
        self._links = True
        return os.path.realpath(entry.path)

    def _excludes(self, path: str, real: str) -> bool:
        globs = self.exclusions.matching(path) or (real != path and self.exclusions.matching(real))
        if globs:
            self.used.update(globs)
            self.excluded.add(real)
        return bool(globs)

    def _skip(self, path: str, reason: str) -> None:
        self.troubles.append(Trouble(printable(path), None, reason))
