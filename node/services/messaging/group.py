"""A group's rules. It is one topic, and everyone who holds the same events finds the same members.

The creator gives a **seat** with an `add` event, and ends it with a `remove`, which names that member's last
accepted events. A member may also end their own. Each message cites its author's seat, and is void if that
seat was ended without naming it. So a message that crossed with a removal is hidden by everyone alike, and
one written after being added again is not.
"""

from typing import Annotated, Any, NamedTuple, Self

from msgspec import Meta, Struct

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.signed import Did, Signed
from dag.store import Topic
from node.content import KIND, Opened
from node.context import Context
from node.services.messaging import Audit
from node.services.messaging.conversation import Conversation, Last
from node.services.messaging.history import REVOKED, UNSEATED
from node.services.post import Replay
from node.state.directory import Party

GROUP = "group"  # the kind of topic
ADD, REMOVE = "add", "remove"  # kinds of event

MAX_MEMBERS = 256
MAX_CHANGES = 4_096  # seats given and ended, over a group's life
MAX_GROUPS = 1_000


class Add(Struct):
    members: Annotated[list[Did], Meta(max_length=MAX_MEMBERS)]


class Remove(Struct):
    member: Did
    seat: CID
    last: Last


class _Seated(Struct):
    seat: CID


class Seat(NamedTuple):
    member: str
    cid: CID  # of the `add`; for the creator, of the topic
    given: bool  # false if that `add` is void
    ends: list[CID]  # the `remove` events that stand

    @property
    def is_held(self) -> bool:
        return self.given and not self.ends


class Group(Conversation):
    def __init__(self, ctx: Context, party: Party) -> None:
        super().__init__(ctx, party)
        self.group = party.did
        self.creator = self.topic().genesis.body.creator
        self._people: dict[str, Party | None] = {}
        self._read_seats()

    @classmethod
    def found(cls, ctx: Context, genesis: Signed[Genesis]) -> Self:
        """Start to keep a group, whose genesis has been checked."""
        if len(ctx.directory.all("group")) >= MAX_GROUPS:
            raise Invalid(f"a node keeps at most {MAX_GROUPS} groups")
        ctx.dag.add_topic(genesis, str(genesis.cid))
        party = ctx.directory.add(str(genesis.cid), str(genesis.body.body.get("name", "group")), "group")
        return cls(ctx, party)

    def _read_seats(self) -> None:
        topic = CID.parse(self.space)
        self.seats = {(self.creator, topic): Seat(self.creator, topic, True, [])}
        query = "SELECT member, seat, event, void FROM changes WHERE space = ? ORDER BY seat != event, rowid"
        for member, seat, event, void in self.ctx.db.execute(query, (self.space,)):
            if seat == event:
                self.seats[member, CID(seat)] = Seat(member, CID(seat), not void, [])
            elif not void:
                self.seats[member, CID(seat)].ends.append(CID(event))
        self._ever = {member for member, _ in self.seats}

    def members(self) -> list[str]:
        return sorted({seat.member for seat in self.seats.values() if seat.is_held})

    def held_by(self, member: str) -> list[Seat]:
        return [seat for seat in self.seats.values() if seat.member == member and seat.is_held]

    def recipients(self) -> list[Party]:
        return list(filter(None, map(self.person, self.members())))

    def person(self, did: str) -> Party | None:
        if did in self._ever and not self._people.get(did):
            self._people[did] = self.ctx.directory.get(did)
        return self._people.get(did)

    def horizon(self, peer: Party) -> int | None:
        """One who was removed may learn that much, and nothing after it."""
        if self.held_by(peer.did):
            return None
        ends = [end for seat in self.seats.values() if seat.member == peer.did for end in seat.ends]
        if not ends:
            raise Invalid("only a member may sync a group")
        return max(place.height for place in map(self.ctx.dag.place, ends) if place)

    def cards_for(self, events: list[bytes]) -> list[bytes]:
        named = set()
        for event in (signed.load(block, Event).body for block in events):
            named |= {event.author, *(codec.convert(event.body, Add).members if event.kind == ADD else [])}
        return [
            person.stored_card for person in map(self.person, sorted(named)) if person and person.stored_card
        ]

    def write(
        self, kind: str, body: dict[str, Any], opened: Opened | None = None, time: float | None = None
    ) -> Signed[Event]:
        if kind == KIND:
            body = {**body, "seat": self.held_by(self.me.did)[0].cid}
        return super().write(kind, body, opened, time)

    def take_topic(self, block: bytes) -> None:
        if str(CID.of(block)) != self.space:
            raise Invalid("the topic is not this group's")

    def is_for_us(self, author: str, to: list[str]) -> bool:
        return self.me.did in (author, *to)

    def seat_of(self, event: Event) -> Seat | None:
        """The seat that a message cites, if we have seen it given."""
        return self.seats.get((event.author, codec.convert(event.body, _Seated).seat))

    def admit(self, topic: Topic, event: Signed[Event]) -> None:
        super().admit(topic, event)
        kind, author = event.body.kind, event.body.author
        if kind == KIND and not self.seat_of(event.body):
            raise Invalid("the message cites no seat of its author's")
        if kind == ADD:
            added = codec.convert(event.body.body, Add).members
            if author != self.creator or len(self.seats) + len(added) > MAX_CHANGES:
                raise Invalid(f"only a group's creator adds members, and {MAX_CHANGES} times at most")
        if kind == REMOVE:
            removal = codec.convert(event.body.body, Remove)
            if author not in (self.creator, removal.member) or removal.member == self.creator:
                raise Invalid("a seat is ended only by the group's creator, or by its holder")
            if (removal.member, removal.seat) not in self.seats:
                raise Invalid("the removal names no seat of that member's")

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None:
        super().apply(topic, event, extra)
        if event.body.kind == ADD:
            self._change(
                event, [(member, event.cid) for member in codec.convert(event.body.body, Add).members]
            )
        elif event.body.kind == REMOVE:
            removal = codec.convert(event.body.body, Remove)
            self._change(event, [(removal.member, removal.seat)])
        elif event.body.kind == KIND and extra is None and self.held_by(self.me.did):
            self.history.want_content(event.cid, self.party, self.recipients())
        self.ctx.timers.set(Audit(self.party.id), after=self.ctx.settings.seconds("group.audit"))

    def void(self, event: Signed[Event]) -> int:
        return super().void(event) | (
            UNSEATED if event.body.kind == KIND and not self._is_seated(event) else 0
        )

    def _is_seated(self, event: Signed[Event]) -> bool:
        seat = self.seat_of(event.body)
        return bool(
            seat and seat.given and all(self.leads_to(event.cid, self._last(end)) for end in seat.ends)
        )

    def _last(self, removal: CID) -> list[CID]:
        """A member who leaves cannot disown what they wrote before."""
        event = self.ctx.dag[removal].body
        return [*codec.convert(event.body, Remove).last, *([removal] if event.author != self.creator else [])]

    def _change(self, event: Signed[Event], seats: list[tuple[str, CID]]) -> None:
        rows = [(self.space, member, seat, event.cid, bool(self.void(event))) for member, seat in seats]
        self.ctx.db.executemany("INSERT OR IGNORE INTO changes VALUES (?, ?, ?, ?, ?)", rows)
        self._reseat({member for member, _ in seats})

    def judge_device(self, author: str, device: bytes) -> None:
        """Members may have learned of a revocation at different moments, so all judge afresh by the cut."""
        for event in self.history.events(self.party, self.person(author)):
            if event.key == device and self.history.set_void(
                event.cid, REVOKED, bool(self.void(event) & REVOKED)
            ):
                self.acknowledge(event)
        changes = self.ctx.db.execute(
            "SELECT DISTINCT event FROM changes WHERE space = ?", (self.space,)
        ).fetchall()
        for event in (self.ctx.dag[CID(cid)] for (cid,) in changes):
            if event.key == device:
                self.ctx.db.execute(
                    "UPDATE changes SET void = ? WHERE event = ?", (bool(self.void(event)), event.cid)
                )
        self._reseat(self._ever)

    def _reseat(self, changed: set[str]) -> None:
        """Bring into line with the seats all that follows from them."""
        self._read_seats()
        ctx, members = self.ctx, self.members()
        for did in changed:
            person = self.person(did)
            if person or did == self.me.did:
                for event in self.history.events(self.party, person):
                    self.history.set_void(event.cid, UNSEATED, not self._is_seated(event))
            if person:
                ctx.directory.settle(person)
            if person and did not in members:
                self.history.withdraw(self.party, person)
        present = self.recipients() if self.me.did in members else []
        ctx.directory.set_role("member", self.space, present)
        for person in present:
            if ctx.mailroom.holds_for(person.id):
                ctx.timers.set(Replay(person.id))


def conversation_with(ctx: Context, party: Party) -> Conversation:
    return (Group if party.state == "group" else Conversation)(ctx, party)
