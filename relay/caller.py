"""The other end of a connection, and the account that has proved itself on it."""

import asyncio
from typing import NamedTuple, Protocol

from identity.didcomm import Message, Packer
from identity.keys import PublicKey


class Line(Protocol):
    """An HTTP request, which can be answered once, or a WebSocket."""

    client: str
    feeds: dict[str, asyncio.Task[None]] | None  # of live mail, by account; None where it cannot flow

    async def send(self, data: bytes) -> None:
        """Returns once the bytes have left our memory. Raises `ConnectionError` if they cannot."""

    def hang_up(self) -> None: ...


class Caller(NamedTuple):
    line: Line
    packer: Packer
    did: str
    account: str  # the id of `did`
    key: PublicKey  # with which it authcrypted
    relay: str  # the DID by which it knows us

    @property
    def live(self) -> bool:
        return self.account in (self.line.feeds or ())

    def seal(self, message: Message) -> bytes:
        message.sender, message.to = self.relay, [self.did]
        return self.packer.authcrypt(message, self.did)

    async def tell(self, message: Message) -> None:
        await self.line.send(self.seal(message))
