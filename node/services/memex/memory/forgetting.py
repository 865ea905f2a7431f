"""Taking away one memory, or all that the home holds of someone's."""

import asyncio

from node.context import OWNER, Context, Principal, Task
from node.errors import NotFound, file_trouble
from node.services.memex.memory import Change, Erased, Forget, Memory, ResetMemory, history
from node.services.memex.memory.mind import Mind, Placed
from node.services.memex.memory.placing import check_writable, turn
from node.services.memex.memory.shelf import Shelf, private_file
from node.services.memex.memory.working import Held, WorkingMemory


async def forget(task: Task, action: Forget) -> Memory:
    """The owner may forget anyone's. To anyone else, what is not theirs is not there."""
    async with turn(task):
        mind = await Mind.of(task)
        held = await task.transact(_held_by_all) if mind.is_owners else await asyncio.to_thread(mind.working)
        if memory := next((each.memory for each in held if each.memory.id == action.id), None):
            await task.transact(lambda ctx: WorkingMemory(ctx, memory.by).drop(memory.id))
            return memory
        shelf, shelved = await asyncio.to_thread(_find, mind, action.id)
        if not shelf.is_private:
            await check_writable(task, mind, shelf.path)
        await asyncio.to_thread(shelf.write, shelf.remove(shelved))
        change = Change("FORGET", action.id, file=str(shelf.path))
        await task.transact(lambda ctx: history.append(ctx, mind.who, change))
        return shelved.memory


async def reset(task: Task, action: ResetMemory) -> Erased:
    who = (Principal.agent(action.agent) if action.agent is not None else OWNER).name
    path = private_file(task.node.home, who)

    def clear(ctx: Context) -> Erased:
        erased = history.erase(ctx, who) if action.history else 0
        history.append(ctx, who, Change("RESET"))
        return Erased(WorkingMemory(ctx, who).clear(), len(shelf.memories), erased)

    async with turn(task):
        shelf = await asyncio.to_thread(Shelf, path, is_private=True)
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise file_trouble(error, f"erase {path}") from None
        erased = await task.transact(clear)
    await task.node.scrub()
    return erased


def _held_by_all(ctx: Context) -> list[Held]:
    holders = ctx.db.execute("SELECT DISTINCT who FROM memory_working").fetchall()
    return [held for (who,) in holders for held in WorkingMemory(ctx, who).all()]


def _find(mind: Mind, key: str) -> Placed:
    places = mind.durable()
    for path in sorted(mind.private.parent.glob("*.org")) if mind.is_owners else ():
        shelf = Shelf(path, is_private=True)
        places += (Placed(shelf, each) for each in shelf.memories)
    for place in places:
        if place.memory.id == key and (mind.is_owners or place.memory.by == mind.who):
            return place
    raise NotFound(f"You have no memory {key[:80]!r}.", "`passepartout memex memory list` shows the IDs.")
