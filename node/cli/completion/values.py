"""What a home can offer for a parameter. It is asked as the owner, through the gate, and never for its passphrase."""

import re
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING

import click

from node.ids import short

if TYPE_CHECKING:
    from node.client import Client

MOST = 200  # values at once
LATEST = 30  # messages, proposals or runs

Values = dict[str, str]  # and what each means
Source = Callable[["Client", str], Awaitable[Values]]  # it is told what has been typed of the word


async def _contacts(client: "Client", typed: str) -> Values:
    return {each.name: each.state for each in await client.contacts()}


async def _groups(client: "Client", typed: str) -> Values:
    from node.services.messaging import ListGroups

    return {each.name: "group" for each in (await client.call(ListGroups())).items}


async def _conversations(client: "Client", typed: str) -> Values:
    return await _contacts(client, typed) | await _groups(client, typed)


async def _messages(client: "Client", typed: str) -> Values:
    from node.services.messaging import Inbox

    latest = (await client.call(Inbox(all=True, limit=LATEST))).items
    return {short(each.id): f"{each.name}: {(each.text or '')[:80]}" for each in reversed(latest)}


async def _undelivered(client: "Client", typed: str) -> Values:
    from node.services.messaging import ListOutbox

    return {short(each.id): f"to {each.name}" for each in (await client.call(ListOutbox(MOST))).items}


async def _communities(client: "Client", typed: str) -> Values:
    return {each.name: "" for each in await client.gov.communities()}


async def _proposals(client: "Client", typed: str) -> Values:
    from node.services.voting import ListProposals

    listed = await client.call(ListProposals(ended=True, limit=LATEST))
    return {short(each.id): each.title for each in listed.items}


async def _runs(client: "Client", typed: str) -> Values:
    from node.services.market import ListBatches, short

    return {short(each.id): each.label for each in (await client.call(ListBatches(limit=LATEST))).items}


async def _paths(client: "Client", typed: str) -> Values:
    from node.services.store import ListFolder

    folder = await client.call(ListFolder(typed.rpartition("/")[0] or "/"))
    paths = [*(f"{each.rstrip('/')}/" for each in folder.folders), *(each.path for each in folder.entries)]
    return {path if typed[:1] in ("", "/") else path[1:]: "" for path in paths}


async def _settings(client: "Client", typed: str) -> Values:
    from node.services.home import ListSettings

    return {each.key: each.help for each in await client.call(ListSettings())}


async def _relays(client: "Client", typed: str) -> Values:
    from node.services.post import ListRelays

    return {each.url: "" for each in await client.call(ListRelays())}


async def _waiting(client: "Client", typed: str) -> Values:
    from node.services.oracle import ListPending

    return {str(each.id): each.name for each in (await client.call(ListPending(MOST))).items}


async def _rules(client: "Client", typed: str) -> Values:
    from node.services.gate.rules import ListRules

    return {each.name: each.reason for each in await client.call(ListRules())}


# The first whose pattern fits the command, a colon, and the parameter as its help shows it.
_SOURCES: dict[str, Source] = {
    "(send|log|sync):WHO": _conversations,
    ".*:WHO": _contacts,
    ".*:GROUP": _groups,
    "(gov .*):COMMUNITY": _communities,
    "(gov .*):ID": _proposals,
    "(market .*):ID": _runs,
    "outbox cancel:ID": _undelivered,
    "(show|forget|prove|send|inbox):ID": _messages,
    "(store .*):(PATH|PREFIX)": _paths,
    "config [gs]et:KEY": _settings,
    "relays remove:URL": _relays,
    "gate (approve|reject):ID": _waiting,
    "gate rule remove:NAME": _rules,
}


def source_for(command: str, parameter: click.Parameter) -> Source | None:
    shown = (parameter.metavar or str(parameter.name).upper()).strip("[].")
    return next((each for key, each in _SOURCES.items() if re.fullmatch(key, f"{command}:{shown}")), None)


def fetch(source: Source, given: Mapping[str, str], typed: str) -> Values:
    """`given` holds what the line has said so far, by parameter."""
    import asyncio
    import os

    from node.client import Client
    from node.home import Home

    home = Home(os.path.expandvars(given.get("home", "")))

    async def ask() -> Values:
        async with Client.open(home.folder) as client:
            return await source(client, typed)

    return asyncio.run(ask()) if home.database.exists() else {}
