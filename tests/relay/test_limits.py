"""Oversized, too deep, malformed and flooding input: refused, in bounded memory, with others still served."""

import asyncio
import contextlib
import errno
import gzip
import json
import sys
from ipaddress import ip_network
from unittest import mock

import aiohttp
import pytest
from aiohttp.test_utils import make_mocked_request
from hypothesis import given, settings
from hypothesis import strategies as st

from identity.didcomm import Attachment, Message
from identity.didcomm.protocols import FORWARD
from relay import limits, lines, wire
from relay.limits import SMALL, Clients, Rate, Room
from relay.server import Settings, running
from relay.wire import Refused
from tests.relay.people import ANYONE, NETWORK, Person, letter, send, wrapped
from tests.relay.running import RelayProcess

LOOPBACK = (ip_network("127.0.0.0/8"),)
MIB = 2**20


@pytest.fixture
def start(start_with, tmp_path):
    """These limits lie above the storage, so one back end will do."""
    return lambda **settings: start_with(data=tmp_path, **settings)


@contextlib.asynccontextmanager
async def raw(relay, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(relay.url.rpartition(":")[2]))
    try:
        writer.write(data)
        yield reader, writer
    finally:
        writer.transport.abort()


def head(*headers):
    return "\r\n".join(["POST / HTTP/1.1", "Host: relay", *headers, "", ""]).encode()


async def status_of(reader):
    return int((await asyncio.wait_for(reader.readline(), 30)).split()[1])


async def code_of(relay, body):
    return json.loads((await NETWORK.request("POST", relay.url, body)).body)["error"]["code"]


def sealed(relay, plaintext):
    return ANYONE.anoncrypt(plaintext, relay.did)


async def test_the_size_limit_is_exact_however_the_body_comes(start):
    relay = await start(max_message=4 * SMALL)
    bob = await Person(relay).join()
    largest = wrapped(relay, bob.address, "fits").ljust(4 * SMALL)
    for body, status in [(largest, 202), (largest + b" ", 413)]:
        assert (await NETWORK.request("POST", relay.url, body)).status == status
        chunked = head("Transfer-Encoding: chunked") + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
        async with raw(relay, chunked) as (reader, _):
            assert await status_of(reader) == status
    for length, status in [(10**12, 413), (10, 100)]:  # answered before any of the body is sent
        async with raw(relay, head(f"Content-Length: {length}", "Expect: 100-continue")) as (reader, _):
            assert await status_of(reader) == status
    assert await bob.collect() == ["fits", "fits"]


async def test_only_a_forward_may_be_large(start):
    bob = Person(await start())
    assert (await bob.ask("trust-ping/2.0/ping", {"pad": "x" * 2 * SMALL})).type.endswith("response")
    assert await code_of(bob.relay, bob.request("trust-ping/2.0/ping", {"pad": "x" * MIB})) == wire.TOO_LARGE


async def test_malformed_and_deep_input(start):
    relay = await start()
    bob = await Person(relay).join()
    good = wrapped(relay, bob.address, "good")
    deep = b'{"id":"1","type":"t","body":{"a":' + b"[" * 40_000 + b"]" * 40_000 + b"}}"
    onion = good
    for _ in range(3):
        forward = Message(type=FORWARD, body={"next": relay.did}, attachments=[Attachment.of_json(onion)])
        onion = sealed(relay, forward)
    elsewhere = ANYONE.anoncrypt(b"{}", bob.account)
    for body in (b"", b"\xff", b"[]", b"null", good[:-1], good.replace(b'"tag":"', b'"tag":"AAAA'), deep):
        assert await code_of(relay, body) == await code_of(relay, sealed(relay, body)) == wire.MALFORMED
    assert await code_of(relay, onion) == wire.MALFORMED
    assert await code_of(relay, elsewhere) == wire.UNKNOWN_RECIPIENT

    zipped = gzip.compress(good)  # never inflated, so never a bomb
    for request in (
        b"\x16\x03\x01 not HTTP\r\n\r\n",
        head("X-Long: " + "x" * 10_000),
        head("Content-Encoding: gzip", f"Content-Length: {len(zipped)}") + zipped,
        head("Transfer-Encoding: chunked") + b"zz\r\n",
        b"GET /ws HTTP/1.1\r\nHost: relay\r\n\r\n",
    ):
        async with raw(relay, request) as (reader, _):
            assert await status_of(reader) == 400
    await send(relay, bob.address, "still served")
    assert await bob.collect() == ["still served"]


FIELDS = "limit after recipient_did message_id_list live_delivery updates action paginate offset token next"
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.text()
    | st.sampled_from(["add", "did:a:b", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=4)
    ),
    max_leaves=6,
)
KINDS = [f"messagepickup/3.0/{n}" for n in ("status-request", "delivery-request", "messages-received")]
KINDS += [f"coordinate-mediation/3.0/{n}" for n in ("mediate-request", "recipient-update", "recipient-query")]
KINDS += ["messagepickup/3.0/live-delivery-change", "discover-features/2.0/queries", "routing/2.0/forward"]


async def test_no_body_of_any_request_finds_a_bug(start_with, place):
    bob = await Person(await start_with(**place, rate=0, tokens=("the-token",))).join("the-token")
    bodies = [{"limit": 2**70, "after": "9" * 18 + "-a"}, {"paginate": {"limit": 2**70, "offset": 2**31 - 1}}]

    @settings(max_examples=25)
    @given(st.fixed_dictionaries(dict.fromkeys(FIELDS.split(), VALUES)))
    def draw(body):
        bodies.append(body)

    draw()
    for body in bodies:
        requests = [NETWORK.request("POST", bob.relay.url, bob.request(kind, body)) for kind in KINDS]
        assert {response.status for response in await asyncio.gather(*requests)} <= {200, 400, 404}


async def test_a_flood_is_refused_while_others_are_served(start, caplog):
    caplog.set_level("INFO", "passepartout.relay")
    relay = await start(rate=1, trusted_proxies=LOOPBACK)
    bob = await Person(relay).join()
    async with aiohttp.ClientSession() as session:

        async def post(client, body):
            async with session.post(relay.url, data=body, headers={"X-Forwarded-For": client}) as response:
                return response.status, response.headers.get("Retry-After")

        # What a client writes in the header itself stands to the left of what the proxy adds.
        answers = await asyncio.gather(*(post(f"10.0.0.{n}, 192.0.2.1", b"junk") for n in range(200)))
        assert answers.count((429, "1")) > 150
        assert await post("192.0.2.2", wrapped(relay, bob.address, "through")) == (202, None)
    assert await bob.collect() == ["through"]
    assert 0 < sum(record.msg == "refused" for record in caplog.records) < 150


async def test_one_client_holds_only_so_many_connections(start):
    relay = await start(connections=2, trusted_proxies=LOOPBACK)
    stalled = head("Content-Length: 9", "Expect: 100-continue", "X-Forwarded-For: 192.0.2.1")
    async with contextlib.AsyncExitStack() as stack:
        statuses = [
            await status_of((await stack.enter_async_context(raw(relay, stalled)))[0]) for _ in range(5)
        ]
        assert statuses == [100, 100, 429, 429, 429]
        await Person(relay).join()


async def test_connections_that_ask_nothing_are_counted_too(start):
    relay = await start(connections=1)
    async with raw(relay, b""), raw(relay, b""), raw(relay, b"") as (third, _):
        with contextlib.suppress(ConnectionError):
            assert await asyncio.wait_for(third.read(), 10) == b""


async def test_slow_senders_and_readers_are_dropped(start):
    relay = await start(patience=0.2)
    async with (
        raw(relay, b"POST / HT") as (mute, _),
        raw(relay, head("Content-Length: 9") + b"x") as (slow, _),
    ):
        assert await status_of(slow) == 408
        assert await asyncio.wait_for(mute.read(), 30) == b""

    async with raw(relay, head(f"Content-Length: {MIB}") + bytes(MIB // 2)) as (dripping, writer):
        answer = asyncio.create_task(status_of(dripping))
        while not (await asyncio.wait([answer], timeout=0.05))[0]:
            writer.write(b"x")
        assert answer.result() == 408

    bob = await Person(relay).join()
    await send(relay, bob.address, "x" * 8 * MIB)
    request = bob.request("messagepickup/3.0/delivery-request", {"limit": 1})
    async with raw(relay, head(f"Content-Length: {len(request)}") + request) as (reader, _):
        assert await status_of(reader) == 200
        await asyncio.sleep(1)
        with contextlib.suppress(ConnectionError):
            assert len(await asyncio.wait_for(reader.read(), 10)) < 8 * MIB
    assert await bob.waiting() == 1


async def test_a_sender_whose_network_fails_is_gone_and_no_fault():
    body = aiohttp.StreamReader(mock.Mock(), SMALL, loop=asyncio.get_running_loop())
    body.set_exception(OSError(errno.EHOSTUNREACH, "No route to host"))
    with pytest.raises(ConnectionError):
        await anext(lines.chunks(make_mocked_request("POST", "/", payload=body), MIB, 1))


def upgrade(*headers, key="dGhlIHNhbXBsZSBub25jZQ=="):
    asking = ["Upgrade: websocket", "Connection: Upgrade", "Sec-WebSocket-Version: 13"]
    lines = ["GET /ws HTTP/1.1", "Host: relay", *asking, f"Sec-WebSocket-Key: {key}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def frame(kind, data=b""):
    """As a client writes it, with a mask of zeros."""
    size = bytes([0x80 | len(data)]) if len(data) < 126 else b"\xfe" + len(data).to_bytes(2)
    return bytes([0x80 | kind]) + size + bytes(4) + data


def go_live(person, wanted=True):
    request = person.request("messagepickup/3.0/live-delivery-change", {"live_delivery": wanted})
    return frame(aiohttp.WSMsgType.TEXT, request)


@contextlib.asynccontextmanager
async def clogged(relay):
    """A live socket whose owner has stopped reading in the middle of a large delivery."""
    bob = await Person(relay).join()
    async with raw(relay, upgrade() + go_live(bob)) as (reader, writer):
        await reader.readuntil(b"ciphertext")
        await send(relay, bob.address, "x" * 8 * MIB)
        await reader.readexactly(SMALL)
        yield bob, reader, writer


async def test_a_socket_that_closes_without_reading_leaves_nothing_held(start):
    async with clogged(await start()) as (_, reader, writer):
        writer.write(frame(aiohttp.WSMsgType.CLOSE))
        await asyncio.sleep(1.5)
        with contextlib.suppress(ConnectionError):
            assert len(await asyncio.wait_for(reader.read(), 10)) < 8 * MIB


async def test_a_relay_stops_while_a_socket_is_not_read(tmp_path):
    async with contextlib.AsyncExitStack() as outliving, running(Settings(data=tmp_path)) as relay:
        await outliving.enter_async_context(clogged(relay))


async def test_a_socket_outlasts_a_push_that_it_called_off(start):
    relay = await start()
    async with clogged(relay) as (bob, reader, writer):
        asking = bob.request("messagepickup/3.0/delivery-request", {"limit": 1})
        writer.write(go_live(bob, False) + frame(aiohttp.WSMsgType.TEXT, asking))
        writer.write(frame(aiohttp.WSMsgType.PING, b"still here?"))
        await asyncio.sleep(1)
        end = b""
        while not end.endswith(b"still here?"):
            end = end[-16:] + (more := await asyncio.wait_for(reader.read(MIB), 30))
            assert more


async def test_an_odd_handshake_is_no_fault_and_logs_no_address(start, caplog):
    relay = await start()
    async with raw(relay, upgrade("Sec-WebSocket-Protocol: didcomm/v2")) as (reader, _):
        assert await status_of(reader) == 101
    assert "127.0.0.1" not in caplog.text
    async with raw(relay, upgrade(key="clé")) as (reader, _):
        assert await status_of(reader) == 400


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.long
async def test_memory_stays_bounded_under_the_worst_that_is_allowed(tmp_path):
    with RelayProcess(tmp_path, "--rate", "0") as relay:
        bob, ann = await Person(relay).join(), await Person(relay).join()
        swelling = b'{"id":"1","type":"t","body":{"a":[' + b"[]," * 3_500_000 + b"[]]}}"
        bodies = [
            wrapped(relay, bob.address, "x" * 12_000_000),
            sealed(relay, swelling),
            swelling,
            bytes(17 * MIB),
        ]
        flood = asyncio.gather(*(NETWORK.request("POST", relay.url, body) for body in bodies * 5))
        served = 0
        while not flood.done():
            await send(relay, ann.address, "small")
            served += 1
        assert [response.status for response in await flood] == [202, 400, 400, 413] * 5
        assert await ann.waiting() == served > 1

        request = bob.request("messagepickup/3.0/delivery-request", {"limit": 9})
        async with contextlib.AsyncExitStack() as stack:  # readers that never read
            for _ in range(10):
                await stack.enter_async_context(raw(relay, head(f"Content-Length: {len(request)}") + request))
            assert await ann.collect() == ["small"] * served
        assert (await bob.mediator.fetch())[0].envelope == letter("x" * 12_000_000)
        assert relay.peak_memory() < 230 * MIB  # 290 MiB were posted, and 200 MiB asked for


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.9", ["192.0.2.1"], "192.0.2.9"),
        ("127.0.0.1", [], "127.0.0.1"),
        ("127.0.0.1", ["192.0.2.7, 192.0.2.1:443", "127.0.0.2"], "192.0.2.1"),
        ("::ffff:127.0.0.1", ["[2001:db8::1]:443"], "20010db800000000"),
        ("127.0.0.1", ["2001:db8::ffff"], "20010db800000000"),
        ("127.0.0.1", ["192.0.2.1, unknown"], "127.0.0.1"),
    ],
)
def test_who_the_client_is(peer, forwarded, client):
    assert Clients(LOOPBACK).of(peer, forwarded) == client


def test_a_bucket_refills_and_few_are_remembered(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIENTS", 2)
    now = 0
    rate = Rate(2, lambda: now)
    rate.spend("a", 2 * limits.BURST + 6)
    assert (rate.wait("a"), rate.wait("b")) == (3, 0)
    now = 3
    rate.admit("a")
    with pytest.raises(Refused) as caught:
        rate.admit("a")
    assert caught.value.retry_after == 0.5
    rate.admit("b")
    rate.admit("c")
    assert rate.wait("a") == 0


async def test_room_is_shared_fairly_and_small_things_need_none():
    room = Room(total=5 * MIB, share=2 * MIB, wait=0.01)

    async def fits(client, size):
        with contextlib.suppress(Refused):
            async with room.hold(client, size):
                return True
        return False

    async with room.hold("a", 3 * MIB):
        asked = [("a", MIB), ("a", SMALL), ("b", 2 * MIB), ("b", 3 * MIB)]
        assert [await fits(*each) for each in asked] == [False, True, True, False]
    assert await fits("b", 9 * MIB)
