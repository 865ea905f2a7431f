"""Three devices write and hear of each other at random. However their items then come, the store is the same."""

import asyncio
import random
import sqlite3

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dag import codec, signed
from dag.event import Event
from identity.card import Card
from identity.keylog import KeyLog
from identity.keys import SecretKey
from identity.phrase import Phrase
from node import items
from node.context import OWNER, Context, Transaction
from node.creation import drafting
from node.home import Home
from node.keys import DeviceSecrets
from node.runtime import Node, World
from node.services.store import VERSION
from node.services.store.keeping import Kept
from node.services.store.shelf import Asked, Shelf


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """Gives one of four devices of one person, with an empty store in memory."""
    world, phrase = World(random=random.Random(1).randbytes), Phrase(bytes(32))
    secrets = [DeviceSecrets.generate(world.random) for _ in range(4)]
    log = KeyLog.start(phrase.root, secrets[0].public, phrase.recovery.public, 0)
    log = log.extend(phrase.root, 0, add=[each.public for each in secrets[1:]])

    async def make(device):
        home = Home(tmp_path_factory.mktemp("device") / "home")
        async with drafting(home, device, Card(log).moved(device.sign, "ada", []), "", world):
            pass
        async with Node.open(home, world) as node:
            await node.aside(lambda db: db.backup(empty))
        return node

    made = []
    for device in secrets:
        empty = sqlite3.connect(":memory:", check_same_thread=False)
        made.append((asyncio.run(make(device)), empty))

    def fresh(number):
        node, empty = made[number]
        empty.backup(db := sqlite3.connect(":memory:", isolation_level=None))
        return Context(Transaction(node, db, 1_000 - number, []), OWNER)

    return fresh


def dump(ctx):
    return [item for item in items.page(ctx, 0).items if item.kind == VERSION]


def merge(ctx, given):
    assert items.merge(ctx, given).faults == []


def state(ctx):
    shelf = Shelf(ctx)
    rows = sorted((row[1:] for row in shelf.versions.where("true")), key=lambda row: row[:3])
    shown = [(entry, shelf.read(entry)) for entry in shelf.page("/").entries]
    chunks = {holder for (holder,) in ctx.db.execute("SELECT holder FROM holds WHERE have")}
    assert chunks == {row[1] for row in rows if row[-1].content}
    assert ctx.db.execute("SELECT * FROM store_early").fetchall() == []
    return rows, shown, [text for _, text in shelf.schemas()], ctx.dag.order("store")


_device, _path = st.integers(0, 2), st.sampled_from(["/a", "/a", "/b"])
_steps = st.lists(
    st.tuples(
        _device,
        st.sampled_from(
            ["put", "put", "asked", "asked", "remove", "purge", "schema", "hear", "hear", "overhear"]
        ),
        _path,
        st.integers(0, 2),
    ),
    min_size=4,
    max_size=20,
)
_CROSSED = [(0, "asked", "/a", 0), (0, "asked", "/a", 1), (1, "asked", "/a", 1), (1, "asked", "/a", 0)]


@pytest.mark.long
@settings(max_examples=60)
@given(_steps, st.randoms(use_true_random=True))
@example(_CROSSED, random.Random(0))
@example(
    [*_CROSSED, (2, "put", "/a", 2), (2, "hear", "/a", 0), (2, "hear", "/a", 1), (2, "purge", "/a", 0)],
    random.Random(0),
)
def test_stores_merge_to_the_same_state_in_any_order(fresh, steps, chance):
    devices, sent, purged = [fresh(number) for number in range(3)], [], set()
    for number, step, path, other in steps:
        ctx, data = devices[number], b"%d" % other
        shelf = Shelf(ctx)
        if step in ("put", "asked"):
            shelf.put(path, data, Asked("did:key:bob", f"request {other}") if step == "asked" else None)
        elif step == "remove":
            shelf.remove(path)
        elif step == "purge":
            purged |= {row.version for row in shelf.versions.where("name = ?", path)}
            shelf.purge(path)
            assert not any(row.opening.content for row in shelf.versions.where("name = ?", path))
        elif step == "schema":
            shelf.put_schema(path, b'{"title": "%s"}' % data)
        else:
            merge(ctx, dump(devices[other]) if step == "hear" else chance.sample(sent, len(sent) // 2))
        sent += [item for item in dump(ctx) if item not in sent]  # with content, and later without

    states = []
    for ctx in (*devices, fresh(3)):
        again = sent + chance.sample(sent, len(sent) // 2)
        merge(ctx, chance.sample(again, len(again)))
        states.append(state(ctx))
        before = ctx.changes.latest()
        merge(ctx, sent[:3])
        assert ctx.changes.latest() == before  # or two devices would tell each other for ever
    assert states[1:] == states[:-1]
    assert not any(row[-1].content for row in states[0][0] if row[1] in purged)


def test_one_request_done_by_two_devices_is_one_version(fresh):
    one, other, asked = fresh(0), fresh(1), Asked("did:key:bob", "request")
    assert Shelf(one).put("/a", b"1", asked) == Shelf(other).put("/a", b"1", asked)
    Shelf(one).put("/a", b"2")
    merge(other, dump(one))
    Shelf(other).put("/a", b"1", asked)
    entry = Shelf(other).stat("/a")
    assert (Shelf(other).read(entry), entry.conflict) == (b"2", False)


@pytest.mark.parametrize("ending", ["remove", "purge"])
def test_a_write_outlives_a_removal_that_had_not_seen_it(fresh, ending):
    one, other = fresh(0), fresh(1)
    Shelf(one).put("/a", b"old")
    merge(other, dump(one))
    getattr(Shelf(one), ending)("/a")
    Shelf(other).put("/a", b"new")
    merge(one, dump(other))
    entry = Shelf(one).stat("/a")
    assert (Shelf(one).read(entry), entry.conflict) == (b"new", True)


def test_a_version_that_was_tampered_with_or_is_anothers_is_left_out(fresh):
    Shelf(one := fresh(0)).put("/a", b"1")
    (item,) = dump(one)

    def changed(part, **fields):
        kept = codec.decode_as(item.value, Kept)
        target = {"kept": kept, "opening": kept.opening, **msgspec.structs.asdict(kept.opening)}[part]
        for name, value in fields.items():
            setattr(target, name, value)
        return msgspec.structs.replace(item, value=codec.encode(kept))

    event = signed.load(codec.decode_as(item.value, Kept).event, Event)
    forged = [
        *(
            changed("change", **{name: value})
            for name, value in [("path", "/b"), ("writer", "x"), ("depth", 9)]
        ),
        *(
            changed("change", schema=True),
            changed("change", does="purge"),
            changed("opening", salt=bytes(32)),
        ),
        *(changed("content", size=2), changed("content", cid=bytes(36)), changed("kept", topic=None)),
        changed("kept", event=signed.sign(event.body, SecretKey("Ed25519", bytes(32))).block),
    ]
    other = fresh(1)
    assert len(items.merge(other, forged).faults) == len(forged)
    assert state(other) == ([], [], [], [])
