"""A page of `dag.sync` as it travels: with the topics, cards and content that its reader needs.

Content goes with an event only to a present member who was its author or a recipient, and only if we still
have it and have not withdrawn it.
"""

from typing import Annotated

from msgspec import Meta, Struct

from dag import codec, sync
from dag.cid import CID
from dag.event import Event
from dag.signed import Signed
from node.content import Opened
from node.services.messaging import SyncPage
from node.services.messaging.conversation import MAX_TOPICS, Conversation
from node.state.directory import Party

PAGE_CONTENT = 1 << 20  # bytes; a page ends before the message that would pass this, unless it is the first
MAX_CARDS = 4_096


class Bundle(Struct):
    page: sync.Page
    topics: Annotated[list[bytes], Meta(max_length=MAX_TOPICS)]
    cards: Annotated[list[bytes], Meta(max_length=MAX_CARDS)]
    contents: Annotated[list[Opened | None], Meta(max_length=sync.PAGE_EVENTS)]  # one for each event


def answer(conversation: Conversation, peer: Party, request: sync.Request) -> Bundle:
    dag, horizon = conversation.ctx.dag, conversation.horizon(peer)
    page = sync.answer(dag, conversation.space, request)
    if horizon is not None:
        allowed = [
            block for block in page.events if (place := dag.place(CID.of(block))) and place.height <= horizon
        ]
        return _bare(
            conversation, sync.Page(allowed, [], page.want, page.more if allowed == page.events else None)
        )
    contents: list[Opened | None] = []
    size, joined, history = 0, conversation.joined_at(peer), conversation.history
    for cid in map(CID.of, page.events):
        is_theirs = (place := dag.place(cid)) and place.height > joined
        opened = history.owed(cid, peer) if is_theirs else None
        size += _weight(opened) if opened else 0
        if contents and size > PAGE_CONTENT:
            page = page.cut(dag, len(contents))
            break
        contents.append(opened)
    bundle = _bare(conversation, page)
    bundle.contents = contents
    return bundle


def _weight(opened: Opened) -> int:
    """About its encoded size. In a large group the list of recipients is most of it."""
    content = opened.content
    described = 64 * (len(content.to) + len(content.salts)) + 1_024 * len(content.files)
    return described + len((content.text or "").encode()) + sum(map(len, opened.data))


def push(conversation: Conversation, event: Signed[Event], to: list[Party]) -> None:
    """Send an event that has no content, and keep sending it until each has answered."""
    _insist(conversation, _bare(conversation, sync.Page([event.block], [], [], None)), to)


def welcome(conversation: Conversation, newcomers: list[Party]) -> None:
    """Send the first page unasked. They ask for the rest."""
    for newcomer in newcomers:
        _insist(conversation, answer(conversation, newcomer, sync.Request([], [], None)), [newcomer])


def _insist(conversation: Conversation, bundle: Bundle, to: list[Party]) -> None:
    page = SyncPage(codec.encode(bundle), conversation.group, unasked=True)
    for party in (party for party in to if party.state != "blocked"):
        conversation.ctx.post(party, page, until="answer")


def _bare(conversation: Conversation, page: sync.Page) -> Bundle:
    topics = [topic.genesis.block for topic in conversation.ctx.dag.topics(conversation.space)]
    return Bundle(page, topics, conversation.cards_for(page.events), [None] * len(page.events))
