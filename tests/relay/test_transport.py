"""Outgoing connections. Names resolve through a table, and only loopback is ever admitted."""

import asyncio
import contextlib
import socket
import ssl
import subprocess
import sys

import pytest
from aiohttp import web

from relay import connection, transport
from relay.transport import Network, Unreachable
from tests.relay.certificates import certify, resolve_to_loopback
from tests.relay.people import NETWORK, admit_loopback
from tests.relay.running import ROOT, free_port

NAMES = {"here.test": ["127.0.0.1"], "away.test": ["192.0.2.1"], "both.test": ["192.0.2.1", "127.0.0.1"]}


class Forbidden(OSError):
    """An `OSError`, to show that the gate's refusal is not mistaken for the network's."""


class Gate:
    def __init__(self):
        self.asked = []
        self.network = Network(self.admit, self.resolve)

    async def admit(self, url, address):
        self.asked.append((url, address))
        if address != "127.0.0.1":
            raise Forbidden(address)

    async def resolve(self, host, port):
        if host not in NAMES:
            raise socket.gaierror
        return NAMES[host]


async def site(request):
    if location := request.query.get("to"):
        location = request.path_qs if location == "self" else location
        return web.Response(status=int(request.query.get("status", 307)), headers={"Location": location})
    if request.path == "/ws":
        ws = web.WebSocketResponse(autoping="deaf" not in request.query)
        await ws.prepare(request)
        if "parting" in request.query:
            await ws.ping()
            request.transport.close()
        while "chatty" in request.query and request.transport:
            request.transport.write(b"\x81\x01x")
            await asyncio.sleep(0.05)
        async for frame in ws:
            if frame.type is web.WSMsgType.TEXT:
                await ws.send_str(f"{request.host} {frame.data}")
        return ws
    port = request.transport.get_extra_info("peername")[1]
    text = f"{request.method} {request.host} {request.content_type} {await request.text()}"
    return web.Response(text=text, headers={"X-Port": str(port)})


@pytest.fixture
async def serve():
    """Starts `site`, or else a server that hands each connection to a script. Gives its port."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(script=None, tls=None):
            async def talk(reader, writer):
                stack.callback(asyncio.current_task().cancel)
                with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
                    await reader.readuntil(b"\r\n\r\n")
                    await script(reader, writer)

            listener = socket.create_server(("127.0.0.1", 0))
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
            if script:
                stack.callback((await asyncio.start_server(talk, sock=listener)).close)
            else:
                runner = web.ServerRunner(web.Server(site), shutdown_timeout=0.1)
                await runner.setup()
                stack.push_async_callback(runner.cleanup)
                await web.SockSite(runner, listener, ssl_context=tls).start()
            return listener.getsockname()[1]

        yield start


async def echo(network, url):
    async with network.websocket(url) as ws:
        await ws.send("héllo".encode())
        return (await ws.receive()).decode()


async def test_a_request_goes_to_the_admitted_address_on_a_connection_of_its_own(serve):
    gate, host = Gate(), f"both.test:{await serve()}"
    first, second = [await gate.network.request("POST", f"http://{host}/", b"hi", "a/b") for _ in range(2)]
    assert (first.status, first.body.decode()) == (200, f"POST {host} a/b hi")
    assert first.headers["x-port"] != second.headers["x-port"]
    assert gate.asked == [(f"http://{host}/", address) for address in NAMES["both.test"]] * 2
    assert await echo(gate.network, f"ws://{host}/ws") == f"{host} héllo"


async def test_a_kept_connection_serves_one_url_for_a_while(serve, monkeypatch):
    gate, url, kept = Gate(), f"http://127.0.0.1:{await serve()}/", transport.Kept()

    async def port(network, url, body=b"hi"):
        response = await network.request("POST", url, body, "a/b")
        assert response.body.endswith(body)
        return response.headers["x-port"]

    network = gate.network.keeping(kept)
    first = await port(network, url)
    assert [await port(network, url, b"x" * size) for size in (1, 100_000, 1)] == [first] * 3
    assert len(gate.asked) == 1
    assert first not in (await port(gate.network, url), await port(network, f"{url}other"))
    monkeypatch.setattr(connection, "KEPT_FOR", 0)
    late = await port(network, url)
    await asyncio.sleep(0.01)
    assert await port(network, url) != late
    kept.close()


@pytest.mark.parametrize("spare", [b"", b"HTTP/1.1 500 Stale\r\nContent-Length: 0\r\n\r\n"])
async def test_a_kept_connection_that_the_server_drops_or_fouls_is_replaced(serve, spare):
    async def once(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n" + spare)
        await reader.read(1)  # the next request, which gets no answer

    gate, url, kept = Gate(), f"http://127.0.0.1:{await serve(once)}/", transport.Kept()
    assert [(await gate.network.keeping(kept).request("GET", url)).status for _ in range(2)] == [200, 200]
    assert len(gate.asked) == 2
    kept.close()


async def test_each_redirect_is_judged_again(serve):
    gate, port = Gate(), await serve()
    here = f"here.test:{port}"
    moved = await gate.network.request("POST", f"http://{here}/?to=/there", b"kept", "a/b")
    assert moved.body.endswith(b"a/b kept")
    assert [url for url, _ in gate.asked] == [f"http://{here}/?to=/there", f"http://{here}/there"]
    assert await echo(gate.network, f"ws://{here}/?to=/ws") == f"{here} héllo"
    for url in (f"http://away.test:{port}/", f"http://{here}/?to=http://away.test:{port}/"):
        with pytest.raises(Forbidden):
            await gate.network.request("GET", url)
        with pytest.raises(Forbidden):
            await echo(gate.network, url.replace("http", "ws", 1))
    with pytest.raises(Unreachable, match="too many times"):
        await gate.network.request("GET", f"http://{here}/?to=self")
    with pytest.raises(Unreachable, match="too many times"):
        await echo(gate.network, f"ws://{here}/?to=self")
    assert (await gate.network.request("POST", f"http://{here}/?to=/&status=302", b"x")).status == 302


async def test_tls_is_verified_against_the_name(serve, tmp_path):
    trusting = Network(admit_loopback, resolve_to_loopback, tls=certify(tmp_path, "here.test"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "fullchain.pem", tmp_path / "privkey.pem")
    port = await serve(tls=context)
    assert (await trusting.request("GET", f"https://here.test:{port}")).status == 200
    assert await echo(trusting, f"wss://here.test:{port}/ws") == f"here.test:{port} héllo"
    for network, host in [(trusting, "other.test"), (Gate().network, "here.test")]:
        with pytest.raises(Unreachable, match="certificate that cannot be trusted"):
            await network.request("GET", f"https://{host}:{port}")
        with pytest.raises(Unreachable, match="certificate that cannot be trusted"):
            await echo(network, f"wss://{host}:{port}/ws")
    with pytest.raises(Unreachable, match="from TLS to plain"):
        await trusting.request("GET", f"https://here.test:{port}/?to=http://here.test:{port}/")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "here.test",
        "file:///x",
        "http://",
        "http://a:0",
        "http://a:99999",
        "http://u@a",
        "http://[",
        "http://a b",
    ],
)
async def test_what_is_not_a_url_is_never_looked_up(url):
    gate = Gate()
    with pytest.raises(Unreachable, match="is not an http"):
        await gate.network.request("GET", url)
    assert not gate.asked


async def test_failures_are_in_plain_words(serve):
    network, closed = Gate().network, free_port()
    with pytest.raises(Unreachable, match=r"nowhere\.test was not found"):
        await network.request("GET", "http://nowhere.test")
    with pytest.raises(Unreachable, match=f"{closed} refused the connection"):
        await network.request("GET", f"http://here.test:{closed}")
    with pytest.raises(Unreachable, match=f"{closed} refused the connection"):
        await echo(network, f"ws://here.test:{closed}")
    with pytest.raises(Unreachable, match=r"did not open a WebSocket \(HTTP 200\)"):
        await echo(network, f"ws://here.test:{await serve()}/")


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        (b"", "closed the connection"),
        (b"SSH-2.0-OpenSSH\r\n\r\n", "did not answer in HTTP|closed"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut", "closed the connection"),
        (b"HTTP/1.1 200 OK\r\n\r\n" + bytes(101), "more than 100 bytes"),
        (b"HTTP/1.1 307 Moved\r\nLocation: http://[\r\n\r\n", "not a URL"),
    ],
)
async def test_bad_answers(serve, said, reason):
    async def script(reader, writer):
        writer.write(said)

    with pytest.raises(Unreachable, match=reason):
        await NETWORK.request("GET", f"http://127.0.0.1:{await serve(script)}", limit=100)


@pytest.mark.parametrize("drip", [b"", b"x"], ids=["mute", "dripping"])
async def test_a_peer_cannot_hold_us(serve, drip):
    async def script(reader, writer):
        writer.write(drip and b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            writer.write(drip)
            await asyncio.sleep(0.02)

    network, port = Network(admit_loopback, timeout=0.2), await serve(script)
    with pytest.raises(Unreachable, match="did not answer in time"):
        await network.request("POST", f"http://127.0.0.1:{port}", bytes(2**22))
    if not drip:
        with pytest.raises(Unreachable, match="did not answer in time"):
            await echo(network, f"ws://127.0.0.1:{port}")


async def test_a_socket_whose_peer_answers_no_ping_fails(serve):
    async with Network(admit_loopback, timeout=0.5).websocket(
        f"ws://127.0.0.1:{await serve()}/ws?deaf"
    ) as ws:
        with pytest.raises(Unreachable, match="stopped answering"):
            await ws.receive()


async def test_a_ping_that_can_no_longer_be_answered_is_a_closed_connection(serve):
    async with NETWORK.websocket(f"ws://127.0.0.1:{await serve()}/ws?parting") as ws:
        await asyncio.sleep(0.2)
        with pytest.raises(Unreachable, match="closed the connection"):
            await ws.receive()


async def test_a_peer_that_talks_on_cannot_keep_a_socket_from_closing(serve):
    async with asyncio.timeout(10), NETWORK.websocket(f"ws://127.0.0.1:{await serve()}/ws?chatty") as ws:
        assert await ws.receive() == b"x"


async def test_a_slow_upload_may_take_longer_than_the_timeout(serve):
    async def script(reader, writer):
        for _ in range(100):
            await reader.readexactly(2**16)
            await asyncio.sleep(0.015)
        writer.write(b"HTTP/1.1 202 Accepted\r\n\r\n")

    url = f"http://127.0.0.1:{await serve(script)}"
    assert (
        await Network(admit_loopback, timeout=0.75).request("POST", url, bytes(100 * 2**16))
    ).status == 202


async def test_a_refusal_is_heard_before_the_upload_ends(serve):
    async def script(reader, writer):
        writer.write(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        await asyncio.Event().wait()

    assert (
        await NETWORK.request("POST", f"http://127.0.0.1:{await serve(script)}", bytes(2**24))
    ).status == 413


def test_hosts_in_other_scripts_and_ipv6():
    assert transport.Target.parse("https://Bücher.example/é?q=a b")[2:] == (
        "xn--bcher-kva.example",
        443,
        "/%C3%A9?q=a%20b",
    )
    assert transport.Target.parse("http://[::1]:8470").authority == "[::1]:8470"


def test_the_client_does_not_import_the_server():
    check = "import sys, relay.client; assert not {'aiohttp', 'sqlite3', 'relay.server'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
