"""Admitting people. A seat is a single-use invitation; whoever answers it is admitted under the seat's name."""

from collections import Counter
from itertools import islice
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dag import codec
from governance.charter import MAX_AT_ONCE, MAX_MEMBERS
from governance.events import Admission
from node import names
from node.context import OWNER, Context, Task
from node.errors import BadInput, Denied, NotFound
from node.services.contacts import Invite, ListAnswers, ListLatecomers, RevokeInvitation
from node.services.voting import (
    SEAT,
    SEAT_GOAL,
    Admit,
    FillSeats,
    Guest,
    InviteMembers,
    ListSeats,
    Person,
    RevokeSeat,
    Seat,
    duties,
    terms,
    wire,
)
from node.services.voting.replica import Replica
from node.units import DAY, counted, when

LIFETIME = 30 * DAY


class Offered(Struct, frozen=True):
    v: Literal[1]
    invitation: str
    name: str
    key: str
    url: str
    expires: float
    device: bytes  # the one that admits its guest, while it is live
    did: str | None = None  # once it is taken


def offered(replica: Replica) -> list[Offered]:
    rows = replica.ctx.db.execute(
        "SELECT seat FROM seats WHERE community = ? ORDER BY rowid", (replica.number,)
    )
    return [codec.decode_as(replica.open(seat, "seat"), Offered) for (seat,) in rows]


def get(replica: Replica, invitation: str) -> Offered | None:
    query = "SELECT seat FROM seats WHERE community = ? AND invitation = ?"
    row = replica.ctx.db.execute(query, (replica.number, invitation)).fetchone()
    return codec.decode_as(replica.open(row[0], "seat"), Offered) if row else None


def save(replica: Replica, seat: Offered) -> Offered:
    row = (seat.invitation, replica.number, seat.did, replica.seal(codec.encode(seat), "seat"))
    query = "INSERT INTO seats VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET did = excluded.did, seat = excluded.seat"
    replica.ctx.db.execute(query, row)
    replica.ctx.changes.note(SEAT, seat.invitation.encode())
    return seat


def _shown(replica: Replica, seat: Offered) -> Seat:
    state: Literal["invited", "expired", "joining", "member", "removed"]
    if seat.did:
        state = (
            "member"
            if seat.did in replica.state.roll.members
            else "removed"
            if seat.did in replica.enrolled
            else "joining"
        )
    else:
        state = "invited" if seat.expires > replica.ctx.now else "expired"
    return Seat(
        seat.name, seat.key, state, seat.url if state == "invited" else "", when(seat.expires), seat.did
    )


def _current(replica: Replica) -> list[Offered]:
    """Those that are taken, or may still be."""
    return [seat for seat in offered(replica) if seat.did or seat.expires > replica.ctx.now]


def _whose(guest: Guest | Offered) -> tuple[str, str]:
    """A key outlasts a change in how a name is spelled."""
    return (names.fold(guest.key), "") if guest.key.strip() else ("", names.fold(names.tidy(guest.name)))


def invite(ctx: Context, action: InviteMembers) -> list[Seat]:
    replica = Replica.require(ctx, action.community)
    replica.require_voice()
    current, seats = _current(replica), dict[tuple[str, str], list[Offered]]()
    for seat in current:
        seats.setdefault(_whose(seat), []).append(seat)
    seated = {seat.did for seat in current}
    unseated = {
        names.fold(replica.enrolled[did]): did for did in replica.state.roll.members if did not in seated
    }
    namesakes = Counter(names.fold(guest.name) for guest in action.guests)
    found: list[Seat] = []
    for guest in action.guests:
        name, theirs = names.tidy(guest.name), seats.setdefault(_whose(guest), [])
        if theirs:
            found.append(_shown(replica, theirs[0] if guest.key.strip() else theirs.pop(0)))
        elif namesakes[names.fold(guest.name)] == 1 and (did := unseated.get(names.fold(name))):
            found.append(Seat(name, guest.key, "member", "", when(ctx.now), did))
        else:
            link = ctx.dispatch(
                Invite(name, 1, action.expires or when(ctx.now + LIFETIME), SEAT_GOAL, replica.name)
            )
            seat = Offered(
                1, link.id, name, guest.key[:320], link.url, link.expires.timestamp(), replica.me.device
            )
            found.append(_shown(replica, save(replica, seat)))
            theirs += [seat] if guest.key.strip() else []
    _require_room(replica, sum(not seat.did for seat in _current(replica)))
    return found


def _room(replica: Replica) -> int:
    most, given = MAX_MEMBERS - len(replica.state.roll.members), replica.room_for(replica.me.did)
    return (most if given is None else min(most, given)) - len(replica.awaited(by=replica.me.did))


def _require_room(replica: Replica, count: int) -> None:
    if count > (room := _room(replica)):
        if replica.room_for(replica.me.did) is None:
            raise BadInput(f"A community has at most {MAX_MEMBERS:,} members.", "Invite fewer.")
        hint = f"Ask its members for seats: `passepartout gov propose … --set seats={count - max(room, 0)}`."
        raise Denied(
            f"You may admit {counted(max(room, 0), 'more member')} to {replica.name}, not {count}.", hint
        )


def list_seats(ctx: Context, action: ListSeats) -> list[Seat]:
    replica = Replica.require(ctx, action.community)
    current = _current(replica)
    renewed = set(map(_whose, current))
    lapsed = {_whose(seat): seat for seat in offered(replica) if _whose(seat) not in renewed}
    late = ctx.dispatch(ListLatecomers()) if ctx.principal == OWNER else {}
    return [
        replace(_shown(replica, seat), latecomer=_outsider(replica, late.get(seat.invitation)))
        for seat in (*current, *lapsed.values())
    ]


def _outsider(replica: Replica, did: str | None) -> Person | None:
    """Unless they have got in by another way, or the owner has turned them away."""
    party = replica.ctx.directory.get(did) if did else None
    if not party or party.state not in ("request", "contact") or party.did in replica.enrolled:
        return None
    return None if party.did in replica.awaited() else Person(party.did, party.name)


def revoke(ctx: Context, action: RevokeSeat) -> Seat:
    replica, typed = Replica.require(ctx, action.community), names.fold(action.guest)
    found = [
        s for s in _current(replica) if not s.did and typed in (names.fold(s.name), names.fold(s.key) or None)
    ]
    if not found:
        raise NotFound(f"No seat waits for {action.guest[:70]!r}.", "Only a vote removes one who has joined.")
    if len({_whose(seat) for seat in found}) > 1:
        raise BadInput(
            "More than one guest has that name.", f"Give {' or '.join(seat.key for seat in found)}."
        )
    ctx.dispatch(RevokeInvitation(found[0].invitation))
    return _shown(replica, save(replica, replace(found[0], expires=0)))


def fill(ctx: Context, action: FillSeats) -> None:
    waiting = ctx.db.execute("SELECT DISTINCT community FROM seats WHERE did IS NULL").fetchall()
    answers = ctx.dispatch(ListAnswers(SEAT_GOAL)) if waiting else {}
    for replica in (Replica(ctx, number) for (number,) in waiting):
        me, guests, room = replica.me, dict[str, str](), _room(replica)
        present = {*replica.state.roll.members, *replica.state.removed, *replica.awaited()}
        for seat in offered(replica) if replica.takes_part else ():
            did = answers.get(seat.invitation)
            ours = seat.device == me.device or not me.card.log.is_live(seat.device)
            if did and ours and seat.expires and not seat.did and replica.card(did) and len(guests) < room:
                save(replica, replace(seat, did=did))
                guests |= {} if did in present else {did: seat.name}
        _admit(replica, guests)


async def admit(task: Task, action: Admit) -> list[Person]:
    def sign(ctx: Context) -> list[Person]:
        replica = Replica.require(ctx, action.community)
        replica.require_voice()
        parties = [terms.newcomer(ctx, who) for who in action.members]
        if removed := [party.name for party in parties if party.did in replica.state.removed]:
            hint = "Only a vote can add them again: `passepartout gov propose … --add-member`."
            raise Denied(f"A vote removed {', '.join(removed)} from {replica.name}.", hint)
        present = {*replica.state.roll.members, *replica.awaited()}
        guests = {party.did: terms.roll_name(party) for party in parties if party.did not in present}
        _require_room(replica, len(guests))
        _admit(replica, guests)
        return [Person(party.did, party.name) for party in parties]

    people = await task.transact(sign)
    await duties.flush(task)
    return people


def _admit(replica: Replica, guests: dict[str, str]) -> None:
    rest = iter(guests.items())
    while some := dict(islice(rest, MAX_AT_ONCE)):
        duties.spread(replica, replica.sign(Admission(some)), cards=some)
    if guests:
        wire.welcome(replica, replica.parties(guests))
        duties.turn(replica)
