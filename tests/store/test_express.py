"""Blocks through a locker at the relay, and by letters whenever that fails."""

import random

import msgspec
import pytest

from dag import blob
from node import transfers
from node.online import online
from node.services.transfer import express
from relay import locker_wire
from relay.client import Refused
from tests.store.sharers import at_alices, granted

__all__ = ["granted"]

pytestmark = pytest.mark.long

FILE = random.Random(5).randbytes(3 * blob.CHUNK + 5)
BY_LETTERS = 5  # its chunks, and the list of them


@pytest.fixture(autouse=True)
def small_lockers(monkeypatch):
    monkeypatch.setattr(transfers, "CONSIGNMENT", 2)


@pytest.fixture
def letters(monkeypatch):
    """The CID of each block that is put in a letter."""
    sent, carrying = [], transfers._carrying
    monkeypatch.setattr(transfers, "_carrying", lambda cid, *rest: sent.append(cid) or carrying(cid, *rest))
    return sent


async def fetch(alice, bob):
    await alice.store.put("/a/file", FILE)
    async with online(alice.node):
        assert await at_alices(bob, timeout=60).get("/a/file") == FILE
    for table in ("pulls", "pulling", "consigned"):
        assert await bob.sql(f"SELECT * FROM {table}") == []


async def test_only_the_list_of_chunks_comes_in_a_letter(alice, bob, granted, letters, monkeypatch):
    seen, leave = [], locker_wire.leave
    monkeypatch.setattr(locker_wire, "leave", lambda *given: seen.append(given[-1]) or leave(*given))
    await fetch(alice, bob)
    assert len(letters) == 1
    assert len(FILE) < sum(map(len, seen)) < len(FILE) + 1_000
    assert not any(FILE[at : at + 32] in each for each in seen for at in (0, 2 * blob.CHUNK))


async def _refuse(*arguments):
    raise Refused("not-found", "as an earlier relay would")


async def _lose(*arguments):
    """As a relay that is restarted would, or another of its processes."""


def _spoil(cargo, files, blocks, pack=express._Cargo.pack):
    return pack(cargo, files, blocks)[:-1] + b"?"


def _swap(cargo, files, blocks, pack=express._Cargo.pack):
    """Well sealed, and not what the CIDs name."""
    return pack(cargo, files, blocks[::-1])


def _swollen(cargo, files, blocks):
    """Well sealed, and larger than any block."""
    return msgspec.msgpack.encode([cargo._sealer.seal(FILE, cid.raw) for cid in cargo.cids])


def _first_alone(ctx, action, holder):
    """As an earlier release answers."""
    ctx.reply(transfers.answer_with(ctx, action.cid, holder, ctx.letter.message.id))


@pytest.mark.parametrize(
    "fault",
    [
        (locker_wire, "leave", _refuse),
        (locker_wire, "leave", _lose),
        (express._Cargo, "pack", _spoil),
        (express._Cargo, "pack", _swap),
        (express._Cargo, "pack", _swollen),
        (transfers, "serve", _first_alone),
    ],
    ids=lambda fault: fault[2].__name__,
)
async def test_a_pull_goes_on_by_letters(alice, bob, granted, letters, monkeypatch, fault):
    monkeypatch.setattr(*fault)
    await fetch(alice, bob)
    assert len(set(letters)) == BY_LETTERS


async def test_a_request_gets_no_block_of_another_file(alice, bob, granted, letters, monkeypatch):
    private = await alice.store.put("/b", FILE[5 : 5 + blob.CHUNK])
    order, left = transfers.Order, []

    def greedy(ask, *rest):
        ask.more = (private.cid,)
        return order(ask, *rest)

    monkeypatch.setattr(transfers, "Order", greedy)
    monkeypatch.setattr(locker_wire, "leave", lambda *given: left.append(given) or _lose())
    await fetch(alice, bob)
    assert not left
    assert private.cid not in letters
