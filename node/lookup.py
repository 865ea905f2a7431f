"""Fetching what is named but not spelled out: a DID's document, and the invitation behind a short link."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import msgspec

from dag.bases import to_base64url
from dag.errors import Invalid
from identity import invitation
from identity.did import Unresolved, bounded_json, did_of, web
from identity.didcomm import Route, routes
from node.context import Task
from node.errors import Denied, Unreachable
from relay import transport

R = TypeVar("R")

MAX_LOOKUPS = 4  # for one message
KEPT_FOR = 900  # seconds before a did:web is fetched again

_DOCUMENT = msgspec.json.Decoder(dict[str, Any])


def forget_stale(task: Task) -> None:
    task.node.keys.forget_documents(before=task.node.world.clock() - KEPT_FOR)


async def resolving(task: Task, work: Callable[[], R]) -> R:
    """Run `work`, and whenever it stops for want of a DID's document, get that and run it again."""
    forget_stale(task)
    for _ in range(MAX_LOOKUPS):
        try:
            return work()
        except Unresolved as missing:
            if not await _look_up(task, missing.did):
                raise
    return work()


async def routes_to(task: Task, did: str) -> list[Route]:
    """Every route to a DID whose mediator can be looked up; an error only if there is none."""
    resolver = task.node.keys.resolver
    endpoints = (await resolving(task, lambda: resolver.resolve(did))).endpoints
    if len(endpoints) > 1:  # `routes` would pass over a mediator that it cannot resolve
        named = dict.fromkeys(did_of(name) for uri, keys in endpoints for name in (uri, *keys))
        for mediator in [name for name in named if name.startswith(web.PREFIX)][:MAX_LOOKUPS]:
            with contextlib.suppress(Invalid, Denied, Unreachable):
                await resolving(task, partial(resolver.resolve, mediator))
    return await resolving(task, lambda: routes(resolver, did))


async def long_link(task: Task, text: str) -> str:
    """`text`, unless it is another agent's short link. That redirects to the long one, or gives it, or the message."""
    if not (url := invitation.pointer(text)):
        return text
    trial = f"trying {url}"
    await task.transact(lambda ctx: ctx.relays.vouch([url], trial))
    try:
        response = await task.network.request("GET", url, limit=invitation.MAX_TEXT // 2)
    except transport.Unreachable as error:
        raise Unreachable(
            f"Cannot fetch that invitation: {error}.", "Try again, or ask for its long link."
        ) from None
    finally:
        await task.transact(lambda ctx: ctx.relays.vouch([], trial))
    if "_oob=" in response.url:
        return response.url
    if response.status != 200:
        raise Invalid(f"its short link gave HTTP {response.status}")
    is_message = response.body.lstrip().startswith(b"{")
    return (
        f"?_oob={to_base64url(response.body.strip())}"
        if is_message
        else response.body.decode(errors="replace")
    )


async def _look_up(task: Task, did: str) -> bool:
    if did.startswith(web.PREFIX):
        task.node.keys.learn_document(did, await _fetch(task, web.url_of(did)), task.node.world.clock())
        return True
    party = await task.transact(lambda ctx: ctx.directory.get(did))
    if party and party.did.startswith(f"{did}:"):  # the short form of a did:peer:4 that we hold in full
        task.node.keys.resolver.resolve(party.did)
        return True
    return False


async def _fetch(task: Task, url: str) -> dict[str, Any]:
    hint = "Check the DID, and try again later."
    try:
        response = await task.network.request("GET", url, limit=web.MAX_DOCUMENT)
    except transport.Unreachable as error:
        raise Unreachable(f"Cannot look up a did:web: {error}", hint) from None
    if response.status != 200:
        raise Unreachable(f"Cannot look up a did:web: {url} gave HTTP {response.status}", hint)
    return bounded_json.read(response.body, _DOCUMENT, "a DID document")
