"""Several relays: failing over, moving, tokens, did:web, and `doctor`."""

import contextlib
import socket
import ssl

import pytest
from aiohttp import web

from identity.did import web as did_web
from node import BadInput, Denied
from node.errors import NotFound
from node.runtime import World
from node.services.gate import ReadGateLog
from node.services.home import Diagnose
from node.services.post import AddRelay, RemoveRelay, Sync
from node.units import DAY, HOUR
from relay.server import Settings, running
from relay.transport import Network, Target
from tests.node.people import settle
from tests.relay.certificates import certify, resolve_to_loopback
from tests.relay.running import free_port


@pytest.fixture
async def mortal(town):
    """A relay that can be stopped, and started again at the same URL with the same data or with other."""

    class Mortal:
        port, stack = free_port(), contextlib.AsyncExitStack()
        url = f"http://127.0.0.1:{port}"

        async def start(self, data="mortal"):
            settings = Settings(data=town.folder / data, listen=("127.0.0.1", self.port), rate=0)
            await self.stack.enter_async_context(running(settings))
            return self

        async def stop(self):
            await self.stack.aclose()

    town.stack.push_async_callback(Mortal.stack.aclose)
    return await Mortal().start()


async def dialled(person, relay):
    decisions = (await person.call(ReadGateLog())).items
    return sum(d.facts.get("port") == Target.parse(relay.url).port for d in decisions)


async def test_senders_fail_over_and_leave_a_dead_relay_alone_for_a_while(town, relay, alice, mortal):
    bob = await town.person("bob", mortal, relay)
    await bob.befriend(alice)
    await mortal.stop()
    before = await dialled(alice, mortal)
    assert [(await alice.send("bob", text)).status for text in "123"] == ["relayed"] * 3
    assert await dialled(alice, mortal) == before + 1
    assert await bob.texts() == ["1", "2", "3"]
    assert [trouble.about for trouble in (await bob.sync()).unreachable] == [mortal.url]

    await mortal.start()
    town.skew = 60
    await alice.send("bob", "4")
    assert (await dialled(alice, mortal), await bob.texts()) == (before + 2, ["4"])


@pytest.mark.long
async def test_a_relay_that_hangs_holds_up_reading_mail_once_and_briefly(town, alice, mortal, monkeypatch):
    monkeypatch.setattr("node.client.GLANCE", 0.2)
    bob = await town.person("bob", mortal)
    await alice.befriend(bob)
    await bob.send("alice", "hello")
    await mortal.stop()
    with socket.create_server(("127.0.0.1", mortal.port)):  # it connects, and never answers
        assert await alice.texts() == ["hello"]
        assert "did not answer in time" in (await alice.sql("SELECT reason FROM deliveries"))[0][0]
        town.skew, before = -60, await dialled(alice, mortal)
        await alice.inbox()
        assert await dialled(alice, mortal) == before


@pytest.mark.long
async def test_retries_back_off(town, alice, mortal):
    bob = await town.person("bob", mortal)
    await alice.befriend(bob)
    await mortal.stop()
    for _ in range(12):  # many sends in an outage are not many failures
        await alice.send("bob", "hello")
    waits = []
    for _ in range(14):
        ((due,),) = await alice.sql("SELECT DISTINCT due FROM deliveries")
        waits.append(due - town.world.clock())
        town.skew += waits[-1]
        await alice.call(Sync(hurry=False))
    assert (waits[0] < 30, waits[2] < waits[4] < 600, waits[-1]) == (True, True, pytest.approx(600, abs=5))


async def test_a_resend_goes_to_the_next_relay(town, new_relay, relay, alice):
    hole = await new_relay("hole")
    bob = await town.person("bob", hole, relay)
    await bob.befriend(alice)
    await settle(alice, bob)
    await alice.send("bob", "hello")
    await bob.lose_mail()
    before, town.skew = await dialled(alice, hole), HOUR + 1
    await alice.sync()
    assert (await dialled(alice, hole), await bob.texts()) == (before, ["hello"])


@pytest.mark.long
async def test_moving_tells_contacts_and_loses_no_mail_in_flight(town, relay, alice, mortal):
    bob = await town.person("bob", mortal)
    await alice.befriend(bob)
    with pytest.raises(BadInput, match="only relay"):
        await bob.call(RemoveRelay(mortal.url))
    await alice.send("bob", "before")
    await bob.call(AddRelay(relay.url + "/"))
    assert [each.url for each in await bob.call(RemoveRelay(mortal.url))] == [relay.url]
    await alice.send("bob", "not yet told")
    assert await bob.texts() == ["before", "not yet told"]

    await alice.lose_mail()  # and with it the news, which is sent until it is answered
    await mortal.stop()
    assert (await alice.send("bob", "to a dead relay")).status == "queued"
    town.skew = HOUR + 1
    await settle(bob, alice)
    assert (await bob.texts(), (await bob.sync()).unreachable) == (["to a dead relay"], [])
    await bob.call(RemoveRelay(mortal.url))  # now it is not even emptied
    with pytest.raises(NotFound):
        await bob.call(RemoveRelay(mortal.url))


async def test_a_relay_that_takes_only_tokens(new_relay, alice):
    club = await new_relay("club", tokens=("open sesame",))
    with pytest.raises(Denied, match="only with a token"):
        await alice.call(AddRelay(club.url))
    assert [each.url for each in await alice.call(AddRelay(f"{club.url}#open%20sesame"))][1] == club.url


@pytest.mark.parametrize(
    ("did", "url"),
    [
        ("did:web:example.org", "https://example.org/.well-known/did.json"),
        ("did:web:example.org%3A8443:user:ann", "https://example.org:8443/user/ann/did.json"),
        ("did:web:a%40b.example", None),
        ("did:web:example.org%2Fx", None),
        ("did:web:example.org:%2E%2E", None),
        ("did:web:", None),
    ],
)
def test_where_a_did_web_is_fetched(did, url):
    with contextlib.nullcontext() if url else pytest.raises(ValueError, match="did:web"):
        assert did_web.url_of(did) == url


@pytest.mark.long
async def test_a_mediator_known_only_by_its_did_web(town, new_relay, relay):
    port, fetches = free_port(), []
    trusting, serving = certify(town.folder, "relay.test"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(town.folder / "fullchain.pem", town.folder / "privkey.pem")
    inner = free_port()
    await new_relay("public", listen=("127.0.0.1", inner), url=f"https://relay.test:{port}")

    async def admit(url, address):
        fetches.append(url)

    async def proxy(request):
        url, kind = f"http://127.0.0.1:{inner}{request.path}", request.headers.get("Content-Type")
        answer = await Network(admit).request(request.method, url, await request.read(), kind)
        return web.Response(status=answer.status, body=answer.body)

    runner = web.ServerRunner(web.Server(proxy))
    await runner.setup()
    town.stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=serving).start()
    town.world = World(
        town.world.clock, transport=lambda gate: Network(gate, resolve_to_loopback, tls=trusting)
    )

    alice, bob = await town.person("alice", relay), await town.person("bob")
    await bob.call(AddRelay(f"did:web:relay.test%3A{port}"))
    await alice.befriend(bob)
    fetches.clear()
    await alice.send("bob", "through the web")
    assert await bob.texts() == ["through the web"]
    assert not any("did.json" in url for url in fetches)
    town.skew = HOUR
    await alice.send("bob", "and again")
    assert any("did.json" in url for url in fetches)
    with pytest.raises(BadInput, match="notary"):
        await bob.send("alice", "timed", notarize=True)


async def complaints(person):
    findings = [finding for finding in await person.call(Diagnose()) if finding.state != "ok"]
    assert all(finding.hint for finding in findings)
    return {finding.check: finding.message for finding in findings}


@pytest.mark.long
async def test_doctor_finds_each_fault(town, alice, mortal):
    bob = await town.person("bob", mortal)
    await alice.befriend(bob)
    assert list(await complaints(bob)) == ["recovery"]
    for sheet in town.folder.glob("*-recovery-*"):
        sheet.unlink()
    assert await complaints(bob) == {}

    await mortal.stop()
    assert "refused the connection" in (await complaints(bob))["relay"]
    await alice.send("bob", "stuck")
    town.skew = 3 * DAY
    next((alice.folder / "keys").iterdir()).chmod(0o644)
    found = await complaints(alice)
    assert found.keys() == {"home", "clock", "outbox"}
    assert ("3 days ahead" in found["clock"], "1 message to bob" in found["outbox"]) == (True, True)

    town.skew = 0
    await mortal.start("wiped")
    assert "no longer the relay" in (await complaints(bob))["relay"]
    await bob.call(AddRelay(mortal.url))  # as it advises
    await settle(alice, bob)
    assert (await complaints(bob), await bob.texts()) == ({}, ["stuck"])
