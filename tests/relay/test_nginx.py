"""The proxy configuration and the flags in docs/relay.md, taken from the page and run for real."""

import asyncio
import os
import re
import shlex
import shutil
import socket
import subprocess
import time

import pytest

from identity.didcomm import routes
from relay import client
from relay.transport import Network
from tests.relay.certificates import certify, resolve_to_loopback
from tests.relay.people import ANYONE, Person, admit_loopback, letter, take, texts, wrapped
from tests.relay.running import ROOT, RelayProcess, free_port

PAGE = (ROOT / "docs" / "relay.md").read_text()
AROUND = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4; scgi_temp_path t5;
    access_log access.log;
    include site.conf;
}
"""


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    nginx = shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")
    if not nginx:
        pytest.skip("nginx is not installed")
    folder, front, back = tmp_path_factory.mktemp("nginx"), free_port(), free_port()
    trusting = Network(admit_loopback, resolve_to_loopback, tls=certify(folder, "relay.example"))
    (site,) = re.findall(r"```nginx\n(.*?)```", PAGE, re.DOTALL)
    for written, here in [
        ("listen 443", f"listen 127.0.0.1:{front}"),
        ("listen [::]:443 ssl;", ""),
        ("/etc/letsencrypt/live/relay.example", str(folder)),
        ("127.0.0.1:8470", f"127.0.0.1:{back}"),
    ]:
        assert written in site
        site = site.replace(written, here)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(AROUND)
    (line,) = re.findall(r"ExecStart=\S+ relay (.*)", PAGE)
    line = line.replace("relay.example", f"relay.example:{front}").replace("/var/lib", str(folder))

    with (
        RelayProcess(folder, *shlex.split(line), port=back) as relay,
        subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as proxy,
    ):
        try:
            while not listening(front):
                assert proxy.poll() is None, (folder / "error.log").read_text()
                time.sleep(0.02)
            yield relay, trusting
        finally:
            proxy.terminate()
    assert (folder / "access.log").read_text() == ""


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_mail_live_mail_and_stamps_pass_through_tls(proxied):
    relay, network = proxied
    assert (await client.describe(network, relay.url)).did == relay.did
    bob = await Person(relay, network).join()
    (route,) = routes(ANYONE.resolver, bob.address)
    assert route.url.startswith("https://relay.example:")
    async with bob.mediator.live() as live:
        await client.post(network, route.url, ANYONE.forward(letter("over wss"), bob.address, route))
        mail = await take(live, 1)
        await live.acknowledge([mail[0].id])
    assert (texts(mail), await bob.waiting()) == (["over wss"], 0)
    assert len(await client.stamp(network, relay.url, [bytes(32)])) == 1


async def test_the_size_limit_is_the_relays_own(proxied):
    relay, network = proxied
    bob = await Person(relay, network).join()
    largest = wrapped(relay, bob.address, "fits").ljust(16 * 2**20)
    await client.post(network, relay.url, largest)
    with pytest.raises(client.Refused) as caught:
        await client.post(network, relay.url, largest + b" ")
    assert caught.value.code == client.TOO_LARGE
    assert await bob.collect() == ["fits"]


async def test_the_relay_tells_clients_apart_and_they_cannot_pose_as_others(proxied):
    relay, network = proxied
    body = ('{"leaves":[' + ",".join(['"' + "A" * 43 + '="'] * 256) + "]}").encode()

    async def stamp_from_another_address(claim):
        port = int(relay.url.rpartition(":")[2])
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", port, ssl=network._tls, server_hostname="relay.example", local_addr=("127.0.0.2", 0)
        )
        head = (
            f"POST /notary/stamp HTTP/1.0\r\nX-Forwarded-For: {claim}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        status = int((await reader.readline()).split()[1])
        writer.transport.abort()
        return status

    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.2", 0))
        except OSError:
            pytest.skip("loopback has one address here")
    for attempt in range(100):
        if await stamp_from_another_address(f"192.0.2.{attempt}") == 429:
            break
    else:
        pytest.fail("the flood was never refused")
    assert (await network.request("GET", f"{relay.url}/healthz")).status == 200
