"""The grants in which this person has a part, and the revocations. Both sets only grow, so a revocation wins.

Everyone in a grant's chain has a role here, contact or not: `grantor` above us and `grantee` below. They keep it
after the grant has ended for as long as letters are retried, so that they are told, and their denials answered.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from identity import ucan
from identity.keylog import KeyLog
from identity.ucan import Invocation, Token
from node.context import Context
from node.items import Dumped
from node.services.post import Replay
from node.services.store.sharing import GRANT, Dismiss, State
from node.services.store.sharing.grant import Grant

MAX_GRANTS = 1_000  # passed on from one grant of ours; and held from one giver


class Kept(NamedTuple):
    grant: Grant
    time: int  # when a device of ours first knew of it


class _Item(Struct):
    chain: list[bytes]
    time: int
    revocation: bytes | None


class Ledger:
    """Also the keeper of the items: a grant, with a revocation of any of its links."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._me = ctx.me

    # Asking

    def log_of(self, did: str) -> KeyLog | None:
        party = self._ctx.directory.get(did)
        card = self._me.card if did == self._me.did else party and party.card
        return card.log if card else None

    def name_of(self, did: str) -> str:
        party = self._ctx.directory.get(did)
        return self._me.name if did == self._me.did else party.name if party else did

    def _select(self, condition: str, *values: object) -> Iterator[Kept]:
        query = f"SELECT id, chain, time FROM grants WHERE {condition} ORDER BY time, rowid"
        for key, chain, time in self._ctx.db.execute(query, values).fetchall():
            yield Kept(Grant.load(codec.decode(self._ctx.sealer.open(chain, key))), time)

    def get(self, key: CID) -> Kept | None:
        return next(self._select("id = ?", key), None)

    def ids(self) -> list[CID]:
        return [CID(key) for (key,) in self._ctx.db.execute("SELECT id FROM grants")]

    def given(self) -> Iterator[Kept]:
        """Those that we gave, and all that were passed on from them."""
        return self._select("holder != ?", self._me.did)

    def held(self, owner: str | None = None) -> Iterator[Kept]:
        return self._select("holder = ? AND owner = coalesce(?, owner)", self._me.did, owner)

    def through(self, link: CID, root: CID) -> list[Grant]:
        """The grants whose chains have this link."""
        return [kept.grant for kept in self._select("root = ?", root) if link in kept.grant.links]

    def __contains__(self, link: object) -> bool:
        """Whether a link is revoked."""
        return bool(self._ctx.db.execute("SELECT 1 FROM revocations WHERE link = ?", (link,)).fetchone())

    def revocation_of(self, grant: Grant) -> bytes | None:
        """That of its highest revoked link."""
        query = "SELECT token FROM revocations WHERE link = ?"
        return next(
            (token for link in grant.links for (token,) in self._ctx.db.execute(query, (link,))), None
        )

    def state(self, grant: Grant) -> State:
        state = grant.state(self.log_of, self, self._ctx.now)
        return "suspended" if state == "active" and self.is_suspended(grant) else state

    def is_suspended(self, grant: Grant) -> bool:
        """A grant on our store rests while its first holder is no contact, or anyone in its chain is blocked."""
        if grant.owner != self._me.did:
            return False
        states = [party and party.state for party in map(self._ctx.directory.get, grant.people[1:])]
        return states[0] != "contact" or "blocked" in states

    # Changing

    def keep(self, grant: Grant, time: float | None = None) -> bool:
        """Keep a checked grant, and its ancestors in which we have a part. Whether it was new."""
        ctx, time = self._ctx, int(self._ctx.now if time is None else time)
        if self.get(grant.id):
            if ctx.db.execute(
                "UPDATE grants SET time = ?1 WHERE id = ?2 AND time > ?1", (time, grant.id)
            ).rowcount:
                ctx.changes.note(GRANT, grant.id.raw)
            return False
        if len(grant.chain) > 1 and self._me.did != grant.holder and not self.get(grant.links[-2]):
            self.keep(grant.upto(grant.links[-2]), time)
        sealed = ctx.sealer.seal(codec.encode(grant.blocks), grant.id.raw)
        row = (grant.id, grant.links[0], grant.owner, grant.giver, grant.holder, time, sealed)
        ctx.db.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self._give_roles(grant)
        ctx.changes.note(GRANT, grant.id.raw)
        return True

    def check_room(self, grant: Grant) -> None:
        """Other people make these, so they are counted."""
        if grant.holder == self._me.did:
            where, values = "holder = ? AND giver = ?", (grant.holder, grant.giver)
            (count,) = self._ctx.db.execute(f"SELECT count(*) FROM grants WHERE {where}", values).fetchone()
        else:
            (count,) = self._ctx.db.execute(
                "SELECT count(*) FROM grants WHERE root = ?", grant.links[:1]
            ).fetchone()
        if count >= MAX_GRANTS and not self.get(grant.id):
            raise Invalid(f"there are {MAX_GRANTS:,} grants from that source already")

    def revoke(self, grant: Grant, link: CID, revocation: Token[Invocation]) -> bool:
        """Keep a checked revocation of a link of a kept grant. Whether that link had stood until now."""
        ctx, stood = self._ctx, link not in self
        if ctx.db.execute(
            "INSERT INTO revocations VALUES (?1, ?2) ON CONFLICT DO UPDATE SET token = ?2 WHERE token > ?2",
            (link, revocation.block),
        ).rowcount:
            for each in self.through(link, grant.links[0]):
                ctx.changes.note(GRANT, each.id.raw)
                ctx.timers.set(Dismiss(str(each.id)), after=ctx.settings.seconds("outbox.expiry"))
        return stood

    def _give_roles(self, grant: Grant) -> None:
        ctx, place = self._ctx, grant.people.index(self._me.did)
        for role, dids in (("grantor", grant.people[:place]), ("grantee", grant.people[place + 1 :])):
            parties = [party for did in dids if (party := ctx.directory.get(did))]
            ctx.directory.set_role(role, str(grant.id), parties)
            for party in (party for party in parties if ctx.mailroom.holds_for(party.id)):
                ctx.timers.set(Replay(party.id))
        ends = ctx.now if self.revocation_of(grant) else grant.scope.expires
        if ends is not None:
            ctx.timers.set(
                Dismiss(str(grant.id)), after=ends - ctx.now + ctx.settings.seconds("outbox.expiry")
            )

    # As items

    def dump(self, key: bytes) -> Dumped | None:
        kept = self.get(CID(key))
        return kept and Dumped(_Item(kept.grant.blocks, kept.time, self.revocation_of(kept.grant)))

    def merge(self, value: bytes) -> None:
        """Who may issue a link is judged at each use, so an item need not wait for anyone's newest key log."""
        item = codec.decode_as(value, _Item)
        grant = Grant.verify(item.chain)
        if self._me.did not in grant.people:
            raise Invalid("the grant is between other people")
        self.keep(grant, item.time)
        if item.revocation:
            revocation = ucan.verify(item.revocation, Invocation)
            self.revoke(grant, grant.revoked_by(revocation, None), revocation)
