"""The dishonest witness. It keeps no lock and no promise, and tells each of the others what it likes."""

import contextlib
import itertools

from msgspec.structs import replace

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from governance.checkpoint import Draft, named_in
from governance.events import Ballot, Motion
from governance.holdings import advance
from governance.library import Missing
from governance.testimony import Checkpoint, Closing, Held, Opening, Seal, Vote
from tests.governance.simulation.network import Node

TRICKS = ("omits", "equivocates", "vanishes", "seals twice", "withholds", "replays", "hurries")
LINGER = 400  # seconds after a deadline that it waits for backdated ballots
MAX_ROUND = 12  # in which it still proposes


class Cheat(Node):
    def __init__(self, network, person, genesis):
        super().__init__(network, person, genesis)
        self.rng = network.rng
        self.tricks = {trick for trick in TRICKS if self.rng.random() < (0.2 if trick == "vanishes" else 0.5)}
        self.gone = None  # the number of the checkpoint at which it vanished
        self.seals = {}  # by proposal and deadline
        self.proposed = {}  # the checkpoints, by number and round
        self.replayed, self.secret, self._done = set(), set(), set()

    def turn(self):
        if self.gone:
            return
        self._now = self.clock
        try:
            for certified in advance(self.state, self.holdings):
                self.witness.state = certified.state
        except Missing as missing:
            self.ask(missing.cids)
        if self.person.seat not in self.state.roll.witnesses:
            return
        for opened in self.state.open:
            if self.clock >= opened.closes + LINGER or self._sealed_by_others(opened):
                self._seal(opened)
            else:
                self.wake(opened.closes + LINGER - self.skew)
        self._propose()
        self._second()

    def answer(self, asker, cids):
        if self.secret.intersection(cids):
            self.network.tally["requests for withheld bodies"] += 1
        if not self.gone:
            super().answer(asker, [cid for cid in cids if cid not in self.secret])

    def _first_time(self, *deed):
        return deed not in self._done and not self._done.add(deed)

    def _make(self, value):
        block = (
            signed.sign(value, self.person.laptop).block if hasattr(value, "TYPE") else codec.encode(value)
        )
        self.receive([block], self.clock)
        return CID.of(block)

    def _tell(self, nodes, *cids):
        blocks = [self.blocks[cid] for cid in cids if cid in self.blocks and cid not in self.secret]
        self.network.post(self.place, nodes, blocks)

    def _split(self, parts):
        nodes = self.rng.sample(self.fellows, len(self.fellows))
        cut = self.rng.randrange(1, len(nodes)) if parts == 2 else len(nodes)
        return [nodes[:cut], nodes[cut:]][:parts]

    def _sealed_by_others(self, opened):
        return len(self._seals_on(opened.proposal)) >= self.state.quorum - 1

    def _seals_on(self, proposal):
        return [
            s for s in self.holdings.seals if s.body.proposal == proposal and s.key != self.person.seat.device
        ]

    def _seal(self, opened):
        """Over whatever reached it, however late."""
        if (opened.proposal, opened.closes) in self.seals:
            return
        acts = [act for act in self.holdings.acts if not isinstance(act.said, Motion)]
        if "replays" not in self.tricks:
            acts = [act for act in acts if act.proposal in (None, opened.proposal)]
        elif any(isinstance(act.said, Ballot) and act.proposal != opened.proposal for act in acts):
            self.network.tally["seals over another proposal's ballots"] += 1
        made = self.seals[opened.proposal, opened.closes] = []
        for nodes in self._split(1 + bool(self.tricks & {"seals twice", "equivocates"})):
            share = 0.3 if "omits" in self.tricks or made else 1
            events = [act.cid for act in acts if self.rng.random() < share]
            keys = [key.cid for key in self.holdings.keys if not key.body.revoke]
            if "withholds" in self.tricks:
                events.append(CID.of(self.rng.randbytes(8)))
            held = self._make(Held(1, tuple(sorted(events)), tuple(sorted(keys))))
            if "withholds" in self.tricks and self.rng.random() < 0.5:
                self.secret.add(held)
            announced = self.rng.random() < 0.5
            made.append(
                self._make(Seal(self.state.community, opened.proposal, opened.closes, announced, held))
            )
            self._tell(nodes, made[-1], held)

    def _votes(self, phase):
        cast = (self.holdings.cast(self.state, phase, device) for device in self.state.devices)
        return [choice for theirs in cast for choice in theirs]

    def _vote(self, nodes, phase, number, cid, *beside):
        vote = Vote(self.state.community, self.state.number + 1, number, phase, cid)
        self._tell(nodes, self._make(vote), *beside)

    def _propose(self):
        state = self.state
        number = max((number for number, _ in self._votes("wish")), default=0)
        ours = state.devices[(state.number + number) % len(state.devices)] == self.person.seat.device
        if not ours or number > MAX_ROUND or (state.number + 1, number) in self.proposed:
            return
        for variant, nodes in enumerate(
            self._split(1 + ("equivocates" in self.tricks and self.rng.random() < 0.7))
        ):
            if not (checkpoint := self._draft(variant)):
                return
            cid = self._make(checkpoint)
            self.proposed.setdefault((state.number + 1, number), []).append(cid)
            if "withholds" in self.tricks and self.rng.random() < 0.3:
                self.secret.add(cid)
            if "vanishes" in self.tricks and checkpoint.closes:
                self.gone = state.number + 1
                self._vote(nodes[: self.rng.randrange(3)], "propose", number, cid, cid)
                return
            self._vote(nodes, "propose", number, cid, cid, *named_in(checkpoint))

    def _draft(self, variant):
        """Whatever has been prepared, and whatever else is waiting."""
        state, rng = self.state, self.rng
        draft = Draft(state, self.library, [key.cid for key in self.holdings.keys if not key.body.revoke])
        for opened in rng.sample(state.open, len(state.open)):
            if closing := self._closing(opened, variant):
                with contextlib.suppress(Invalid, Missing):
                    draft.close(closing)
        for versions in self.holdings.versions().values():
            with contextlib.suppress(Invalid):
                version = rng.choice(versions)
                draft.open(Opening(version.cid, version.said.closes + rng.randrange(100)))
        checkpoint = draft.finish()[0]
        if "replays" in self.tricks and draft.closes and len(state.open) > 1 and rng.random() < 0.7:
            checkpoint = self._replay(checkpoint)
        return checkpoint if draft.closes or draft.opens else None

    def _replay(self, checkpoint):
        """One proposal's seals close another too."""
        closing = checkpoint.closes[0]
        other = next(each.proposal for each in self.state.open if each.proposal != closing.proposal)
        checkpoint = replace(checkpoint, closes=(closing, replace(closing, proposal=other)))
        self.replayed.add(CID.of(codec.encode(checkpoint)))
        return checkpoint

    def _closing(self, opened, variant):
        """Its own seal, with those of the others that hold least."""
        others = [seal for seal in self._seals_on(opened.proposal) if seal.body.closes == opened.closes]
        others = [seal for seal in others if seal.body.held in self.blocks]
        own = self.seals.get((opened.proposal, opened.closes))
        if not own or len(others) < self.state.quorum - 1:
            return None
        self.rng.shuffle(others)
        if "omits" in self.tricks:
            others.sort(key=lambda seal: len(self.library.plain(seal.body.held, Held).events))
        seals = [own[variant % len(own)], *(seal.cid for seal in others[: self.state.quorum - 1])]
        announced = sum(self.library.signed(cid, Seal).body.announced for cid in seals)
        until = None if announced > self.state.faults else opened.closes + self.rng.randrange(1, 9_000)
        return Closing(opened.proposal, tuple(sorted(seals)), until)

    def _second(self):
        """It prepares and commits all that is proposed, but not for all to hear."""
        for (number, cid), phase in itertools.product(self._votes("propose"), ("prepare", "commit")):
            if not self.gone and self._first_time(phase, number, cid):
                self._vote(self._some(), phase, number, cid)
        if "hurries" in self.tricks and not self.gone and self._votes("propose"):
            number = 1 + max(number for number, _ in self._votes("propose"))
            if self._first_time("wish", self.state.number, number):
                self._vote(self._some(), "wish", number + self.rng.choice([0, 1_000]), None)

    def _some(self):
        return [node for node in self.others if self.rng.random() < 0.5]

    def checkpoint(self, cid):
        return self.library.plain(cid, Checkpoint)
