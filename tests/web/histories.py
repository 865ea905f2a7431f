"""Long conversations, signed by both sides and written straight into one home, as a restore would."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from node.content import KIND, Content, Opened
from node.runtime import World
from node.services.messaging.conversation import Conversation
from tests.node.people import Person

AT_ONCE = 2_000


def write_history(member, other, numbers, *, unread=False):
    """They take turns to write "Message N." for each number. Only `member` holds them."""

    def write(ctx, them, batch):
        conversation = Conversation(ctx, ctx.directory.require(them[0]))
        writers = [(ctx.me.did, ctx.me.signer), them]
        for number in batch:
            (author, signer), (to, _) = writers[number % 2], writers[1 - number % 2]
            content = Content([to], f"Message {number}.", None, [], {}).salted(ctx.random)
            body = {"fields": content.commitments()}
            event = ctx.dag.compose(conversation.topic(), signer, author, KIND, body, ctx.now)
            conversation.restore(event, Opened(content, []), late=False)
            if not unread:
                conversation.history.mark_read(event.cid)

    async def run():
        async with Person.at(member.home, World()) as holder, Person.at(other.home, World()) as peer:
            them = await peer.inside(lambda ctx: (ctx.me.did, ctx.me.signer))
            for start in range(0, len(numbers), AT_ONCE):
                await holder.inside(partial(write, them=them, batch=numbers[start : start + AT_ONCE]))

    with ThreadPoolExecutor() as apart:  # Playwright's event loop has this thread
        apart.submit(asyncio.run, run()).result()
