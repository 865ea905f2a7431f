"""What DIDComm lets another agent say to a node, and what it is owed in return."""

import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from dag.bases import from_base64, to_base64url
from identity import invitation
from identity.did import short_form
from identity.didcomm import Message, Route, protocols
from node import BadInput, lookup
from node.context import OWNER, Task
from node.errors import Unreachable
from node.services.messaging import keeping
from node.services.post import AddRelay, RemoveRelay
from tests.identity.parties import take_peer4
from tests.node.people import basic, post, settle
from tests.relay.people import Person

pytestmark = pytest.mark.long


class Agent(Person):
    """Has a mailbox, and no card."""

    async def say(self, address, *, rewrapped=False, **fields):
        message = Message(sender=self.address, to=[address], **fields)
        envelope = self.packer.authcrypt(message, address)
        if rewrapped:
            envelope = self.packer.forward(envelope, address, Route("", (address,)))
        await post(self.packer, envelope, address)
        return message

    async def heard(self):
        mail = await self.mediator.fetch()
        await self.mediator.acknowledge(each.id for each in mail)
        return [self.packer.unpack(each.envelope).message for each in mail]


@pytest.fixture
async def address(alice):
    return (await alice.id()).address


@pytest.fixture
async def agent(relay, alice, address):
    """Alice's contact. It quotes her invitation's id in capitals, as DIDComm allows."""
    agent = await Agent(relay).join()
    await agent.say(address, **basic("hello"), pthid=(await alice.invite()).id.upper())
    assert await alice.texts() == ["hello"]
    return agent


async def test_mail_arrives_wrapped_again_or_under_a_later_minor_version(alice, agent, address):
    await agent.say(address, **basic("rewrapped"), rewrapped=True)
    await agent.say(address, type="https://didcomm.org/basic-message/2.3/Message", body={"content": "newer"})
    assert await alice.rejections() == []
    assert await alice.history(agent.address) == ["hello", "rewrapped", "newer"]


@pytest.mark.parametrize(
    ("kind", "rejected"), [(protocols.EMPTY, 0), ("https://example.com/chess/1.0/move", 1)]
)
async def test_a_rotation_counts_on_a_message_of_any_type(relay, alice, agent, address, kind, rejected):
    moved = await Agent(relay).join()
    await moved.say(address, type=kind, from_prior=agent.packer.from_prior(agent.address, moved.address, 0))
    assert len(await alice.rejections()) == len(await moved.heard()) == rejected
    assert [contact.did for contact in await alice.contacts()] == [moved.address]


async def test_a_complaint_has_a_fixed_comment_and_is_never_about_a_complaint(alice, agent, address):
    sent = await agent.say(address, type="https://example.com/chess/1.0/move", thid="game")
    await agent.say(address, type="https://didcomm.org/report_problem/2.1/problem_report", body={"code": 5})
    assert len(await alice.rejections()) == 2
    (report,) = await agent.heard()
    assert (report.pthid, report.ack, report.body["comment"]) == ("game", [sent.id], "Bad message: {1}")
    assert "chess" in report.body["args"][0]


async def test_our_rotation_bears_the_time_of_the_move(town, new_relay, alice, agent):
    before = town.world.clock()
    await alice.call(AddRelay((await new_relay("second")).url))
    town.skew = 3_600
    await alice.send(agent.address, "later")
    letter = (await agent.heard())[-1]
    issued = json.loads(from_base64(letter.from_prior.split(".")[1]))["iat"]
    assert before - 1 <= issued < letter.created_time - 3_000


async def test_an_agents_short_link_is_fetched(relay, alice):
    agent = await Agent(relay).join()
    invited = Message(type=protocols.INVITATION, sender=agent.address)
    long = invitation.to_url(invited, "/welcome")
    answers = {
        "5f0e3ffb-3f92": lambda: web.Response(status=302, headers={"Location": long}),
        "1-message": lambda: web.Response(body=json.dumps(json.loads(invited.encode()), indent=1)),
        "link": lambda: web.Response(text=f"Open {long} in your wallet"),
        None: lambda: web.Response(status=404),
    }

    async def shortener(request):
        return answers.get(request.query.get("_oobid"), answers[None])()

    async with RawTestServer(shortener) as server:
        for name in filter(None, answers):
            assert (
                await alice.join(f"Join me: <{server.make_url('/')}?_oobid={name}>.")
            ).did == agent.address
        with pytest.raises(BadInput, match="gave HTTP 404"):
            await alice.join(f"{server.make_url('/')}?_oobid=gone")
    assert {message.pthid for message in await agent.heard()} == {invited.id}
    assert await alice.sql("SELECT * FROM vouched WHERE why LIKE 'trying%'") == []


async def test_an_invitation_to_another_profile_is_refused(relay, alice):
    invited = Message(
        type=protocols.INVITATION, sender=Agent(relay).address, body={"accept": ["didcomm/aip1"]}
    )
    with pytest.raises(BadInput, match="does not accept DIDComm v2"):
        await alice.join(invitation.to_url(invited, relay.url))


async def test_what_an_agent_said_reaches_the_owners_other_devices(town, relay, alice, agent, address):
    await alice.send(agent.address, "hello to you")
    await agent.say(address, **basic("not read yet"))
    await alice.sync()
    other = await town.link(alice, "alice", "other", relay)
    await settle(alice, other)
    assert await other.rejections() == []
    assert await other.texts() == ["not read yet"]
    assert await other.history(agent.address) == ["hello", "hello to you", "not read yet"]


async def test_a_device_that_refused_it_gets_it_after_an_upgrade(town, relay, alice, agent, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(keeping, "HEARD", None)
        other = await town.link(alice, "alice", "other", relay)
        await settle(alice, other)
        await other.sql("UPDATE versions SET version = 2 WHERE part = 'service devices'")
    assert await other.history(agent.address) == []
    upgraded = await town.open(other.folder)
    await alice.send(agent.address, "hello to you")
    await settle(alice, upgraded)
    assert await upgraded.history(agent.address) == ["hello", "hello to you"]


async def test_a_reply_stays_in_the_thread_of_what_it_answers(alice, agent, address):
    first = await alice.send(agent.address, "ours")
    await agent.say(address, **basic("in ours"), thid=first.id)
    await agent.say(address, **basic("theirs"), id="Theirs-1")
    for answered in await alice.inbox():
        reply = await alice.send(agent.address, "reply", reply_to=answered.id)
        await alice.send(agent.address, "and more", reply_to=reply.id)
    assert [each.thid for each in await agent.heard()] == [None, first.id, first.id, "Theirs-1", "Theirs-1"]


async def test_an_agents_complaint_is_shown_on_the_message_that_it_names(alice, agent, address):
    first, warned, named = [await alice.send(agent.address, text) for text in ("first", "warned", "named")]
    reply = await alice.send(agent.address, "reply", reply_to=first.id)
    for code, headers in [
        ("e.m.msg", {"pthid": first.id, "ack": [reply.id.upper()]}),
        ("w.m.msg", {"pthid": warned.id}),
        ("e.m.msg", {"pthid": named.id}),
    ]:
        body = {"code": code, "comment": "No {1}", "args": ["thanks"]}
        await agent.say(address, type=protocols.PROBLEM_REPORT, body=body, **headers)
    assert await alice.rejections() == []
    assert [(each.status, each.reason) for each in (await alice.log(agent.address))[1:]] == [
        *[("relayed", None)] * 2,
        *[("refused", "They said: No thanks")] * 2,
    ]


async def test_a_rotation_starts_from_the_address_that_the_agent_last_used(relay, new_relay, alice, agent):
    await alice.call(AddRelay((await new_relay("second")).url))
    second = (await alice.id()).address
    await alice.call(RemoveRelay(relay.url))
    await agent.say(second, **basic("I followed your first move"))
    await alice.sync()
    await agent.heard()
    await alice.send(agent.address, "I have moved again")
    (mail,) = await agent.mediator.fetch()
    assert agent.packer.unpack(mail.envelope).prior == second


async def test_a_former_did_need_not_resolve_once_its_rotation_is_known(town, relay, alice, address):
    old, new, liar = [await Agent(relay).join() for _ in range(3)]
    long = old.address = take_peer4(old.packer, *old.keys)
    await old.say(address, **basic("before"), pthid=(await alice.invite()).id)
    await alice.sync()
    token = old.packer.from_prior(short_form(long), new.address, 0)
    await new.say(address, **basic("moved"), from_prior=token)
    await alice.sync()

    await new.say(address, **basic("again"), from_prior=token)
    await liar.say(
        address, **basic("me too"), from_prior=old.packer.from_prior(short_form(long), liar.address, 0)
    )
    restarted = await town.open(alice.folder)
    (reason,) = await restarted.rejections()
    assert "is not known" in reason
    assert await restarted.history(new.address) == ["before", "moved", "again"]


async def test_features_may_be_disclosed_unasked(alice, agent, address):
    await agent.say(address, type=protocols.DISCLOSE, body={"disclosures": []})
    assert await alice.rejections() == await agent.heard() == []


async def test_a_routing_key_that_cannot_be_looked_up_does_not_hide_the_next(relay, alice, monkeypatch):
    agent, hop, asked = await Agent(relay).join(), "did:web:hop.example", []
    key = agent.packer.resolver.resolve(relay.did).agreement[f"{relay.did}#key-2"]

    async def fetch(task, url):
        asked.append(url)
        if "gone" in url:
            raise Unreachable("It is gone.")
        return {"id": hop, "keyAgreement": [{"id": f"{hop}#k", "publicKeyMultibase": key.multibase}]}

    monkeypatch.setattr(lookup, "_fetch", fetch)
    places = [{"uri": relay.url, "r": [f"{did}#k"]} for did in ("did:web:gone.example", hop)]
    did = f"{agent.account}.S{to_base64url(json.dumps({'t': 'dm', 's': places}).encode())}"
    assert await lookup.routes_to(Task(alice.node, OWNER), did) == [Route(relay.url, (f"{hop}#k",))]
    assert len(asked) == 2
