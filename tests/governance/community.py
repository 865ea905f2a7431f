"""A community with no network: people, their events, and witnesses who hand each other blocks at once."""

import functools

from dag import codec, signed
from dag.cid import CID
from dag.event import Event, Genesis
from governance import result
from governance.charter import KIND, Charter, Rules
from governance.charter import Witness as Seat
from governance.events import Ballot, Motion
from governance.holdings import Holdings, type_of
from governance.library import Library
from governance.state import State
from governance.witness import MEMBERS, WITNESSES, Memory, Witness
from identity.keylog import DeviceKeys, KeyLog
from tests.dag.replicas import key

START = 1_800_000_000
HOUR, DAY = 3_600, 86_400
YES, NO, ABSTAIN = (1,), (-1,), (0,)
RULES = Rules(areas=("garden",), min_duration=HOUR)


@functools.cache
def _identity(name):
    root, laptop, phone = (key(f"{name}'s {what}") for what in ("root", "laptop", "phone"))
    devices = [DeviceKeys(device.public.raw, bytes(32)) for device in (laptop, phone)]
    log = KeyLog.start(root, devices[0], key(name, "X25519").public, 0).extend(root, 0, add=devices[1:])
    return root, laptop, phone, log


class Person:
    def __init__(self, name):
        self.name, self._last = name, {}
        self.root, self.laptop, self.phone, self.log = _identity(name)
        self.did = self.log.did
        self.seat = Seat(self.did, self.laptop.public.raw)

    def event(self, topic, said, device=None, time=START):
        device = device or self.laptop
        last = self._last.get((topic, device.public.raw))
        seq, prev = (last.body.seq + 1, last.cid) if last else (1, None)
        event = signed.sign(Event(topic, self.did, seq, prev, (), said.KIND, int(time), said.body()), device)
        self._last[topic, device.public.raw] = event
        return event

    def revoke(self, device):
        self.log = self.log.extend(self.root, 0, revoke=[device.public.raw])
        return self.log.blocks


def found(people, witnesses, rules=RULES, salt=bytes(32)):
    """The genesis. The first person is the founder, and the first few are the witnesses."""
    seats = tuple(person.seat for person in people[:witnesses])
    charter = Charter("Allotments", {person.did: person.name for person in people}, seats, rules)
    body = codec.decode(codec.encode(charter))
    return signed.sign(Genesis(KIND, people[0].did, (), salt, body), people[0].laptop)


def motion(opens, length=DAY, **fields):
    plain = {"title": "A shed", "text": "", "files": (), "area": None, "method": "yes-no", "options": ()}
    return Motion(**plain | {"opens": int(opens), "closes": int(opens + length)} | fields)


class Replica:
    """One person's node. `blocks`, `arrived` and the encoded state and memory are its disk."""

    library_type, type_of = Library, staticmethod(type_of)

    def __init__(self, person, genesis):
        self.person, self.blocks, self.arrived, self.certified = person, {}, {}, []
        self._start(State.founded(genesis), Memory())

    def _start(self, state, memory):
        self.library = self.library_type(state.community, self.blocks.get)
        self.holdings, self.memory = Holdings(self.library), memory
        self.witness = Witness(state, self.holdings, memory, self.person.laptop, self._keep)
        for cid, arrived in self.arrived.items():
            self.holdings.add(cid, self.type_of(self.blocks[cid]), arrived)

    def restart(self):
        self._start(State.decode(self.state.encode()), Memory.decode(self.memory.encode()))

    @property
    def state(self):
        return self.witness.state

    def _keep(self, block):
        self.blocks[cid := CID.of(block)] = block
        self.arrived.setdefault(cid, self._now)

    def receive(self, blocks, arrived):
        for block in blocks:
            self.blocks[cid := CID.of(block)] = block
            self.arrived[cid] = min(arrived, self.arrived.get(cid, arrived))
            self.holdings.add(cid, self.type_of(block), arrived)

    def act(self, now):
        self._now = now
        acted = self.witness.act(now, now)
        self.certified += acted.certified
        return acted

    def ended(self, proposal):
        return next((e for each in self.certified for e in each.ended if e.proposal == proposal), None)

    def result(self, proposal):
        ended = self.ended(proposal)
        return result.of(self.library, ended.opened, ended.events, ended.keys)


class Community:
    """Every person has a replica. Those in `away` neither act nor receive. `sent` is (audience, CID)."""

    def __init__(self, members=7, witnesses=1, rules=RULES, salt=bytes(32)):
        self.people = [Person(f"member {number}") for number in range(members)]
        self.genesis = found(self.people, witnesses, rules, salt)
        self.replicas = [Replica(person, self.genesis) for person in self.people]
        self.now, self.away, self.sent = START, set(), []

    @property
    def present(self):
        return [replica for number, replica in enumerate(self.replicas) if number not in self.away]

    @property
    def state(self):
        return self.present[-1].state

    def tell(self, blocks, to=None):
        for replica in self.present if to is None else [self.replicas[number] for number in to]:
            replica.receive(blocks, self.now)

    def say(self, person, said, device=None, to=None):
        """The event goes out with its author's key log. Returns its CID."""
        event = person.event(self.genesis.cid, said, device, self.now)
        self.tell([*person.log.blocks, event.block], to)
        return event.cid

    def propose(self, person, length=DAY, **fields):
        """It is open when this returns, if a quorum is present."""
        proposal = self.say(person, motion(self.now, length, **fields))
        self.wait(0)
        return proposal

    def vote(self, person, proposal, grades, replaces=(), **how):
        return self.say(
            person, Ballot(proposal, self.state.opened(proposal).version, grades, replaces), **how
        )

    def wait(self, seconds):
        """Let time pass. Returns when anyone is next due to act, or None if all have fallen silent."""
        until = self.now + seconds
        while (due := self._settle()) is not None and due <= until:
            assert due > self.now, "a witness asks to act again at once, and then does nothing"
            self.now = due
        self.now = until
        return due

    def _settle(self):
        while True:
            held = sum(len(replica.blocks) for replica in self.replicas)
            dues = [self.turn(replica) for replica in self.present]
            if held == sum(len(replica.blocks) for replica in self.replicas):
                return min(filter(None, dues), default=None)

    def turn(self, sender):
        acted = sender.act(self.now)
        for audience, cids in acted.send.items():
            self.sent += [(audience, cid) for cid in cids]
            for replica in self.present:
                witnessing = audience == WITNESSES and replica.person.seat in sender.state.roll.witnesses
                if witnessing or audience in (MEMBERS, replica.person.did):
                    replica.receive([sender.blocks[cid] for cid in sorted(cids)], self.now)
        for other in self.present:
            sender.receive(
                [other.blocks[cid] for cid in sorted(acted.wanted) if cid in other.blocks], self.now
            )
        return acted.due
