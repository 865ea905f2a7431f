"""No mail is lost or stranded, in the ways that other relays have lost it."""

import asyncio
import json
import os

import aiohttp
import pytest

from identity.didcomm import Attachment, Message
from identity.didcomm.protocols import FORWARD
from relay import client, mediator, pickup, wire
from relay.client import Refused, Unreachable
from relay.storage import mail
from tests.relay.people import ANYONE, NETWORK, Person, eventually, letter, send, take, texts, wrapped

GO_LIVE = "messagepickup/3.0/live-delivery-change", {"live_delivery": True}


def socket_to(relay):
    return NETWORK.websocket(relay.url.replace("http", "ws") + "/ws")


async def metric(relay, name):
    lines = (await NETWORK.request("GET", relay.metrics_url)).body.decode().splitlines()
    return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))


async def test_over_quota_is_refused_aloud_and_exactly_what_was_accepted_is_kept(start):
    relay = await start(quota=20 * len(letter("00")))
    bob = await Person(relay).join()
    sent = [f"{number:02}" for number in range(25)]
    outcomes = await asyncio.gather(
        *(send(relay, bob.address, text) for text in sent), return_exceptions=True
    )
    refused = {text: outcome for text, outcome in zip(sent, outcomes, strict=True) if outcome}
    assert [(no.code, no.permanent, no.retry_after) for no in refused.values()] == [
        ("over-quota", False, 60)
    ] * 5
    assert sorted([*await bob.collect(), *refused]) == sent
    await send(relay, bob.address, "room again")
    with pytest.raises(Refused, match="larger than a whole mailbox") as caught:
        await send(relay, bob.address, "x" * 1000)
    assert caught.value.permanent


async def test_a_full_relay_refuses_aloud_until_there_is_room(start):
    relay = await start(capacity=len(letter("a")), sweep=0.05)
    bob = await Person(relay).join()
    await send(relay, bob.address, "a")
    with pytest.raises(Refused, match="the relay is full"):
        await send(relay, bob.address, "b")
    assert await bob.collect() == ["a"]

    async def accepted():
        return (await NETWORK.request("POST", relay.url, wrapped(relay, bob.address, "b"))).status == 202

    await eventually(accepted)


async def test_one_more_than_a_delivery_holds_all_arrive(relay, bob):
    sent = [str(number) for number in range(pickup.MAX_BATCH + 1)]
    for start in range(0, len(sent), 100):
        attachments = [Attachment.of_json(letter(text)) for text in sent[start : start + 100]]
        forward = Message(type=FORWARD, body={"next": bob.address}, attachments=attachments)
        await client.post(NETWORK, relay.url, ANYONE.anoncrypt(forward, relay.did))
    assert len(await bob.mediator.fetch(10**6)) == pickup.MAX_BATCH
    async with bob.mediator.live() as live:
        assert texts(await take(live, len(sent))) == sent  # though none is acknowledged
    assert await bob.collect() == sent


async def test_large_mail_comes_one_at_a_time_and_blocks_nothing(relay, bob):
    large = [os.urandom(mail.BATCH_BYTES * 2 // 3).hex() for _ in range(2)]
    for text in [*large, "small"]:
        await send(relay, bob.address, text)
    assert texts(await bob.mediator.fetch()) == large[:1]
    async with bob.mediator.live() as live:
        assert texts(await take(live, 3)) == [*large, "small"]


async def test_fifty_at_once_arrive_once_each(relay, bob):
    sent = [f"{number:02}" for number in range(50)]
    async with bob.mediator.live() as live:
        sending = asyncio.gather(*(send(relay, bob.address, text) for text in sent))
        got = []
        while len(got) < len(sent):
            batch = await take(live, 1)
            await live.acknowledge(each.id for each in batch)
            got += texts(batch)
        await sending
    assert sorted(got) == sent
    assert await bob.waiting() == 0


async def test_idle_sockets_cost_a_forward_nothing(start, monkeypatch):
    relay = await start()
    bob, idlers = await Person(relay).join(), [await Person(relay).join() for _ in range(5)]
    looks, glance = [], mail.glance
    sessions = [person.mediator.live() for person in idlers]
    for session in sessions:
        await session.__aenter__()
    await bob.waiting()
    monkeypatch.setattr(
        mail, "glance", lambda tx, account, *rest: looks.append(account) or glance(tx, account, *rest)
    )
    async with bob.mediator.live() as live:
        await send(relay, bob.address, "for one")
        await take(live, 1)
    assert len(set(looks)) == 1
    for session in sessions:
        await session.__aexit__(None, None, None)


async def test_mail_pushed_into_a_dead_socket_is_not_lost(start):
    relay = await start(patience=0.2, metrics_listen=("127.0.0.1", 0))
    bob = await Person(relay).join()
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{relay.url}/ws") as dead:
        await dead.send_bytes(bob.request(*GO_LIVE))
        await dead.receive_bytes()  # and never again, so it answers no ping
        await send(relay, bob.address, "into the void")

        async def dropped():
            return await metric(relay, "relay_sockets") == 0

        await eventually(dropped)
    async with bob.mediator.live() as live:
        assert texts(await take(live, 1)) == ["into the void"]
        await asyncio.sleep(0.6)  # a socket that answers pings stays
        await send(relay, bob.address, "still here")
        assert texts(await take(live, 1)) == ["still here"]


async def test_a_second_socket_strands_nothing(relay, bob):
    async with bob.mediator.live() as second:
        async with bob.mediator.live() as first:
            await send(relay, bob.address, "both")
            assert texts(await take(first, 1)) == texts(await take(second, 1)) == ["both"]
        await send(relay, bob.address, "after the first closed")
        assert texts(await take(second, 1)) == ["after the first closed"]
    async with bob.mediator.live() as third:
        assert texts(await take(third, 2)) == ["both", "after the first closed"]


async def test_mail_between_connecting_and_live_mode_is_counted_and_later_mail_is_pushed(relay, bob):
    async with socket_to(relay) as socket:

        async def ask(kind, body):
            await socket.send(bob.request(kind, body))
            return bob.read(await socket.receive())

        await send(relay, bob.address, "between")
        status = (await ask(*GO_LIVE)).body
        assert (status["message_count"], status["live_delivery"]) == (1, True)
        await send(relay, bob.address, "after")
        assert [each.content() for each in bob.read(await socket.receive()).attachments] == [letter("after")]

        assert (await ask(GO_LIVE[0], {"live_delivery": False})).body["live_delivery"] is False
        await send(relay, bob.address, "not pushed")
        assert (await ask("messagepickup/3.0/status-request", {})).body["message_count"] == 3


async def test_mail_racing_the_start_of_live_mode_all_arrives(relay, bob):
    for attempt in range(10):
        sending = asyncio.gather(*(send(relay, bob.address, f"{attempt}.{number}") for number in range(4)))
        await asyncio.sleep(attempt / 1000)
        async with bob.mediator.live() as live:
            got = await take(live, 4)
            await live.acknowledge(each.id for each in got)
        await sending
        assert sorted(texts(got)) == [f"{attempt}.{number}" for number in range(4)]


async def test_unreadable_mail_can_be_cleared_so_it_never_fills_the_quota(start):
    relay = await start(quota=30)
    bob = await Person(relay).join()
    rubbish = Message(
        type=FORWARD, body={"next": bob.address}, attachments=[Attachment.of_bytes(b"\xff" * 10)]
    )
    for _ in range(3):
        await client.post(NETWORK, relay.url, ANYONE.anoncrypt(rubbish, relay.did))
    bad = await bob.mediator.fetch()
    assert [each.envelope for each in bad] == [b"\xff" * 10] * 3
    await bob.mediator.acknowledge(each.id for each in bad)
    await send(relay, bob.address, "good")
    assert await bob.collect() == ["good"]


async def test_a_reader_that_falls_behind_holds_little_and_misses_nothing(relay, bob, monkeypatch):
    monkeypatch.setattr(mediator, "MAX_HELD", 1)
    async with bob.mediator.live() as live:
        waiter = asyncio.create_task(take(live, 1))
        await send(relay, bob.address, "0")
        await waiter
        for number in range(1, 10):
            await send(relay, bob.address, str(number))
            await live.acknowledge(["only a round trip"])
        assert len(live._pushed) < 9
        assert sorted(texts(await take(live, 9))) == list("123456789")


async def test_status_and_delivery_for_one_address(relay, bob):
    await bob.mediator.register("did:example:work")
    await send(relay, bob.address, "home")
    await send(relay, "did:example:work", "work")
    about = {"recipient_did": "did:example:work"}
    status = (await bob.ask("messagepickup/3.0/status-request", about)).body
    assert status.pop("oldest_received_time") == status.pop("newest_received_time")
    assert 0 <= status.pop("longest_waited_seconds") < 60
    assert status == about | {"message_count": 1, "total_bytes": len(letter("work")), "live_delivery": False}
    delivery = await bob.ask("messagepickup/3.0/delivery-request", about | {"limit": 9})
    assert (delivery.body, [each.content() for each in delivery.attachments]) == (about, [letter("work")])


async def test_a_socket_takes_forwards_and_refuses_aloud(relay, bob):
    async with socket_to(relay) as socket:
        await socket.send(wrapped(relay, bob.address, "by socket"))
        for frame, code in [
            (b"rubbish", wire.MALFORMED),
            (wrapped(relay, "did:a:b", ""), wire.UNKNOWN_RECIPIENT),
        ]:
            await socket.send(frame)
            assert json.loads(await socket.receive())["body"]["code"] == f"e.p.{code}"
        await socket.send(b" " * 2**19)
        with pytest.raises(Unreachable):
            await socket.receive()
    assert await bob.collect() == ["by socket"]
