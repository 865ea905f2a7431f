"""Making an invitation, and accepting one."""

from dag.bases import from_base64, to_base64url
from dag.errors import Invalid
from identity import invitation
from identity.card import Card
from identity.didcomm import Message, protocols
from node import device_link, names
from node.actions import Listing, listing
from node.context import OWNER, Context, Task
from node.errors import BadInput, NotFound, bad_invitation
from node.lookup import long_link, routes_to
from node.services.contacts import (
    INVITATION,
    Invitation,
    Invite,
    Join,
    Joined,
    ListAnswers,
    ListInvitations,
    OpenInvitation,
    RevokeInvitation,
)
from node.services.contacts.book import welcome
from node.services.post import PATIENCE, Flush, Ping
from node.state.directory import Party
from node.units import DAY, when

LIFETIME = 7 * DAY


def invite(ctx: Context, action: Invite) -> Invitation:
    me, relays = ctx.me, ctx.relays.listed()
    if not relays:
        hint = "Add one with `passepartout relays add URL`, or run your own with `passepartout relay`."
        raise BadInput("You have no relay, so nobody could answer an invitation.", hint, code="no_relay")
    expires = when(action.expires.timestamp() if action.expires else ctx.now + LIFETIME)
    if expires.timestamp() <= ctx.now:
        raise BadInput("That invitation would have expired already.", "Give a later time, like 7d.")
    message = Message(
        id=ctx.random(16).hex(),
        type=protocols.INVITATION,
        sender=me.address,
        expires_time=int(expires.timestamp()),
        body={"label": me.name, "accept": ["didcomm/v2"]}
        | ({"goal_code": action.goal} if action.goal else {})
        | ({"goal": action.about} if action.about else {}),
        passepartout={"card": to_base64url(me.card.encode(me.address))},
    )
    row = (message.id, action.name and names.checked(action.name), action.uses, message.expires_time)
    ctx.db.execute("INSERT INTO invitations VALUES (?, ?, ?, ?, ?)", (*row, action.goal))
    ctx.changes.note(INVITATION, message.id.encode())
    return Invitation(invitation.to_url(message, relays[0].endpoint), message.id, action.uses, expires)


def list_open(ctx: Context, action: ListInvitations) -> Listing[OpenInvitation]:
    query = """SELECT id, name, uses - (SELECT count(*) FROM redeemed WHERE invitation = id) AS unused, expires
               FROM invitations WHERE goal IS NULL AND expires > ? AND unused > 0 ORDER BY rowid DESC"""
    rows, told = ctx.db.execute(query, (ctx.now,)), ctx.principal == OWNER
    found = (
        OpenInvitation(each if told else None, name, left, when(expires))
        for each, name, left, expires in rows
    )
    return listing(found, action.limit, reverse=True)


def answers(ctx: Context, action: ListAnswers) -> dict[str, str]:
    query = """SELECT invitations.id, party FROM invitations JOIN redeemed ON invitation = invitations.id
               WHERE goal = ? ORDER BY redeemed.rowid DESC"""
    return {
        name: ctx.directory[party].did for name, party in ctx.db.execute(query, (action.goal,)).fetchall()
    }


def revoke(ctx: Context, action: RevokeInvitation) -> int:
    named = action.invitation
    try:
        named = invitation.from_text(named)[0].id if named and "_oob" in named else named
    except Invalid as error:
        raise bad_invitation(error) from None
    query = "UPDATE invitations SET uses = 0 WHERE id = coalesce(?, id) AND (?1 NOT NULL OR uses AND expires > ?2)"
    revoked = ctx.db.execute(f"{query} RETURNING id", (named, ctx.now)).fetchall()
    for (each,) in revoked:
        ctx.changes.note(INVITATION, each.encode())
    if named is not None and not revoked:
        raise NotFound("That is not an invitation of yours.", "Give its link or its id, or --all.")
    return len(revoked)


async def join(task: Task, action: Join) -> Joined:
    resolver = task.node.keys.resolver
    try:
        message, address = invitation.from_text(await long_link(task, action.url), task.node.world.clock())
        if message.body.get("goal_code") == device_link.GOAL:
            raise BadInput(
                "That link is a new device's.", "If it is yours, give it to `passepartout device add`."
            )
        shown = (message.passepartout or {}).get("card")
        card = Card.verify(from_base64(shown), resolver, address) if shown else None
        if card and (card.log.contested or not card.device_at(address)):
            raise Invalid("its key log does not vouch for its address")
        urls = [route.url for route in await routes_to(task, address)]
        if not urls:
            raise Invalid("it names no relay or endpoint to answer to")
    except Invalid as error:
        raise bad_invitation(error) from None

    def befriend(ctx: Context) -> tuple[Party, str]:
        if address in ctx.me.addresses() or (card and card.did == ctx.me.did):
            raise BadInput(
                "That is your own invitation.", "Give it to the person whom you want as a contact."
            )
        label = str(message.body.get("label") or "agent")
        party = ctx.learn(card) if card else ctx.directory.get(address)
        party = party or ctx.directory.add(address, label, "known")
        was_contact, party = party.state == "contact", welcome(ctx, party, action.name)
        if not (was_contact or action.name):
            party = ctx.directory.suggest_name(party, card.name if card else label)
        party = ctx.directory.update(party._replace(invitation=message.id))
        ctx.relays.vouch(urls, f"invitation {party.id}")
        return party, ctx.post(party, Ping(), until="answer").id

    party, greeting = await task.transact(befriend)
    await task.upkeep(Flush(party.id, patience=action.timeout or PATIENCE))
    sent, relays = await task.transact(lambda ctx: (ctx.outbox.verdict(greeting), ctx.relays.listed()))
    goal, about = (str(message.body.get(key) or "")[:200] or None for key in ("goal_code", "goal"))
    return Joined(party.did, party.name, sent.reason if sent else None, bool(relays), goal, about)
