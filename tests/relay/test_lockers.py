"""Bytes left at a relay for a while, outside its mailboxes."""

import asyncio
import random

import pytest

from relay import locker_wire, lockers, wire
from relay.client import Refused
from relay.lines import Exchange
from tests.relay.people import NETWORK, Person

NAME = "ab" * 20


async def refusal(work):
    with pytest.raises(Refused) as caught:
        await work
    return caught.value.code


class Lockers:
    def __init__(self, relay, person):
        self.at, self.address = (NETWORK, relay.url), person.address

    def leave(self, data=b"x", name=NAME, to=None):
        return locker_wire.leave(*self.at, name, to or self.address, data)

    def take(self, name=NAME):
        return locker_wire.take(*self.at, name)


async def test_a_locker_gives_its_bytes_once_and_is_no_mail(relay, bob):
    his, data = Lockers(relay, bob), bytes(range(256)) * 1_000
    await his.leave(b"replaced")
    await his.leave(data)
    assert await bob.mediator.fetch() == []
    assert await refusal(his.take("cd" * 20)) == wire.NOT_FOUND
    assert await his.take() == data
    assert await refusal(his.take()) == wire.NOT_FOUND


async def test_a_locker_that_is_replaced_as_it_is_sent_arrives_whole(relay, bob, monkeypatch):
    his, data, pour = Lockers(relay, bob), random.Random(3).randbytes(600_000), Exchange.pour
    await his.leave(data)

    async def late(*arguments):
        await his.leave(b"its successor")
        await pour(*arguments)

    monkeypatch.setattr(Exchange, "pour", late)
    assert await his.take() == data


async def test_lockers_are_bounded(start, monkeypatch):
    monkeypatch.setattr(lockers, "MAX_EACH", 2)
    monkeypatch.setattr(lockers, "MAX_LOCKERS", 3)
    relay = await start(max_message=8_192)
    bob, carol = Person(relay), Person(relay)
    his, hers = Lockers(relay, bob), Lockers(relay, carol)
    assert await refusal(his.leave()) == wire.UNKNOWN_RECIPIENT
    await asyncio.gather(bob.join(), carol.join())
    assert await refusal(his.leave(bytes(8_192))) == wire.TOO_LARGE
    assert await refusal(his.leave(name="short")) == wire.MALFORMED
    for name in "12":
        await his.leave(name=name * 40)
    assert await refusal(his.leave()) == wire.OVER_QUOTA
    await hers.leave(name="3" * 40)
    assert await refusal(hers.leave()) == wire.OVER_QUOTA
    await his.take("1" * 40)

    monkeypatch.setattr(lockers, "KEPT_FOR", 0)
    for _ in range(3):  # so each has made room by expiring
        await hers.leave()
        assert await refusal(hers.take()) == wire.NOT_FOUND
