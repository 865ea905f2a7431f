"""The rule on outgoing addresses, judged on strings and an injected resolver. Only loopback is ever dialled."""

import pytest
from aiohttp import web

from identity.did import peer2
from identity.keys import SecretKey
from node import Denied
from node.context import SYSTEM
from node.gate import default_policy_text
from node.runtime import World
from node.services.gate import ApplyPolicy
from node.services.post import Connect
from relay.transport import Network


def agent_at(url):
    return peer2(SecretKey.generate("Ed25519").public, SecretKey.generate("X25519").public, [url])


async def permits(person, url, address):
    try:
        await person.node.dispatch(SYSTEM, Connect(url, address))
    except Denied:
        return False
    return True


async def test_local_addresses_need_the_owners_consent(town, alice):
    loner = await town.person("loner")
    assert await permits(loner, "https://relay.example", "93.184.216.34")
    assert not await permits(loner, "http://localhost:9", "127.0.0.1")
    assert await permits(alice, "http://localhost:9", "127.0.0.1")  # her own relay is on loopback
    assert not await permits(alice, "http://nas.example", "192.168.1.20")

    listed = default_policy_text().replace(":HOSTS:\n", ":HOSTS: nas.example\n")
    await alice.call(ApplyPolicy(listed.encode()))
    assert await permits(alice, "http://nas.example", "192.168.1.20")
    assert not await permits(alice, "http://nas.example", "169.254.0.7")


async def test_an_accepted_invitation_vouches_for_its_relay_alone(town, relay, alice):
    loner = await town.person("loner")
    joined = await loner.join((await alice.invite()).url)
    assert (joined.waiting, joined.reachable) == (None, False)
    assert await permits(loner, relay.url, "127.0.0.1")
    assert not await permits(loner, "http://127.0.0.1:9", "127.0.0.1")


@pytest.fixture
async def endpoint(town):
    """A server that notes each request, and sends one for /moved on to another name."""
    paths = []

    async def handle(request):
        paths.append(request.path)
        if request.path == "/moved":
            raise web.HTTPTemporaryRedirect(f"http://inner.test:{port}/inner")
        return web.Response(status=202)

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    town.stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    port = runner.addresses[0][1]

    async def resolve(host, port):
        return ["127.0.0.1"]

    town.world = World(transport=lambda admit: Network(admit, resolve))
    return port, paths


async def test_the_resolved_address_is_judged_and_so_is_a_redirect(town, endpoint):
    port, paths = endpoint
    loner = await town.person("loner")
    sent = await loner.send(agent_at(f"http://outer.test:{port}/moved"), "hello")
    assert (sent.status, paths) == ("queued", [])
    assert "Local hosts" in sent.reason

    await loner.call(ApplyPolicy(default_policy_text().replace(":HOSTS:\n", ":HOSTS: outer.test\n").encode()))
    await loner.sync()
    assert ((await loner.show(sent.id)).status, paths) == ("queued", ["/moved"])

    await loner.call(ApplyPolicy(default_policy_text().replace(":HOSTS:\n", ":HOSTS: *.test\n").encode()))
    await loner.sync()
    assert ((await loner.show(sent.id)).status, paths[-1]) == ("relayed", "/inner")
