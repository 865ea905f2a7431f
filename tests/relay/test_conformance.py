"""What DIDComm and HTTP ask of a relay, in cases that our own client never makes."""

import asyncio

import pytest

from identity.did import short_form
from identity.didcomm import Attachment, Message, protocols
from relay import client, wire
from relay.lines import MAX_FRAME
from relay.server import Settings, running
from tests.identity.parties import take_peer4
from tests.relay.people import ANYONE, NETWORK, Person, letter, send, texts, wrapped
from tests.relay.test_limits import raw, status_of
from tests.relay.test_pickup import socket_to


@pytest.fixture
async def relay(start_with, tmp_path):
    return await start_with(data=tmp_path)


async def test_types_are_known_in_any_spelling_and_minor_version(relay, bob):
    attachments = [Attachment.of_json(letter("hello"))]
    forward = Message(
        type="https://didcomm.org/Routing/2.1/Forward", body={"next": bob.address}, attachments=attachments
    )
    await client.post(NETWORK, relay.url, ANYONE.anoncrypt(forward, relay.did))
    status = await bob.ask("message-pickup/3.4/status_request")
    assert (status.type, status.body["message_count"]) == (f"{wire.PICKUP}/status", 1)
    assert (await bob.ask("messagepickup/4.0/status-request")).body["code"] == "e.p.unsupported"


@pytest.mark.parametrize("kind", ["empty/1.0/empty", "discover-features/2.0/disclose"])
async def test_a_message_that_asks_nothing_is_taken_in_silence(relay, bob, kind):
    response = await NETWORK.request("POST", relay.url, bob.request(kind), wire.ENVELOPE)
    assert (response.status, response.body) == (202, b"")


async def test_it_discloses_the_largest_message_that_it_takes(relay):
    query = {"queries": [{"feature-type": "constraint", "match": "max_receive_bytes"}]}
    (found,) = (await Person(relay).ask("discover-features/2.0/queries", query)).body["disclosures"]
    assert found["max_receive_bytes"] == str(wire.MAX_MESSAGE)


async def test_a_code_keeps_its_comment_and_the_reason_is_an_argument(relay, bob):
    one, two = [await bob.ask("messagepickup/3.0/delivery-request", body) for body in ({}, {"limit": "x"})]
    assert (one.type, one.ack, one.body["comment"]) == (
        protocols.PROBLEM_REPORT,
        ["asked"],
        two.body["comment"],
    )
    assert one.body["args"] != two.body["args"]
    with pytest.raises(client.Refused, match=r"^the message's body is malformed: .*limit"):
        await bob.mediator.fetch(0)


async def test_a_socket_takes_a_message_of_just_the_stated_size(relay, bob):
    async with socket_to(relay) as socket:
        await socket.send(wrapped(relay, bob.address, "padded").ljust(MAX_FRAME))
        await socket.send(bob.request("messagepickup/3.0/status-request"))
        assert bob.read(await socket.receive()).body["message_count"] == 1


@pytest.mark.parametrize(("version", "first"), [("1.1", 100), ("1.0", 400)])
async def test_only_http_1_1_is_told_to_continue(relay, version, first):
    request = f"POST / HTTP/{version}\r\nHost: relay\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\nx"
    async with raw(relay, request.encode()) as (reader, _):
        assert await asyncio.wait_for(status_of(reader), 10) == first


async def test_an_account_may_use_its_short_form_after_a_restart(start_with, place):
    async with running(Settings(**place)) as relay:
        bob, stranger = Person(relay), Person(relay)
        for person in (bob, stranger):
            person.account = take_peer4(person.packer, *person.keys)
        await bob.at(relay).enrol()
        await bob.at(relay).register(bob.address)
        await send(relay, bob.address, "waiting")
    relay = await start_with(**place)
    bob.account, stranger.account = short_form(bob.account), short_form(stranger.account)
    assert texts(await bob.at(relay).fetch()) == ["waiting"]
    with pytest.raises(client.Refused, match="is not known"):
        await stranger.at(relay).fetch()
