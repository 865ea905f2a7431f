"""Choosing relays. Each change signs a new address; the old ones stay registered, so no mail is lost."""

import asyncio
import contextlib
from email.utils import parsedate_to_datetime
from urllib.parse import unquote

from dag.errors import Invalid
from identity.card import address_of
from identity.did import web
from identity.didcomm import routes
from node.context import Context, Task
from node.errors import BadInput, Denied, Unreachable
from node.lookup import resolving
from node.services.devices import CARD
from node.services.post import (
    PATIENCE,
    RETIREMENT,
    AddRelay,
    Announce,
    Flush,
    ListRelays,
    Ping,
    Probe,
    Probed,
    RelayInfo,
    RemoveRelay,
    RunTimers,
)
from node.services.post.visits import FAILURES, mediator, own_relay, visit
from node.state.relays import Relay
from relay import client
from relay.transport import Target

MAX_RELAYS = 5


def list_relays(ctx: Context, action: ListRelays) -> list[RelayInfo]:
    return [RelayInfo(relay.url, relay.did, relay.notary_key) for relay in ctx.relays.listed()]


async def add(task: Task, action: AddRelay) -> list[RelayInfo]:
    url, token = _split(action.url)
    trial, place = f"trying {url}", _place(url)
    await task.transact(lambda ctx: ctx.relays.vouch([place], trial))
    try:
        relay, endpoints = await _find(task, url, token)
        await task.transact(lambda ctx: ctx.relays.vouch([place, *endpoints], trial))
        host = await mediator(task, relay)
        relay = relay._replace(routing_did=await host.enrol(token))
        await host.register(
            *await task.transact(lambda ctx: [*ctx.me.addresses(), _address_with(ctx, relay)])
        )
    except client.Refused as refusal:
        if not refusal.permanent:
            raise Unreachable(f"The relay {url} is busy: {refusal}.", "Try again later.") from None
        hint = "If its operator gave you a token, write the URL as URL#TOKEN."
        raise Denied(f"The relay {url} would not take you: {refusal}.", hint, code="refused") from None
    except (client.Unreachable, Invalid) as error:
        hint = "Check the URL and that the relay is running. `passepartout relay` runs one of your own."
        raise Unreachable(f"Cannot use the relay {url}: {error}.", hint) from None
    finally:
        await task.transact(lambda ctx: ctx.relays.vouch([], trial))

    def adopt(ctx: Context) -> None:
        ctx.relays.vouch([place, *endpoints], f"relay {url}")
        _move(ctx, _with(ctx, relay))

    await task.transact(adopt)
    return await _spread(task)


async def remove(task: Task, action: RemoveRelay) -> list[RelayInfo]:
    url, _ = _split(action.url)

    def retire(ctx: Context) -> None:
        staying = [relay for relay in ctx.relays.listed() if relay.url != url]
        leaving = own_relay(ctx, url)
        if leaving.retires:
            ctx.relays.save(leaving._replace(retires=ctx.now))
            ctx.relays.vouch([], f"relay {url}")
            return
        if not staying:
            raise BadInput(
                "That is your only relay, and nobody could reach you without it.", "Add another first."
            )
        ctx.relays.save(leaving._replace(retires=ctx.now + RETIREMENT))
        _move(ctx, staying)

    await task.transact(retire)
    return await _spread(task)


async def announce(task: Task, action: Announce) -> None:
    async def register(url: str) -> None:
        with contextlib.suppress(*FAILURES):  # the next visit registers it
            await visit(task, url, lambda _: asyncio.sleep(0))

    def tell_everyone(ctx: Context) -> None:
        for party in ctx.directory.correspondents():
            ctx.post(party, Ping(), until="answer")

    await asyncio.gather(
        *(register(relay.url) for relay in await task.transact(lambda ctx: ctx.relays.listed()))
    )
    await task.transact(tell_everyone)


async def probe(task: Task, action: Probe) -> Probed:
    relay, found = await task.transact(lambda ctx: own_relay(ctx, action.url)), Probed()
    try:
        if relay.notary_key:  # a plain mediator does not describe itself
            found.skew = await _skew(task, relay.endpoint)
            found.changed = (await client.describe(task.network, relay.endpoint)).did != relay.did
        await visit(task, relay.url, lambda host: host.fetch(1), register=True)
    except FAILURES as error:
        found.fault = str(error)
    found.changed &= bool(found.fault)  # one that has only moved still answers under its old DID
    return found


async def _skew(task: Task, url: str) -> float | None:
    date = (await task.network.request("GET", url)).headers.get("date", "")
    try:
        return task.node.world.clock() - parsedate_to_datetime(date).timestamp()
    except ValueError:
        return None


def _place(url: str) -> str:
    """The first URL that is fetched for a relay."""
    try:
        return web.url_of(url) if url.startswith(web.PREFIX) else url
    except Invalid as error:
        raise BadInput(
            f"That DID is malformed: {error}.", "Write it like did:web:relay.example.org."
        ) from None


def _split(text: str) -> tuple[str, str | None]:
    """A relay's URL or DID as we store it, and the registration token after its `#`."""
    url, _, token = text.strip().strip("<>\"'").partition("#")
    if not url.startswith("did:"):
        url = url.partition("?")[0].rstrip("/")
        try:
            Target.parse(url)
            if not url.lower().startswith("http"):
                raise client.Unreachable
        except client.Unreachable:
            hint = "Write it like https://relay.example.org or http://127.0.0.1:8470."
            raise BadInput(f"{url[:200]!r} is not a relay's URL.", hint) from None
    return url, unquote(token) or None


async def _find(task: Task, url: str, token: str | None) -> tuple[Relay, list[str]]:
    """What a relay says of itself, and every URL at which it answers."""
    did, notary_key, max_message = url, None, None
    if not url.startswith("did:"):
        about = await client.describe(task.network, url)
        did, notary_key, max_message = about.did, about.notary_key, about.limits.max_message
    schemes = ("https", "http", "wss", "ws")
    urls = [
        route.url for route in await resolving(task, lambda: routes(task.node.keys.resolver, did, schemes))
    ]
    urls = urls if url.startswith("did:") else [url, *urls]
    endpoint = next((each for each in urls if each.lower().startswith("http")), None)
    if not endpoint:
        raise Invalid("its DID names no HTTP endpoint")
    return Relay(url, did, endpoint, "", notary_key, max_message, token), urls


def _with(ctx: Context, new: Relay) -> list[Relay]:
    """The list of relays once `new` is added to it, or has taken the place of its older self."""
    relays = list(({relay.url: relay for relay in ctx.relays.listed()} | {new.url: new}).values())
    if twin := next((relay for relay in relays if relay.did == new.did and relay is not new), None):
        raise BadInput(f"You have that relay already, as {twin.url}.", "`passepartout relays` lists them.")
    if len(relays) > MAX_RELAYS:
        raise BadInput(f"An address names at most {MAX_RELAYS} relays.", "Remove one first.")
    return relays


def _address_with(ctx: Context, new: Relay) -> str:
    me = ctx.me
    return address_of(me.card.log.devices[me.device].keys, [relay.routing_did for relay in _with(ctx, new)])


def _move(ctx: Context, relays: list[Relay]) -> None:
    for relay in relays:
        ctx.relays.save(relay)
    ctx.me.move([relay.routing_did for relay in ctx.relays.listed()])
    ctx.db.execute("INSERT OR REPLACE INTO moves VALUES (?, ?)", (ctx.me.address, ctx.now))
    ctx.changes.note(CARD, b"")
    ctx.timers.set(Announce())


async def _spread(task: Task) -> list[RelayInfo]:
    await task.upkeep(RunTimers(hurry=False))
    await task.upkeep(Flush(patience=PATIENCE))
    return await task.dispatch(ListRelays())
