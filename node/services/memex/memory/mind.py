"""All that one principal may remember at this moment. Whatever shows or compares memories gets them here."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from node.context import Task
from node.services.memex.looking import View, look
from node.services.memex.memory import Memory, Recall
from node.services.memex.memory.grounds import Ground, Witness
from node.services.memex.memory.shelf import MARK, Shelf, Shelved, private_file
from node.services.memex.memory.working import Held, WorkingMemory
from node.services.memex.sight import sight


class Placed(NamedTuple):
    shelf: Shelf
    shelved: Shelved

    @property
    def memory(self) -> Memory:
        return self.shelved.memory


class Mind:
    """Its methods that are not async read files, so use them in a thread."""

    def __init__(self, task: Task, witness: Witness, held: list[Held], shared: set[str] | None) -> None:
        self.who = task.principal.name
        self.witness = witness
        self.is_owners = witness.sight.is_owners
        self.private = private_file(task.node.home, self.who)
        self._held = held
        self._shared = shared

    @classmethod
    async def of(cls, task: Task, *, recalling: bool = False) -> "Mind":
        """Someone who may write memories, but not recall them, has only their own in mind."""
        witness = Witness(await sight(task))
        held = await task.transact(lambda ctx: WorkingMemory(ctx).all())
        may = recalling or witness.sight.is_owners or await task.transact(lambda ctx: ctx.permits(Recall()))
        return cls(task, witness, held, await look(task, _files_with_memories) if may else None)

    async def everything(self) -> list[Memory]:
        """Durable memories and then working ones, each the oldest first, and with no link to one out of sight."""
        found = await asyncio.to_thread(
            lambda: [each.memory for each in self.durable()] + [each.memory for each in self.working()]
        )
        known = {memory.id for memory in found}.__contains__
        return [
            replace(each, related=[*filter(known, each.related)], conflicts=[*filter(known, each.conflicts)])
            for each in found
        ]

    def working(self) -> list[Held]:
        return [
            held._replace(memory=memory)
            for held in self._held
            if (memory := self._grounded(held.memory, held.grounds))
        ]

    def durable(self) -> list[Placed]:
        return [*self.among_notes(), *self.on(self.shelf(self.private))]

    def among_notes(self) -> list[Placed]:
        return [each for file in sorted(self._shared or ()) for each in self.on(self.shelf(Path(file)))]

    def shelf(self, path: Path) -> Shelf:
        return Shelf(path, is_private=path == self.private)

    def on(self, shelf: Shelf) -> list[Placed]:
        return [
            Placed(shelf, each._replace(memory=memory))
            for each in shelf.memories
            if self._may_read(shelf, each) and (memory := self._grounded(each.memory, each.grounds))
        ]

    def _may_read(self, shelf: Shelf, shelved: Shelved) -> bool:
        is_own = shelved.memory.by == self.who
        if shelf.is_private:
            return is_own  # on some disks, two agents' names can be one file's
        return (is_own or self._shared is not None) and self.witness.sees(str(shelf.path), shelved.entry)

    def _grounded(self, memory: Memory, grounds: list[Ground]) -> Memory | None:
        sources = self.witness.sources(grounds)
        return None if sources is None else replace(memory, sources=sources)


def _files_with_memories(view: View) -> set[str]:
    query = "SELECT DISTINCT path FROM properties JOIN seen ON seen.id = properties.entry WHERE name = ?"
    return {path for (path,) in view.db.execute(query, (MARK,))}
