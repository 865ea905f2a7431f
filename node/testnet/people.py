"""Making people who know each other. It can be repeated: it finishes what is unfinished, and changes no more."""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import combinations
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from dag import files
from node.client import Client
from node.errors import BadInput, Unreachable
from node.home import Home
from node.services.gate import ApplyPolicy

INVITATION = "invitation.txt"  # in each home; written last, so it also says that the introductions are over
USES, LIFETIME = 10_000, timedelta(days=3_650)
ROUNDS = 20  # of fetching mail, for everyone to hear of everyone

_LOCAL_HOSTS = re.compile(rb"^\*+ Local hosts\s+:PROPERTIES:\s+:HOSTS:([^\r\n]*)", re.MULTILINE)


class Person(msgspec.Struct, omit_defaults=True):
    name: str
    home: str
    did: str
    address: str  # the DID that a DIDComm agent writes to
    relay: str
    invitation: str
    web: str | None = None  # a link to their page


def spread(names: Sequence[str], relays: Sequence[str]) -> dict[str, list[str]]:
    """Give each person one relay, in turn."""
    return {name: [relays[number % len(relays)]] for number, name in enumerate(names)}


async def populate(
    folder: Path, relays_of: Mapping[str, Sequence[str]], hosts: Sequence[str] = ()
) -> list[Person]:
    """Give each name a home in `folder`. Their gates let them reach each other's relays, and `hosts`."""
    homes = {name: Home(folder / name) for name in relays_of}
    relay_hosts = {urlsplit(url).hostname or "" for urls in relays_of.values() for url in urls}
    async with contextlib.AsyncExitStack() as opened:
        clients = {}
        for name, home in homes.items():
            if not home.exists():
                await Client.create(home.folder, name, relays_of[name])
            clients[name] = await opened.enter_async_context(Client.open(home.folder))
            await _allow(clients[name], home, [*sorted(relay_hosts), *hosts])

        saved = {name: home.folder / INVITATION for name, home in homes.items()}
        invitations = {name: path.read_text().strip() for name, path in saved.items() if path.exists()}
        newcomers = [name for name in homes if name not in invitations]
        for name in newcomers:
            made = await clients[name].invite(uses=USES, expires=datetime.now(UTC) + LIFETIME)
            invitations[name] = made.url
        pairs = [pair for pair in combinations(homes, 2) if not set(pair).isdisjoint(newcomers)]
        await _introduce(clients, invitations, pairs)
        for name in newcomers:
            files.replace(saved[name], f"{invitations[name]}\n".encode())

        return [await _person(clients[name], homes[name], invitations[name]) for name in homes]


async def _allow(client: Client, home: Home, hosts: Sequence[str]) -> None:
    """Add to the policy's local hosts, as its owner would, and keep whatever else they have changed."""
    policy = home.policy.read_bytes()
    line = _LOCAL_HOSTS.search(policy)
    missing = [
        host for host in dict.fromkeys(hosts) if host.encode() not in (line[1] if line else policy).split()
    ]
    if not missing:
        return
    if not line:
        hint = f'Put the heading "Local hosts" back, or list {" ".join(missing)} under one of your own.'
        raise BadInput(f"{home.policy} has no place for local hosts.", hint)
    policy = b" ".join([policy[: line.end()], *map(str.encode, missing)]) + policy[line.end() :]
    await client.call(ApplyPolicy(policy))
    files.replace(home.policy, policy)


async def _introduce(
    clients: Mapping[str, Client], invitations: Mapping[str, str], pairs: Sequence[tuple[str, str]]
) -> None:
    dids = {name: (await client.id()).did for name, client in clients.items()}
    for inviter, guest in pairs:
        await clients[guest].join(invitations[inviter])
    for _ in range(ROUNDS):
        if not pairs:
            return
        synced = await asyncio.gather(*(client.sync() for client in clients.values()))
        known = {name: {each.did for each in await client.contacts()} for name, client in clients.items()}
        pairs = [(inviter, guest) for inviter, guest in pairs if dids[guest] not in known[inviter]]
    if pairs:
        reason = next((f" {t.reason}" for each in synced for t in each.waiting + each.unreachable), "")
        hint = "Check that the relays are running, and run the command again."
        raise Unreachable(f"{pairs[0][0]} has not heard from {pairs[0][1]}.{reason}", hint)


async def _person(client: Client, home: Home, invitation: str) -> Person:
    me, status = await client.id(), await client.status()
    return Person(me.name, str(home.folder), me.did, me.address, status.relays[0].url, invitation)
