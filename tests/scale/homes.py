"""Large homes, made quickly.

The contacts are puppets: real keys, cards and mailboxes, with no node behind them. The history is signed by those
whom it names, and written in bulk as the rows that sending and receiving would have left.
"""

import random
from functools import partial
from itertools import count
from typing import NamedTuple

import msgspec

from dag import codec, signed
from dag.bases import to_base64url
from dag.cid import CID
from dag.commitment import commit
from dag.event import Genesis
from identity.card import Card, address_of
from identity.did import Resolver
from identity.didcomm import Keyring, Message, Packer
from identity.keylog import KeyLog
from identity.keys import SecretKey
from node.content import KIND
from node.context import OWNER, Transaction
from node.gate import decide
from node.ids import short
from node.keys import DeviceSecrets
from node.services.home import SetSetting
from node.services.messaging import EVENT, MARK, Send
from node.services.messaging.group import ADD, GROUP, Group, conversation_with
from node.state import decisions
from relay.client import Mediator
from relay.transport import Network
from tests.node.people import _anywhere, post

AT_ONCE = 10_000  # messages


class Size(NamedTuple):
    messages: int
    contacts: int
    members: int  # of the group "club", with its owner


class Puppet:
    def __init__(self, number, routing_did):
        draw = random.Random(number).randbytes
        self.name, self.secrets = f"p{number}", DeviceSecrets.generate(draw)
        self.signer, root, recovery = (
            self.secrets.sign,
            SecretKey("Ed25519", draw(32)),
            SecretKey("X25519", draw(32)),
        )
        log = KeyLog.start(root, self.secrets.public, recovery.public, 0)
        self.card = Card(log).moved(self.signer, self.name, [routing_did])
        self.did, self.address = log.did, self.card.addresses[self.signer.public.raw].did
        self.account = address_of(self.secrets.public)

    def packer(self):
        resolver, keyring = Resolver(), Keyring()
        for did in (self.account, self.address):
            keyring.add(resolver.resolve(did), self.signer, self.secrets.agree)
        return Packer(resolver, keyring)

    async def enrol(self, relay):
        mediator = Mediator(Network(_anywhere), self.packer(), self.account, relay.did, relay.endpoint)
        await mediator.enrol()
        await mediator.register(self.address)

    async def post(self, message, address):
        message.sender, message.to, packer = self.address, [address], self.packer()
        card = to_base64url(self.card.encode(self.address))
        message.passepartout = {**(message.passepartout or {}), "card": card}
        await post(packer, packer.anoncrypt(packer.sign(message), address), address)

    async def ask(self, action, address):
        await self.post(Message(type=action.TYPE, body=msgspec.to_builtins(action)), address)


async def puppets_of(person, number):
    """The same ones each time."""
    (relay,) = await person.inside(lambda ctx: ctx.relays.listed())
    return [Puppet(each, relay.routing_did) for each in range(number)]


async def populate(person, size, apart):
    """Half of the messages are with p0, one in 100 is in the club, and the rest are spread over all contacts.

    They are `apart` seconds from each other, and end now.
    """
    await person.call(SetSetting("mirror", "false"))
    puppets = await puppets_of(person, size.contacts)
    (relay,) = await person.inside(lambda ctx: ctx.relays.listed())
    for puppet in puppets:
        await puppet.enrol(relay)
    threads = await person.inside(partial(_begin, puppets, size))
    node, now = person.node, person.node.world.clock()

    def fill(db):
        db.executescript("PRAGMA cache_size = -2000000; PRAGMA synchronous = OFF; BEGIN")
        for first in range(0, size.messages, AT_ONCE):
            numbers = range(first, min(first + AT_ONCE, size.messages))
            _write(
                threads,
                {number: int(now - apart * (size.messages - number)) for number in numbers},
                Transaction(node, db, now, []),
            )
        db.commit()

    await node.aside(fill)
    await node.scrub()
    await person.sync()
    return puppets


def _begin(puppets, size, ctx):
    threads, me = [], ctx.me
    for puppet in puppets:
        party = ctx.directory.decide(ctx.learn(puppet.card), "contact", ctx.now)
        ctx.relays.vouch([relay.url for relay in ctx.relays.listed()], f"invitation {party.id}")
        threads.append(_Thread(conversation_with(ctx, party), [puppet]))
    members = puppets[: size.members - 1]
    club = Group.found(
        ctx, signed.sign(Genesis(GROUP, me.did, (me.did,), ctx.random(32), {"name": "club"}), me.signer)
    )
    club.party = ctx.directory.christen(club.party, "club", ctx.now)
    added = club.write(ADD, {"members": sorted(member.did for member in members)})
    return [*threads, _Thread(club, members, added.cid)]


def _write(threads, times, ctx):
    *pairs, club = threads
    rows = {table: [] for table in ("events", "bodies", "messages", "receipts", "deliveries", "changes")}
    for number, time in times.items():
        thread = club if number % 100 == 1 else pairs[number % 2 and number // 2 % len(pairs)]
        thread.write(ctx, rows, f"Message {number}.", time)
    for table, values in rows.items():
        if values:
            ctx.db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values[0]))})", values)
    for thread in threads:
        thread.save(ctx)
    request, (policy, digest) = OWNER.request(Send("p0"), {"size": 15}), ctx.decisions.in_force()
    ctx.decisions.append([decisions.entry(ctx.now, request, decide(request, policy), digest)] * len(times))


class _Writer:
    """One device's chain in a topic."""

    def __init__(self, did, signer, party, seat):
        self.did, self.signer, self.party, self.seat = did, signer, party, seat
        self.chain = self.branch = self.tip = None
        self.seq = 0

    def sign(self, kind, body):
        """As `signed.sign` does, but without reading it back."""
        content = codec.encode({"v": 1, "type": kind, "keys": [self.signer.public.raw], "body": body})
        return (
            b"\x82"
            + content
            + b"\x81\x58\x40"
            + self.signer.sign(f"passepartout/1/{kind}\n".encode() + content)
        )


class _Thread:
    """A conversation in which all take turns, and each has seen the last message."""

    def __init__(self, conversation, puppets, added=None):
        ctx, self.party, self.space = conversation.ctx, conversation.party.id, conversation.space
        self.topic, self.head, self.height, self.turns = conversation.topic().cid, added, bool(added), count()
        self.owner = _Writer(ctx.me.did, ctx.me.signer, None, added and self.topic)
        self.others = [_Writer(p.did, p.signer, ctx.directory.get(p.did).id, added) for p in puppets]
        self.writers = [self.owner, *self.others]
        self.salts = {field: ctx.random(32) for field in ("to", "text", "reply")}
        self._addressed = {}
        if added:
            place = ctx.dag.place(added)
            self.owner.chain, self.owner.branch, self.owner.tip, self.owner.seq = (
                place.chain,
                place.branch,
                added,
                1,
            )

    def _address(self, writer):
        if writer not in self._addressed:
            to = sorted(each.did for each in self.writers if each is not writer)
            fields = {
                "to": commit("to", self.salts["to"], to),
                "reply": commit("reply", self.salts["reply"], None),
            }
            self._addressed[writer] = to, fields
        return self._addressed[writer]

    def write(self, ctx, rows, text, time):
        writer = self.writers[next(self.turns) % len(self.writers)]
        to, fields = self._address(writer)
        body = {"fields": fields | {"text": commit("text", self.salts["text"], text)}}
        prev, heads = writer.tip, [self.head] if self.head not in (None, writer.tip) else []
        writer.seq, self.height = writer.seq + 1, self.height + 1
        event = {"topic": self.topic, "author": writer.did, "seq": writer.seq, "prev": prev, "heads": heads}
        event |= {"kind": KIND, "time": time, "body": body | ({"seat": writer.seat} if writer.seat else {})}
        block = writer.sign("event", event)
        cid = self.head = writer.tip = CID.of(block)
        raw, name = cid.raw, str(cid)
        if not writer.chain:
            chain = (self.space, self.topic, writer.signer.public.raw, writer.did)
            writer.chain = ctx.db.execute("INSERT INTO chains VALUES (NULL, ?, ?, ?, ?)", chain).lastrowid
            query = "INSERT INTO branches VALUES (NULL, ?, NULL, ?, 1)"
            writer.branch = ctx.db.execute(query, (writer.chain, raw)).lastrowid

        content = {"to": to, "text": text, "reply": None, "files": [], "salts": self.salts}
        rows["events"].append(
            (raw, writer.chain, writer.branch, writer.seq, prev and prev.raw, self.height, block)
        )
        rows["bodies"].append((raw, ctx.sealer.seal(codec.encode({"content": content, "blobs": []}), raw)))
        rows["messages"].append(
            (None, raw, self.party, writer.party, time, 1, 0, 0, short(name), self.height, 0)
        )
        rows["changes"] += [(None, EVENT, raw, None), (None, MARK, raw, None)]
        for reader in self.others if writer is self.owner else [self.owner]:
            receipt = reader.sign("receipt", {"event": cid, "by": reader.did, "time": time})
            rows["receipts"].append((raw, reader.did, receipt))
            if reader.party:
                sent = (name, reader.party, reader.signer.public.raw, "receipt", "delivered")
                rows["deliveries"].append((None, *sent, None, time, time, None, 0, 1))

    def save(self, ctx):
        tips = [(each.tip, each.tip == self.head, each.branch) for each in self.writers if each.branch]
        ctx.db.executemany("UPDATE branches SET tip = ?, is_head = ? WHERE id = ?", tips)
