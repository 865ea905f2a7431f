"""`testnet`, through its commands. The first tests share one testnet, and each leaves it running."""

import contextlib
import http.client
import json
import re
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from node import BadInput, Client, HomeTrouble
from node.home import Home
from node.services.contacts import Block
from node.services.messaging import File
from node.testnet import lifecycle, plan, processes
from node.testnet.processes import Process
from tests.interop.conftest import stock_agent  # noqa: F401
from tests.node.commands import User, until

pytestmark = pytest.mark.long


class Net:
    def __init__(self, folder):
        self.folder, self.user = folder, User(folder.with_name("nobody"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        lifecycle.down(self.folder)

    def json(self, command, *arguments):
        return self.user.json("testnet", command, "--dir", self.folder, *arguments)

    def error(self, status, command, *arguments):
        return self.user.error(status, "testnet", command, "--dir", self.folder, *arguments)

    def up(self, *arguments):
        self.said = self.json("up", *arguments)
        self.nodes = {node["name"]: node for node in self.said["nodes"]}
        return self.said

    def client(self, name):
        return Client.open(self.nodes[name]["home"])

    def pids(self):
        found = {path.stem: Process(self.folder, path.stem).pid() for path in self.folder.glob("run/*.pid")}
        return {name: pid for name, pid in found.items() if pid}

    def log(self, name):
        return (self.folder / "logs" / f"{name}.log").read_text()


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    with Net(tmp_path_factory.mktemp("testnet") / "it's here") as net:
        net.up("--nodes", 2, "--echo-bot")
        yield net


@pytest.fixture
def new(tmp_path):
    with Net(tmp_path / "net") as net:
        yield net


async def answers(client, count):
    found = []
    async for message in client.follow():
        found += [message] * (message.name == "echo")
        if len(found) == count:
            return found
    return None


async def test_everyone_is_serving_and_knows_the_others(net):
    first, second = (relay["url"] for relay in net.said["relays"])
    assert [(n["name"], n["relay"]) for n in net.said["nodes"]] == [
        ("alice", first),
        ("bob", second),
        ("echo", first),
    ]
    for name in net.nodes:
        async with net.client(name) as client:
            assert (await client.status()).serving
            assert {c.name: (c.did, c.state) for c in await client.contacts()} == {
                other: (node["did"], "contact") for other, node in net.nodes.items() if other != name
            }


async def test_the_relays_cosign_each_other(net):
    for sender, recipient in (("alice", "bob"), ("bob", "alice")):
        async with net.client(sender) as client:
            proof = await client.prove((await client.send(recipient, "timed", notarize=True)).id)
        assert all(relay["notary_key"] in proof.decode() for relay in net.said["relays"])


def test_the_shell_file_acts_as_each_person(net):
    script = '. "$1"; node id --json; bob id --json; be echo; node id --json; be zed || echo $?'
    done = subprocess.run(["sh", "-uc", script, "sh", net.said["shell"]], capture_output=True, check=True)
    *people, status = map(json.loads, done.stdout.splitlines())
    assert ([person["name"] for person in people], status) == (["alice", "bob", "echo"], 2)
    assert b"alice bob echo" in done.stderr


async def test_the_bot_answers_once_though_killed_and_up_starts_only_what_is_missing(net):
    files, before = [File("é.bin", bytes(range(256)), "image/png")], net.pids()
    async with net.client("bob") as bob:
        sent = [await bob.send("echo", "", files=files)]
        for number in range(20):
            sent.append(await bob.send("echo", str(number)))
            if number == 10:
                processes.stop([Process(net.folder, "echo-bot")], [signal.SIGKILL])
        async with net.client(
            "echo"
        ) as echo:  # as if the bot had died between an answer and the next message
            await bob.send("echo", "last", wait=True)
            unread = (await echo.inbox(peek=True))[-1]
            await echo.send("bob", "last", reply_to=unread.id, key=unread.id)
        assert net.said == net.json("up")
        end = await bob.send("echo", "the end")
        got = await answers(bob, 23)
        assert sorted(m.reply_to for m in got) == sorted([*(each.id for each in sent), unread.id, end.id])
        assert (await bob.files(got[0].id), got[-1].text) == (files, "the end")
    assert {name for name, pid in net.pids().items() if pid != before[name]} == {"echo-bot"}


def test_the_bot_answers_stock_agents_with_or_without_an_invitation(net, stock_agent):  # noqa: F811
    invited, stranger = (stock_agent(relay["url"]) for relay in net.said["relays"])
    stranger.send(net.nodes["echo"]["address"], "anyone there?")
    invited.join(net.nodes["echo"]["invitation"], "hello ✓")
    assert [each.text for each in until(invited.pickup)] == ["hello ✓"]
    attachment = {"id": "1", "filename": "a.txt", "media_type": "text/plain", "data": {"base64": "YWJj"}}
    asked = invited.send(net.nodes["echo"]["address"], "a file", attachments=[attachment])
    (answer,) = until(invited.pickup)
    assert answer.message["thid"] == asked
    assert [(a["filename"], a["data"]) for a in answer.message["attachments"]] == [
        ("a.txt", {"base64": "YWJj"})
    ]
    assert [each.text for each in until(stranger.pickup)] == ["anyone there?"]


def test_logs_say_why_a_message_was_rejected(net, stock_agent):  # noqa: F811
    agent = stock_agent(net.said["relays"][0]["url"])
    with net.user.start("testnet", "logs", "bob", "--dir", net.folder, "--follow", "--json") as follower:
        try:
            assert "Taking live mail" in json.loads(follower.stdout.readline())["text"]
            agent.send(net.nodes["bob"]["address"], "no invitation")
            line = next(line for line in map(json.loads, follower.stdout) if "Rejected" in line["text"])
        finally:
            follower.terminate()
    assert (line["name"], "not a contact" in line["text"]) == ("bob", True)

    url = urlsplit(net.said["relays"][1]["url"])
    with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request("POST", "/", b"{}", {"Content-Type": "application/didcomm-encrypted+json"})
        reason = json.load(connection.getresponse())["error"]["message"]
    said = net.user.run("testnet", "logs", "--dir", net.folder)
    assert re.search(f"relay2 +refused .*{re.escape(reason)}", said)
    assert line["text"] in said


async def test_it_comes_back_as_it_was_and_can_grow(net):
    before = net.said
    async with net.client("alice") as alice:
        kept = await alice.send("bob", "kept", wait=True)
        await alice.call(Block("echo"))
    assert sorted(net.json("down")["stopped"]) == ["alice", "bob", "echo", "echo-bot", "relay1", "relay2"]
    assert (net.pids(), net.json("down")["stopped"]) == ({}, [])
    assert all(plan.is_free("127.0.0.1", urlsplit(relay["url"]).port) for relay in before["relays"])

    after = net.up("--nodes", 3, "--allow-host", "agent.test")
    assert after | {"nodes": [node for node in after["nodes"] if node["name"] != "carol"]} == before
    async with net.client("bob") as bob, net.client("alice") as alice:
        assert (await bob.show(kept.id)).text == "kept"
        assert (await bob.send("carol", "welcome", wait=True)).status == "delivered"
        assert [contact.state for contact in await alice.contacts()] == ["contact", "contact", "blocked"]
    assert ":HOSTS: 127.0.0.1 agent.test\n" in Home(net.nodes["bob"]["home"]).policy.read_text()


@pytest.mark.parametrize("wish", [{"nodes": 1}, {"relays": 3}, {"host": "localhost"}, {"port": 1024}])
def test_what_cannot_change_is_refused_and_stops_nothing(net, wish):
    before = net.pids()
    with pytest.raises(BadInput, match="That testnet"):
        lifecycle.up(net.folder, plan.Wishes(**wish))
    assert net.pids() == before


def test_a_failed_up_leaves_nothing_running_and_remove_deletes_only_its_own(new):
    (port,) = plan.free_ports("127.0.0.1", 1)
    new.folder.mkdir()
    (new.folder / "notes.txt").write_text("mine")
    said = new.up("--nodes", 1, "--relays", 1, "--host", "localhost", "--port", port)
    assert said["nodes"][0]["invitation"].startswith(f"http://localhost:{port}")
    lifecycle.down(new.folder)

    family, *_, address = socket.getaddrinfo("localhost", port)[0]
    with socket.create_server(address, family=family):
        assert new.error(2, "up")["code"] == "port_in_use"
    with Home(new.nodes["alice"]["home"]).try_lock("serve"):  # as if someone were serving it by hand
        assert "alice did not start. Another `serve`" in new.error(5, "up", "--nodes", 2)["message"]
    assert (new.log("relay1").count('"stopped"'), new.pids()) == (2, {})

    assert new.json("down", "--remove") == {"stopped": [], "removed": True}
    assert [path.name for path in new.folder.iterdir()] == ["notes.txt"]
    assert new.json("down", "--remove") == {"stopped": [], "removed": False}


def test_an_interrupted_up_leaves_nothing_running(new):
    with new.user.start("testnet", "up", "--dir", new.folder) as starting:
        until(lambda: len(new.pids()) >= 2)
        starting.terminate()
        starting.communicate()
    assert (starting.returncode, new.pids()) == (130, {})


def test_down_spares_a_process_that_has_taken_a_recorded_pid(new):
    (new.folder / "run").mkdir(parents=True)
    (new.folder / plan.FILE).write_text("damaged")
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        (new.folder / "run" / "alice.pid").write_text(f"{bystander.pid}\n")
        assert lifecycle.down(new.folder) == []
        bystander.communicate(b"\n")
    assert bystander.returncode == 0
    with pytest.raises(HomeTrouble, match="cannot be read"):
        lifecycle.down(new.folder, remove=True)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "localhost:80", "http://localhost", "a b", "1.2.3", "é"])
def test_a_bad_host_is_refused_before_anything_is_made(new, host):
    with pytest.raises(BadInput, match=r"not a host|No node would"):
        lifecycle.up(new.folder, plan.Wishes(host=host))
    assert not new.folder.exists()


def test_a_folder_that_is_in_use_for_something_else_is_left_alone(new):
    (new.folder / "logs").mkdir(parents=True)
    with pytest.raises(BadInput, match="is not a testnet"):
        lifecycle.up(new.folder, plan.Wishes())
    assert lifecycle.down(new.folder, remove=True) is None
    assert [path.name for path in new.folder.iterdir()] == ["logs"]


def test_people_after_the_tenth_are_numbered():
    assert plan.names(12)[-3:] == ["judy", "node11", "node12"]
