"""Finding the documents of DIDs that do not describe themselves."""

from collections.abc import Callable
from typing import TypeVar

from identity.did import Unresolved
from node.context import Task

R = TypeVar("R")

MAX_LOOKUPS = 4  # for one message


async def resolving(task: Task, work: Callable[[], R]) -> R:
    """Run `work`, and whenever it stops for want of a DID's document, get that and run it again."""
    for _ in range(MAX_LOOKUPS):
        try:
            return work()
        except Unresolved as missing:
            if not await _look_up(task, missing.did):
                raise
    return work()


async def _look_up(task: Task, did: str) -> bool:
    party = await task.transact(lambda ctx: ctx.directory.get(did))
    if party and party.did.startswith(f"{did}:"):  # the short form of a did:peer:4 that we hold in full
        task.node.keys.resolver.resolve(party.did)
        return True
    return False
