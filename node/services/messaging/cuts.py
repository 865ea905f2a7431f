"""After one of our devices is revoked: saying, in each conversation, which of its events were good."""

import msgspec

from node.context import Context
from node.services.messaging import CutOff, pages
from node.services.messaging.conversation import CUT, Cut
from node.services.messaging.group import Group, conversation_with


def cut_off(ctx: Context, action: CutOff) -> None:
    for party in ctx.directory.all("contact", "group"):
        conversation = conversation_with(ctx, party)
        if not conversation.is_shared or (
            isinstance(conversation, Group) and not conversation.held_by(ctx.me.did)
        ):
            continue
        if last := [tip.cid for tip in ctx.dag.tips(conversation.space) if tip.device == action.device]:
            event = conversation.write(CUT, msgspec.structs.asdict(Cut(action.device, last)))
            pages.push(conversation, event, conversation.recipients())
