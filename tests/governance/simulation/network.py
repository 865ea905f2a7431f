"""Time, mail and the honest nodes. Mail waits at a node's relay, which notes by its own clock when it came."""

import functools
import heapq
import itertools
import math
from collections import Counter

from governance.holdings import type_of
from governance.library import Library
from governance.testimony import Receipt, Seal, Vote
from governance.witness import MEMBERS, WITNESSES
from tests.governance.community import HOUR, START, Replica

TICK = 2  # seconds; mail that comes within one is read together
_SIGNED = {kind.TYPE: kind for kind in (Receipt, Seal, Vote)}


class Network:
    """Every mishap ends by `calm`. `said` is what honest witnesses have signed, whether or not it got out."""

    def __init__(self, rng, calm):
        self.rng, self.now, self.calm = rng, START, calm
        self.nodes, self.said, self.tally = [], {}, Counter()
        self.lag = self.loss = self.restarts = self.slow_commits = 0
        self.partition = (0, 0, set())  # from, until, and the places on one side
        self._queue, self._order = [], itertools.count()
        self.library_type, self.type_of = _reading_once(), functools.cache(type_of)

    def at(self, time, action, *arguments):
        heapq.heappush(self._queue, (max(time, self.now), next(self._order), action, arguments))

    def run(self, until, is_done):
        while self._queue and self._queue[0][0] <= until and not is_done():
            self.now, _, action, arguments = heapq.heappop(self._queue)
            action(*arguments)

    def chance(self, share):
        return self.now < self.calm and self.rng.random() < share

    def carry(self, place, node, action, *arguments, after=0):
        time = self.now + after + self.rng.random()
        if self.chance(self.lag):
            time += self.rng.choice([5, 30, 200]) * self.rng.random()
        start, end, side = self.partition
        if start <= time < end and (place in side) != (node.place in side):
            self.tally["letters held by a 2|3 partition"] += 1
            time = end + self.rng.random()
        self.at(time, action, *arguments)

    def post(self, place, nodes, blocks, after=0):
        for node in nodes:
            for _ in range(1 + self.chance(self.lag / 4)):
                self.carry(place, node, node.accept, blocks, after=after)


def _reading_once():
    """A kind of library whose instances share the work of checking a block, but not the having of it."""
    read_before = {}

    class Sharing(Library):
        def _get(self, cid, shape, read):
            def shared(block):
                if (block, shape) not in read_before:
                    read_before[block, shape] = read(block)
                return read_before[block, shape]

            return super()._get(cid, shape, shared)

    return Sharing


class Node(Replica):
    def __init__(self, network, person, genesis):
        self.library_type, self.type_of = network.library_type, network.type_of
        super().__init__(person, genesis)
        self.network, self.place = network, len(network.nodes)
        self.skew, self.naps = 0, []  # each nap is (from, until)
        self.accepted = {}  # the relay's own record, for the checks
        self.on_certified = lambda node, certified: None
        self._mailbox, self._turns, self._asked = [], set(), {}
        network.nodes.append(self)

    @property
    def clock(self):
        return self.network.now + self.skew

    @property
    def others(self):
        return [node for node in self.network.nodes if node is not self]

    @property
    def fellows(self):
        return [node for node in self.others if node.person.seat in self.state.roll.witnesses]

    def accept(self, blocks):
        fresh = [block for block in blocks if block not in self.accepted]
        self.accepted |= dict.fromkeys(fresh, self.clock)
        if fresh:
            self._mailbox.append((fresh, self.clock))
            self.wake(self.network.now)

    def _awake_from(self, time):
        for start, end in self.naps:
            time = end if start <= time < end else time
        return time

    def wake(self, time):
        time = math.ceil(self._awake_from(time) / TICK) * TICK
        if time not in self._turns:
            self._turns.add(time)
            self.network.at(time, self._take_turn, time)

    def _take_turn(self, time):
        self._turns.remove(time)
        for blocks, arrived in self._mailbox:
            self.receive(blocks, arrived)
        self._mailbox.clear()
        self.turn()

    def turn(self):
        network, fellows = self.network, self.fellows
        acted = self.act(self.clock)
        signed, down = self._note_signed(acted), 0
        if signed and network.chance(network.restarts):
            self.restart()
            down = network.rng.choice([0, 20, 100])  # its outbox goes when it is back
            self.naps = sorted([*self.naps, (network.now, network.now + down)])
            network.tally["restarts after signing"] += 1
        for audience, nodes in ((WITNESSES, {*fellows, *self.fellows}), (MEMBERS, self.others)):
            if cids := acted.send.get(audience):
                self._send(sorted(nodes, key=lambda node: node.place), cids, audience, down)
        for certified in acted.certified:
            self.on_certified(self, certified)
        self.ask(acted.wanted)
        if acted.due is not None:
            self.wake(max(acted.due - self.skew, network.now + 1))

    def _note_signed(self, acted):
        said, before = self.network.said, len(self.network.said)
        for cid in sorted({cid for cids in acted.send.values() for cid in cids} - said.keys()):
            kind = _SIGNED.get(self.type_of(self.blocks[cid]))
            if kind and (found := self.library.signed(cid, kind)).key == self.person.seat.device:
                said[cid] = found
        return len(said) > before

    def _send(self, nodes, cids, audience, after):
        """Holding back commits is what leaves witnesses locked while the rounds move on."""
        network = self.network
        bodies = (network.said[cid].body for cid in cids if cid in network.said)
        commits = any(isinstance(body, Vote) and body.phase == "commit" for body in bodies)
        blocks = [self.blocks[cid] for cid in sorted(cids)]
        for node in nodes:
            if audience == WITNESSES and network.chance(network.loss):
                network.tally["letters lost"] += 1
                continue
            held = network.rng.uniform(30, 1_000) if commits and network.chance(network.slow_commits) else 0
            network.post(self.place, [node], blocks, after + held)

    def ask(self, wanted):
        now = self.network.now
        if cids := sorted(cid for cid in wanted if self._asked.get(cid, 0) + HOUR < now):
            self._asked |= dict.fromkeys(cids, now)
            for node in self.others:
                self.network.carry(self.place, node, node.answer, self, cids)

    def answer(self, asker, cids):
        if blocks := [self.blocks[cid] for cid in cids if cid in self.blocks]:
            now = self.network.now
            self.network.post(self.place, [asker], blocks, self._awake_from(now) - now)
