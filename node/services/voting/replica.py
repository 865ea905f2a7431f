"""One community as this node holds it, for the length of one transaction: its state, blocks and people."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.signed import Signed
from governance.events import Act, Admission, Delegation, Said
from governance.state import State
from governance.witness import Memory
from identity.card import Card
from node import names
from node.context import Context
from node.errors import BadInput, Denied, NotFound
from node.ids import is_named, short
from node.services.voting import COMMUNITY, Person
from node.services.voting.blocks import Blocks
from node.state.directory import Party

ROLE = "fellow"


class Replica:
    host: str  # the DID of whoever brought it to us
    since: float  # when it first reached this device, or its relay
    standing: Literal["joining", "member", "removed"]
    gone: bool  # the owner has left it
    decided: float  # when they last chose whether to
    stirred: float  # when we last spoke, or followed a checkpoint

    def __init__(self, ctx: Context, number: int) -> None:
        self.ctx, self.number, self.me = ctx, number, ctx.me
        query = (
            "SELECT cid, state, host, since, standing, gone, decided, stirred FROM communities WHERE id = ?"
        )
        cid, state, *rest = ctx.db.execute(query, (number,)).fetchone()
        self.host, self.since, self.standing, self.gone, self.decided, self.stirred = rest
        self.cid = CID(cid)
        self.state = State.decode(self.open(state, "state"))
        self.blocks = Blocks(ctx, number, self.state)
        self.library = self.blocks.library

    # Finding

    @classmethod
    def found(
        cls, ctx: Context, genesis: Signed[Genesis], host: str, since: float | None = None
    ) -> "Replica":
        state, label = State.founded(genesis), genesis.cid.raw
        stored = (
            ctx.sealer.seal(state.encode(), label + b"state"),
            ctx.sealer.seal(Memory().encode(), label + b"memory"),
        )
        query = """INSERT INTO communities (cid, host, since, stirred, state, memory, standing)
                   VALUES (?1, ?2, ?3, ?3, ?4, ?5, 'joining')"""
        replica = cls(
            ctx, ctx.db.execute(query, (genesis.cid, host, since or ctx.now, *stored)).lastrowid or 0
        )
        ctx.changes.note(COMMUNITY, label)
        replica.blocks.add(genesis.block, ctx.now)
        replica.blocks.certify([genesis.cid], 0)
        replica.remember(state.roll.members)
        return replica

    @classmethod
    def get(cls, ctx: Context, cid: CID) -> "Replica | None":
        row = ctx.db.execute("SELECT id FROM communities WHERE cid = ?", (cid,)).fetchone()
        return cls(ctx, row[0]) if row else None

    @classmethod
    def all(cls, ctx: Context, typed: str | None = None) -> list["Replica"]:
        """Or just the one that the owner named."""
        if typed is not None:
            return [cls.require(ctx, typed)]
        return [cls(ctx, number) for (number,) in ctx.db.execute("SELECT id FROM communities").fetchall()]

    @classmethod
    def require(cls, ctx: Context, typed: str) -> "Replica":
        every = cls.all(ctx)
        found = [each for each in every if is_named(each.cid, typed) and len(typed) >= 10]
        found = found or [each for each in every if names.fold(each.name) == names.fold(typed)]
        found = found or [each for each in every if is_named(each.cid, typed)]
        found = [each for each in found if each.takes_part] or found
        if len(found) > 1:
            ids = " or ".join(
                f"{short(each.cid)} (founded by {each.person(each.state.founder).name})" for each in found
            )
            raise BadInput(f"More than one community is called {typed[:70]!r}.", f"Give its id: {ids}.")
        if not found:
            known = ", ".join(each.name for each in every[:10])
            hint = (
                f"You have {known}."
                if every
                else "One that you were invited to comes once its inviter has been online."
            )
            raise NotFound(f"You have no community {typed[:70]!r}.", hint, code="unknown_community")
        return found[0]

    # Its row

    def seal(self, data: bytes, what: str) -> bytes:
        return self.ctx.sealer.seal(data, self.cid.raw + what.encode())

    def open(self, sealed: bytes, what: str) -> bytes:
        return self.ctx.sealer.open(sealed, self.cid.raw + what.encode())

    def read(self, *columns: str) -> tuple[Any, ...]:
        query = f"SELECT {', '.join(columns)} FROM communities WHERE id = ?"
        return tuple(self.ctx.db.execute(query, (self.number,)).fetchone())

    def write(self, **columns: object) -> None:
        query = f"UPDATE communities SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"
        self.ctx.db.execute(query, (*columns.values(), self.number))

    def stir(self) -> None:
        self.stirred = self.ctx.now
        self.write(stirred=self.stirred)

    @property
    def wanted(self) -> set[CID]:
        """The blocks for lack of which the last turn could not go on."""
        (stored,) = self.read("wanted")
        return set(codec.decode_as(stored, list[CID])) if stored else set()

    def want(self, cids: list[CID]) -> None:
        if set(cids) != self.wanted:
            self.write(wanted=codec.encode(cids))

    @property
    def name(self) -> str:
        return names.tidy(self.state.name)

    @property
    def is_witness(self) -> bool:
        return self.me.device in self.state.devices

    @property
    def takes_part(self) -> bool:
        return not self.gone and self.standing != "removed"

    # Its people

    def remember(self, members: dict[str, str]) -> None:
        """So that those who are removed keep their names in what they said."""
        rows = [(self.number, did, self.seal(name.encode(), did)) for did, name in members.items()]
        self.ctx.db.executemany("INSERT OR REPLACE INTO community_people VALUES (?, ?, ?)", rows)
        for cached in ("enrolled", "_shown"):
            vars(self).pop(cached, None)

    def is_enrolled(self, did: str | None) -> bool:
        """Unlike `enrolled` it opens no names, and so can be asked at each ballot."""
        query = "SELECT 1 FROM community_people WHERE community = ? AND did = ?"
        return bool(self.ctx.db.execute(query, (self.number, did)).fetchone())

    @cached_property
    def enrolled(self) -> dict[str, str]:
        """Everyone who was ever a member, and their names on the roll."""
        rows = self.ctx.db.execute(
            "SELECT did, name FROM community_people WHERE community = ?", (self.number,)
        )
        return {did: names.tidy(self.open(name, did).decode()) for did, name in rows}

    @cached_property
    def _shown(self) -> dict[str, str]:
        """A contact has the owner's name for them. Anyone else who shares a name has the end of their DID too."""
        contacts = {party.did: party.name for party in self.ctx.directory.all("contact")}
        shown = self.enrolled | contacts
        uses = Counter(names.fold(shown[did]) for did in self.enrolled)
        return {
            did: name if did in contacts or uses[names.fold(name)] == 1 else f"{name}#{did[-6:]}"
            for did, name in shown.items()
        }

    def person(self, did: str) -> Person:
        return Person(did, self._shown.get(did) or self._name_offered(did))

    def _name_offered(self, did: str) -> str:
        return names.tidy(self.awaited()[did]) if did in self.awaited() else f"someone#{names.tidy(did[-6:])}"

    def member(self, typed: str, among: Iterable[str] | None = None) -> str:
        """The DID of the member whom the owner means."""
        typed, among = typed.strip(), set(self.state.roll.members if among is None else among)
        party, folded = self.ctx.directory.find(typed), names.fold(typed)
        for found in (
            {typed, *([self.me.did] if folded == "me" else [])},
            {did for did in among if names.fold(self.person(did).name) == folded},
            {did for did in among if names.fold(self.enrolled.get(did, "")) == folded},
            {party.did} if party else set(),
        ):
            if len(found := found & among) > 1:
                which = " or ".join(sorted(self.person(did).name for did in found))
                raise BadInput(f"More than one member is called {typed[:70]!r}.", f"Say which: {which}.")
            if found:
                return found.pop()
        guess = names.guess(typed, sorted(self.person(did).name for did in among))
        hint = f"{guess}`passepartout gov members` lists them."
        raise NotFound(f"{typed[:70]!r} is not a member of {self.name}.", hint, code="unknown_member")

    def parties(self, dids: Iterable[str]) -> Iterator[Party]:
        """Those of them, but for ourselves, whose cards we hold."""
        found = ((did, self.ctx.directory.get(did)) for did in dids if did != self.me.did)
        return (party for did, party in found if party and party.did == did and party.stored_card)

    def card(self, did: str) -> Card | None:
        return (
            self.me.card if did == self.me.did else next((party.card for party in self.parties([did])), None)
        )

    def vouches_for(self, act: Act) -> bool:
        return bool((card := self.card(act.author)) and card.log.is_live(act.event.key))

    def room_for(self, did: str) -> int | None:
        """How many people they may admit; None for any number."""
        freely = did == self.state.founder and self.state.roll.rules.admission == "founder"
        return None if freely and did in self.state.roll.members else self.state.seats.get(did, 0)

    def awaited(self, by: str | None = None) -> dict[str, str]:
        """Those whose admission waits for a checkpoint."""
        found: dict[str, str] = {}
        for act in self.blocks.acts("live AND proposal IS NULL AND kind = ?", Admission.KIND):
            entitled = by in (None, act.author) and self.room_for(act.author) != 0 and self.vouches_for(act)
            if entitled and isinstance(act.said, Admission) and act.cid not in self.state.spent:
                found |= act.said.members
        settled = {*self.state.roll.members, *self.state.removed}
        return {did: name for did, name in found.items() if did not in settled}

    # Speaking

    def delegations(self) -> list[Act]:
        """All that may be in force, with those that they replace."""
        live = (row.cid for row in self.blocks.where("live AND kind = ?", Delegation.KIND))
        acts, members = self.library.acts({*self.state.roll.delegations, *live}), self.state.concerned
        return [act for act in acts if act.author in members and self.vouches_for(act)]

    def require_voice(self, among: Iterable[str] | None = None) -> None:
        if self.gone:
            raise Denied(f"You have left {self.name}.", "`passepartout gov leave --undo` takes that back.")
        if self.me.did not in (self.state.roll.members if among is None else among):
            if self.standing == "joining":
                raise Denied(
                    f"You are not yet a member of {self.name}.",
                    "Its witnesses have yet to certify your admission.",
                )
            raise Denied(
                f"You are no longer a member of {self.name}.", "A member can propose to add you again."
            )

    def sign(self, said: Said) -> Act:
        """Store this device's next event."""
        last = self.blocks.last_of(self.me.device)
        seq, prev = ((last.label.number or 0) + 1, last.cid) if last else (1, None)
        try:
            event = Event(self.cid, self.me.did, seq, prev, (), said.KIND, int(self.ctx.now), said.body())
            written = signed.sign(event, self.me.signer)
            self.blocks.add(written.block, self.ctx.now)
        except Invalid as error:
            raise BadInput(f"That cannot be sent: {error}.", "Shorten it, and try again.") from None
        self.stir()
        return self.library.act(written.cid)
