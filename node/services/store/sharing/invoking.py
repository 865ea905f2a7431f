"""What requests and transfers share: choosing the grant, signing the invocation, and waiting for the post."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar
from weakref import WeakSet

import msgspec

from identity.ucan import Invocation, Token
from node import transfers
from node.context import Context, Task
from node.errors import BadInput, Denied, Unreachable
from node.services.post import PATIENCE, Flush, RunTimers, Sync
from node.services.store.sharing import MAX_INLINE, Operation, short, wire
from node.services.store.sharing.grant import Grant, invoke
from node.services.store.sharing.ledger import Ledger
from node.services.transfer import Scrub
from node.state.directory import Party
from node.store import paths

R = TypeVar("R")

_syncing: WeakSet[object] = WeakSet()  # the nodes whose mail some waiter is fetching just now


class Choice(NamedTuple):
    grant: Grant | None
    lack: Denied | None  # why, for all we know, the owner will say no


def owner_of(ctx: Context, who: str) -> Party:
    if who.strip() == ctx.me.did:
        raise BadInput("That is your own DID.", "Leave out --from or --to.")
    party = ctx.directory.require(who)
    if not party.card:
        raise BadInput(
            f"{party.name} has no store.", "`passepartout store shared` lists those that you can use."
        )
    if party.state == "blocked":
        raise BadInput(
            f"You have blocked {party.name}.", f"Run `passepartout contacts accept {party.name}` first."
        )
    return party


def choose(ctx: Context, owner: Party, operation: Operation, path: str) -> Choice:
    """The best grant for a request. Even a poor one is shown, since it is for the owner to decide."""
    ledger, right = Ledger(ctx), wire.RIGHT[operation]

    def rank(grant: Grant) -> tuple[bool, ...]:
        inside, allowed = paths.covers(grant.scope.prefix, path), right in grant.scope.can
        is_active = ledger.state(grant) == "active"
        return inside and allowed, is_active, grant.has_begun(ctx.now), inside, len(grant.chain) == 1

    grant = max(reversed([kept.grant for kept in ledger.held(owner.did)]), key=rank, default=None)
    hint = f"`passepartout store shared` lists what you may do. Ask {owner.name} for a grant."
    if not grant or not rank(grant)[0]:
        return Choice(grant, Denied(f"You hold no grant to {right} {path} in {owner.name}'s store.", hint))
    if (state := ledger.state(grant)) != "active":
        return Choice(
            grant, Denied(f"Your grant {short(str(grant.id))} on {grant.scope.prefix} is {state}.", hint)
        )
    return Choice(grant, None)


def sign(
    ctx: Context, owner: Party, grant: Grant | None, operation: Operation, arguments: wire.Arguments
) -> Token[Invocation]:
    """It lasts for as long as its letter is retried."""
    expires, links = int(ctx.now + ctx.settings.seconds("outbox.expiry")), grant.links if grant else []
    said = msgspec.to_builtins(arguments)
    return invoke(ctx.me.signer, owner.did, links, wire.COMMAND[operation], said, ctx.random(12), expires)


async def send(task: Task, party: int) -> None:
    """Try now what `sync` would try later."""
    with contextlib.suppress(Denied, Unreachable, TimeoutError):
        if not task.node.is_online:
            async with asyncio.timeout(PATIENCE):
                await task.upkeep(RunTimers(hurry=False))
        await task.upkeep(Flush(party, patience=PATIENCE))


async def wait(task: Task, found: Callable[[Context], R | None], timeout: float) -> R | None:
    """Like `Task.until`, but however many wait side by side, one at a time fetches the mail."""
    node, clock, pause = task.node, asyncio.get_running_loop().time, 0.02
    deadline = clock() + timeout
    while True:
        changed = node.next_change()
        if (result := await task.transact(found)) is not None or clock() >= deadline:
            return result
        if node.is_online or node in _syncing:
            await asyncio.wait([changed], timeout=min(0.25, deadline - clock()))
            continue
        _syncing.add(node)
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await asyncio.sleep(pause)
                    synced = await task.upkeep(Sync(hurry=False, patience=PATIENCE))
                    pause = 0.02 if synced.received else min(pause * 1.5, 2)
        finally:
            _syncing.discard(node)


def release(ctx: Context, holder: bytes) -> None:
    """Let go of a file that was on its way, and have its space given back."""
    transfers.stop(ctx, holder)
    if ctx.chunks.progress(holder).have > MAX_INLINE:
        ctx.timers.set(Scrub())
    ctx.chunks.release(holder)


def silence(ctx: Context, owner: Party) -> Unreachable:
    if obstacle := ctx.outbox.obstacles().get(owner.id):
        hint = "It stays in your outbox: run the same command again later."
        return Unreachable(f"The request to {owner.name} could not be sent. {obstacle}", hint)
    hint = f"The request waits at their relay. Run the same command again once {owner.name} has been online."
    return Unreachable(f"{owner.name} did not answer in time.", hint, code="timeout")
