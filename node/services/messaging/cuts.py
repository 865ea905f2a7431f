"""After one of our devices is revoked: saying, in each conversation, which of its events were good."""

import msgspec

from dag.cid import CID
from node.context import Context
from node.services.messaging import CutOff, pages
from node.services.messaging.conversation import CUT, MAX_LAST, Conversation, Cut
from node.services.messaging.group import Group, conversation_with


def cut_off(ctx: Context, action: CutOff) -> None:
    """A group gets a cut even if we hold nothing by that device, since others may, and must agree on it."""
    for party in ctx.directory.all("contact", "group"):
        conversation = conversation_with(ctx, party)
        if isinstance(conversation, Group):
            if conversation.unremoved(ctx.me.did):
                _cut(conversation, action.device)
        elif any(tip.device == action.device for tip in ctx.dag.tips(party.did)):
            _cut(conversation, action.device)
        if conversation.is_shared:
            take_over(conversation)


def take_over(conversation: Conversation) -> None:
    """Send on the messages that other devices of ours were still sending."""
    ctx = conversation.ctx
    recent = ctx.now - ctx.settings.seconds("outbox.expiry")
    ours = "party = ? AND time > ? AND signed AND author IS NULL ORDER BY height, event"
    for row in list(conversation.history.rows(ours, conversation.party.id, recent, by="by_time")):
        if not ctx.outbox.of(str(row.event)) and (event := ctx.dag[row.event]).key != conversation.me.device:
            conversation.send_again(event)


def catch_up(group: Group) -> None:
    """Write the cuts that we could not when the devices were revoked, being out of the group or unaware of it."""
    log, writers = group.me.card.log, {tip.device for tip in group.ctx.dag.tips(group.space)}
    for device in sorted(writers & log.devices.keys() - group.cuts(group.me.did).keys()):
        if not log.is_live(device):
            _cut(group, device)


def _cut(conversation: Conversation, device: bytes) -> None:
    tips = [tip.cid for tip in conversation.ctx.dag.tips(conversation.space) if tip.device == device]
    last = dict.fromkeys(filter(None, (_last_good(conversation, tip) for tip in tips[:MAX_LAST])))
    event = conversation.write(CUT, msgspec.structs.asdict(Cut(device, list(last))))
    pages.push(conversation, event, conversation.recipients())


def _last_good(conversation: Conversation, cid: CID | None) -> CID | None:
    while cid and conversation.is_void(event := conversation.ctx.dag[cid]):
        cid = event.body.prev
    return cid
