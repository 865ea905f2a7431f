"""A group's rules. It is one topic, and everyone who holds the same events finds the same members.

The creator gives a **seat** with an `add` event, and ends it with a `remove`, which names that member's last
accepted events. Every other event cites its author's seat, and is void if the creator ended that seat without
naming it. So a message that crossed with a removal is hidden by everyone alike, and one written after being
added again is not.

A member may end their own seat too. That voids nothing, or they could unsay whatever they liked; the creator
follows it with a removal, which draws the line.

A seat must be given lower in the DAG than any event that cites it. Otherwise those who have the seat would
store an event that a newcomer, who takes events by height, can only refuse.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple, Self

from msgspec import Meta, Struct

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.signed import Did, Signed
from dag.store import Topic
from identity.card import Card
from node.content import KIND, Opened
from node.context import Context
from node.services.messaging import TOPIC, Audit, Dismiss
from node.services.messaging.conversation import Conversation, Cuts, Last
from node.services.messaging.history import Row
from node.services.post import Replay
from node.state.directory import Party

GROUP = "group"  # the kind of topic
ADD, REMOVE = "add", "remove"  # kinds of event

MAX_MEMBERS = 256
MAX_SEATS = 4_096  # given over a group's life
MAX_GROUPS = 1_000


class Add(Struct):
    members: Annotated[list[Did], Meta(max_length=MAX_MEMBERS)]


class Remove(Struct):
    member: Did
    seat: CID
    last: Last  # empty, and ignored, when members end their own seats


class _Seated(Struct):
    seat: CID


class Seat(NamedTuple):
    member: str
    cid: CID  # of the `add`; for the creator, of the topic
    given: bool = True  # false if that `add` is void
    removals: tuple[CID, ...] = ()  # the creator's `remove` events that stand
    leaves: tuple[CID, ...] = ()  # likewise the member's own

    @property
    def is_held(self) -> bool:
        return self.given and not self.removals and not self.leaves


class Group(Conversation):
    def __init__(self, ctx: Context, party: Party) -> None:
        super().__init__(ctx, party)
        self.group = party.did
        self.creator = self.topic().genesis.body.creator
        self._people: dict[str, Party | None] = {}
        self._given_at: dict[CID, int] = {}  # the heights of seats
        self._lasts: dict[CID, tuple[CID, ...]] = {}
        self._from_outsider = self._audit_is_set = False
        self._read_seats()

    @classmethod
    def found(cls, ctx: Context, genesis: Signed[Genesis]) -> Self:
        """Start to keep a group, whose genesis has been checked."""
        if ctx.directory.count("group") >= MAX_GROUPS:
            raise Invalid(f"a node keeps at most {MAX_GROUPS} groups")
        ctx.dag.add_topic(genesis, str(genesis.cid))
        ctx.changes.note(TOPIC, genesis.cid.raw)
        party = ctx.directory.add(str(genesis.cid), str(genesis.body.body.get("name", "group")), "group")
        return cls(ctx, party)

    # Who is in it

    def _read_seats(self) -> None:
        topic = CID.parse(self.space)
        self.seats = {self.creator: {topic: Seat(self.creator, topic)}}
        query = "SELECT member, seat, event, author, void FROM seating WHERE space = ? ORDER BY rowid"
        for member, cid, event, author, void in self.ctx.db.execute(query, (self.space,)):
            theirs, cid = self.seats.setdefault(member, {}), CID(cid)
            if cid.raw == event:
                theirs[cid] = Seat(member, cid, not void)
            elif not void and author == self.creator:
                theirs[cid] = theirs[cid]._replace(removals=(*theirs[cid].removals, CID(event)))
            elif not void:
                theirs[cid] = theirs[cid]._replace(leaves=(*theirs[cid].leaves, CID(event)))

    def seats_of(self, member: str) -> list[Seat]:
        return list(self.seats.get(member, {}).values())

    def held_by(self, member: str) -> list[Seat]:
        return [seat for seat in self.seats_of(member) if seat.is_held]

    def is_present(self, did: str) -> bool:
        return bool(self.held_by(did))

    def members(self) -> list[str]:
        return sorted(filter(self.is_present, self.seats))

    def recipients(self) -> list[Party]:
        return list(filter(None, map(self.person, self.members())))

    def person(self, did: str) -> Party | None:
        """A creator can write any DID into an `add`. Only a person's makes a member, never a stock agent's."""
        if did in self.seats and not self._people.get(did):
            party = self.ctx.directory.get(did)
            self._people[did] = party if party and party.did == did and party.stored_card else None
        return self._people.get(did)

    def seat_of(self, event: Event) -> Seat | None:
        """The seat that an event cites, if we have seen it given. For a `remove`, the one that it ends."""
        if event.kind == ADD:
            return self.seats.get(event.author, {}).get(event.topic)
        member = codec.convert(event.body, Remove).member if event.kind == REMOVE else event.author
        return self.seats.get(member, {}).get(codec.convert(event.body, _Seated).seat)

    def horizon(self, peer: Party) -> int | None:
        """One who is out may learn that much, and nothing after it."""
        return None if self.is_present(peer.did) else max(map(self._end, self.seats_of(peer.did)), default=0)

    def joined_at(self, peer: Party) -> int:
        return min((self._height(seat.cid) for seat in self.seats_of(peer.did)), default=0)

    def _end(self, seat: Seat) -> int:
        """The height of the first event that shows a seat to be over."""
        ends = [*seat.removals, *seat.leaves]
        if not seat.given:
            query = "SELECT event FROM cuts WHERE space = ? AND author = ?"
            cuts = (
                self.ctx.dag[CID(cid)] for (cid,) in self.ctx.db.execute(query, (self.space, self.creator))
            )
            giver = self.ctx.dag[seat.cid].key
            ends += [cut.cid for cut in cuts if cut.body.body["device"] == giver and not self.is_void(cut)]
        return min(map(self._height, ends), default=0)

    def _height(self, event: CID) -> int:
        place = self.ctx.dag.place(event)
        return place.height if place else 0

    def _named_in(self, event: Event) -> list[str]:
        return codec.convert(event.body, Add).members if event.kind == ADD else []

    def cards_for(self, events: list[bytes]) -> list[bytes]:
        query = """SELECT author FROM events JOIN chains ON id = chain WHERE cid = ?1
                   UNION ALL SELECT member FROM seating WHERE event = ?1 AND seat = event"""
        named = sorted(
            {did for block in events for (did,) in self.ctx.db.execute(query, (CID.of(block).raw,))}
        )
        return [person.stored_card for person in map(self.person, named) if person and person.stored_card]

    def take_cards(self, cards: list[bytes], events: list[Signed[Event]]) -> None:
        """Keep those of people who have had a seat, or to whom these events give one, and no others."""
        checked = (Card.verify(data, self.ctx.node.keys.resolver) for data in cards)
        offered = {card.did: card for card in checked if card.did != self.me.did and not card.log.contested}

        def learn(dids: set[str]) -> None:
            for did in sorted(dids & offered.keys()):
                before, self._people[did] = self.ctx.directory.get(did), None
                if (party := self.ctx.learn(offered.pop(did))) != before:
                    self._doubted.add(did)
                self.ctx.directory.settle(party)

        learn(set(self.seats))
        devices = self.log_of(self.creator).devices
        for event in (e for e in events if e.body.author == self.creator and e.key in devices):
            learn(set(self._named_in(event.body)))

    # Writing and taking

    def write_run(
        self,
        kind: str,
        bodies: list[dict[str, Any]],
        contents: Sequence[Opened | None],
        time: float | None = None,
    ) -> list[Signed[Event]]:
        if kind not in (ADD, REMOVE):
            seat = (self.held_by(self.me.did) or self.unremoved(self.me.did))[0]
            bodies = [{**body, "seat": seat.cid} for body in bodies]
        return super().write_run(kind, bodies, contents, time)

    def unremoved(self, member: str) -> list[Seat]:
        """The seats that a member holds, or has left without the creator's having drawn the line yet."""
        return [seat for seat in self.seats_of(member) if seat.given and not seat.removals]

    @contextmanager
    def taking_from(self, peer: Party) -> Iterator[None]:
        self._from_outsider = not self.is_present(peer.did)
        with super().taking_from(peer):
            yield

    def take_topic(self, block: bytes) -> None:
        if str(CID.of(block)) != self.space:
            raise Invalid("the topic is not this group's")

    def take(self, event: Signed[Event], opened: Opened | None = None) -> bool:
        """One who is out cannot make us store more of what was written from a seat that is over."""
        if self._from_outsider and event.body.author != self.creator and not self.ctx.dag.place(event.cid):
            seat = self.seat_of(event.body)
            if seat and not seat.is_held:
                return True
        return super().take(event, opened)

    def is_for_us(self, author: str, to: list[str]) -> bool:
        return self.me.did in (author, *to)

    def admit(self, topic: Topic, event: Signed[Event]) -> None:
        kind, author, seat = event.body.kind, event.body.author, self.seat_of(event.body)
        if kind == ADD:
            added = self._named_in(event.body)
            if not seat or self.seats_given() + len(added) > MAX_SEATS or author in added:
                raise Invalid(f"only a group's creator adds members, and {MAX_SEATS} times at most")
        if not seat or not self._is_above(event.body, seat):
            raise Invalid("the event cites no seat that was given before it")
        if kind == REMOVE and (author not in (self.creator, seat.member) or seat.member == self.creator):
            raise Invalid("a seat is ended only by the group's creator, or by its holder")
        super().admit(topic, event)

    def _is_above(self, event: Event, seat: Seat) -> bool:
        if (given := self._given_at.get(seat.cid)) is None:
            given = self._given_at[seat.cid] = self._height(seat.cid)
        return not given or any(self._height(parent) >= given for parent in event.parents)

    def seats_given(self) -> int:
        return sum(map(len, self.seats.values())) - 1

    def apply(self, topic: Topic, event: Signed[Event], extra: bytes | None) -> None:
        super().apply(topic, event, extra)
        kind, seat = event.body.kind, self.seat_of(event.body)
        assert seat
        if kind == ADD:
            self._change(event, [Seat(member, event.cid) for member in self._named_in(event.body)])
        elif kind == REMOVE:
            self._change(event, [seat])
        elif kind == KIND and extra is None and self.me.did in self.seats:
            self.history.want_content(event.cid, self.party)
        if not self._audit_is_set:
            self._audit_is_set = True
            self.ctx.timers.set(Audit(self.party.id), after=self.ctx.settings.seconds("group.audit"))

    def _change(self, event: Signed[Event], seats: list[Seat]) -> None:
        """Later events of this batch need only know that the seats exist. `_judge` does the rest."""
        void = self.is_void(event)
        for seat in seats:
            row = (self.space, seat.member, seat.cid, event.cid, event.body.author, void)
            self.ctx.db.execute("INSERT OR IGNORE INTO seating VALUES (?, ?, ?, ?, ?, ?)", row)
            self.seats.setdefault(seat.member, {})[seat.cid] = seat
            self._doubted.add(seat.member)

    # What has effect

    def is_void(self, event: Signed[Event]) -> bool:
        return super().is_void(event) or (event.body.kind not in (ADD, REMOVE) and self._is_unseated(event))

    def _is_unseated(self, event: Signed[Event]) -> bool:
        seat = self.seat_of(event.body)
        assert seat
        return not (seat.given and all(self._leads_to(event.cid, self._last(end)) for end in seat.removals))

    def _is_spared(self, event: Signed[Event], cuts: Cuts) -> bool:
        """Members learn of a revocation at different moments, so what came in time is spared only until there
        is a cut. So is a removal, and what it has judged, since one who is out neither writes a cut nor gets one.
        """
        seat = self.seat_of(event.body)
        assert seat
        is_judged = event.body.kind == REMOVE if event.body.author == self.creator else bool(seat.removals)
        return event.key not in cuts and (is_judged or super()._is_spared(event, cuts))

    def _last(self, removal: CID) -> tuple[CID, ...]:
        if removal not in self._lasts:
            self._lasts[removal] = tuple(codec.convert(self.ctx.dag[removal].body.body, Remove).last)
        return self._lasts[removal]

    def _limits(self, author: str) -> list[tuple[CID, ...]]:
        removals = (end for seat in self.seats_of(author) for end in seat.removals)
        return [*super()._limits(author), *map(self._last, removals)]

    def _beyond_limits(self, author: str) -> Iterator[Row]:
        dag, cuts, seats = self.ctx.dag, self.cuts(author), self.seats_of(author)
        unseating = [self._last(end) for seat in seats for end in seat.removals]
        unseating += [() for seat in seats if not seat.given]
        devices = self.log_of(author).devices
        for tip in dag.tips(self.space) if cuts or unseating else ():
            limits = [*unseating, cuts[tip.device]] if tip.device in cuts else unseating
            if limits and tip.device in devices and (place := dag.place(tip.cid)):
                safe = min(self._reach(last).get(place.branch, 0) for last in limits)
                beyond = "event IN (SELECT cid FROM events WHERE branch = ? AND height > ?) AND +party = ?"
                yield from self.history.rows(beyond, place.branch, safe, self.party.id)

    def _judge(self) -> None:
        """The creator's changes first, since everyone else's cuts and leaving depend on those."""
        self._read_seats()
        self._judge_changes(self._doubted & {self.creator})
        self._judge_changes(self._doubted - {self.creator})
        super()._judge()
        for did in sorted(self.seats if self.me.did in self._doubted else self._doubted):
            if person := self.person(did):
                self._follow(person)

    def _judge_changes(self, authors: set[str]) -> None:
        self._reconsider()
        before, query = self.seats, "SELECT DISTINCT event FROM seating WHERE space = ? AND author = ?"
        for author in authors:
            for (cid,) in self.ctx.db.execute(query, (self.space, author)).fetchall():
                void = self.is_void(self.ctx.dag[CID(cid)])
                self.ctx.db.execute("UPDATE seating SET void = ? WHERE event = ?", (void, cid))
        self._read_seats()
        self._doubted |= {did for did in self.seats if self.seats[did] != before[did]}

    def _follow(self, person: Party) -> None:
        """When either of us is out, they keep their role for as long as letters are retried, so that the last
        messages, receipts and answers between us still arrive.
        """
        ctx = self.ctx
        if any(seat.given for seat in self.seats_of(person.did)):
            ctx.directory.set_role("member", f"{self.space} {person.did}", [person])
            if ctx.mailroom.holds_for(person.id):
                ctx.timers.set(Replay(person.id))
        if not self.is_present(person.did):
            self.history.withdraw_from(self.party, person)
        if not self._shares_with(person):
            ctx.timers.set(Dismiss(self.party.id, person.id), after=ctx.settings.seconds("outbox.expiry"))

    def _shares_with(self, person: Party) -> bool:
        return self.is_present(self.me.did) and self.is_present(person.did)

    def dismiss(self, person: Party) -> None:
        if not self._shares_with(person):
            self.ctx.directory.set_role("member", f"{self.space} {person.did}", [])


def conversation_with(ctx: Context, party: Party) -> Conversation:
    return (Group if party.state == "group" else Conversation)(ctx, party)
