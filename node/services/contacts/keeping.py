"""People, the names of groups, and invitations, as items (`node.items`).

Cards merge by union. Of two states or two names, the one that the owner chose later stands.
"""

from typing import Literal

from msgspec import Struct

from dag import codec
from identity.card import Card
from node import names
from node.context import Context
from node.items import Dumped
from node.services.contacts import INVITATION
from node.services.contacts.book import part_with, welcome
from node.state.directory import Party

# The higher wins. A request is nobody's choice, and stays with the device that it came to.
_ON_A_TIE = {"request": 0, "known": 0, "contact": 1, "blocked": 2, "group": 3}


class _Party(Struct):
    did: str
    former: list[str]
    card: bytes | None
    state: Literal["request", "known", "contact", "blocked", "group"]
    since: float
    decided: float
    name: str
    named: float
    invitation: str | None
    vouched: list[tuple[str, int]]


class Parties:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        execute, party = self._ctx.db.execute, self._ctx.directory[int.from_bytes(key)]
        assert party.state != "devices"
        former = [did for (did,) in execute("SELECT did FROM former_dids WHERE party = ?", (party.id,))]
        vouched = execute(
            "SELECT host, port FROM vouched WHERE why = ?", (f"invitation {party.id}",)
        ).fetchall()
        chosen = (party.state, party.since, party.decided, party.name, party.named)
        return Dumped(_Party(party.did, former, party.stored_card, *chosen, party.invitation, vouched))

    def merge(self, value: bytes) -> None:
        item, ctx, directory = codec.decode_as(value, _Party), self._ctx, self._ctx.directory
        party = self._find(item)
        if not party:
            return
        was_settled = party.settled
        directory.settle(party)
        if (item.decided, _ON_A_TIE[item.state]) > (party.decided, _ON_A_TIE[party.state]):
            party = self._follow(party, item)
        if party.state == item.state and item.since < directory[party.id].since:
            ctx.db.execute("UPDATE parties SET since = ? WHERE id = ?", (item.since, party.id))
        party, name = directory[party.id], names.tidy(item.name)
        if not was_settled or (item.named, name) > (party.named, party.name):
            directory.follow_name(party, name, item.named)
        if party.state == "contact":
            rows = [(*place, f"invitation {party.id}") for place in item.vouched]
            ctx.db.executemany("INSERT OR IGNORE INTO vouched VALUES (?, ?, ?)", rows)

    def _find(self, item: _Party) -> Party | None:
        """A group comes with its topic."""
        ctx, directory = self._ctx, self._ctx.directory
        party = directory.get(item.did)
        if item.state == "group" or item.did == ctx.me.did:
            return party
        if not party and (moved := next(filter(None, map(directory.get, item.former)), None)):
            party = directory.update(moved._replace(did=item.did))
        if item.card and item.card != (party and party.stored_card):
            card = Card.verify(item.card, ctx.node.keys.resolver)
            return ctx.learn(card) if card.did == item.did else None
        return party or directory.add(item.did, item.name, "known")

    def _follow(self, party: Party, item: _Party) -> Party:
        ctx = self._ctx
        if item.state == "contact":
            if party.state != "contact":
                party = ctx.directory.update(party._replace(invitation=item.invitation))
            return welcome(ctx, party, None, item.decided)
        if item.decided and item.state != "group":
            return part_with(ctx, party, "blocked" if item.state == "blocked" else "known", item.decided)
        return party


class _Invitation(Struct):
    id: str
    name: str | None
    uses: int
    expires: float
    redeemed: list[str]
    goal: str | None = None


class Invitations:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def dump(self, key: bytes) -> Dumped:
        execute, name = self._ctx.db.execute, key.decode()
        alias, uses, expires, goal = execute(
            "SELECT name, uses, expires, goal FROM invitations WHERE id = ?", (name,)
        ).fetchone()
        query = "SELECT did FROM redeemed JOIN parties ON id = party WHERE redeemed.invitation = ?"
        return Dumped(
            _Invitation(name, alias, uses, expires, [did for (did,) in execute(query, (name,))], goal)
        )

    def merge(self, value: bytes) -> None:
        item, db = codec.decode_as(value, _Invitation), self._ctx.db
        before = db.total_changes
        db.execute(
            """INSERT INTO invitations VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET uses = excluded.uses WHERE excluded.uses < uses""",
            (item.id, item.name, item.uses, item.expires, item.goal),
        )
        for party in filter(None, map(self._ctx.directory.get, item.redeemed)):
            db.execute("INSERT OR IGNORE INTO redeemed VALUES (?, ?)", (item.id, party.id))
        if db.total_changes != before:
            self._ctx.changes.note(INVITATION, item.id.encode())
