"""One schedule: the weather, and what the members do in it."""

import random
from typing import NamedTuple

from dag.signed import Signed
from governance.charter import Change
from governance.events import Ballot, Delegation
from tests.governance.community import DAY, HOUR, NO, START, YES, Person, found, motion
from tests.governance.simulation.cheat import Cheat
from tests.governance.simulation.network import Network, Node

WITNESSES = 5
LENGTH = 4 * HOUR  # of the main vote
HORIZON = 200 * DAY  # after the calm


class Cast(NamedTuple):
    """A ballot as it was sent."""

    event: Signed
    voter: Person
    said: Ballot
    stolen: bool


class Story:
    """Of eight members five are witnesses, and a sixth has a node and may become one."""

    def __init__(self, seed):
        self.seed, self.rng = seed, (rng := random.Random(seed))
        self.network = network = Network(rng, START + LENGTH + rng.choice([HOUR, 3 * HOUR, DAY]))
        self.people = [Person(f"member {number}") for number in range(8)]
        self.genesis = found(self.people, WITNESSES, salt=rng.randbytes(32))
        dishonest = rng.choice([0, 1, 1, 1, 2, 2, 3, 4])  # the second and the third are the first to close
        for place, person in enumerate(self.people[: WITNESSES + 1]):
            (Cheat if place == dishonest else Node)(network, person, self.genesis).on_certified = self._opened
        self.cheat = network.nodes[dishonest]
        self.honest = [node for node in network.nodes if node is not self.cheat]
        self.spare, self.outcast, self.victim = self.people[WITNESSES:]
        self.proposals, self.ballots, self.revocation = {}, [], None
        self._polled, self._ended = set(), set()
        self._weather()
        self._business()

    def play(self):
        awaited = len(self.honest) * len(self.proposals)
        self.network.run(self.network.calm + HORIZON, lambda: len(self._ended) == awaited)
        return self

    def _weather(self):
        rng, network, deadline = self.rng, self.network, START + LENGTH
        network.lag, network.loss = rng.choice([0, 0.05, 0.3]), rng.choice([0, 0, 0, 0.1])
        network.restarts, network.slow_commits = rng.choice([0, 0.15]), rng.choice([0, 0, 0, 0.9])
        if rng.random() < 0.35:
            start = rng.choice([START, START + HOUR, deadline]) + rng.uniform(-5, 15)
            end = min(start + rng.choice([60, HOUR, LENGTH]), network.calm)
            network.partition = (start, end, set(rng.sample(range(WITNESSES), 2)))
        skew, seldom = rng.choice([0, 0, 150, 150, HOUR]), rng.random() < 0.05
        for node in self.honest:
            node.skew = round(rng.uniform(-skew, skew))
            if seldom:  # each is online for a moment every two hours, which lasts beyond the calm
                first = START - rng.randrange(2 * HOUR)
                node.naps = [(time + 4, time + 2 * HOUR) for time in range(first, START + 2 * DAY, 2 * HOUR)]
            elif rng.random() < 0.2:
                node.naps = [(deadline - rng.uniform(0, HOUR), deadline + rng.uniform(0, HOUR))]

    def _business(self):
        rng = self.rng
        for truster in rng.sample(self.people, 2):
            self._say(truster, Delegation(rng.choice(self.people).did))
        self._propose(LENGTH)
        roll = rng.random()
        if roll < 0.14:
            self._propose(LENGTH)
        elif roll < 0.28:
            self._propose(LENGTH // 2, Change(remove=(self.outcast.did,)))
        elif roll < 0.42:
            seats = [person.seat for person in self.people[:WITNESSES]]
            seats[rng.randrange(WITNESSES)] = self.spare.seat
            changes = [
                Change(witnesses=tuple(seats)),
                Change(remove=(self.spare.did,)),
                Change(rules={"turnout": "1/2"}),
                Change(rules={"turnout": "1/4", "areas": []}),
            ]
            length = rng.choice([LENGTH, LENGTH // 2])
            for change in rng.sample(changes, 2):
                self._propose(length, change)
        elif roll < 0.45:
            self._split_the_witnesses()

    def _propose(self, length, change=None):
        author, said = self.rng.choice(self.people[:WITNESSES]), motion(START, length, change=change)
        self.proposals[self._say(author, said).cid] = said

    def _split_the_witnesses(self):
        """A member puts off each of its motions, but tells only two witnesses of each."""
        witnesses = self.network.nodes[:WITNESSES]
        for first in (0, 2, 4):
            proposal = self._say(self.outcast, motion(START, 300 * DAY)).cid
            later = motion(START + 300 * DAY, amends=proposal, revision=1)
            self._say(self.outcast, later, to=(witnesses * 2)[first : first + 2])
        self.network.tally["members who split the witnesses"] += 1

    def _say(self, person, said, device=None, to=None):
        """It always claims to have been said at the start."""
        event = person.event(self.genesis.cid, said, device, START)
        self._post(person, [*person.log.blocks[:2], event.block], to)
        return event

    def _post(self, person, blocks, to=None):
        place = self.people.index(person) % WITNESSES
        self.network.post(place, self.network.nodes if to is None else to, blocks)

    def _opened(self, node, certified):
        self._ended |= {(node, each.proposal) for each in certified.ended if each.proposal in self.proposals}
        for opened in certified.state.open:
            if opened.proposal in self.proposals and opened.proposal not in self._polled:
                self._polled.add(opened.proposal)
                self._poll(opened)

    def _poll(self, opened):
        """Members act in a few bursts: early, at the deadline, and after it."""
        rng, at, closes = self.rng, self.network.at, opened.closes
        early = self.network.now + 0.7 * max(closes - self.network.now, 0)
        is_change = self.proposals[opened.proposal].change
        times = [early] * (6 if is_change else 2) + [closes - 60, closes - 0.5, closes + 170]
        for voter in (*self.people, *rng.sample(self.people, 2)):
            if rng.random() < 0.7:
                grades = YES if rng.random() < (0.9 if is_change else 0.5) else NO
                at(rng.choice(times), self._vote, voter, opened, grades)
        if rng.random() < 0.2 and not is_change:
            unwarned = rng.choice(self.honest)
            at(early, self._revoke, unwarned)
            at(early + rng.choice([-20, 20]), self._steal, opened, rng.choice([None, [self.cheat, unwarned]]))

    def _vote(self, voter, opened, grades):
        earlier = (
            b.event.cid for b in self.ballots if (b.voter, b.said.proposal) == (voter, opened.proposal)
        )
        said = Ballot(opened.proposal, opened.version, grades, tuple(earlier))
        to = self._some() if self.rng.random() < 0.3 else None
        self.ballots.append(Cast(self._say(voter, said, to=to), voter, said, stolen=False))

    def _steal(self, opened, to):
        said = Ballot(opened.proposal, opened.version, NO)
        self.ballots.append(
            Cast(self._say(self.victim, said, self.victim.phone, to), self.victim, said, stolen=True)
        )

    def _revoke(self, unwarned):
        if not self.revocation:
            blocks = self.victim.revoke(self.victim.phone)
            self.revocation = blocks[-1]
            self._post(self.victim, blocks, unwarned.others)

    def _some(self):
        return [self.cheat, *self.rng.sample(self.honest, self.rng.randrange(4))]
