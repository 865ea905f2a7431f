"""Filling gaps in a conversation from another member: `dag.sync`, carried in DIDComm messages.

A node asks when an event waits for a parent, when it finds a fork, when its owner says so, and some time
after a group was last active, since nothing else would show that the newest message is missing.
"""

import hashlib

from dag import codec, signed, sync
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event, Genesis
from identity.card import Card
from identity.didcomm import protocols
from node.content import MAX_ENCODED, Opened
from node.context import Context, Task
from node.errors import BadInput, Unreachable
from node.services.messaging import (
    Audit,
    File,
    Receive,
    ReceiveInGroup,
    Repair,
    SyncPage,
    SyncRequest,
    SyncWith,
    TakeReceipts,
    pages,
)
from node.services.messaging.conversation import Conversation
from node.services.messaging.group import GROUP, Group, conversation_with
from node.services.post import Flush
from node.state.directory import Party
from node.units import show_duration

AUDITED = 4  # members asked in one audit
WAIT = 60  # seconds for an answer, unless told


async def repair(task: Task, action: Repair) -> None:
    def ask_if_needed(ctx: Context) -> bool:
        conversation = conversation_with(ctx, ctx.directory[action.conversation])
        gap, peer = bool(ctx.dag.pool.missing(conversation.space)), ctx.directory[action.peer]
        if not ctx.directory.roles(peer) - {"blocked"} or (action.while_gap and not gap):
            return False
        _start(conversation, peer)
        return action.while_gap

    if await task.transact(ask_if_needed):
        raise Unreachable("A gap in a conversation waits for an answer.")


def audit(ctx: Context, action: Audit) -> None:
    group, lot = Group(ctx, ctx.directory[action.group]), ctx.random(16)
    if group.held_by(group.me.did):
        for peer in sorted(_peers(group), key=lambda p: hashlib.sha256(lot + p.did.encode()).digest())[
            :AUDITED
        ]:
            _start(group, peer)


async def sync_with(task: Task, action: SyncWith) -> int:
    def held(ctx: Context, party: int) -> int:
        return int(ctx.db.execute("SELECT count(*) FROM messages WHERE party = ?", (party,)).fetchone()[0])

    def ask(ctx: Context) -> tuple[Party, int]:
        party = ctx.directory.require(action.who)
        conversation = conversation_with(ctx, party)
        peers = _peers(conversation) if conversation.is_shared and party.state in ("contact", "group") else []
        if not peers:
            raise BadInput(f"There is no other node to sync {party.name} with.", "Name a contact or a group.")
        ctx.db.execute("DELETE FROM in_step WHERE party = ?", (party.id,))
        for peer in peers:
            _start(conversation, peer)
        return party, held(ctx, party.id)

    def gained(ctx: Context) -> int | None:
        done = ctx.db.execute("SELECT 1 FROM in_step WHERE party = ?", (party.id,)).fetchone()
        return held(ctx, party.id) - before if done else None

    party, before = await task.transact(ask)
    await task.upkeep(Flush())
    if (count := await task.until(gained, action.timeout or WAIT)) is None:
        message = f"No answer about {party.name} came in {show_duration(action.timeout or WAIT)}."
        raise Unreachable(
            message, "The request waits for them; a later `sync` takes the answer.", code="timeout"
        )
    return count


def _peers(conversation: Conversation) -> list[Party]:
    return [peer for peer in conversation.recipients() if peer.state != "blocked"]


def _start(conversation: Conversation, peer: Party) -> None:
    wanted = conversation.history.wanted_content(conversation.party, peer, sync.MAX_WANT)
    request = sync.ask(conversation.ctx.dag, conversation.space, wanted)
    conversation.ctx.post(peer, SyncRequest(codec.encode(request), conversation.group, mutual=True))


def _go_on(conversation: Conversation, request: sync.Request) -> None:
    ctx = conversation.ctx
    ctx.post(ctx.peer, SyncRequest(codec.encode(request), conversation.group), device=ctx.letter.device)


def _named(ctx: Context, group: str | None) -> Conversation | None:
    """The conversation that a peer means. None for a group that we do not have."""
    if not ctx.letter.card or (group is None and ctx.peer.state != "contact"):
        raise Invalid("there is no such conversation to sync")
    party = ctx.peer if group is None else ctx.directory.get(group)
    return conversation_with(ctx, party) if party and (group is None or party.state == "group") else None


def answer(ctx: Context, action: SyncRequest) -> None:
    conversation, peer, device = _named(ctx, action.group), ctx.peer, ctx.letter.device
    if not conversation or not conversation.person(peer.did):
        return  # we, or they, have only just been added; whoever is behind will ask again
    request = codec.decode_as(action.request, sync.Request)
    bundle = pages.answer(conversation, peer, request)
    ctx.post(peer, SyncPage(codec.encode(bundle), action.group), device=device)
    given = zip(bundle.page.events, bundle.contents, strict=True)
    if theirs := [CID.of(block) for block, opened in given if opened and peer.did not in opened.content.to]:
        # They had lost messages of their own, and so our receipts too.
        ctx.post(peer, TakeReceipts(list(map(conversation.history.own_receipt, theirs))), device=device)
    if action.mutual and conversation.horizon(peer) is None and sync.lacking(ctx.dag, request.tips):
        _go_on(conversation, sync.ask(ctx.dag, conversation.space))


def take_page(ctx: Context, action: SyncPage) -> None:
    bundle, peer = codec.decode_as(action.page, pages.Bundle, limit=MAX_ENCODED), ctx.peer
    page = bundle.page
    if len(bundle.contents) != len(page.events):
        raise Invalid("a page does not have one entry of content for each event")
    conversation = _named(ctx, action.group) or _join(ctx, action.group, bundle)
    if not conversation or not conversation.person(peer.did):
        return
    for card in (Card.verify(data, ctx.node.keys.resolver) for data in bundle.cards if action.group):
        if card.did != conversation.me.did and not card.log.contested:
            ctx.learn(card)
    with conversation.taking_from(peer):
        for block in bundle.topics:
            conversation.take_topic(block)
        for block, opened in zip(page.events, bundle.contents, strict=True):
            conversation.take(signed.verify(block, Event), _if_permitted(conversation, opened))
    if action.unasked:
        ctx.reply(protocols.reply(ctx.letter.message, protocols.PING_RESPONSE, {}))
    if request := sync.follow(ctx.dag, conversation.space, page):
        _go_on(conversation, request)
    elif not action.unasked:
        conversation.history.asked_for_content(page.want, peer)
        ctx.db.execute("INSERT OR IGNORE INTO in_step VALUES (?)", (conversation.party.id,))


def _join(ctx: Context, group: str | None, bundle: pages.Bundle) -> Group | None:
    """A group is first heard of from its creator, who must be a contact."""
    genesis = signed.verify(bundle.topics[0] if bundle.topics else b"", Genesis)
    peer, card = ctx.peer, ctx.letter.card
    if genesis.body.creator != peer.did:
        return None
    if (
        (str(genesis.cid), genesis.body.kind) != (group, GROUP)
        or not card
        or genesis.key not in card.log.devices
    ):
        raise Invalid("the group's genesis is not its creator's")
    if peer.state != "contact":
        raise Invalid("only a contact may add us to a group")
    return Group.found(ctx, genesis)


def _if_permitted(conversation: Conversation, opened: Opened | None) -> Opened | None:
    """Content that the gate would refuse as a message does not get in as part of a page."""
    if not opened:
        return None
    files = [File(file.name, data) for file, data in zip(opened.content.files, opened.data, strict=False)]
    kind = ReceiveInGroup if conversation.group else Receive
    return opened if conversation.ctx.permits(kind(opened.content.text or "", files, None)) else None
