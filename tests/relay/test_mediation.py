"""Enrolling, addresses, forwards, and the small protocols, as any agent meets them."""

import asyncio
import json
import time

import pytest

from identity.did import Resolver, short_form
from identity.didcomm import Attachment, Keyring, Message, Packer, Route, routes
from identity.didcomm.protocols import FORWARD, PING, PROBLEM_REPORT
from relay import client, wire
from relay.client import Refused
from relay.server import Settings, running
from relay.storage import accounts
from tests.relay.people import ANYONE, NETWORK, Person, eventually, letter, send, take, texts


async def refusal(work):
    with pytest.raises(Refused) as caught:
        await work
    return caught.value.code, caught.value.permanent


async def forward(relay, body, attachments, **headers):
    message = Message(type=FORWARD, body=body, attachments=attachments, **headers)
    await client.post(NETWORK, relay.url, ANYONE.anoncrypt(message, relay.did))


async def test_a_relay_describes_itself(relay):
    description = await client.describe(NETWORK, relay.url)
    assert (description.did, description.notary_key) == (relay.did, relay.notary_key)
    assert description.limits == client.Limits(
        16 * 2**20, 256 * 2**20, 30 * 86_400, 100, "open", 256 * 2**20, 365 * 86_400
    )
    assert relay.url.startswith("http://127.0.0.1:")
    found = routes(Resolver(), relay.did, ("http", "ws"))
    assert [route.url for route in found] == [relay.url, relay.url.replace("http", "ws") + "/ws"]
    assert (await NETWORK.request("GET", f"{relay.url}/healthz")).status == 200
    page = await NETWORK.request("GET", f"{relay.url}/?_oob=<script>")
    assert page.headers["content-type"].startswith("text/plain")
    assert b"passepartout join" in page.body
    assert b"script" not in page.body
    preflight = await NETWORK.request("OPTIONS", relay.url)
    assert preflight.headers["access-control-allow-origin"] == "*"


async def test_mail_follows_the_route_in_an_address_and_stays_until_acknowledged(bob):
    before = int(time.time())
    (route,) = routes(ANYONE.resolver, bob.address)
    await client.post(NETWORK, route.url, ANYONE.forward(letter("héllo"), bob.address, route))
    (mail,) = await bob.mediator.fetch()
    assert mail.envelope == letter("héllo")
    assert before <= mail.accepted <= time.time()
    assert await bob.mediator.fetch() == [mail]
    await bob.mediator.acknowledge([mail.id, mail.id, "never heard of", "9" * 30])
    assert await bob.mediator.fetch() == []


@pytest.mark.parametrize(
    ("version", "noun", "field"), [("2.0", "keylist", "keys"), ("3.0", "recipient", "dids")]
)
async def test_both_versions_of_coordination(relay, version, noun, field):
    bob, protocol = Person(relay), f"coordinate-mediation/{version}"
    grant = await bob.ask(f"{protocol}/mediate-request")
    assert grant.type.endswith(f"{protocol}/mediate-grant")
    assert grant.body == {"routing_did": relay.did if version == "2.0" else [relay.did]}

    steps = [
        ("did:example:a", "add", "success"),
        ("did:example:a#key-1", "add", "no_change"),
        ("did:example:b", "add", "success"),
        ("not a DID\0", "add", "client_error"),
        ("did:example:c", "add", "success"),
        ("did:example:c", "remove", "success"),
        ("did:example:c", "remove", "no_change"),
    ]
    updates = [{"recipient_did": did, "action": action} for did, action, _ in steps]
    answer = await bob.ask(f"{protocol}/{noun}-update", {"updates": updates})
    assert answer.type.endswith(f"{protocol}/{noun}-update-response")
    assert [tuple(each.values()) for each in answer.body["updated"]] == steps

    pages = [
        await bob.ask(f"{protocol}/{noun}-query", {"paginate": {"limit": 1, "offset": n}}) for n in (0, 1)
    ]
    assert pages[0].type.endswith(f"{protocol}/{noun}")
    assert pages[0].body["pagination"] == {"count": 1, "offset": 0, "remaining": 1}
    listed = [each["recipient_did"] for page in pages for each in page.body[field]]
    assert sorted(listed) == ["did:example:a", "did:example:b"]


async def test_forwards_in_every_shape_that_agents_write(relay, bob):
    await forward(relay, {"next": bob.address}, [Attachment.of_bytes(letter("base64, no id"))])
    await forward(relay, {"next": f"{bob.address}#key-2"}, [Attachment.of_json(letter("to a kid"))])
    await forward(relay, {"next": short_form(bob.address)}, [Attachment.of_json(letter("short"))])
    await forward(relay, {"next": bob.address}, [Attachment.of_json(letter(n)) for n in ("one", "two")])
    twice = ANYONE.forward(letter("wrapped twice"), bob.address, Route(relay.url, (relay.did, relay.did)))
    await client.post(NETWORK, relay.url, twice)
    assert await bob.collect() == ["base64, no id", "to a kid", "short", "one", "two", "wrapped twice"]


async def test_what_will_not_be_kept_is_refused_aloud(relay, bob):
    one, to = [Attachment.of_json(letter("x"))], {"next": bob.address}
    assert await refusal(send(relay, Person(relay).address, "x")) == (wire.UNKNOWN_RECIPIENT, True)
    assert await refusal(forward(relay, to, one, expires_time=1)) == (wire.EXPIRED, True)
    for body, attachments in [({}, one), ({"next": 7}, one), (to, []), (to, one * 101)]:
        assert await refusal(forward(relay, body, attachments)) == (wire.MALFORMED, True)
    assert await refusal(forward(relay, to, [*one, Attachment.of_bytes(b"")])) == (wire.MALFORMED, True)
    plain = Message(type=FORWARD, body=to, attachments=one).encode()
    assert await refusal(client.post(NETWORK, relay.url, plain)) == (wire.UNAUTHENTICATED, True)
    assert await bob.waiting() == 0


async def test_mail_for_another_relay_is_not_passed_on(start):
    here, there = await start(), await start()
    bob = await Person(there).join()
    envelope = ANYONE.forward(letter("x"), bob.address, Route(here.url, (here.did, there.did)))
    assert await refusal(client.post(NETWORK, here.url, envelope)) == (wire.UNKNOWN_RECIPIENT, True)


async def test_only_the_account_can_read_or_delete_its_mail(relay, bob):
    await send(relay, bob.address, "private")
    (mail,) = await bob.mediator.fetch()
    eve = await Person(relay).join()
    await eve.mediator.acknowledge([mail.id])
    await eve.mediator.unregister(bob.address)
    answer = await eve.ask("messagepickup/3.0/delivery-request", {"limit": 5, "recipient_did": bob.address})
    assert answer.body["message_count"] == 0

    claim = Message(
        type=f"{wire.PICKUP}/delivery-request", body={"limit": 5}, sender=bob.account, to=[relay.did]
    )
    for payload in (claim, bob.packer.sign(claim)):
        unproved = client.post(NETWORK, relay.url, ANYONE.anoncrypt(payload, relay.did))
        assert await refusal(unproved) == (wire.UNAUTHENTICATED, True)
    await send(relay, bob.address, "still his")
    assert await bob.collect() == ["private", "still his"]


async def test_proof_of_control_takes_an_address_and_its_mail_from_a_squatter(relay):
    bob, eve = Person(relay), await Person(relay).join()
    await eve.mediator.register(bob.address)
    for address, text in [(bob.address, "first"), (eve.address, "hers"), (bob.address, "second")]:
        await send(relay, address, text)
    await bob.mediator.enrol()
    async with bob.mediator.live() as live:
        await bob.mediator.register(bob.address)
        assert texts(await take(live, 2)) == ["first", "second"]
    assert await refusal(eve.mediator.register(bob.address)) == (wire.DENIED, True)
    assert await refusal(eve.mediator.register(short_form(bob.address))) == (wire.DENIED, True)
    await send(relay, bob.address, "third")
    assert (await bob.waiting(), await eve.waiting()) == (3, 1)
    assert (await bob.collect(), await eve.collect()) == (["first", "second", "third"], ["hers"])


async def test_listing_another_persons_key_proves_nothing(relay, bob):
    eve = Person(relay)
    eve.account += f".E{bob.keys[1].public.multibase}"
    eve.packer.keyring.add(eve.packer.resolver.resolve(eve.account), *eve.keys)
    await eve.at(relay).enrol()
    assert await refusal(eve.at(relay).register(bob.address)) == (wire.DENIED, True)


async def test_mail_outlives_its_address(relay, bob):
    await send(relay, bob.address, "in flight")
    await bob.mediator.unregister(bob.address)
    assert await refusal(send(relay, bob.address, "late")) == (wire.UNKNOWN_RECIPIENT, True)
    assert await bob.collect() == ["in flight"]


async def test_an_account_has_only_so_many_addresses(bob, monkeypatch):
    monkeypatch.setattr(accounts, "MAX_ADDRESSES", 3)
    await bob.mediator.register("did:example:a", "did:example:b", bob.address)
    assert await refusal(bob.mediator.register("did:example:c")) == (wire.DENIED, True)


async def test_a_stranger_is_told_to_enrol(relay):
    mediator = Person(relay).mediator
    for work in (mediator.fetch(), mediator.acknowledge(["1-a"]), mediator.register("did:example:a")):
        assert await refusal(work) == (client.NOT_ENROLLED, True)
    assert await refusal(mediator.live().__aenter__()) == (client.NOT_ENROLLED, True)


async def test_ping_features_and_problems(relay):
    stranger = Person(relay)
    assert (await stranger.ask("trust-ping/2.0/ping")).type.endswith("/ping-response")
    quiet = ANYONE.anoncrypt(Message(type=PING, body={"response_requested": False}), relay.did)
    assert (await NETWORK.request("POST", relay.url, quiet)).status == 202

    query = {"queries": [{"feature-type": "protocol", "match": "https://didcomm.org/*"}]}
    found = (await stranger.ask("discover-features/2.0/queries", query)).body["disclosures"]
    assert {wire.COORDINATE_2, wire.COORDINATE_3, wire.PICKUP, FORWARD.removesuffix("/forward")} < {
        each["id"] for each in found
    }
    for kind, body, code in [
        ("basicmessage/2.0/message", {}, "e.p.unsupported"),
        ("messagepickup/3.0/delivery-request", {"limit": "many"}, "e.p.malformed"),
        ("messagepickup/3.0/live-delivery-change", {"live_delivery": True}, "e.m.live-mode-not-supported"),
    ]:
        report = await stranger.ask(kind, body)
        assert (report.type, report.body["code"], report.pthid) == (PROBLEM_REPORT, code, "asked")


async def test_registration_by_token(start):
    relay = await start(tokens=("first-token", "second-token"))
    assert (await client.describe(NETWORK, relay.url)).limits.registration == "token"
    bob = Person(relay)
    for token, reason in [(None, "only with a token"), ("first-tokén", "wrong")]:
        with pytest.raises(Refused, match=reason):
            await bob.mediator.enrol(token)
    assert await refusal(bob.mediator.fetch()) == (wire.NOT_ENROLLED, True)
    await bob.join("second-token")
    assert await bob.mediator.enrol() == relay.did  # an account needs it only once
    await send(relay, bob.address, "senders need none")


async def test_a_relay_takes_only_so_many_accounts(start):
    relay = await start(max_accounts=1)
    bob = await Person(relay).join()
    assert await refusal(Person(relay).join()) == (wire.DENIED, True)
    await bob.join()


@pytest.mark.long
async def test_mail_expires_when_the_relay_or_the_sender_said(start):
    brief, patient = await start(retention=1, sweep=0.05), await start(sweep=0.05)
    ann, bob = await Person(brief).join(), await Person(patient).join()
    await send(brief, ann.address, "uncollected")
    await send(patient, bob.address, "kept")
    short = [Attachment.of_json(letter("short-lived"))]
    await forward(patient, {"next": bob.address}, short, expires_time=int(time.time()) + 2)

    async def expired():
        return await asyncio.gather(ann.waiting(), bob.waiting()) == [0, 1]

    await eventually(expired)
    assert (await ann.ask("messagepickup/3.0/status-request")).body["total_bytes"] == 0
    assert await bob.collect() == ["kept"]


async def test_a_relay_that_moved_still_opens_mail_for_its_old_did(place, start_with):
    async with running(Settings(**place, url="https://old.example")) as old:
        pass
    new = await start_with(**place)
    assert (new.notary_key, new.did == old.did) == (old.notary_key, False)
    moved = old._replace(url=new.url)
    bob = await Person(moved).join()
    assert await bob.mediator.enrol() == new.did
    await send(moved, bob.address, "found you")
    async with bob.mediator.live() as live:
        assert texts(await take(live, 1)) == ["found you"]


async def test_a_relay_answers_under_its_did_web_name(relay):
    document = json.loads((await NETWORK.request("GET", f"{relay.url}/.well-known/did.json")).body)
    web = relay._replace(did="did:web:127.0.0.1%3A" + relay.url.rpartition(":")[2])
    bob, ann = Person(web), Packer(Resolver(), Keyring())
    bob.packer.resolver.learn(web.did, document)
    ann.resolver.learn(web.did, document)
    await bob.join()
    assert await bob.mediator.enrol() == web.did
    (route,) = routes(ann.resolver, bob.address)
    await client.post(NETWORK, route.url, ann.forward(letter("by name"), bob.address, route))
    assert await bob.collect() == ["by name"]
