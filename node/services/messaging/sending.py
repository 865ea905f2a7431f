"""Sending: the event, its content and its place in the outbox commit together, and only then does it leave."""

import re
from collections.abc import Iterator
from itertools import groupby, takewhile

from msgspec import Struct

from dag.cid import CID
from dag.event import Event
from dag.signed import Signed
from identity.didcomm import Message
from node import transfers
from node.content import KIND, MAX_FILES, MAX_LABEL, MAX_TEXT, Content, Opened
from node.context import Context, Later
from node.errors import BadInput, Denied, Unreachable
from node.services.contacts import Accept
from node.services.messaging import Send, Sent, fitting, outgoing, stamps, wire
from node.services.messaging.conversation import Conversation
from node.services.messaging.group import Group, conversation_with
from node.services.messaging.history import History, Row
from node.state.directory import Party
from node.units import show_size

AHEAD_FOR = 4  # recipients, up to which the first chunks of large files are sent unasked

_DRAFT = b"draft"  # holds a message's files until its event has a CID


class _Draft(Struct):
    action: Send
    opened: Opened
    answered: Row | None
    is_stamped: bool


def send(ctx: Context, action: Send) -> Later[Sent]:
    return send_all(ctx, [action])[0]


def send_all(ctx: Context, actions: list[Send]) -> list[Later[Sent]]:
    """Sends for one recipient share the work. If two bear the same new key this fails, and each goes alone."""
    for action in actions:
        _check(action)
    runs = groupby(actions, lambda action: action.who)
    outcomes = [each for who, run in runs for each in _send_to(ctx, _recipient(ctx, who), list(run))]
    for uploaded in filter(None, (file.uploaded for action in actions for file in action.files)):
        ctx.uploads.drop(uploaded.upload)
    return outcomes


def _send_to(ctx: Context, party: Party, actions: list[Send]) -> list[Later[Sent]]:
    known = [(action, _sent_before(ctx, action, party) if action.key else None) for action in actions]
    new = [action for action, event in known if not event]
    queued = iter(_queue(ctx, party, new) if new else ())
    return [outgoing.follow_repeat(ctx, action, event) if event else next(queued) for action, event in known]


def _queue(ctx: Context, party: Party, actions: list[Send]) -> list[Later[Sent]]:
    """Each step is taken for all the messages before the next, which keeps its code in the processor's cache."""
    conversation = conversation_with(ctx, party)
    if isinstance(conversation, Group) and not conversation.held_by(conversation.me.did):
        raise Denied(f"You are not in {party.name}.", "Ask its creator to add you.", code="not_a_member")
    recipients, withdrawn = conversation.recipients(), list(_withdrawn(ctx, party))[::-1]
    to = sorted(each.did for each in recipients)
    stamp_all = ctx.settings.is_on("notarize") and bool(stamps.notaries(ctx))

    drafts = [_draft(ctx, action, party, to, action.notarize or stamp_all) for action in actions]
    bodies = [{"fields": draft.opened.content.commitments()} for draft in drafts]
    events = conversation.write_run(KIND, bodies, [draft.opened for draft in drafts])
    written = list(zip(drafts, events, strict=True))
    messages = _letters(conversation, written, withdrawn)
    fitting.check(ctx, max(len(message.encode()) for message in messages), recipients)

    reached = [each for each in recipients if each.state != "blocked"]
    parties = ctx.outbox.put_all(messages, reached, "receipt")
    for draft, event in written:
        if draft.opened.blobs and len(reached) <= AHEAD_FOR:
            transfers.send_ahead(ctx, event.cid.raw, reached)
        if draft.action.key:
            ctx.db.execute("INSERT INTO idempotency_keys VALUES (?, ?)", (draft.action.key, event.cid))
        if draft.is_stamped:
            stamps.require_notary(ctx)
            stamps.want(ctx, event.cid)
    return outgoing.follow(ctx, party, parties, [(d.action, event.cid, d.is_stamped) for d, event in written])


def _draft(ctx: Context, action: Send, party: Party, to: list[str], is_stamped: bool) -> _Draft:
    answered = History(ctx).find(action.reply_to) if action.reply_to else None
    if answered and answered.party != party.id:
        raise BadInput(
            f"{action.reply_to} is not in your conversation with {party.name}.", "See `log` for its ids."
        )
    reply = str(answered.event) if answered else None
    content = Content(to, action.text, reply, wire.describe(action.files), {}).salted(ctx.random)
    blobs = [
        ctx.uploads.finish(file.uploaded.upload, file.size)
        if file.uploaded
        else ctx.chunks.add(_DRAFT, file.data)
        for file in action.files
    ]
    return _Draft(action, Opened(content, [], blobs), answered, is_stamped)


def _letters(
    conversation: Conversation, written: list[tuple[_Draft, Signed[Event]]], withdrawn: list[bytes]
) -> list[Message]:
    """Each draft is left with just those blobs that must travel apart."""
    ctx, history, letters = conversation.ctx, conversation.history, list[Message]()
    genesis = conversation.topic().genesis.block if conversation.is_shared else None
    for draft, event in written:
        if draft.opened.blobs:
            history.vouch(event.cid)
            inline = fitting.inline(ctx, draft.action, conversation.is_shared, conversation.recipients())
            draft.opened = history.opened(event.cid, inline)
        letter = wire.write(
            event, draft.opened, genesis, [] if letters else withdrawn, bool(conversation.group)
        )
        letter.thid = _thread(ctx, draft.answered) if draft.answered and not genesis else None
        letters.append(letter)
    if any(draft.action.files for draft, _ in written):
        ctx.chunks.release(_DRAFT)
    return letters


def _check(action: Send) -> None:
    if not action.text.strip() and not action.files:
        raise BadInput("The message is empty.", "Give some text, or a file with --file.", code="empty")
    if len(action.text.encode()) > MAX_TEXT:
        raise BadInput(
            f"The text is longer than {show_size(MAX_TEXT)}.", "Send it as a file.", code="too_large"
        )
    if len(action.files) > MAX_FILES:
        raise BadInput(f"A message holds at most {MAX_FILES} files.", "Send an archive.", code="too_large")
    if any(max(len(file.name), len(file.type)) > MAX_LABEL for file in action.files):
        raise BadInput(f"A file's name or type is longer than {MAX_LABEL} characters.", "Rename it.")
    if any(file.uploaded and not re.fullmatch("[0-9a-f]{64}", file.sha256) for file in action.files):
        raise BadInput("An uploaded file lacks its SHA-256.", "Give it in lower-case hex.")


def _recipient(ctx: Context, who: str) -> Party:
    if who.startswith("did:") and not ctx.directory.find(who):
        ctx.dispatch(Accept(who))
    party = ctx.directory.require(who)
    if party.state not in ("contact", "group"):
        hint = f"`passepartout contacts accept {party.name}` makes them one."
        raise BadInput(f"{party.name} is not one of your contacts.", hint, code="not_a_contact")
    if party.card and not party.card.addresses:
        raise Unreachable(f"Every device of {party.name} has been revoked.", "Ask them for a new invitation.")
    return party


def _sent_before(ctx: Context, action: Send, party: Party) -> CID | None:
    history = History(ctx)
    row = next(history.rows("event = (SELECT event FROM idempotency_keys WHERE key = ?)", action.key), None)
    if not row:
        return None
    content = history.content(row.event)
    same = content.text is None or (content.text, content.files) == (action.text, wire.describe(action.files))
    if row.party != party.id or not same:
        raise BadInput(
            f"The key {action.key!r} was used for another message.", "Use a new key.", code="key_reused"
        )
    return row.event


def _withdrawn(ctx: Context, party: Party) -> Iterator[bytes]:
    """Our latest events that will never be delivered, newest first. They go along bare, to leave no gap."""
    recent = History(ctx).rows(
        "party = ? AND signed = 1 ORDER BY height DESC LIMIT ?", party.id, wire.MAX_EARLIER
    )
    for row in takewhile(
        lambda row: outgoing.status_of(ctx, row.event)[0] in ("refused", "expired", "cancelled"), recent
    ):
        yield ctx.dag[row.event].block


def _thread(ctx: Context, answered: Row) -> str:
    """The id of the message that began the thread. A stock agent knows its own by the ids that it gave them."""
    history = History(ctx)
    while (reply := history.content(answered.event).reply) and answered.author is None:
        if not (earlier := history.get(CID.parse(reply))):
            break
        answered = earlier
    heard = ctx.db.execute("SELECT wire_id FROM heard WHERE event = ?", (answered.event,)).fetchone()
    return reply or str(heard[0] if heard else answered.event)
