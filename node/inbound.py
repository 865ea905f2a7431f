"""The surface for DIDComm: from an envelope to a principal and an action.

The principal comes from what the envelope proves. The signature or authcrypt proves an address; a card
beside the message, merged with what we hold, ties that address to a live device of a person. They act under
their DID if they have a role here, and otherwise as `stranger`. The owner's other devices are peers too, with
the role `device`.
"""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dag.bases import from_base64
from dag.errors import Invalid
from identity.card import Card
from identity.did import Resolver, Unresolved, short_form
from identity.didcomm import NotOurs, Opened, protocols
from identity.didcomm.naming import as_known
from node import bundles
from node.actions import Inbound
from node.consulting import Open
from node.context import SYSTEM, Letter, Principal, Task, Transaction
from node.errors import Denied, HomeTrouble, NodeError, Unreachable
from node.lookup import forget_stale, resolving
from node.services.contacts import Knock, UpdateContact
from node.services.post import Complain, Ping
from node.state.directory import DEVICES, Party

log = logging.getLogger(__name__)

AT_ONCE = 256  # envelopes in one transaction
LOOKUP_TIME = 5  # seconds for which a sender's DID may hold up a batch

_merged = functools.lru_cache(maxsize=64)(Card.merge)  # cards are immutable, and most letters bring no news


@functools.lru_cache(maxsize=64)
def _verified_card(shown: str, resolver: Resolver, sender: str) -> Card:
    return Card.verify(from_base64(shown), resolver, sender)


class Arrival(NamedTuple):
    envelope: bytes
    time: float


class Rejected(NamedTuple):
    sender: str | None
    reason: str
    retry: bool = False  # the fault may not be the message's


async def receive(task: Task, arrivals: Sequence[Arrival]) -> list[Rejected | None]:
    """Act on envelopes in order, and say what came of each. When this returns, it is all on disk."""
    outcomes: list[Rejected | None] = []
    for start in range(0, len(arrivals), AT_ONCE):
        outcomes += await _receive(task, arrivals[start : start + AT_ONCE])
    return outcomes


async def _receive(task: Task, arrivals: Sequence[Arrival]) -> list[Rejected | None]:
    forget_stale(task)
    unpacked = await _unpack_all(task, arrivals)

    def together(within: Transaction) -> list[Rejected | None]:
        within.answers = {}  # so that a request which is left open raises `Open`
        try:
            with within.gathering():
                return [
                    opened if isinstance(opened, Rejected) else _deliver_all(within, opened, arrival)
                    for opened, arrival in zip(unpacked, arrivals, strict=True)
                ]
        except Exception:
            within.decided.clear()  # nothing came of these, and each is made again
            raise

    async def alone(opened: Opened | Rejected, arrival: Arrival) -> Rejected | None:
        if isinstance(opened, Rejected):
            return opened
        try:
            return await task.node.consulting(lambda within: _deliver_all(within, opened, arrival))
        except HomeTrouble:
            raise
        except Exception as error:
            log.debug("a handler failed", exc_info=True)
            return Rejected(opened.sender, f"a fault in this node: {type(error).__name__}", retry=True)

    try:
        return await task.node.transaction(together)
    except Exception:  # one of them needs the oracle, or has met a fault, which must not touch the others
        return await asyncio.gather(*map(alone, unpacked, arrivals))


async def _unpack_all(task: Task, arrivals: Sequence[Arrival]) -> list[Opened | Rejected]:
    """Nearly all open at once. The others may need a look-up, and wait for it side by side."""
    packer, done = task.node.keys.packer(()), dict[int, Opened | Rejected]()
    for number, arrival in enumerate(arrivals):
        try:
            done[number] = packer.receive(*arrival)
        except (NotOurs, Unresolved):
            continue
        except Invalid as error:
            done[number] = Rejected(None, str(error))
    if rest := [number for number in range(len(arrivals)) if number not in done]:
        done |= zip(rest, await asyncio.gather(*(_unpack(task, arrivals[n]) for n in rest)), strict=True)
    return [done[number] for number in range(len(arrivals))]


async def _unpack(task: Task, arrival: Arrival) -> Opened | Rejected:
    """A sender's DID is looked up for someone whom we know, and once for a stranger who may ask."""
    unpack, known = functools.partial(task.node.keys.packer(()).receive, *arrival), False
    try:
        try:
            with contextlib.suppress(NotOurs):
                return unpack()
            await task.transact(lambda ctx: ctx.me.packer())  # which teaches it our latest addresses
            return unpack()
        except Unresolved as missing:
            known, welcome = await task.transact(functools.partial(_standing, missing.did))
            if not known and not welcome:
                raise
        async with asyncio.timeout(LOOKUP_TIME):
            return await resolving(task, unpack)
    except (Invalid, Denied) as error:
        return Rejected(None, str(error))
    except (Unreachable, TimeoutError):
        return Rejected(None, "the sender's DID could not be looked up", retry=known)


def _standing(did: str, state: Transaction) -> tuple[bool, bool]:
    party = state.directory.get(did)
    return bool(party and party.state == "contact"), state.settings.is_on("requests")


def _deliver_all(within: Transaction, opened: Opened, arrival: Arrival) -> Rejected | None:
    """Of a bundle's letters, the first that is rejected speaks for it; the others count all the same."""
    if opened.message.type != bundles.TYPE:
        return _deliver(within, opened, arrival)
    principal = Principal("stranger")
    try:
        principal = _identify(within, opened, arrival)
        if not principal.roles:
            raise Invalid("a stranger's messages must come one at a time")
        messages = bundles.unwrap(within.node.registry, opened.message)
    except Invalid as error:
        return _turn_away(within, principal, error)
    outcomes = [_deliver(within, replace(opened, message=each), arrival) for each in messages]
    return next(filter(None, outcomes), None)


def _deliver(within: Transaction, opened: Opened, arrival: Arrival) -> Rejected | None:
    dispatch = functools.partial(within.node.dispatch_within, within)
    principal = Principal("stranger")
    try:
        principal = _identify(within, opened, arrival)
        if opened.prior and principal.roles and principal.letter and _has_news(within, principal.letter):
            dispatch(principal, UpdateContact())  # a rotation counts, whatever becomes of its message
            principal = _identify(within, opened, arrival)
        action = _translate(within, opened)
        if principal.roles.isdisjoint({"contact", "blocked", "device"}):
            asking = action.asks_contact() or opened.message.pthid is not None
            if asking or not principal.roles:
                dispatch(principal, Knock(asking))
                principal = _identify(within, opened, arrival)
        elif opened.message.pthid and "contact" in principal.roles and isinstance(action, Ping):
            dispatch(principal, Knock(False))  # the invitation may be for more than becoming a contact
        if principal.roles and principal.letter and _has_news(within, principal.letter):
            dispatch(principal, UpdateContact())
        dispatch(principal, action)
    except (HomeTrouble, Open):
        raise
    except (Invalid, NodeError) as error:
        return _turn_away(within, principal, error)
    return None


def _turn_away(within: Transaction, principal: Principal, error: Exception) -> Rejected:
    """Only a contact is told why, and never in answer to a complaint."""
    letter, denied = principal.letter, isinstance(error, Denied)
    if not letter or not letter.party:
        return Rejected(letter and letter.address, str(error))
    party, message = letter.party, letter.message
    if "contact" not in principal.roles:
        if denied and within.mailroom.holds_for(party.id, message.id):
            return Rejected(party.name, "they are not a contact, so it is held until they are")
    elif as_known(message.type, [protocols.PROBLEM_REPORT]) != protocols.PROBLEM_REPORT:
        thread = message.thid or message.id
        complaint = Complain(party.id, letter.device, thread, str(error), denied, message.id)
        within.node.dispatch_within(within, SYSTEM, complaint)
    return Rejected(party.name, str(error))


def _identify(within: Transaction, opened: Opened, arrival: Arrival) -> Principal:
    if not opened.recipient or not opened.sender:
        raise Invalid("the message is not encrypted, or does not prove who sent it")
    card, device, party = None, b"", None
    if shown := (opened.message.passepartout or {}).get("card"):
        card = _verified_card(shown, within.node.keys.resolver, opened.sender)
        device, party = card.device_at(opened.sender) or b"", within.directory.get(card.did)
        if card.did == (me := within.me).did:
            card, party = _merged(me.card, card), within.directory[DEVICES]
            if device == me.device:
                raise Invalid("the message is from this very device")
        elif party and party.card:
            card = _merged(party.card, card)
        if card.log.contested or not card.log.is_live(device):
            raise Invalid("the message is from a device that is revoked, or is not in its sender's key log")
    party = party or _agent(within, opened.sender) or _agent(within, opened.prior)
    letter = Letter(opened.message, *arrival, opened.recipient, opened.sender, card, device, party)
    roles = within.directory.roles(party) if party else frozenset()
    return Principal((card or party).did if party and roles else "stranger", roles, letter)


def _agent(within: Transaction, did: str | None) -> Party | None:
    """The stock agent that has this DID now. A person with a key log is known only through their card."""
    party = within.directory.get(did) if did else None
    if party and (party.card or did not in (party.did, short_form(party.did))):
        raise Invalid(f"the message uses a DID that {party.name} no longer speaks from")
    return party


def _translate(within: Transaction, opened: Opened) -> Inbound:
    message, kinds = opened.message, within.node.registry.inbound
    if kind := kinds.get(as_known(message.type, kinds)):
        return kind.from_message(message)
    if as_known(message.type, [protocols.EMPTY]) == protocols.EMPTY:
        return Ping(response_requested=False)  # which is no more than its headers either
    raise Invalid(f"this node does not take messages of type {message.type[:200]!r}")


def _has_news(within: Transaction, letter: Letter) -> bool:
    party = letter.party
    assert party
    if party.id == DEVICES:
        return letter.card is not within.me.card
    if party.invitation or letter.card:
        return bool(party.invitation) or letter.card is not party.card
    caught_up = letter.to != party.knows_me_as and letter.to == within.me.address
    return caught_up or bool(letter.message.from_prior and not within.directory.get(letter.address))
