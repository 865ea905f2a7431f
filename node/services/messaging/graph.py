"""A conversation's DAG, for drawing. It holds the changes to a group and the cuts, as well as the messages."""

import contextlib

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from identity.did import device_id
from node.actions import Listing, listing
from node.context import Context
from node.errors import NotFound
from node.services.messaging.browse import ReadGraph, Vertex
from node.services.messaging.conversation import Conversation
from node.services.messaging.group import ADD, REMOVE, Add, Remove, conversation_with
from node.services.messaging.paging import glimpse
from node.units import when


def read(ctx: Context, action: ReadGraph) -> Listing[Vertex]:
    conversation = conversation_with(ctx, ctx.directory.require(action.who))
    newest = ctx.dag.backwards(conversation.space, _event_of(conversation, action.before))
    return listing((_vertex(conversation, *each) for each in newest), action.limit, reverse=True)


def _event_of(conversation: Conversation, typed: str | None) -> CID | None:
    if typed is None:
        return None
    with contextlib.suppress(Invalid):
        place = conversation.ctx.dag.place(cid := CID.parse(typed))
        if place and place.space == conversation.space:
            return cid
    raise NotFound(
        f"That event is not in your conversation with {conversation.party.name}.", "Give its whole id."
    )


def _vertex(conversation: Conversation, height: int, cid: CID) -> Vertex:
    ctx = conversation.ctx
    event, row = ctx.dag[cid], conversation.history.get(cid)
    body, about = event.body, list[str]()
    if conversation.group and body.kind == ADD:
        about = codec.convert(body.body, Add).members
    elif conversation.group and body.kind == REMOVE:
        about = [codec.convert(body.body, Remove).member]
    return Vertex(
        id=str(cid),
        kind=body.kind,
        name=_name(ctx, body.author),
        outgoing=body.author == ctx.me.did,
        device=device_id(event.key),
        seq=body.seq,
        parents=[str(parent) for parent in body.parents],
        height=height,
        time=when(body.time),
        forked=ctx.dag.is_forked(cid),
        void=bool(row.void) if row else conversation.is_void(event),
        message=glimpse(ctx, row) if row and not row.void else None,
        about=[_name(ctx, did) for did in about],
    )


def _name(ctx: Context, did: str) -> str:
    person = ctx.me if did == ctx.me.did else ctx.directory.get(did)
    return person.name if person else did
