"""Writing memory. A durable write is routed against the memories that its author may see, and no others."""

import asyncio
import contextlib
import uuid
from pathlib import Path

from msgspec.structs import replace

from node import org
from node.context import Task
from node.errors import BadInput
from node.lisp import procedures
from node.services.memex.memory import (
    Change,
    JudgeMemory,
    Memory,
    Procedure,
    Remember,
    Remembered,
    Teach,
    history,
    placing,
)
from node.services.memex.memory.grounds import Ground
from node.services.memex.memory.mind import Mind, Placed
from node.services.memex.memory.routing import Routing, guess_kind, is_credible, nearest, route
from node.services.memex.memory.shelf import Relation, Shelf
from node.services.memex.memory.working import WorkingMemory

SHOWN = 8  # old memories that the model compares a new one with


async def remember(task: Task, action: Remember) -> Remembered:
    text = _cleaned(action.text)
    if action.to and (action.working or action.sources):
        hint = "Leave out the file: these are kept in the home, where they can lapse or be withheld."
        raise BadInput("A working memory, or one with sources, cannot go in a file of notes.", hint)
    async with placing.turn(task):
        mind = await Mind.of(task)
        grounds = await asyncio.to_thread(mind.witness.ground, action.sources)
        memory = Memory(_new_id(task), text, action.kind or guess_kind(text), "durable", mind.who)
        await _consolidate(task, mind)
        if action.working:
            return await _hold(task, mind, memory, grounds, action)
        if action.to:
            path = await placing.chosen(task, mind, action.to)
        else:
            path = placing.private(mind) if grounds else placing.usual(mind)
        return await _shelve(task, mind, path, memory, grounds, action)


async def teach(task: Task, action: Teach) -> Remembered:
    """Procedures are told apart by name, so teaching one again replaces it."""
    template = _cleaned(action.template)
    procedures.check(action.name, template)
    async with placing.turn(task):
        mind = await Mind.of(task)
        grounds = await asyncio.to_thread(mind.witness.ground, action.sources)
        purpose, procedure = " ".join(_cleaned(action.purpose).split()), Procedure(action.name, template)
        memory = Memory(_new_id(task), purpose, "procedure", "durable", mind.who, procedure=procedure)
        shelf = await asyncio.to_thread(mind.shelf, placing.private(mind))
        for old in await asyncio.to_thread(mind.on, shelf):
            if old.memory.procedure and old.memory.procedure.name == action.name:
                is_same = (old.memory.text, old.memory.procedure) == (purpose, procedure)
                routed = Remembered("IGNORE" if is_same else "UPDATE", memory)
                return await _write(task, shelf, routed, old, grounds)
        return await _write(task, shelf, Remembered("NEW", memory), None, grounds)


async def _hold(
    task: Task, mind: Mind, memory: Memory, grounds: list[Ground], action: Remember
) -> Remembered:
    """To be told something again is to use it."""
    held = [each.memory for each in await asyncio.to_thread(mind.working) if not each.is_ripe]
    routing = route(memory.text, memory.kind, [each.text for each in held])
    if routing.route == "IGNORE" and routing.other is not None:
        known = held[routing.other]
        await task.transact(lambda ctx: WorkingMemory(ctx).use([known.id]))
        return Remembered("IGNORE", known)
    kind = action.kind or guess_kind(memory.text)
    added = await task.transact(lambda ctx: WorkingMemory(ctx).add(memory.id, memory.text, kind, grounds))
    return Remembered("NEW", added)


async def _consolidate(task: Task, mind: Mind) -> None:
    """Make durable what has been used often. It happens at a write, so that someone who may only read never writes."""
    for memory, kind, grounds, is_ripe in await asyncio.to_thread(mind.working):
        if is_ripe:
            with contextlib.suppress(BadInput):  # the file is locked or full: it stays ripe
                action = Remember(memory.text, kind=kind, use_model=False)
                await _shelve(
                    task, mind, placing.private(mind), replace(memory, stage="durable"), grounds, action
                )
                await task.transact(lambda ctx: WorkingMemory(ctx).drop(memory.id))  # noqa: B023


async def _shelve(
    task: Task, mind: Mind, path: Path, memory: Memory, grounds: list[Ground], action: Remember
) -> Remembered:
    shelf = await asyncio.to_thread(mind.shelf, path)
    is_excluded = not shelf.is_private and not mind.witness.sight.allows(path, shelf.document.top.all_tags)

    def compare() -> tuple[list[Placed], Routing]:
        """Only the owner gets as far as an excluded file. A file of notes links to nothing outside itself."""
        near = [Placed(shelf, each) for each in shelf.memories] if is_excluded else mind.on(shelf)
        near = [*(mind.among_notes() if shelf.is_private else ()), *near]
        old = [each for each in near if not each.memory.procedure]
        return old, route(memory.text, memory.kind, [each.memory.text for each in old])

    old, routing = await asyncio.to_thread(compare)
    routed = Remembered(routing.route, memory)
    other = None if routing.other is None else old[routing.other]
    if old and routing.route != "IGNORE" and action.use_model and not is_excluded:
        shown = await asyncio.to_thread(_likeliest, memory.text, old)
        said = await task.upkeep(JudgeMemory(memory.text, [each.memory.text for each in shown]))
        named = shown[said.other] if said and said.other is not None else None
        if said and is_credible(said.route, routing.route, memory.text, named.memory.text if named else ""):
            routed = Remembered(said.route, replace(memory, kind=action.kind or said.kind), by_model=True)
            other = named
    if routed.route == "UPDATE" and other and not _may_replace(mind, shelf, other):
        routed.route = "CONFLICT"
    return await _write(task, shelf, routed, other, grounds)


def _likeliest(text: str, old: list[Placed]) -> list[Placed]:
    """Those that share most words, and then the newest: the model can see a likeness that words do not show."""
    near = [place for place, _ in nearest(text, [each.memory.text for each in old])][: SHOWN - 2]
    return [old[place] for place in dict.fromkeys([*near, *reversed(range(len(old)))])][:SHOWN]


def _may_replace(mind: Mind, shelf: Shelf, other: Placed) -> bool:
    return other.shelf is shelf and (other.memory.by == mind.who or mind.is_owners)


async def _write(
    task: Task, shelf: Shelf, routed: Remembered, other: Placed | None, grounds: list[Ground]
) -> Remembered:
    memory, now = routed.memory, task.node.world.clock()
    known = other and replace(other.memory, related=[], conflicts=[])  # it may link to what is out of sight
    change = Change(routed.route, memory.id, _whole(memory), str(shelf.path), by_model=routed.by_model)
    splices: list[org.Splice] = []
    if not (other and known):
        splices = shelf.add(memory, grounds, now)
    elif routed.route == "IGNORE":
        memory, change.id = known, known.id
    elif routed.route == "UPDATE":
        memory = replace(memory, id=known.id, line=known.line)
        splices = shelf.replace(other.shelved, memory, grounds, now)
        change.id, change.before, routed.other = known.id, _whole(known), known
    else:
        relation: Relation = "CONFLICTS" if routed.route == "CONFLICT" else "RELATED"
        memory = replace(memory, **{relation.lower(): [known.id]})
        splices = shelf.relate(other.shelved, relation, memory.id) if other.shelf is shelf else []
        splices += shelf.add(memory, grounds, now)
        change.other, routed.other = known.id, known
    if splices:
        await asyncio.to_thread(shelf.write, splices)
    await task.transact(lambda ctx: history.append(ctx, task.principal.name, change))
    if splices and not shelf.is_private:
        written = await asyncio.to_thread(lambda: org.scan(org.apply(shelf.document.data, splices)))
        entry = written.by_id(memory.id)
        memory = replace(memory, file=str(shelf.path), line=entry.line if entry else None)
    return replace(routed, memory=memory)


def _whole(memory: Memory) -> str:
    return f"{memory.text}\n{memory.procedure.template}" if memory.procedure else memory.text


def _cleaned(text: str) -> str:
    """As it will be read back from a file."""
    if not (cleaned := org.unquote(org.quote_body(text)).strip()):
        raise BadInput("There is nothing to remember.", "Give some text.")
    return cleaned


def _new_id(task: Task) -> str:
    return str(uuid.UUID(bytes=task.node.world.random(16), version=4))
