"""The surface for DIDComm: from a letter to a principal and an action.

The principal comes from what the envelope proves. The signature or authcrypt proves an address; a card
beside the message, merged with what we hold, ties that address to a live device of a person. They act under
their DID if they have a role here, and otherwise as `stranger`. The owner's other devices are peers too, with
the role `device`.
"""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Hashable, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from dag.bases import from_base64
from dag.errors import Invalid
from identity.card import Card
from identity.did import Resolver, short_form
from identity.didcomm import Message, protocols
from identity.didcomm.naming import as_known
from node.actions import Inbound
from node.consulting import Open
from node.context import SYSTEM, Letter, Principal, Task, Transaction
from node.dispatch import dispatch_together
from node.errors import Denied, HomeTrouble, NodeError
from node.opening import Arrival, Rejected, Unpacked, open_all
from node.services.contacts import Knock, UpdateContact
from node.services.post import Complain, Ping
from node.state.directory import DEVICES, Party

log = logging.getLogger(__name__)

AT_ONCE = 256  # envelopes opened together, and letters in one transaction

_IDLE = protocols.EMPTY, protocols.DISCLOSE  # of which only the headers count
_merged = functools.lru_cache(maxsize=64)(Card.merge)  # cards are immutable, and most letters bring no news


@functools.lru_cache(maxsize=64)
def _verified_card(shown: str, resolver: Resolver, sender: str) -> Card:
    return Card.verify(from_base64(shown), resolver, sender)


class Outcome(NamedTuple):
    """Of one envelope. If some of a bundle's letters are rejected, one speaks for them."""

    taken: int  # letters
    rejected: Rejected | None


async def receive(task: Task, arrivals: Sequence[Arrival]) -> list[Outcome]:
    """Act on envelopes in order, and say what came of each. When this returns, it is all on disk."""
    outcomes: list[Outcome] = []
    for start in range(0, len(arrivals), AT_ONCE):
        opened = await open_all(task, arrivals[start : start + AT_ONCE])
        letters = [letter for each in opened if isinstance(each, list) for letter in each]
        batches = [letters[n : n + AT_ONCE] for n in range(0, len(letters), AT_ONCE)]
        fates = iter([fate for batch in batches for fate in await _act_on(task, batch)])
        for each in opened:
            theirs: list[Rejected | None] = [*islice(fates, len(each))] if isinstance(each, list) else [each]
            worst = max(filter(None, theirs), key=lambda rejected: rejected.retry, default=None)
            outcomes.append(Outcome(theirs.count(None), worst))
    return outcomes


async def _act_on(task: Task, letters: list[Unpacked]) -> list[Rejected | None]:
    def together(within: Transaction) -> list[Rejected | None]:
        within.answers = {}  # so that a request which is left open raises `Open`
        try:
            with within.gathering():
                return [fate for _, run in groupby(letters, _kin) for fate in _deliver_run(within, list(run))]
        except Exception:
            within.decided.clear()  # nothing came of these, and each is made again
            raise

    async def alone(letter: Unpacked) -> Rejected | None:
        try:
            return await task.node.consulting(lambda within: _deliver(within, letter))
        except HomeTrouble:
            raise
        except Exception as error:
            log.debug("a handler failed", exc_info=True)
            return Rejected(letter.opened.sender, f"a fault in this node: {type(error).__name__}", retry=True)

    try:
        return await task.node.transaction(together)
    except Exception:  # one of them needs the oracle, or has met a fault, which must not touch the others
        return await asyncio.gather(*map(alone, letters))


def _kin(letter: Unpacked) -> Hashable:
    """All that a letter's principal, and what is done before its action, depend on."""
    opened, message = letter.opened, letter.opened.message
    return opened.sender, opened.recipient, opened.prior, message.pthid, _shown_card(message), message.type


def _deliver_run(within: Transaction, run: list[Unpacked]) -> list[Rejected | None]:
    """Letters from a known node that bring no news of it need nothing but their actions, which may go together."""
    kind, opened = within.node.registry.inbound.get(run[0].opened.message.type), run[0].opened
    if len(run) > 1 and kind and kind.declared.together and not opened.prior and not opened.message.pthid:
        with contextlib.suppress(Invalid):
            principal = _identify(within, run[0])
            if _is_familiar(within, principal):
                actions = [kind.from_message(letter.opened.message) for letter in run]
                knocks = "contact" not in principal.roles and any(action.asks_contact() for action in actions)
                alike = all(type(each) is type(actions[0]) and each.goes_together() for each in actions)
                if alike and not knocks and dispatch_together(within, principal, actions):
                    return [None] * len(run)
    return [_deliver(within, letter) for letter in run]


def _is_familiar(within: Transaction, principal: Principal) -> bool:
    letter = principal.letter
    return bool(principal.roles and letter and letter.card and not _has_news(within, letter))


def _deliver(within: Transaction, letter: Unpacked) -> Rejected | None:
    dispatch, opened = functools.partial(within.node.dispatch_within, within), letter.opened
    principal = Principal("stranger")
    try:
        principal = _identify(within, letter)
        if opened.prior and principal.roles and principal.letter and _has_news(within, principal.letter):
            dispatch(principal, UpdateContact())  # a rotation counts, whatever becomes of its message
            principal = _identify(within, letter)
        if letter.flaw:
            raise letter.flaw
        action = _translate(within, opened.message)
        if letter.bundle and not principal.roles and (letter.place or not action.asks_contact()):
            raise Invalid("a stranger's messages must come one at a time")  # the first may have it held
        if principal.roles.isdisjoint({"contact", "blocked", "device"}):
            asking = action.asks_contact() or opened.message.pthid is not None
            if asking or not principal.roles:
                dispatch(principal, Knock(asking))
                principal = _identify(within, letter)
        elif opened.message.pthid and "contact" in principal.roles and isinstance(action, Ping):
            dispatch(principal, Knock(False))  # the invitation may be for more than becoming a contact
        if principal.roles and principal.letter and _has_news(within, principal.letter):
            dispatch(principal, UpdateContact())
        dispatch(principal, action)
        if principal.roles and opened.sender:
            within.node.offers.note(opened.sender, opened.message)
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
        if denied and within.mailroom.holds_for(party.id, letter.name):
            return Rejected(party.name, "they are not a contact, so it is held until they are")
    elif as_known(message.type, [protocols.PROBLEM_REPORT]) != protocols.PROBLEM_REPORT:
        thread = message.thid or message.id
        complaint = Complain(party.id, letter.device, thread, str(error), denied, message.id)
        within.node.dispatch_within(within, SYSTEM, complaint)
    return Rejected(party.name, str(error))


def _shown_card(message: Message) -> str | None:
    return (message.passepartout or {}).get("card")


def _identify(within: Transaction, unpacked: Unpacked) -> Principal:
    opened, arrival, bundle, *_ = unpacked
    if not opened.recipient or not opened.sender:
        raise Invalid("the message is not encrypted, or does not prove who sent it")
    card, device, party = None, b"", None
    if shown := _shown_card(opened.message):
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
    letter = Letter(opened.message, *arrival, opened.recipient, opened.sender, card, device, party, bundle)
    roles = within.directory.roles(party) if party else frozenset()
    return Principal((card or party).did if party and roles else "stranger", roles, letter)


def _agent(within: Transaction, did: str | None) -> Party | None:
    """The stock agent that has this DID now. A person with a key log is known only through their card."""
    party = within.directory.get(did) if did else None
    if party and (party.card or did not in (party.did, short_form(party.did))):
        raise Invalid(f"the message uses a DID that {party.name} no longer speaks from")
    return party


def _translate(within: Transaction, message: Message) -> Inbound:
    kinds = within.node.registry.inbound
    if kind := kinds.get(as_known(message.type, kinds)):
        return kind.from_message(message)
    if as_known(message.type, _IDLE) in _IDLE:
        return Ping(response_requested=False)  # which is no more than its headers either
    raise Invalid(f"this node does not take messages of type {message.type[:200]!r}")


def _has_news(within: Transaction, letter: Letter) -> bool:
    party = letter.party
    assert party
    if party.id == DEVICES:
        return letter.card is not within.me.card
    if party.invitation or letter.card:
        return bool(party.invitation) or letter.card is not party.card
    followed = within.me.supersedes(letter.to, party.knows_me_as)
    return followed or bool(letter.message.from_prior and not within.directory.get(letter.address))
