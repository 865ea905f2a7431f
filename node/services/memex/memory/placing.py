"""Which file a durable memory goes in, and whether its author may write there."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from pathlib import Path

from node.context import Task
from node.errors import BadInput, Denied, file_trouble
from node.services.memex.memory.mind import Mind
from node.services.memex.writing import require_write

OWNERS_FILE = "memory.org"


@contextlib.asynccontextmanager
async def turn(task: Task) -> AsyncIterator[None]:
    """One change to a principal's memory at a time, in any process, so that each is routed knowing the last."""
    while True:
        with task.node.home.try_lock(f"memory-{task.principal.name}") as got:
            if got:
                yield
                return
        await asyncio.sleep(0.02)


def private(mind: Mind) -> Path:
    try:
        mind.private.parent.mkdir(0o700, exist_ok=True)
    except OSError as error:
        raise file_trouble(error, f"make {mind.private.parent}") from None
    return mind.private


def usual(mind: Mind) -> Path:
    """The owner's memories are notes like their others. An agent's stay in the home."""
    sight = mind.witness.sight
    files = [Path(root.folder, OWNERS_FILE) for root in sight.roots if sight.is_owners]
    files = [file for file in files if sight.allows(file) and os.access(file.parent, os.W_OK)]
    return next(filter(Path.exists, files), None) or (files[0] if files else private(mind))


async def chosen(task: Task, mind: Mind, name: str) -> Path:
    if "\0" in name or not Path(name).is_absolute() or not name.lower().endswith(".org"):
        raise BadInput(
            f"{name[:200]!r} cannot hold memories.", "Give the whole path of a file that ends in .org."
        )
    path = Path(os.path.normpath(name))  # noqa: ASYNC240
    await check_writable(task, mind, path)
    return path


async def check_writable(task: Task, mind: Mind, path: Path) -> None:
    """For anyone but the owner, it is `file.write` as well as remembering, and only among notes that they see."""
    await require_write(task, mind.witness.sight, path)
    if not (mind.is_owners or await asyncio.to_thread(mind.witness.may_add_to, str(path))):
        raise Denied("Memories cannot go in that file.", "Leave out `to`, and it goes in your own memory.")
