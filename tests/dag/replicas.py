"""Stores in memory, devices that write to them, and sync between them through its wire form."""

import hashlib

from dag import codec, database, signed, sync
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.store import SCHEMA, Store
from identity.keys import SecretKey

SPACE = "space"
AUTHOR = "did:example:author"


def key(name, curve="Ed25519"):
    return SecretKey(curve, hashlib.sha256(name.encode()).digest())


A, B, C, D = DEVICES = [key(name) for name in "abcd"]
TOPIC, SIBLING, FOREIGN = (signed.sign(Genesis("test", AUTHOR, (), bytes([n]) * 32, {}), A) for n in range(3))


def event(device, prev=None, heads=(), *, topic=TOPIC, seq=None, kind="note", text=""):
    seq = seq or (prev.body.seq + 1 if prev else 1)
    heads = tuple(sorted(head.cid for head in heads))
    return signed.sign(
        Event(topic.cid, AUTHOR, seq, prev and prev.cid, heads, kind, 0, {"text": text}), device
    )


def chain(device, length, prev=None, **details):
    return [prev := event(device, prev, **details) for _ in range(length)]


class Replica:
    """A store, with rules that record what they hear and refuse two kinds of event."""

    def __init__(self, events=()):
        self.db = database.connect(":memory:")
        database.migrate(self.db, "dag", SCHEMA)
        self.applied, self.heard_forks = [], []
        for genesis, space in ((TOPIC, SPACE), (SIBLING, SPACE), (FOREIGN, "elsewhere")):
            self.store.add_topic(genesis, space)
        self.take(*events)

    @property
    def store(self):
        return Store(self.db)

    @property
    def order(self):
        return self.store.order(SPACE)

    def take(self, *events, extra=None):
        store = self.store
        return [store.add(each, self, extra) for each in events]

    def write(self, device, topic=TOPIC, text=""):
        new = self.store.compose(self.store.topic(topic.cid), device, AUTHOR, "note", {"text": text}, 0)
        self.take(new)
        return new

    def pull(self, other, want=(), between=None):
        """Sync to the end, and return the pages."""
        pages, request = [], sync.ask(self.store, SPACE, want)
        while request:
            page = sync.answer(other.store, SPACE, codec.decode_as(codec.encode(request), sync.Request))
            pages.append(page := codec.decode_as(codec.encode(page), sync.Page))
            assert len(pages) < 1_000
            self.take(*(signed.load(block, Event) for block in page.events))
            request = sync.follow(self.store, SPACE, page)
            if between:
                between()
        return pages

    def admit(self, topic, event):
        if event.body.kind == "unwelcome":
            raise Invalid("unwelcome")

    def apply(self, topic, event, extra):
        if event.body.kind == "unusable":
            raise Invalid("unusable")
        self.applied.append((event.cid, extra))

    def forked(self, topic, fork):
        self.heard_forks.append(fork)


def scatter(rng, steps, *, forking):
    """Three replicas after writing, syncing and stray deliveries. If `forking`, they share devices."""
    replicas, written = [Replica() for _ in range(3)], []
    for step in range(steps):
        number, roll = rng.randrange(3), rng.random()
        replica = replicas[number]
        if roll < 0.7 or not written:
            device = rng.choice(DEVICES) if forking else DEVICES[number]
            topic = rng.choice([TOPIC, TOPIC, SIBLING])
            written += [replica.write(device, topic, str(step)) for _ in range(rng.choice([1, 1, 1, 6]))]
        elif roll < 0.85:
            replica.pull(rng.choice(replicas))
        else:
            replica.take(rng.choice(written))
    return replicas, written
