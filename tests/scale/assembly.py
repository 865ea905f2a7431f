"""A vote among puppets, in which the owner is a plain member. The first puppet proposes, and is the one witness."""

import os

from msgspec.structs import asdict

from dag import codec, signed
from dag.cid import CID
from dag.event import Event, Genesis
from governance import charter
from governance.events import Ballot, Motion
from governance.holdings import Holdings, type_of
from governance.library import Library
from governance.state import State
from governance.witness import MEMBERS, Memory, Witness
from node.services.voting import TakeBlocks
from node.services.voting.wire import Parcel
from node.units import HOUR


class Assembly:
    def __init__(self, card, address, puppets, now):
        self.puppets, self._chair, self._address, self._now = puppets, puppets[0], address, int(now)
        members = {card.did: "owner"} | {each.did: each.name for each in puppets}
        witness = charter.Witness(self._chair.did, self._chair.signer.public.raw)
        rules = charter.Rules(min_duration=HOUR)
        terms = asdict(charter.Charter(f"assembly {os.urandom(4).hex()}", members, (witness,), rules))
        genesis = Genesis(charter.KIND, self._chair.did, (), os.urandom(32), terms)
        self._genesis = signed.sign(genesis, self._chair.signer)
        self._blocks, self._last = {}, {}
        self._holdings = Holdings(Library(self._genesis.cid, self._blocks.get))
        state = State.founded(self._genesis)
        self._witness = Witness(state, self._holdings, Memory(), self._chair.signer, self._keep)
        self._keys = {self._hold(entry.block) for each in puppets for entry in each.card.log.entries.values()}

    @classmethod
    async def convene(cls, owner, puppets):
        """With a proposal open."""
        card, address = await owner.inside(lambda ctx: (ctx.me.card, ctx.me.address))
        self = cls(card, address, puppets, owner.node.world.clock())
        motion = Motion("A shed", "", (), None, "yes-no", (), self._now, self._now + 2 * HOUR)
        self._motion = self._say(self._chair, motion)
        self.proposal = str(self._motion)
        await self._send(self._chair, [self._keep(self._genesis.block), *self._certify(self._now)])
        await owner.sync()
        return self

    async def vote(self, puppets):
        for puppet in puppets:
            await self._send(puppet, [self._say(puppet, Ballot(self._motion, self._motion, (1,)))])

    async def close(self):
        """Send the certificate, without what members have been sent already."""
        sent = {*self._keys, *(cid for _, cid in self._last.values())}
        await self._send(self._chair, self._certify(self._now + 3 * HOUR) - sent)

    def _keep(self, block):
        self._blocks[cid := CID.of(block)] = block
        return cid

    def _hold(self, block):
        self._holdings.add(cid := self._keep(block), type_of(block), self._now)
        return cid

    def _say(self, puppet, said):
        seq, prev = self._last.get(puppet, (0, None))
        event = Event(self._genesis.cid, puppet.did, seq + 1, prev, (), said.KIND, self._now, said.body())
        self._last[puppet] = seq + 1, (cid := self._hold(signed.sign(event, puppet.signer).block))
        return cid

    def _certify(self, now):
        return self._witness.act(now, drained=now).send[MEMBERS]

    async def _send(self, puppet, cids):
        parcel = Parcel(1, self._witness.state.number, [self._blocks[cid] for cid in cids])
        await puppet.ask(TakeBlocks(str(self._genesis.cid), codec.encode(parcel)), self._address)
