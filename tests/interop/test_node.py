"""An agent built on the `didcomm` library alone trades messages with a node."""

from urllib.request import Request, urlopen

import pytest

from identity.didcomm.protocols import BASIC_MESSAGE, MEDIA_TYPE
from tests.node.commands import User
from tests.relay.running import RelayProcess


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with RelayProcess(tmp_path_factory.mktemp("relay"), "--rate", "0") as server:
        yield server


@pytest.fixture
def alice(tmp_path, server):
    return User(tmp_path / "alice").init("alice", server)


def texts(agent):
    return [each.text for each in agent.pickup() if each.text]


@pytest.mark.long
def test_an_agent_answers_an_invitation_and_trades_messages(alice, server, stock_agent, tmp_path):
    agent = stock_agent(server.url)
    agent.join(alice.json("invite", "--as", "robot")["url"], "beep")
    agent.send(alice.json("id")["address"], "signed ✓", signed=True)
    got = alice.json("inbox")
    assert [(m["from"], m["name"], m["text"]) for m in got] == [
        (agent.did, "robot", t) for t in ("beep", "signed ✓")
    ]
    assert alice.error(2, "prove", got[0]["id"], "-o", tmp_path / "proof")["code"] == "not_provable"

    sent = alice.json("send", "robot", "こんにちは", "--wait")
    assert (sent["status"], alice.json("outbox")) == (
        "relayed",
        [],
    )  # it sends no receipt, so that is the end
    assert texts(agent) == ["こんにちは"]
    assert alice.texts("log", "robot") == ["beep", "signed ✓", "こんにちは"]
    alice.run("prove", sent["id"], "-o", tmp_path / "proof")
    verdict = alice.json("verify", tmp_path / "proof")
    assert (verdict["to"], verdict["received"]) == (agent.did, None)

    agent.ping(alice.json("id")["address"])
    alice.run("sync")
    assert [each.message["type"].rpartition("/")[2] for each in agent.pickup()] == ["ping-response"]


def test_a_node_answers_an_agents_invitation_and_follows_its_new_did(alice, server, stock_agent):
    agent = stock_agent(server.url)
    url, invitation = agent.invite()
    assert alice.json("join", url, "--as", "robot")["did"] == agent.did
    (greeting,) = agent.pickup()
    assert greeting.message["pthid"] == invitation
    agent.rotate()
    agent.send(greeting.sender, "I moved")
    assert alice.texts("inbox") == ["I moved"]
    assert [(contact["name"], contact["did"]) for contact in alice.json("contacts")] == [("robot", agent.did)]
    alice.run("send", "robot", "found you")
    assert texts(agent) == ["found you"]


@pytest.mark.long
def test_an_agent_without_an_invitation_waits_and_loses_nothing(alice, server, stock_agent):
    agent = stock_agent(server.url)
    agent.send(alice.json("id")["address"], "it will never send this again")
    assert "1 contact request waiting" in alice.run("inbox")
    alice.run("contacts", "accept", agent.did)
    assert alice.texts("inbox") == ["it will never send this again"]


@pytest.mark.long
def test_an_agent_is_told_of_a_new_address_by_from_prior(alice, server, stock_agent, tmp_path):
    agent, old = stock_agent(server.url), alice.json("id")["address"]
    agent.join(alice.json("invite")["url"], "hello")
    alice.run("sync")
    with RelayProcess(tmp_path / "second") as second:
        alice.run("relays", "add", second.url)
        alice.run("relays", "remove", server.url)
        new, told = alice.json("id")["address"], agent.pickup()[-1]
        assert (told.prior, told.sender) == (old, new)
        agent.send(old, "in flight")
        agent.send(new, "arrived")
        assert sorted(alice.texts("inbox")) == ["arrived", "hello", "in flight"]
        alice.run("send", agent.did, "settled")
        assert [(each.text, each.prior) for each in agent.pickup()] == [("settled", None)]


def test_the_python_library_reaches_a_node_with_its_default_settings(alice, server, didcomm_python):
    robot, address = didcomm_python.create(uri=server.url), alice.json("id")["address"]
    message = {
        "id": "1",
        "type": BASIC_MESSAGE,
        "from": robot,
        "to": [address],
        "body": {"content": "no forward"},
    }
    envelope = didcomm_python.pack(
        {**message, "pthid": alice.json("invite")["id"]}, to=address, authcrypt=True, forward=True
    )
    assert urlopen(Request(server.url, envelope, {"Content-Type": MEDIA_TYPE})).status == 202
    assert alice.texts("inbox") == ["no forward"]
