"""Asking another member for what we lack.

A request is a letter like any other, sent again until its page comes. A newer one takes its place, so at most
two wait for each member: a comparison, which invites them to ask in turn, and a plain request made since.

Whoever brings an event that must wait in the pool is asked. So once every request has been answered, what still
waits there never can be stored, and is dropped.
"""

from dag import codec, sync
from node.services.messaging import SyncRequest
from node.services.messaging.conversation import Conversation
from node.state.directory import Party


def ask(conversation: Conversation, peer: Party, request: sync.Request | None = None) -> None:
    """With no `request`, compare both ways from the start. One who is out is not told what we hold."""
    if peer.state == "blocked":
        return
    ctx, mutual = conversation.ctx, request is None
    request = request or fresh(conversation, peer)
    if not conversation.is_present(peer.did):
        request = sync.Request([], [], request.after)
    slot = (conversation.party.id, peer.id, mutual)
    replaced = "DELETE FROM asking WHERE party = ? AND peer = ? AND mutual <= ? RETURNING letter"
    for (letter,) in ctx.db.execute(replaced, slot).fetchall():
        ctx.outbox.withdraw(letter, peer.id)
    message = ctx.post(peer, SyncRequest(codec.encode(request), conversation.group, mutual), until="answer")
    ctx.db.execute("INSERT INTO asking VALUES (?, ?, ?, ?)", (*slot, message.id))


def fresh(conversation: Conversation, peer: Party) -> sync.Request:
    wanted = conversation.history.wanted_content(conversation.party, peer, sync.MAX_WANT // 2)
    return sync.ask(conversation.ctx.dag, conversation.space, wanted)


def ask_forkers(conversation: Conversation) -> None:
    """A comparison shows both branches to their author, who may not know."""
    for author in filter(None, map(conversation.person, sorted(conversation.forkers))):
        if conversation.is_present(author.did):
            ask(conversation, author)


def answered(conversation: Conversation, peer: Party, letter: str | None) -> bool:
    """Stop sending a request. Whether it was still open."""
    ctx, query = conversation.ctx, "DELETE FROM asking WHERE party = ? AND peer = ? AND letter = ?"
    if not letter or not ctx.db.execute(query, (conversation.party.id, peer.id, letter)).rowcount:
        return False
    ctx.outbox.withdraw(letter, peer.id)
    return True


def awaited(conversation: Conversation) -> set[int]:
    """The members whose answer has not come."""
    query = "SELECT peer FROM asking WHERE party = ?"
    return {peer for (peer,) in conversation.ctx.db.execute(query, (conversation.party.id,))}


def following(conversation: Conversation) -> int:
    """How many members have been asked for a further page."""
    query = "SELECT count(*) FROM asking WHERE party = ? AND NOT mutual"
    return int(conversation.ctx.db.execute(query, (conversation.party.id,)).fetchone()[0])


def drop_orphans(conversation: Conversation) -> None:
    db, query = conversation.ctx.db, "SELECT letter FROM asking WHERE party = ?"
    letters = db.execute(query, (conversation.party.id,)).fetchall()
    if not any(conversation.ctx.outbox.of(letter) for (letter,) in letters):
        conversation.ctx.dag.pool.clear(conversation.space)
