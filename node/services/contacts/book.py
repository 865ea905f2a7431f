"""What the owner does with the list of contacts."""

from msgspec.structs import asdict

from dag.errors import Invalid
from identity.did import Unresolved, check_did
from identity.didcomm import routes
from node.actions import Listing, listing
from node.context import Context
from node.errors import BadInput
from node.services.contacts import Accept, Block, Contact, ListContacts, Parted, Remove, Rename
from node.services.post import Replay
from node.state.directory import Party, State
from node.units import when


def list_contacts(ctx: Context, action: ListContacts) -> Listing[Contact]:
    contacts = map(_contact, ctx.directory.all("contact", "request", "blocked"))
    return listing((c for c in contacts if not action.since or c.since >= action.since), action.limit)


def accept(ctx: Context, action: Accept) -> Contact:
    who = action.who.strip()
    if who in (ctx.me.did, *ctx.me.addresses()):
        raise BadInput("That is your own DID.", "Name someone else.")
    if not ctx.directory.find(who) and who.startswith(("did:peer:", "did:web:")):
        _check_agent(ctx, who)
        ctx.directory.add(who, "agent", "known")
    return _contact(welcome(ctx, _person(ctx, who), action.name))


def welcome(ctx: Context, party: Party, name: str | None, time: float | None = None) -> Party:
    """Make someone a contact, and act on what they sent while they waited."""
    was_stranger = party.state != "contact"
    party = ctx.directory.decide(party, "contact", time or ctx.now)
    if not party.card and not party.knows_me_as:
        party = ctx.directory.update(party._replace(knows_me_as=ctx.me.address))
    if was_stranger and ctx.mailroom.holds_for(party.id):
        ctx.timers.set(Replay(party.id))
    return ctx.directory.christen(party, name, ctx.now) if name else party


def block(ctx: Context, action: Block) -> Parted:
    return _leave(ctx, action.who, "blocked")


def remove(ctx: Context, action: Remove) -> Parted:
    return _leave(ctx, action.who, "known")


def rename(ctx: Context, action: Rename) -> Contact:
    return _contact(ctx.directory.christen(ctx.directory.require(action.who), action.name, ctx.now))


def _person(ctx: Context, who: str) -> Party:
    party = ctx.directory.require(who)
    if party.state == "group":
        raise BadInput(f"{party.name} is a group, not a person.", "See `passepartout group --help`.")
    return party


def _leave(ctx: Context, who: str, state: State) -> Parted:
    party = _person(ctx, who)
    cancelled = sum(d.due is not None for d in ctx.outbox.unreceipted(party.id))
    return Parted(**asdict(_contact(part_with(ctx, party, state, ctx.now))), cancelled=cancelled)


def part_with(ctx: Context, party: Party, state: State, time: float) -> Party:
    ctx.outbox.cancel_to(party.id)
    ctx.mailroom.discard(party.id)
    ctx.relays.vouch([], f"invitation {party.id}")
    return ctx.directory.decide(party, state, time)


def _check_agent(ctx: Context, did: str) -> None:
    try:
        if not routes(ctx.node.keys.resolver, check_did(did)):
            raise Invalid("it names no endpoint")
    except Invalid as error:
        if not (isinstance(error, Unresolved) and error.did.startswith("did:web:")):  # fetched when we send
            raise BadInput(f"That DID cannot take mail: {error}.", "Ask them for an invitation.") from None


def _contact(party: Party) -> Contact:
    return Contact(
        party.name, party.did, "removed" if party.state == "known" else party.state, when(party.since)
    )
