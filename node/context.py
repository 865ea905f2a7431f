"""What a handler is given. Only `dispatch` makes these, and only after the gate has said yes."""

import asyncio
import contextlib
import re
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import msgspec

from dag.database import savepoint
from dag.errors import Invalid
from dag.store import Store
from identity.card import Card
from identity.didcomm import Message
from node.actions import Action, Inbound
from node.errors import BadInput
from node.gate import Request
from node.services.devices import CARD, Spread
from node.services.post import PATIENCE, Announce, Connect, Sync
from node.state.changes import Changes
from node.state.chunks import Chunks
from node.state.decisions import Decisions, Entry
from node.state.directory import DEVICES, Directory, Party
from node.state.mailroom import Mailroom
from node.state.me import Me
from node.state.outbox import Outbox, Until
from node.state.pending import Pending
from node.state.relays import Relays
from node.state.settings import Settings
from node.state.timers import Timers
from node.state.uploads import Uploads
from relay.transport import Kept, Network, Transport

if TYPE_CHECKING:
    from node.runtime import Node

R = TypeVar("R")

SPREAD_AFTER, SPREAD_AT_LEISURE = 1.0, 5.0  # seconds

_FEW = 8  # letters


class Letter(NamedTuple):
    """An incoming message, with what its envelope and card proved about who sent it."""

    message: Message
    envelope: bytes
    arrived: float  # when our relay took it
    to: str  # which of our addresses it came to
    address: str  # which address it came from
    card: Card | None  # None from a stock agent
    device: bytes  # empty from a stock agent
    party: Party | None  # None if we know nothing of them
    bundle: str | None = None  # the id of the one that it came in

    @property
    def name(self) -> str:
        """What its envelope is held under, so that a bundle is held once."""
        return self.bundle or self.message.id


class Principal(NamedTuple):
    """Who acts: `owner`, `system`, `agent:NAME`, a peer's DID or `stranger`. A surface sets it, never a payload."""

    name: str
    roles: frozenset[str] = frozenset()
    letter: Letter | None = None
    approved: bool = (
        False  # inside an action that the owner approved, and so its steps too where they are open
    )

    @classmethod
    def agent(cls, name: str) -> "Principal":
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            hint = "Use up to 64 letters, digits, dots, dashes and underscores, without `agent:`."
            raise BadInput(f"{name[:80]!r} cannot be an agent's name.", hint)
        return cls(f"agent:{name}")

    def request(self, action: Action[Any], facts: dict[str, str | int | bool]) -> Request:
        declared = action.declared
        return Request(declared.name, self.name, self.roles, {**facts, "effect": declared.effect})


OWNER = Principal("owner")
SYSTEM = Principal("system")


class Later(NamedTuple, Generic[R]):
    """What a plain handler returns when its work has only begun: the rest follows the commit, and may wait."""

    rest: Callable[["Task"], Awaitable[R]]
    at_once: Callable[[], R] | None = None  # in its place, inside another's transaction, if it need not wait


class _Post(NamedTuple):
    to: Party
    action: Inbound
    device: bytes | None


class Transaction:
    """The node's state, as one transaction sees it at one moment."""

    def __init__(self, node: "Node", db: sqlite3.Connection, now: float, decided: list[Entry]) -> None:
        self.node = node
        self.db = db
        self.now = now
        self.decided = decided  # logged when the transaction ends, whatever its handlers roll back
        self.answers: dict[bytes, bool | None] | None = None  # the oracle's; None if it cannot be asked
        self.decisions = Decisions(db)
        self.sealer = node.keys.sealer
        self.changes = Changes(db, self._changed)
        self.chunks = Chunks(db, self.sealer, node.chunk_files)
        self.uploads = Uploads(db, now, self.sealer, self.chunks)
        self.directory = Directory(db, now, self.changes)
        self.mailroom = Mailroom(db, now)
        self.relays = Relays(db, now)
        self.settings = Settings(db)
        self.outbox = Outbox(db, now, self.settings, self.sealer)
        self.timers = Timers(db, now)
        self._gathered: list[_Post] | None = None

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        """Undo what the block did, and only that, if it raises."""
        gathered, moved = len(self._gathered or ()), len(self.outbox.moved)
        try:
            with savepoint(self.db):
                yield
        except BaseException:
            del (self._gathered or [])[gathered:], self.outbox.moved[moved:]
            vars(self).pop("dag", None)  # a `Context`'s remembers what has just been undone
            raise

    @contextlib.contextmanager
    def gathering(self) -> Iterator[None]:
        """Hold back what is `post_together` until the block ends, so that it is merged before it is written."""
        self._gathered = gathered = list[_Post]()
        try:
            yield
        finally:
            self._gathered = None
        merged: dict[tuple[int, str, bytes | None], list[_Post]] = {}
        for post in gathered:
            kin = merged.setdefault((post.to.id, post.action.TYPE, post.device), [])
            if kin and post.action.absorb(kin[-1].action):
                kin.pop()
            kin.append(post)
        context = Context(self, SYSTEM)
        for to, action, device in (post for kin in merged.values() for post in kin):
            party = self.directory[to.id]
            # Under `serve`, a few that are due are just leaving, and would go twice if they were absorbed.
            if self.node.is_online and self.outbox.is_due(to.id) and len(self.outbox.due(to.id, _FEW)) < _FEW:
                context.queue(party, _letter(action), "relayed", device)
            else:
                context.post(party, action, device=device)

    def _changed(self, kind: str, urgent: bool) -> None:
        self.spread(SPREAD_AFTER if urgent else SPREAD_AT_LEISURE)
        for watched, action in self.node.registry.watched:
            if watched == kind:
                self.timers.set(action)

    def spread(self, after: float = SPREAD_AFTER) -> None:
        """Have other devices and the mirror brought up to date; under `serve`, once a burst of changes is over."""
        self.timers.set(Spread(), after=after if self.node.is_online else 0)

    @property
    def pending(self) -> Pending:
        return Pending(self.db, self.now, self.sealer)

    @property
    def me(self) -> Me:
        return Me(self.db, self.node.keys)


class Context(Transaction):
    """A transaction in which a principal acts. All that the handler does commits together, or not at all."""

    def __init__(self, within: Transaction, principal: Principal) -> None:
        vars(self).update(vars(within))
        vars(self).pop("dag", None)  # it remembers what a rollback may undo
        self.principal = principal

    @cached_property
    def dag(self) -> Store:
        return Store(self.db)

    @property
    def letter(self) -> Letter:
        """The message behind an inbound action."""
        assert self.principal.letter
        return self.principal.letter

    @property
    def peer(self) -> Party:
        """Who sent it. Only a stranger has none."""
        assert self.letter.party
        return self.directory[self.letter.party.id]

    def learn(self, card: Card) -> Party:
        """Merge a checked card into what we hold of its person, who need not have been known."""
        if card.did == self.me.did:
            return self._learn_own(card)
        party = self.directory.get(card.did)
        if not party:
            return self.directory.add(card.did, card.name, "known", card)
        if (merged := (party.card or card).merge(card)) is not party.card:
            before = party.card.addresses if party.card else {}
            party = self.directory.update(party._replace(stored_card=merged.encode()))
            self.outbox.follow(party, before)
        return party

    def _learn_own(self, card: Card) -> Party:
        me = self.me
        if (merged := me.card.merge(card)) is not me.card:
            if me.device not in merged.addresses:
                raise Invalid("that key log has revoked this device")
            me.become(me.device, merged)
            self.outbox.follow(self.directory[DEVICES], merged.addresses)
            self.changes.note(CARD, b"")
            self.timers.set(Announce())  # a new device cannot, before it has been sent our contacts
        return self.directory[DEVICES]

    def random(self, size: int) -> bytes:
        return self.node.world.random(size)

    def dispatch(self, action: Action[R]) -> R:
        """Do another action in this transaction, as the same principal. The gate judges it too."""
        return self.node.dispatch_within(self, self.principal, action)

    def permits(self, action: Action[Any]) -> bool:
        """Ask the gate without running the handler, when this action would do the same by another way."""
        return self.node.permits(self, self.principal._replace(approved=False), action)

    def post(
        self, to: Party, action: Inbound, *, until: Until = "relayed", device: bytes | None = None
    ) -> Message:
        """Queue a message that asks a peer's node to do an action."""

        def absorbed(earlier: Message) -> bool:
            return earlier.type == action.TYPE and action.absorb(msgspec.convert(earlier.body, type(action)))

        if device and type(action).absorb is not Inbound.absorb:
            self.outbox.take_back(to.id, device, absorbed)
        return self.queue(to, _letter(action), until, device)

    def post_together(self, to: Party, action: Inbound, device: bytes | None) -> None:
        """Like `post`, for an answer that many letters of one batch may give, and that can `absorb` its like."""
        if self._gathered is None:
            self.post(to, action, device=device)
        else:
            self._gathered.append(_Post(to, action, device))

    def reply(self, message: Message) -> None:
        """Queue a message for the device that sent `letter`."""
        self.queue(self.peer, message, "relayed", self.letter.device)

    def answer(self, action: Inbound) -> None:
        """Reply in the thread of `letter`."""
        self.reply(_letter(action, self.letter.message.id))

    def queue(self, to: Party, message: Message, until: Until, device: bytes | None) -> Message:
        message.id = self.random(16).hex()
        self.outbox.put(message, [to], until, device)
        self.outbox.trim(to.id)
        return message


def _letter(action: Inbound, thread: str | None = None) -> Message:
    return Message(type=action.TYPE, thid=thread, body=msgspec.to_builtins(action))


class Task:
    """What an async handler is given: it may wait, and takes a transaction only when it needs one."""

    def __init__(self, node: "Node", principal: Principal) -> None:
        self.node = node
        self.principal = principal

    async def transact(self, work: Callable[[Context], R]) -> R:
        return await self.node.consulting(lambda within: work(Context(within, self.principal)))

    async def survey(self, look: Callable[[sqlite3.Connection], R]) -> R:
        """Read much, on a connection of its own, while others go on writing."""
        return await self.node.aside(look)

    async def dispatch(self, action: Action[R]) -> R:
        """Do another action, as the same principal."""
        return await self.node.dispatch(self.principal, action)

    async def upkeep(self, action: Action[R]) -> R:
        """Have the node do now, as `system`, what it would soon do unasked."""
        return await self.node.dispatch(SYSTEM, action)

    @cached_property
    def network(self) -> Transport:
        """Each connection that it makes is an action of this principal's."""
        return self.node.world.transport(lambda url, address: self.dispatch(Connect(url, address)))

    def network_keeping(self, kept: Kept) -> Transport:
        """`network`, for requests that may share a connection. A simulated one has none to share."""
        return self.network.keeping(kept) if isinstance(self.network, Network) else self.network

    @cached_property
    def upkeep_network(self) -> Transport:
        """For a connection that the owner's settings ask for, whoever is acting: each is an action of `system`'s."""
        return self.node.world.transport(lambda url, address: self.upkeep(Connect(url, address)))

    async def until(self, found: Callable[[Context], R | None], timeout: float) -> R | None:
        """Take mail until `found` gives something, or give up with None."""
        pause = 0.05
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while True:
                    changed = self.node.next_change()
                    if (result := await self.transact(found)) is not None:
                        return result
                    if self.node.is_online:
                        await asyncio.wait([changed], timeout=1)
                    else:
                        await asyncio.sleep(pause)
                        await self.upkeep(Sync(hurry=False, patience=PATIENCE))
                        pause = min(pause * 1.5, 2)
        return None
