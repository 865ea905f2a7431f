"""The memex from Python: `client.memex`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from node.errors import BadInput
from node.services import memex
from node.services.memex import meaning

if TYPE_CHECKING:
    from node.client import Client


class Memex:
    """An agent's client is shown only the notes that the gate lets it see."""

    def __init__(self, client: "Client") -> None:
        self._call = client.call

    async def add(
        self, folder: Path | str, *, exclude: Sequence[str] = (), exclude_tags: Sequence[str] = ()
    ) -> memex.Added:
        """Index a folder. If it is there already, these exclusions join those that it has."""
        within = f"{Path(folder)}/"  # as a shell completes it: org/journal, for the folder org
        globs = tuple(glob.removeprefix("./").removeprefix(within) or "*" for glob in _several(exclude))
        return await self._call(memex.AddRoot(_whole(folder), globs, _several(exclude_tags)))

    async def remove(self, folder: Path | str) -> memex.Root:
        return await self._call(memex.RemoveRoot(_whole(folder)))

    async def folders(self) -> list[memex.Root]:
        return await self._call(memex.ListRoots())

    async def index(self, *, rebuild: bool = False) -> memex.Indexed:
        """Every query catches up by itself. This also reports the files that gave trouble."""
        return await self._call(memex.Reindex(rebuild))

    async def embed(self, model: str | None = None, *, limit: int | None = None) -> meaning.Embedded:
        """Choose a model for search by meaning (minilm, a folder's whole path, server:NAME or off), or catch up."""
        return await self._call(meaning.Embed(model, limit))

    async def search(self, query: str, *, limit: int = 10) -> list[memex.Hit]:
        return await self._call(memex.Search(query, limit))

    async def context(self, query: str, *, tokens: int = 3_000) -> memex.Excerpt:
        """The best matches under their ancestors, as Org text."""
        return await self._call(memex.Retrieve(query, tokens))

    async def read(self, note: str, *, tokens: int = 3_000) -> memex.Excerpt:
        """A subtree, by its ID, its file's whole path, or PATH:LINE."""
        return await self._call(memex.ReadNote(note, tokens))

    async def backlinks(self, note: str, *, limit: int = 1_000) -> list[memex.Note]:
        """The notes that link to an ID."""
        return await self._call(memex.Backlinks(note, limit))


def _whole(folder: Path | str) -> str:
    """`serve` has another working folder."""
    if not folder:
        raise BadInput("The folder's name is empty.", "Give the folder that holds your .org files.")
    return str(Path(os.path.expanduser(folder)).absolute())  # noqa: PTH111 (pathlib raises for an unknown user)


def _several(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
