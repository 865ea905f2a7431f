"""Filling gaps in a conversation from another member: `dag.sync`, carried in DIDComm messages.

A node asks when an event waits for a parent, when it finds a fork, when its owner says so, and some time
after a group was last active, since nothing else would show that the newest message is missing.
"""

import hashlib

import msgspec

from dag import codec, signed, sync
from dag.errors import Invalid
from dag.event import Event, Genesis
from dag.signed import Signed
from identity.didcomm import protocols
from node.content import MAX_ENCODED, Opened
from node.context import Context, Task
from node.errors import BadInput, Unreachable
from node.services.messaging import (
    Audit,
    File,
    Receive,
    ReceiveInGroup,
    ResumeMessages,
    SyncPage,
    SyncRequest,
    SyncWith,
    asking,
    cuts,
    members,
    pages,
)
from node.services.messaging.conversation import Conversation
from node.services.messaging.group import GROUP, Group, conversation_with
from node.services.post import Flush
from node.state.directory import Party
from node.units import show_duration

AUDITED = 4  # members asked in one audit
FOLLOWED = 4  # members from whom the same long gap is filled at once
WAIT = 60  # seconds for an answer, unless told


def audit(ctx: Context, action: Audit) -> None:
    group, lot = Group(ctx, ctx.directory[action.group]), ctx.random(16)
    if group.is_present(group.me.did):
        cuts.catch_up(group)
        members.see_off(group)
        drawn = sorted(_peers(group), key=lambda peer: hashlib.sha256(lot + peer.did.encode()).digest())
        for peer in drawn[:AUDITED]:
            asking.ask(group, peer)


def compare(conversation: Conversation) -> list[Party]:
    """Ask every other member, and say who they are."""
    peers = _peers(conversation)
    for peer in peers:
        asking.ask(conversation, peer)
    return peers


def resume(ctx: Context, action: ResumeMessages) -> None:
    for party in ctx.directory.all("contact", "group"):
        conversation = conversation_with(ctx, party)
        if conversation.is_shared and conversation.is_present(conversation.me.did):
            compare(conversation)
            cuts.take_over(conversation)


async def sync_with(task: Task, action: SyncWith) -> int:
    def ask(ctx: Context) -> tuple[Party, set[int], int]:
        party = ctx.directory.require(action.who)
        conversation = conversation_with(ctx, party)
        peers = (
            compare(conversation) if conversation.is_shared and party.state in ("contact", "group") else []
        )
        if not peers:
            raise BadInput(f"There is no other node to sync {party.name} with.", "Name a contact or a group.")
        (latest,) = ctx.db.execute("SELECT coalesce(max(number), 0) FROM messages").fetchone()
        return party, {peer.id for peer in peers}, latest

    def gained(ctx: Context) -> int | None:
        if not asked - asking.awaited(conversation_with(ctx, party)):
            return None
        query = "SELECT count(*) FROM messages WHERE number > ? AND +party = ?"
        return int(ctx.db.execute(query, (before, party.id)).fetchone()[0])

    party, asked, before = await task.transact(ask)
    await task.upkeep(Flush())
    if (count := await task.until(gained, action.timeout or WAIT)) is None:
        message = f"No answer about {party.name} came in {show_duration(action.timeout or WAIT)}."
        raise Unreachable(
            message, "The request waits for them; a later `sync` takes the answer.", code="timeout"
        )
    return count


def _peers(conversation: Conversation) -> list[Party]:
    return [peer for peer in conversation.recipients() if peer.state != "blocked"]


def _named(ctx: Context, group: str | None) -> Conversation | None:
    """The conversation that a peer means. None for a group that we do not have."""
    if not ctx.letter.card or (group is None and ctx.peer.state != "contact"):
        raise Invalid("there is no such conversation to sync")
    party = ctx.peer if group is None else ctx.directory.get(group)
    return conversation_with(ctx, party) if party and (group is None or party.state == "group") else None


def enquire(ctx: Context, group: str) -> None:
    """Ask a contact about a group that we do not have: a restored home may have lost it. Their retries drive ours."""
    if ctx.peer.state == "contact":
        ctx.post(ctx.peer, SyncRequest(codec.encode(sync.Request([], [], None)), group))


def answer(ctx: Context, action: SyncRequest) -> None:
    """One whom we have not yet seen added gets no answer, and so asks again."""
    conversation, peer = _named(ctx, action.group), ctx.peer
    request = codec.decode_as(action.request, sync.Request)
    if not conversation:
        if action.group and action.mutual:
            enquire(ctx, action.group)
        return
    if conversation.person(peer.did):
        page = SyncPage(codec.encode(pages.answer(conversation, peer, request)), action.group)
        ctx.reply(protocols.reply(ctx.letter.message, page.TYPE, msgspec.to_builtins(page)))
    if action.mutual and (sync.lacking(ctx.dag, request.tips) or _has_more_for_us(conversation, peer)):
        asking.ask(conversation, peer, asking.fresh(conversation, peer))


def _has_more_for_us(conversation: Conversation, peer: Party) -> bool:
    return conversation.is_present(peer.did) and bool(
        conversation.history.wanted_content(conversation.party, peer, 1)
    )


def take_page(ctx: Context, action: SyncPage) -> None:
    bundle, peer = codec.decode_as(action.page, pages.Bundle, limit=MAX_ENCODED), ctx.peer
    page = bundle.page
    if len(bundle.contents) != len(page.events):
        raise Invalid("a page does not have one entry of content for each event")
    conversation = _named(ctx, action.group)
    joining = not conversation
    if not (conversation := conversation or _join(ctx, action.group, bundle)):
        return
    awaited = asking.answered(conversation, peer, ctx.letter.message.thid)
    events = signed.verify_all(page.events, Event)
    is_spare = bool(page.more) and _is_spare(conversation, events)
    with conversation.taking_from(peer):
        conversation.take_cards(bundle.cards, events)
        for block in bundle.topics:
            conversation.take_topic(block)
        contents = [_if_permitted(conversation, opened) for opened in bundle.contents]
        stored = list(map(conversation.take, events, contents))
    bare = [event.cid for event, opened in zip(events, contents, strict=True) if not opened]
    progress = bool(page.tips) and conversation.history.asked_for_content(bare, peer)

    asking.ask_forkers(conversation)
    if action.unasked:
        ctx.reply(protocols.reply(ctx.letter.message, protocols.PING_RESPONSE, {}))
    if is_spare or not (awaited or action.unasked or joining):
        pass  # or a repeat, or the answer to a request that a newer one has replaced
    elif request := _next(conversation, peer, page, progress):
        asking.ask(conversation, peer, request)
    elif action.unasked and not all(stored):
        asking.ask(conversation, peer)
    asking.drop_orphans(conversation)


def _is_spare(conversation: Conversation, events: list[Signed[Event]]) -> bool:
    """Whether a page holds nothing new, and enough others are bringing the rest. Or every member would send it all."""
    return asking.following(conversation) >= FOLLOWED and all(
        conversation.ctx.dag.place(e.cid) for e in events
    )


def _next(conversation: Conversation, peer: Party, page: sync.Page, progress: bool) -> sync.Request | None:
    request = sync.follow(conversation.ctx.dag, conversation.space, page)
    if not conversation.is_present(peer.did):
        return request if page.more and page.events else None
    if not request and progress and _has_more_for_us(conversation, peer):
        return asking.fresh(conversation, peer)
    return request


def _join(ctx: Context, group: str | None, bundle: pages.Bundle) -> Group | None:
    """A group is first heard of from its creator, who must be a contact; or, if we made it and lost it, from any."""
    genesis = signed.verify(bundle.topics[0] if bundle.topics else b"", Genesis)
    card = ctx.me.card if genesis.body.creator == ctx.me.did else ctx.letter.card
    if not card or genesis.body.creator != card.did:
        return None
    if (str(genesis.cid), genesis.body.kind) != (group, GROUP) or genesis.key not in card.log.devices:
        raise Invalid("the group's genesis is not its creator's")
    if ctx.peer.state != "contact":
        raise Invalid("only a contact may add us to a group")
    return Group.found(ctx, genesis)


def _if_permitted(conversation: Conversation, opened: Opened | None) -> Opened | None:
    """Content that the gate would refuse as a message does not get in as part of a page."""
    if not opened:
        return None
    files = [File(file.name, data) for file, data in zip(opened.content.files, opened.data, strict=False)]
    kind = ReceiveInGroup if conversation.group else Receive
    message = kind(opened.content.text or "", files, None, sum(blob.size for blob in opened.blobs))
    return opened if conversation.ctx.permits(message) else None
