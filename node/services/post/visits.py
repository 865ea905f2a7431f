"""Talking to one of our own relays, and making sure first that it knows us."""

import hashlib
from collections.abc import Awaitable, Callable
from typing import TypeVar

from dag.errors import Invalid
from node.context import Context, Task
from node.errors import Denied, NotFound, Unreachable
from node.lookup import resolving
from node.state.relays import Relay
from node.units import HOUR
from relay import client
from relay.client import Mediator

R = TypeVar("R")

REGISTER_EVERY = HOUR  # a relay that was restored from a backup may have forgotten an address

# All the ways in which a visit fails through no fault of ours.
FAILURES = (client.Unreachable, client.Refused, Denied, Unreachable, Invalid)


async def mediator(task: Task, relay: Relay) -> Mediator:
    packer, account = await task.transact(lambda ctx: (ctx.me.packer(), ctx.me.account(relay.device)))
    await resolving(task, lambda: packer.resolver.resolve(relay.did))
    return Mediator(task.network, packer, account, relay.did, relay.endpoint)


async def visit(
    task: Task, url: str, work: Callable[[Mediator], Awaitable[R]], *, register: bool = False
) -> R:
    relay = await task.transact(lambda ctx: own_relay(ctx, url))
    addresses = await task.transact(lambda ctx: ctx.me.addresses(relay.device))
    mark = hashlib.sha256(" ".join(addresses).encode()).hexdigest()
    host, now = await mediator(task, relay), task.node.world.clock()

    async def sign_in() -> None:
        await host.register(*addresses)
        await task.transact(
            lambda ctx: ctx.relays.save(own_relay(ctx, url)._replace(registered=mark, registered_at=now))
        )

    try:
        if register or relay.registered != mark or not 0 <= now - relay.registered_at < REGISTER_EVERY:
            await sign_in()
        return await work(host)
    except client.Refused as refusal:
        if refusal.code == client.UNKNOWN_RECIPIENT:  # what we wrote was for the relay itself
            raise client.Refused(refusal.code, "it is no longer the relay that you joined") from None
        if refusal.code != client.NOT_ENROLLED:
            raise
    await host.enrol(relay.token)
    await sign_in()
    return await work(host)


def own_relay(ctx: Context, url: str) -> Relay:
    if relay := ctx.relays.get(url):
        return relay
    raise NotFound(f"{url} is not one of your relays.", "`passepartout relays` lists them.")
