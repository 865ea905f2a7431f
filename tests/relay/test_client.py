"""The client against mediators that are not ours: one that is plain, and some that lie."""

import asyncio
import contextlib
import json
import os
from types import SimpleNamespace

import pytest

from identity.did import short_form
from identity.didcomm import Attachment, Message, protocols
from relay import client, mediator, wire
from relay.client import Refused, Unreachable
from relay.transport import Response
from tests.relay.people import NETWORK, Person, letter, take, texts

NOWHERE = SimpleNamespace(did="did:example:none", url="")


class Other:
    """A transport that leads to a mediator with only version 2.0, no paging, and no `thid` on a status."""

    url = "https://mediator.example/didcomm"

    def __init__(self):
        self.speaker = self.owner = Person(NOWHERE)
        self.did = self.owner.did(self.url, "wss://mediator.example/socket")
        self.queue, self.asked, self.frames = {}, [], asyncio.Queue()
        self.spoil = lambda answer: None

    def answer(self, envelope):
        request = self.owner.packer.unpack(envelope).message
        kind = request.type.removeprefix("https://didcomm.org/")
        self.asked.append(kind)
        answer = protocols.reply(request, f"{wire.PICKUP}/status", {"message_count": len(self.queue)})
        if kind.endswith("2.0/mediate-request"):
            answer.type, answer.body = f"{wire.COORDINATE_2}/mediate-grant", {"routing_did": self.did}
        elif kind.endswith("keylist-update"):
            answer.body = {"updated": [each | {"result": "success"} for each in request.body["updates"]]}
        elif kind.endswith("delivery-request") and self.queue:
            answer.type = f"{wire.PICKUP}/delivery"
            answer.attachments = list(self.queue.values())[: request.body["limit"]]
        elif kind.startswith("messagepickup"):
            answer.thid = None
            for name in request.body.get("message_id_list", []):
                self.queue.pop(name, None)
        else:
            answer = protocols.problem_report(request, "e.p.msg.unsupported", "what?")
        answer.sender = self.did if self.speaker is self.owner else self.speaker.account
        return self.spoil(answer) or self.speaker.packer.authcrypt(answer, request.sender)

    async def request(self, method, url, body=b"", content_type=None, *, limit=0):
        return Response(200, {}, self.answer(body))

    @contextlib.asynccontextmanager
    async def websocket(self, url):
        assert url == "wss://mediator.example/socket"
        yield self

    async def send(self, data):
        self.frames.put_nowait(self.answer(data))

    async def receive(self):
        return await self.frames.get()


class Canned:
    def __init__(self, status, body=b"", **headers):
        self.response = Response(status, {name.replace("_", "-"): v for name, v in headers.items()}, body)

    async def request(self, *_, **__):
        return self.response


@pytest.fixture
def other():
    return Other()


async def test_it_falls_back_to_version_2_and_remembers(other):
    await Person(other, other).join()
    assert [kind.removeprefix("coordinate-mediation/") for kind in other.asked] == [
        "3.0/mediate-request",
        "2.0/mediate-request",
        "2.0/keylist-update",
    ]


async def test_live_mail_from_a_mediator_that_cannot_page(other, monkeypatch):
    monkeypatch.setattr(mediator, "BATCH", 2)
    other.queue = {name: Attachment.of_json(letter(name), id=name) for name in "abcde"}
    async with Person(other, other).mediator.live() as live:
        mail = await take(live, 5)
        assert (texts(mail), {each.accepted for each in mail}) == (list("abcde"), {None})
        await live.acknowledge("abd")
        other.frames.put_nowait(letter("pushed bare"))
        assert texts(await take(live, 1)) == ["pushed bare"]
        other.frames.put_nowait(b"rubbish")
        with pytest.raises(Unreachable, match="cannot be used"):
            await take(live, 1)
    assert list(other.queue) == ["c", "e"]


async def test_an_unreadable_attachment_hides_no_other_and_keeps_its_id(other):
    other.queue = {name: Attachment.of_bytes(b"good", id=name) for name in "ab"}
    other.queue["a"].data.base64 = "!!"
    assert await Person(other, other).mediator.fetch() == [("a", b"", None), ("b", b"good", None)]


@pytest.mark.parametrize("lie", ["another sender", "anoncrypt", "plaintext", "another thread", "no grant"])
async def test_only_the_mediators_own_answer_counts(other, lie):
    bob = Person(other, other)
    if lie == "another sender":
        other.speaker = Person(NOWHERE)
    other.spoil = {
        "anoncrypt": lambda answer: other.owner.packer.anoncrypt(answer, bob.account),
        "plaintext": lambda answer: answer.encode(),
        "another thread": lambda answer: setattr(answer, "thid", "other"),
        "no grant": lambda answer: answer.body.update(routing_did=[]),
    }.get(lie, other.spoil)
    with pytest.raises(Unreachable, match="cannot be used"):
        await bob.mediator.enrol()


async def test_a_mute_mediator_times_out(other, monkeypatch):
    monkeypatch.setattr(mediator, "START_WAIT", 0.05)
    other.send = lambda data: asyncio.sleep(0)
    with pytest.raises(Unreachable, match="did not answer in time"):
        await Person(other, other).mediator.live().__aenter__()


@pytest.mark.parametrize(
    ("answer", "code", "permanent", "wait"),
    [
        (Canned(413, b"<html>"), wire.TOO_LARGE, True, None),
        (Canned(429, retry_after="7"), wire.RATE_LIMITED, False, 7),
        (Canned(503, retry_after="Fri, 31 Dec 1999 23:59:59 GMT"), wire.UNAVAILABLE, False, None),
        (Canned(404, b"<html>"), wire.UNAVAILABLE, False, None),
        (Canned(302), wire.UNAVAILABLE, False, None),
        (Canned(502, b"[" * 100_000), wire.UNAVAILABLE, False, None),
        (
            Canned(404, b'{"error":{"code":"unknown-recipient","message":"\\u001b[2J"}}'),
            "unknown-recipient",
            True,
            None,
        ),
    ],
)
async def test_refusals_from_any_endpoint(answer, code, permanent, wait):
    with pytest.raises(Refused) as caught:
        await client.post(answer, "https://agent.example", b"{}")
    assert (caught.value.code, caught.value.permanent, caught.value.retry_after) == (code, permanent, wait)
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    "answer", [Canned(404), Canned(200, b"<html>"), Canned(200, b'{"did":"","notary_key":""}')]
)
async def test_a_site_that_is_no_relay(answer):
    with pytest.raises(Unreachable, match="does not answer as a relay"):
        await client.describe(answer, "https://site.example")


async def test_stamps_for_other_leaves_or_too_few_are_not_taken(start_with, tmp_path):
    relay, leaf = await start_with(data=tmp_path), bytes(32)
    asked = json.dumps({"leaves": ["A" * 43 + "="]}).encode()
    replay = Canned(200, (await NETWORK.request("POST", f"{relay.url}/notary/stamp", asked)).body)
    assert len(await client.stamp(replay, relay.url, [leaf])) == 1
    for leaves in ([os.urandom(32)], [leaf, leaf]):
        with pytest.raises(Unreachable, match="cannot be used"):
            await client.stamp(replay, relay.url, leaves)


async def test_answers_count_in_any_spelling_of_their_type_and_thread(other):
    def respell(answer):
        answer.type = answer.type.replace("messagepickup/3.0/delivery", "Message_Pickup/3.2/Delivery")
        answer.thid = answer.thid.upper()

    other.spoil, other.queue = respell, {"a": Attachment.of_bytes(b"mail", id="a")}
    assert await Person(other, other).mediator.fetch() == [("a", b"mail", None)]


async def test_a_warning_does_not_end_live_mail(other):
    bob = Person(other, other)
    warning = Message(type=protocols.PROBLEM_REPORT, sender=other.did, pthid="x", body={"code": "w.p.me.res"})
    async with bob.mediator.live() as live:
        other.frames.put_nowait(other.owner.packer.authcrypt(warning, bob.account))
        other.frames.put_nowait(letter("still here"))
        assert texts(await take(live, 1)) == ["still here"]


async def test_a_mediators_problem_is_told_with_its_arguments(other):
    def complain(answer):
        answer.type = protocols.PROBLEM_REPORT
        answer.body = {"code": "e.p.me.res", "comment": "Out of {1}", "args": ["disk", "\x1b[2Jsorry"]}

    other.spoil = complain
    with pytest.raises(Refused, match=r"^Out of disk,  \[2Jsorry$"):
        await Person(other, other).mediator.fetch()


async def test_a_mediator_may_answer_under_its_short_form(other):
    short = short_form(other.did)
    other.owner.packer.keyring.add(other.owner.packer.resolver.resolve(short), *other.owner.keys)
    other.spoil = lambda answer: setattr(answer, "sender", short)
    assert await Person(other, other).mediator.enrol() == other.did


async def test_live_mail_goes_on_if_an_acknowledgement_gets_no_status(other, monkeypatch):
    async def send(data):
        answer = other.answer(data)
        if not other.asked[-1].endswith("messages-received"):
            other.frames.put_nowait(answer)

    other.send, other.queue = send, {name: Attachment.of_json(letter(name), id=name) for name in "ab"}
    async with asyncio.timeout(10), Person(other, other).mediator.live() as live:
        await take(live, 2)
        for name, wait in [("a", 0.05), ("b", 60)]:  # it is waited for only once
            monkeypatch.setattr(mediator, "STATUS_WAIT", wait)
            await live.acknowledge(name)
        other.frames.put_nowait(letter("c"))
        assert (texts(await take(live, 1)), other.queue) == (["c"], {})
