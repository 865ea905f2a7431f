"""Finding a person's mirrors with nothing but their root key.

There is no home yet, and so no gate. What stands in for it is the default policy's rule: public addresses, and
local ones only at the host and port that the user named.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from dag.errors import Invalid
from identity.did import Resolver, web
from identity.didcomm import routes
from identity.keylog import KeyLog
from identity.keys import SecretKey
from node.errors import BadInput
from node.gate import address_class
from node.runtime import World
from node.services.mirror import Source
from relay import client, wire
from relay.mirror_client import MirrorClient
from relay.transport import Admit, Target

_END = 2**53 - 1  # of any listing: only the key log is wanted


class Answer(NamedTuple):
    named: str  # the relay, as the user or the sheet wrote it
    source: Source | None = None  # if it holds a mirror
    log: KeyLog | None = None
    replaced: bool = False  # it says that this root has handed over
    fault: str | None = None  # why it could not be asked


def bare(named: str) -> str:
    """A relay's URL or DID, without its token."""
    return named.strip().strip("<>\"'").partition("#")[0].partition("?")[0].rstrip("/")


def endpoint(named: str) -> str:
    name = bare(named)
    try:
        if name.startswith(web.PREFIX):
            name = web.url_of(name).removesuffix("/did.json").removesuffix("/.well-known")
        elif name.startswith("did:"):
            name = next((route.url for route in routes(Resolver(), name)), "")
        if name.lower().startswith("http"):
            return Target.parse(name).url
    except (Invalid, client.Unreachable):
        pass
    hint = "Write it like https://relay.example.org or http://127.0.0.1:8470."
    raise BadInput(f"{bare(named)[:200]!r} is not a relay's URL.", hint)


def urls_of(source: Source) -> list[str]:
    """Those that a relay's DID names, which may not be the one by which we reached it."""
    try:
        return [route.url.rstrip("/") for route in routes(Resolver(), source.did)]
    except Invalid:
        return []


def admission(named: str) -> Admit:
    chosen = Target.parse(endpoint(named))

    async def admit(url: str, address: str) -> None:
        target, network = Target.parse(url), address_class(address)
        vouched = (target.host, target.port) == (chosen.host, chosen.port)
        if network != "public" and not (vouched and network in ("loopback", "private")):
            raise client.Unreachable(
                f"{target.authority} is at a {network} address, to which we do not connect"
            )

    return admit


async def ask_all(relays: Sequence[str], root: SecretKey, world: World) -> list[Answer]:
    for named in relays:
        endpoint(named)
    return await asyncio.gather(*(_ask(named, root, world) for named in relays))


async def _ask(named: str, root: SecretKey, world: World) -> Answer:
    url, transport = endpoint(named), world.transport(admission(named))
    try:
        relay = (await client.describe(transport, url)).did
        page = await MirrorClient(transport, url, relay, root, None, world.clock).page(_END)
        log = KeyLog.verify(page.log)
        if log.root != root.public.raw or log.contested:
            raise Invalid("it gave a key log that this phrase does not rule")
    except client.Refused as refusal:
        if refusal.code in (wire.NO_MIRROR, wire.NOT_FOUND, wire.REVOKED):
            return Answer(named, replaced=refusal.code == wire.REVOKED)
        return Answer(named, fault=str(refusal))
    except (client.Unreachable, Invalid) as error:
        return Answer(named, fault=str(error))
    return Answer(named, Source(url, relay), log)
