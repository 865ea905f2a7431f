"""Everyone that this node knows of, by DID and by the name that its owner uses."""

import sqlite3
from collections.abc import Iterator
from itertools import count
from typing import Literal, NamedTuple

from identity.card import Card
from node import names
from node.errors import BadInput, NotFound
from node.state.changes import Changes, after
from node.state.me import load_card

# "known" is anyone else whose card or history we keep: a removed contact, a member of a group.
State = Literal["contact", "request", "blocked", "known", "group", "devices"]

DEVICES = 0  # the party that stands for the owner's other devices; it has no DID, and no name finds it
PARTY = "party"  # the kind of item

_UNCHOSEN = 1.0  # the time of a name that the owner did not choose: before any that they did

_COLUMNS = "id, did, name, state, since, card, invitation, knows_me_as, settled, decided, named"


class Party(NamedTuple):
    """A person with a node, a stock DIDComm agent (which has no card), or a group (whose DID is its topic)."""

    id: int
    did: str
    name: str
    state: State
    since: float
    stored_card: bytes | None
    invitation: str | None  # theirs, which our messages cite until they answer
    knows_me_as: str | None  # for a stock agent: the address of ours that it uses
    settled: bool  # the owner has had to do with them, so they are kept for good
    decided: float  # when the owner last chose their state, on any device; the later choice wins
    named: float  # likewise their name; every other change of it moves this on by a hair

    @property
    def standing(self) -> int:
        """Who has the better right to a name: someone in use, someone listed or remembered, or someone unseen."""
        return 2 if self.state in ("contact", "group") else int(self.settled or self.state == "request")

    @property
    def card(self) -> Card | None:
        return load_card(self.stored_card) if self.stored_card else None


class Directory:
    def __init__(self, db: sqlite3.Connection, now: float, changes: Changes) -> None:
        self._db = db
        self._changes = changes
        self._now = now

    def _select(self, condition: str, *values: object) -> Iterator[Party]:
        rows = self._db.execute(f"SELECT {_COLUMNS} FROM parties WHERE {condition}", values).fetchall()
        return map(Party._make, rows)

    def __getitem__(self, party: int) -> Party:
        if not (found := next(self._select("id = ?", party), None)):
            raise NotFound(f"There is nobody numbered {party}.", "They may have been removed.")
        return found

    def get(self, did: str) -> Party | None:
        """By a DID, the short form of a did:peer:4, or a DID from which they have moved."""
        found = next(self._select("did = ? AND id", did), None)
        if not found and did.startswith("did:peer:4"):
            found = next(self._select("did > ? AND did < ?", did + ":", did + ";"), None)
        return found or next(self._select("id = (SELECT party FROM former_dids WHERE did = ?)", did), None)

    def named(self, name: str) -> Party | None:
        return next(self._select("folded = ? AND id", names.fold(name)), None)

    def all(self, *states: State) -> list[Party]:
        return list(self._select(f"state IN ({', '.join('?' * len(states))}) ORDER BY folded", *states))

    def count(self, state: State) -> int:
        return int(self._db.execute("SELECT count(*) FROM parties WHERE state = ?", (state,)).fetchone()[0])

    def correspondents(self) -> list[Party]:
        """Everyone who may write to us, and so needs our address."""
        return list(
            self._select(
                "state IN ('contact', 'devices') OR (state != 'blocked' AND id IN (SELECT party FROM roles))"
            )
        )

    def find(self, who: str) -> Party | None:
        """By whatever the owner may type: a name, a DID, a device's address, or a group's id."""
        who = who.strip()
        named = self.named(who)
        found = self.get(who) or (named if named and named.standing else None)
        if not found and who.startswith("did:peer:2"):
            return next(
                (p for p in self._select("card IS NOT NULL AND id") if p.card and p.card.device_at(who)), None
            )
        return found

    def require(self, who: str) -> Party:
        if party := self.find(who):
            return party
        guess = names.guess(who, (party.name for party in self.all("contact", "group")))
        hint = f"{guess}`passepartout contacts` lists them, and `invite` or `join` makes a new one."
        raise NotFound(f"You have no contact {who[:100]!r}.", hint, code="unknown_contact")

    def add(self, did: str, claimed_name: str, state: State, card: Card | None = None) -> Party:
        row = (did, did, state, self._now, card and card.encode(), did)
        query = "INSERT INTO parties (did, name, state, since, card, folded) VALUES (?, ?, ?, ?, ?, ?)"
        party = self[self._db.execute(query, row).lastrowid or 0]
        return self.set_state(self.suggest_name(party, claimed_name), state)

    def set_state(self, party: Party, state: State) -> Party:
        if state != party.state:
            self._db.execute(
                "UPDATE parties SET state = ?, since = ? WHERE id = ?", (state, self._now, party.id)
            )
        if state not in ("request", "known"):
            self.settle(party)
        return self[party.id]

    def settle(self, party: Party) -> None:
        if self._db.execute(
            "UPDATE parties SET settled = 1 WHERE id = ? AND NOT settled", (party.id,)
        ).rowcount:
            self._note(party)

    def decide(self, party: Party, state: State, time: float) -> Party:
        """Set the state that the owner chose at that time."""
        self._db.execute(
            "UPDATE parties SET decided = ? WHERE id = ?", (after(party.decided, time), party.id)
        )
        self._note(party)
        return self.set_state(party, state)

    def christen(self, party: Party, name: str, time: float) -> Party:
        """Likewise a name."""
        self.settle(self.rename(party, name))
        self._db.execute("UPDATE parties SET named = max(named, ?) WHERE id = ?", (time, party.id))
        return self[party.id]

    def follow_name(self, party: Party, name: str, named: float) -> None:
        """Take the name that another device gives. Of two who have one name, every device numbers the same one,
        and that is a later change, so it reaches those that saw no clash.
        """
        holder = self.named(name)
        if holder and holder.id != party.id:
            is_later = (named, party.did) > (holder.named, holder.did)
            if is_later or not holder.settled or party.standing > holder.standing:
                self._set_name(party, party.did)  # which frees the one that it has
                self.step_aside(holder)
            else:
                name, named = self._numbered(name, party), after(named, _UNCHOSEN)
        self._set_name(party, name, named)

    def _note(self, party: Party) -> None:
        if party.id != DEVICES and self[party.id].settled:
            self._changes.note(PARTY, party.id.to_bytes(8), ours=True)

    def crowd_out(self, keep: int) -> None:
        """Forget the oldest of those who only ever knocked, with what they sent."""
        newest = "SELECT id FROM parties WHERE NOT settled ORDER BY state = 'request' DESC, id DESC LIMIT ?"
        self._db.execute(f"DELETE FROM parties WHERE NOT settled AND id NOT IN ({newest})", (keep,))

    def erase(self, party: Party) -> None:
        """For one to whom nothing has been written."""
        self._db.execute("DELETE FROM parties WHERE id = ?", (party.id,))

    def update(self, party: Party) -> Party:
        """Store a party's DID, card, invitation and what it knows us as."""
        if (former := self[party.id]).did != party.did:
            self._db.execute("INSERT OR REPLACE INTO former_dids VALUES (?, ?)", (former.did, party.id))
        if (former.did, former.stored_card) != (party.did, party.stored_card):
            self._note(party)
        self._db.execute(
            "UPDATE parties SET did = ?, card = ?, invitation = ?, knows_me_as = ? WHERE id = ?",
            (party.did, party.stored_card, party.invitation, party.knows_me_as, party.id),
        )
        return party

    def rename(self, party: Party, name: str) -> Party:
        """Give the name that the owner chose. Whoever else has it steps aside, unless they are in use."""
        name, holder = names.checked(name), self.named(name)
        if holder and holder.id != party.id:
            if holder.standing == 2:
                hint = f"Choose another, or free it with `passepartout contacts rename {holder.name} NEW`."
                raise BadInput(f"The name {holder.name} is taken.", hint, code="name_taken")
            self._set_name(party, party.did)  # which frees the one that it has
            self.step_aside(holder)
        return self._set_name(party, name)

    def step_aside(self, party: Party) -> None:
        self._set_name(party, self._numbered(party.name, party))

    def suggest_name(self, party: Party, claimed: str) -> Party:
        """Give the name that someone claims, numbered if it is taken. Strangers cannot keep it from a contact."""
        name = names.tidy(claimed)
        holder = self.named(name)
        if not holder or holder.id == party.id or party.standing > holder.standing:
            return self.rename(party, name)
        return self._set_name(party, self._numbered(name, party))

    def _numbered(self, name: str, party: Party) -> str:
        candidates = (f"{name[: names.MAX_NAME - 6]}-{number}" for number in count(2))
        return next(each for each in candidates if (self.named(each) or party).id == party.id)

    def _set_name(self, party: Party, name: str, named: float | None = None) -> Party:
        named = after(self[party.id].named, _UNCHOSEN) if named is None else named
        query = "UPDATE parties SET name = ?, folded = ?, named = ? WHERE id = ?"
        self._db.execute(query, (name, names.fold(name), named, party.id))
        self._note(party)
        return party._replace(name=name, named=named)

    def roles(self, party: Party) -> frozenset[str]:
        """What the gate is told of a party. Someone with no role is a stranger."""
        if party.id == DEVICES:
            return frozenset({"device"})
        granted = {
            role for (role,) in self._db.execute("SELECT role FROM roles WHERE party = ?", (party.id,))
        }
        return frozenset(granted | {party.state} & {"contact", "blocked"})

    def with_role(self, role: str, why: str) -> list[Party]:
        return list(self._select("id IN (SELECT party FROM roles WHERE role = ? AND why = ?)", role, why))

    def set_role(self, role: str, why: str, parties: list[Party]) -> None:
        """Give a role to exactly these parties, for one reason."""
        self._db.execute("DELETE FROM roles WHERE role = ? AND why = ?", (role, why))
        for party in parties:
            self.settle(party)
            self._db.execute("INSERT OR IGNORE INTO roles VALUES (?, ?, ?)", (party.id, role, why))
