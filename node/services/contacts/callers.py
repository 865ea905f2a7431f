"""What other people's messages do to the list of contacts."""

from node.context import Context
from node.services.contacts import Knock, UpdateContact
from node.services.contacts.book import welcome
from node.state.directory import Party

MAX_STRANGERS = 200  # who wait at once; the oldest makes room


def knock(ctx: Context, action: Knock) -> None:
    letter = ctx.letter
    if letter.party and ctx.peer.state in ("contact", "blocked"):
        return
    invited = ctx.db.execute(
        "UPDATE invitations SET uses = uses - 1 WHERE id = ? AND uses > 0 AND expires > ? RETURNING name",
        (letter.message.pthid, letter.arrived),
    ).fetchall()
    if invited:
        party = welcome(ctx, _note_sender(ctx), None)
        ctx.directory.suggest_name(party, invited[0][0] or (party.card.name if party.card else party.name))
    elif ctx.settings.is_on("requests") or not action.asking:
        party = _note_sender(ctx)
        if action.asking:
            ctx.directory.set_state(party, "request")
        ctx.mailroom.hold(party.id, letter.message.id, letter.envelope, letter.arrived)
        ctx.directory.crowd_out(MAX_STRANGERS)


def update(ctx: Context, action: UpdateContact) -> None:
    _note_sender(ctx)


def _note_sender(ctx: Context) -> Party:
    letter, card = ctx.letter, ctx.letter.card
    if not letter.party:
        party = ctx.learn(card) if card else ctx.directory.add(letter.address, "agent", "known")
        return ctx.directory.update(party._replace(knows_me_as=letter.to))
    before = ctx.peer
    party = before._replace(invitation=None)
    if card:
        party = party._replace(did=card.did, stored_card=(before.card or card).merge(card).encode())
    elif not ctx.directory.get(letter.address):  # they are here by `from_prior`
        party = party._replace(did=letter.address)
    if letter.to == ctx.me.address:
        party = party._replace(knows_me_as=letter.to)
    ctx.directory.update(party)
    if (party.did, party.stored_card) != (before.did, before.stored_card):
        ctx.outbox.follow(party)
    return party
