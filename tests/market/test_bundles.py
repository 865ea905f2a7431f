"""Letters that are due together share an envelope, and each is still judged alone."""

import pytest

from identity.didcomm import Message
from node import bundles
from node.services import market as m
from node.services.post import Ping
from tests.market.traders import kind
from tests.node.people import settle


async def test_a_sweeps_letters_share_envelopes(market):
    bob = market.people["bob"]
    batch = await market.submit(b"0", b"1", b"2")
    assert (await market.alice.sync()).sent == 6
    assert len(await bob.mail()) == 1
    assert (await bob.sync()).received == 3
    assert len((await bob.call(m.ListServed())).items) == 3
    for _ in range(3):
        await settle(*market.people.values())
    assert [job.verified for job in await market.jobs(batch)] == [True] * 3
    assert await market.balances() == {"bob": 3, "carol": 3}


@pytest.mark.long
async def test_a_bad_letter_spoils_no_other_and_a_bad_bundle_is_rejected_whole(market):
    await market.submit(b"0", b"1", replicas=1, providers=["bob"])
    first, second = (message for *_, message in await market.collect("alice") if kind(message) == "order")

    async def after(*messages):
        rejected = await market.deliver("alice", "bob", bundles.wrap(messages))
        return rejected.reason, len((await market.people["bob"].call(m.ListServed())).items)

    for other in (Ping.TYPE, bundles.TYPE):
        assert await after(first, Message(type=other)) == (
            "the bundle holds a message that must come alone",
            0,
        )
    reason, served = await after(*[first] * (bundles.MAX_LETTERS + 1))
    assert ("malformed" in reason, served) == (True, 0)
    first.body = {}
    reason, served = await after(first, second)
    assert ("malformed" in reason, served) == (True, 1)
