"""Everyday actions do no more work with a long history. Work is counted in SQLite's steps, not timed."""

import pytest

from node.services.messaging import CreateGroup, Log
from tests.node.people import settle


async def steps(alice, bob):
    count = 0

    def step():
        nonlocal count
        count += 1

    for person in (alice, bob):
        await person.inside(lambda ctx: ctx.db.set_progress_handler(step, 1))
    for who in ("bob", "club"):
        sent = await alice.send(who, "hello", notarize=True)
        await bob.inbox()
        await alice.prove(sent.id)
        await alice.call(Log(who, limit=1))
    await alice.status()
    for person in (alice, bob):
        await person.inside(lambda ctx: ctx.db.set_progress_handler(None, 1))
    return count


@pytest.mark.long
async def test_sending_reading_and_proving_cost_the_same_after_many_messages(alice, bob):
    await alice.call(CreateGroup("club", ["bob"]))
    await settle(alice, bob)
    await steps(alice, bob)
    early = await steps(alice, bob)
    for n in range(100):
        await alice.send(("bob", "club")[n % 2], "history", notarize=True)
    await bob.inbox()
    await settle(alice, bob)
    assert await steps(alice, bob) < early * 1.02
