"""Telling people of a grant or its revocation. A notice is sent again until each of their devices has noted it.

Everyone in the chain is told of a new grant, and given the cards of all the others. That introduces its holder to
the owner, and lets anyone above a link revoke it. A revocation goes to everyone in a chain that it ends; the
owner, who knows of every such chain, sends it on.
"""

import logging
from collections.abc import Iterable

from dag.errors import Invalid
from identity import ucan
from identity.card import Card
from identity.ucan import Invocation
from node.context import Context
from node.services.store.sharing import Noted, Notice, short
from node.services.store.sharing.grant import Grant
from node.services.store.sharing.ledger import Ledger

log = logging.getLogger(__name__)


def tell(ctx: Context, grants: Iterable[Grant], but: Iterable[str] = ()) -> list[int]:
    """Tell each person once, by the first of these grants in which they have a part. Gives their parties."""
    ledger, me, told = Ledger(ctx), ctx.me, dict.fromkeys(but, 0)
    for grant in grants:
        parties = [party for did in grant.people if (party := ctx.directory.get(did)) and party.stored_card]
        for party in parties:
            if party.did not in told and party.did != me.did and party.state != "blocked":
                cards = [other.stored_card or b"" for other in parties if other is not party]
                ctx.post(party, Notice(grant.blocks, cards, ledger.revocation_of(grant)), until="answer")
                told[party.did] = party.id
    return list(filter(None, told.values()))


def take(ctx: Context, action: Notice) -> None:
    ledger, grant, me = Ledger(ctx), Grant.verify(action.chain), ctx.me.did
    if me not in grant.people or ctx.peer.did not in grant.people:
        raise Invalid("the grant is between other people")
    checked = (Card.verify(data, ctx.node.keys.resolver) for data in action.cards)
    cards = [
        card for card in checked if card.did in grant.people and card.did != me and not card.log.contested
    ]
    for card in cards:  # all undone if the grant does not stand
        ctx.directory.settle(ctx.learn(card))
    if not all(map(ledger.log_of, grant.people)):
        raise Invalid("the card of someone in the grant's chain is missing")
    grant.check(ledger.log_of, ever=True)
    revocation = ucan.verify(action.revocation, Invocation) if action.revocation else None
    link = revocation and grant.revoked_by(revocation, ledger.log_of)
    if not ledger.get(grant.id):
        _admit(ctx, ledger, grant)
    if revocation and link and ledger.revoke(grant, link, revocation):
        log.info("%s says that grant %s is revoked", ctx.peer.name, short(str(link)))
        if grant.owner == me:
            tell(ctx, ledger.through(link, grant.links[0]), but=grant.people)
    ctx.answer(Noted())


def _admit(ctx: Context, ledger: Ledger, grant: Grant) -> None:
    """Keep a grant that is new to us. Above its holder, our own signature in its chain is reason enough."""
    giver = ctx.directory.get(grant.giver)
    if grant.holder == ctx.me.did and not (
        ctx.peer.state == "contact" and giver and giver.state == "contact"
    ):
        raise Invalid("only a contact can give a grant")
    ledger.check_room(grant)
    ledger.keep(grant)
    log.info("%s has shared part of %s's store", ledger.name_of(grant.giver), ledger.name_of(grant.owner))
    if grant.owner == ctx.me.did and ledger.revocation_of(grant):  # it was passed on too late
        tell(ctx, [grant])


def noted(ctx: Context, action: Noted) -> None:
    ctx.outbox.answered(ctx.letter.message.thid or "", ctx.peer.id, ctx.letter.device, "answer")
