"""Filling gaps in a conversation from another member: `dag.sync`, carried in DIDComm messages.

Content goes with an event only to those who were its author or its recipients, and only if we still have it
and have not withdrawn it.
"""

from typing import Annotated

from msgspec import Meta, Struct

from dag import codec, signed, sync
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Event
from node.content import MAX_ENCODED, Opened
from node.context import Context, Task
from node.errors import Unreachable
from node.services.messaging import File, Receive, StartRepair, SyncPage, SyncRequest, TakeReceipts
from node.services.messaging.conversation import MAX_TOPICS, Conversation
from node.state.directory import Party

PAGE_CONTENT = 1 << 20  # bytes; a page ends before the message that would pass this, unless it is the first


class _Bundle(Struct):
    page: sync.Page
    topics: Annotated[list[bytes], Meta(max_length=MAX_TOPICS)]
    contents: Annotated[list[Opened | None], Meta(max_length=sync.PAGE_EVENTS)]  # one for each event


async def start(task: Task, action: StartRepair) -> None:
    def ask_if_needed(ctx: Context) -> bool:
        conversation, peer = Conversation(ctx, ctx.directory[action.conversation]), ctx.directory[action.peer]
        if gap := bool(ctx.dag.pool.missing(conversation.space) and peer in conversation.recipients()):
            _ask(conversation, peer, sync.ask(ctx.dag, conversation.space), mutual=True)
        return gap

    if await task.transact(ask_if_needed):
        raise Unreachable("A gap in a conversation waits for its peer's answer.")


def _ask(
    conversation: Conversation,
    peer: Party,
    request: sync.Request,
    device: bytes | None = None,
    mutual: bool = False,
) -> None:
    conversation.ctx.post(peer, SyncRequest(codec.encode(request), None, mutual), device=device)


def _conversation(ctx: Context, group: str | None) -> Conversation:
    if not ctx.letter.card or group or ctx.peer.state != "contact":
        raise Invalid("there is no such conversation to sync")
    return Conversation(ctx, ctx.peer)


def answer(ctx: Context, action: SyncRequest) -> None:
    conversation, peer, device = _conversation(ctx, action.group), ctx.peer, ctx.letter.device
    request = codec.decode_as(action.request, sync.Request)
    bundle = _bundle(conversation, peer, sync.answer(ctx.dag, conversation.space, request))
    ctx.post(peer, SyncPage(codec.encode(bundle), action.group), device=device)
    theirs = [
        CID.of(b)
        for b, opened in zip(bundle.page.events, bundle.contents, strict=True)
        if opened and peer.did not in opened.content.to
    ]
    if theirs:  # they lost their own messages, and the receipts with them
        ctx.post(peer, TakeReceipts([conversation.history.own_receipt(cid) for cid in theirs]), device=device)
    if action.mutual and sync.lacking(ctx.dag, request.tips):
        _ask(conversation, peer, sync.ask(ctx.dag, conversation.space), device)


def _bundle(conversation: Conversation, peer: Party, page: sync.Page) -> _Bundle:
    dag = conversation.ctx.dag
    contents: list[Opened | None] = []
    size = 0
    for block in page.events:
        opened = _opened_for(conversation, peer, CID.of(block))
        size += len(opened.content.text or "") + sum(map(len, opened.data)) if opened else 0
        if contents and size > PAGE_CONTENT:
            page = page.cut(dag, len(contents))
            break
        contents.append(opened)
    return _Bundle(page, [topic.genesis.block for topic in dag.topics(conversation.space)], contents)


def _opened_for(conversation: Conversation, peer: Party, event: CID) -> Opened | None:
    history = conversation.history
    row = history.get(event)
    if not row or row.void:
        return None
    content = history.content(event)
    if content.text is None or not (peer.did in content.to or row.author == peer.id):
        return None
    sent = [d.status for d in conversation.ctx.outbox.of(str(event)) if d.party == peer.id]
    if sent and set(sent) <= {"cancelled", "refused"}:
        return None
    return Opened(content, history.data(event))


def take_page(ctx: Context, action: SyncPage) -> None:
    conversation, peer = _conversation(ctx, action.group), ctx.peer
    bundle = codec.decode_as(action.page, _Bundle, limit=MAX_ENCODED)
    if len(bundle.contents) != len(bundle.page.events):
        raise Invalid("a page does not have one entry of content for each event")
    with conversation.taking_from(peer):
        for block in bundle.topics:
            conversation.take_topic(block)
        for block, opened in zip(bundle.page.events, bundle.contents, strict=True):
            conversation.take(signed.verify(block, Event), opened if _permitted(ctx, opened) else None)
    if request := sync.follow(ctx.dag, conversation.space, bundle.page):
        _ask(conversation, peer, request, ctx.letter.device)


def _permitted(ctx: Context, opened: Opened | None) -> bool:
    """Content that the gate would refuse as a message does not get in as part of a page."""
    if not opened:
        return False
    files = [File(file.name, data) for file, data in zip(opened.content.files, opened.data, strict=False)]
    return ctx.permits(Receive(opened.content.text or "", files, None))
