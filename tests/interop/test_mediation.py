"""Two stock agents talk through our relay, over HTTP."""

from asyncio import to_thread

import pytest

from identity.didcomm.protocols import BASIC_MESSAGE, PING, PING_RESPONSE
from relay.server import Settings, running


@pytest.fixture
async def url(tmp_path):
    async with running(Settings(data=tmp_path)) as relay:
        yield relay.url


@pytest.fixture
def play(url, stock_agent):
    """Runs a story of two agents in a thread, since their calls block and the relay needs the loop."""
    return lambda story, version="3.0": to_thread(
        lambda: story(stock_agent(url, version), stock_agent(url, version))
    )


@pytest.mark.parametrize("version", ["2.0", "3.0"])
async def test_an_invitation_starts_a_conversation(play, version):
    def story(alice, bob):
        invitation, invitation_id = alice.invite()
        assert bob.join(invitation, "héllo 世界") == alice.did

        [greeting] = alice.pickup()
        assert (greeting.authcrypted_by, greeting.text) == (bob.did, "héllo 世界")
        assert (greeting.message["type"], greeting.message["pthid"]) == (BASIC_MESSAGE, invitation_id)

        alice.send(greeting.sender, "welcome", signed=True)
        [answer] = bob.pickup()
        assert (answer.signed_by, answer.authcrypted_by, answer.text) == (alice.did, None, "welcome")

    await play(story, version)


async def test_mail_waits_in_order_until_it_is_acknowledged(play):
    def story(alice, bob):
        sent = [alice.send(bob.did, str(number)) for number in range(12)]  # more than one delivery holds
        assert (alice.waiting(), bob.waiting()) == (0, 12)
        assert [mail.message["id"] for mail in bob.pickup()] == sent
        assert (bob.waiting(), bob.pickup()) == (0, [])

    await play(story)


async def test_a_ping_is_answered(play):
    def story(alice, bob):
        ping = alice.ping(bob.did)
        assert [mail.message["type"] for mail in bob.pickup()] == [PING]
        [pong] = alice.pickup()
        assert (pong.sender, pong.message["type"], pong.message["thid"]) == (bob.did, PING_RESPONSE, ping)

    await play(story)


async def test_after_a_rotation_both_dids_take_mail(play):
    def story(alice, bob):
        old, new = alice.did, alice.rotate()
        alice.send(bob.did, "I have moved")
        [notice] = bob.pickup()
        assert (notice.prior, notice.sender) == (old, new)

        bob.send(old, "late")
        bob.send(new, "prompt")
        assert [mail.text for mail in alice.pickup()] == ["late", "prompt"]

    await play(story)
