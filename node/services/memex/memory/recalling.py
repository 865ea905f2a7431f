"""Finding memories by their words."""

import asyncio
import math
from collections import Counter

from node.context import Principal, Task
from node.services.memex.memory import InspectMemory, Memory, Recall
from node.services.memex.memory.mind import Mind
from node.services.memex.memory.routing import terms
from node.services.memex.memory.shelf import Shelf, private_file
from node.services.memex.memory.working import WorkingMemory


async def recall(task: Task, action: Recall) -> list[Memory]:
    known = await (await Mind.of(task, recalling=True)).everything()
    newest = [memory for memory in reversed(known) if action.kind in (None, memory.kind)]
    if not action.query.strip():
        return newest[: action.limit]
    found = (await asyncio.to_thread(_ranked, action.query, newest))[: action.limit]
    await task.transact(lambda ctx: WorkingMemory(ctx).use(memory.id for memory in reversed(found)))
    return found


async def inspect(task: Task, action: InspectMemory) -> list[Memory]:
    who = Principal.agent(action.agent).name
    held = await task.transact(lambda ctx: WorkingMemory(ctx, who).all())
    shelf = await asyncio.to_thread(Shelf, private_file(task.node.home, who), is_private=True)
    return ([each.memory for each in shelf.memories] + [each.memory for each in held])[::-1]


def _ranked(query: str, memories: list[Memory]) -> list[Memory]:
    """By the rarity of the words shared. What contradicts a memory comes straight after it, so it is not missed."""
    wanted = terms(query)
    shared = [wanted & terms(f"{m.text} {m.procedure.name if m.procedure else ''}") for m in memories]
    counts = Counter(word for words in shared for word in words)
    scores = [sum(math.log(1 + len(memories) / counts[word]) for word in sorted(words)) for words in shared]
    by_id = {memory.id: memory for memory in memories}
    best = (
        memory
        for score, memory in sorted(zip(scores, memories, strict=True), key=lambda each: -each[0])
        if score
    )
    ids = dict.fromkeys(key for memory in best for key in (memory.id, *memory.conflicts))
    return [by_id[key] for key in ids if key in by_id]
