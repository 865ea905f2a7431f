"""A bot that answers each message with the same text and files: `python -m node.testnet.echo HOME`.

It answers exactly once, wherever it is killed. `follow` gives a message again unless the loop got past it,
and a second `send` under the same key sends nothing new.
"""

import asyncio
import contextlib
import logging
import sys

from node import BadInput, Client, Denied, NotFound, Unreachable
from node.services.contacts import Accept

log = logging.getLogger("echo")


async def answer(bot: Client) -> None:
    async for message in bot.follow():
        who = message.conversation if message.group else message.sender
        try:
            files = await bot.files(message.id)
            sent = await bot.send(
                who, message.text or "", files=files, reply_to=message.id, key=message.id, timeout=2
            )
        except (BadInput, Denied, NotFound) as error:  # such as an empty message; trying again would not help
            log.warning("Did not answer %s: %s", message.name, error.message)
        else:
            log.info("Answered %s: %s. %s", message.name, sent.status, sent.reason or "")


async def welcome(bot: Client) -> None:
    """Let in those who write without an invitation. What they sent then reaches `answer`."""
    while True:
        for contact in await bot.contacts():
            if contact.state == "request":
                await bot.call(Accept(contact.did))
                log.info("Accepted %s.", contact.name)
        await asyncio.sleep(2)


async def main(home: str) -> None:
    while True:
        try:
            async with Client.open(home) as bot, asyncio.TaskGroup() as tasks:
                tasks.create_task(answer(bot))
                tasks.create_task(welcome(bot))
        except* Unreachable:
            log.warning("`serve` has stopped. Carrying on.")
            await asyncio.sleep(1)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    print('{"status": "ready"}', flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main(sys.argv[1]))
