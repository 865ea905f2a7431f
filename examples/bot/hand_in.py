"""A desk at which people hand in work: it files what its contacts send, and answers with a notarized receipt.

    passepartout --home desk init --name Desk --relay URL
    passepartout --home desk invite --uses 30
    python hand_in.py desk

It may be stopped at any moment. A message stays unread until it has been dealt with, filing it twice writes the
same paths, and the `key` keeps the answer from going twice.
"""

import asyncio
import contextlib
import hashlib
import sys

from node import BadInput, Client, Denied, NodeError, NotFound
from node.services.messaging import Message

MAX_SIZE = 4 << 20  # bytes in one message; larger files follow in chunks, and we would have to wait for them


async def serve(home: str | None) -> None:
    async with Client.open(home) as desk:
        async for message in desk.follow():
            if message.group:
                continue
            try:
                text = await answer(desk, message)
                await desk.send(message.sender, text, reply_to=message.id, key=message.id, notarize=True)
            except (BadInput, Denied, NotFound) as error:  # one message must not close the desk
                print(f"Passed over {message.id}: {error.code}", file=sys.stderr)


async def answer(desk: Client, message: Message) -> str:
    folder = (
        f"/handed-in/{digest(message.sender.encode())[:16]}"  # a name is not safe in a path, and may change
    )
    if not message.files:
        count = sum(each.path.endswith("/about") for each in (await desk.store.ls(folder)).items)
        return f"Attach your work to hand it in. Hand-ins from you so far: {count}."
    if message.arriving or sum(file.size for file in message.files) > MAX_SIZE:
        return f"Not accepted: that is more than {MAX_SIZE >> 20} MiB."
    files = await desk.files(message.id)
    for number, file in enumerate(files):
        await desk.store.put(f"{folder}/{message.id}/{number}", file.data)
    about = {"from": message.sender, "name": message.name, "files": [file.name for file in files]}
    await desk.store.put_record(f"{folder}/{message.id}/about", about)
    return "\n".join(f"Received {file.name}, SHA-256 {digest(file.data)}" for file in files)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


if __name__ == "__main__":
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(serve(sys.argv[1] if sys.argv[1:] else None))
    except NodeError as error:
        sys.exit(f"{error.message} {error.hint}")
