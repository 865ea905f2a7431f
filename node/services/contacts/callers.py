"""What other people's messages do to the list of contacts."""

from identity.didcomm.naming import our_id
from node.context import Context
from node.services.contacts import INVITATION, Knock, ListLatecomers, UpdateContact
from node.services.contacts.book import welcome
from node.state.directory import Party

MAX_STRANGERS = 200  # who wait at once; the oldest makes room


def knock(ctx: Context, action: Knock) -> None:
    letter = ctx.letter
    if letter.party and ctx.peer.state in ("blocked", "devices"):
        return
    is_contact = bool(letter.party) and ctx.peer.state == "contact"  # who uses up only one that has a goal
    invitation = ctx.db.execute(
        """SELECT id, name FROM invitations WHERE id = ? AND expires > ? AND (goal NOT NULL OR NOT ?)
           AND uses > (SELECT count(*) FROM redeemed WHERE invitation = id)
           AND NOT EXISTS (SELECT 1 FROM redeemed WHERE invitation = id AND party = ?)""",
        (our_id(letter.message.pthid), letter.arrived, is_contact, letter.party and letter.party.id),
    ).fetchone()
    if not invitation and letter.card and letter.message.pthid:
        _note_latecomer(ctx, letter.card.did)
    if invitation:
        party = welcome(ctx, _note_sender(ctx), None, letter.arrived)
        ctx.db.execute("INSERT INTO redeemed VALUES (?, ?)", (invitation[0], party.id))
        if not is_contact:
            ctx.directory.suggest_name(party, invitation[1] or _claimed(party))
        ctx.changes.note(INVITATION, invitation[0].encode())
    elif not is_contact and (ctx.settings.is_on("requests") or not action.asking):
        party = _note_sender(ctx)
        if action.asking and party.state != "request":
            party = ctx.directory.set_state(party, "request")
            if not party.settled:
                ctx.directory.suggest_name(party, _claimed(party))
        ctx.mailroom.hold(party.id, letter.name, letter.envelope, letter.arrived)
        ctx.directory.crowd_out(MAX_STRANGERS)


def _note_latecomer(ctx: Context, did: str) -> None:
    """They wait for something that will not come, and whoever came first may have had no right to the link."""
    letter = ctx.letter
    ctx.db.execute(
        """INSERT OR REPLACE INTO latecomers SELECT id, ? FROM invitations WHERE id = ? AND goal NOT NULL
           AND NOT EXISTS (SELECT 1 FROM redeemed WHERE invitation = id AND party = ?)""",
        (did, our_id(letter.message.pthid), letter.party and letter.party.id),
    )


def latecomers(ctx: Context, action: ListLatecomers) -> dict[str, str]:
    return dict(ctx.db.execute("SELECT invitation, did FROM latecomers"))


def _claimed(party: Party) -> str:
    return party.card.name if party.card else party.name


def update(ctx: Context, action: UpdateContact) -> None:
    if ctx.letter.card and ctx.peer.state == "devices":
        ctx.learn(ctx.letter.card)
    else:
        _note_sender(ctx)


def _note_sender(ctx: Context) -> Party:
    letter, directory = ctx.letter, ctx.directory
    did = letter.card.did if letter.card else letter.address
    if letter.party and not directory.get(
        did
    ):  # an agent has moved by `from_prior`, or turns out to be a node
        ctx.outbox.hurry(directory.update(ctx.peer._replace(did=did)).id)
    party = (
        ctx.learn(letter.card) if letter.card else directory.get(did) or directory.add(did, "agent", "known")
    )
    known = letter.to if ctx.me.supersedes(letter.to, party.knows_me_as) else party.knows_me_as
    return directory.update(party._replace(invitation=None, knows_me_as=known))
