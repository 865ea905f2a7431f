"""The Python client: a node's actions as typed coroutines."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec

from node import streams
from node.actions import Action
from node.control import Remote
from node.errors import BadInput, Unreachable, file_trouble
from node.home import Home
from node.services import contacts, home, messaging, post
from node.services.transfer import Upload

if TYPE_CHECKING:
    from node.gov import Gov
    from node.market.client import Market
    from node.memex import Memex
    from node.runtime import Node
    from node.store.client import Store

R = TypeVar("R")

GLANCE = 3.0  # seconds for which reading one's mail waits on someone else's relay
_LONG_POLL = 600  # seconds


class Client:
    """Acts as a home's owner, or its agent: through `serve` if it is running, and otherwise on the home directly.

        async with Client.open("~/alice") as alice:
            sent = await alice.send("bob", "Hello")

    Calls may run side by side. Each raises `NodeError`. `call` takes any action, for what has no method here.
    """

    def __init__(
        self,
        call: Callable[[Action[Any]], Awaitable[Any]],
        home: Home,
        node: "Node | None" = None,
        agent: str | None = None,
    ) -> None:
        self._call = call
        self._home = home
        self._node = node
        self._agent = agent
        self._remote: Remote | None = None
        self._reopening = asyncio.Lock()
        self._successors = contextlib.AsyncExitStack()

    @staticmethod
    async def create(
        folder: Path | str | None,
        name: str,
        relays: Sequence[str] = (),
        recovery_file: Path | str | None = None,
    ) -> home.Created:
        """Make an identity in a new home, and write its recovery sheet outside it."""
        from node.creation import create

        return await create(Home(folder), name, relays, Path(recovery_file) if recovery_file else None)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls,
        folder: Path | str | None = None,
        passphrase: Callable[[], str | None] | None = None,
        *,
        agent: str | None = None,
    ) -> AsyncIterator[Self]:
        """`folder` defaults to PASSEPARTOUT_HOME, and then to the platform's data folder.

        `passphrase` is called if the home needs one, `serve` is not running, and the environment has none.
        With `agent`, every call is judged as `agent:NAME`'s.
        """
        place = Home(folder, passphrase)
        if not place.exists() and place.linking.exists():
            from node import linking

            await linking.require(place)
        place.require()
        if remote := await Remote.connect(place):
            client = cls(functools.partial(remote.call, agent=agent), place, agent=agent)
            client._remote = remote
            async with client._successors as closing:
                closing.push_async_callback(remote.close)
                yield client
            return
        from node.runtime import Node  # slow to import, and needless when `serve` does the work

        async with Node.open(place) as node:
            yield cls._of(node, agent)

    @classmethod
    def _of(cls, node: "Node", agent: str | None = None) -> Self:
        def call(action: Action[Any]) -> Awaitable[Any]:
            # Checked as `serve` would check it; but a piece of a file is not copied twice for that.
            plain = msgspec.structs.asdict if isinstance(action, Upload) else msgspec.msgpack.encode
            return node.answer(action.declared.name, plain(action), agent)

        return cls(call, node.home, node, agent)

    async def _reopen(self) -> None:
        """`serve` has stopped: go on through its successor, or on the home directly."""
        opened = await self._successors.enter_async_context(
            self.open(self._home.folder, self._home.passphrase, agent=self._agent)
        )
        self._call, self._node, self._remote = opened._call, opened._node, opened._remote

    async def call(self, action: Action[R]) -> R:
        try:
            result: R = await self._call(action)
        except UnicodeEncodeError:
            raise BadInput("Some of that text is not valid Unicode.", "Convert it to UTF-8.") from None
        return result

    async def lasting_call(self, action: Action[R]) -> R:
        """Like `call`; but if `serve` has stopped since the last one, go on through its successor, or without it."""
        async with self._reopening:
            if self._remote and self._remote.stopped:  # nothing has been sent, so nothing can happen twice
                await self._reopen()
        return await self.call(action)

    async def evaluate(self, text: str, /, **names: Any) -> Any:
        """Evaluate s-expressions as `repl` does, but with no repair. `names` are bound to JSON values."""
        from node import lisp

        return await lisp.evaluate(text, self.call, names=names)

    @functools.cached_property
    def store(self) -> "Store":
        """The personal data store."""
        from node.store.client import Store

        return Store(self)

    @functools.cached_property
    def gov(self) -> "Gov":
        """Communities and their votes."""
        from node.gov import Gov

        return Gov(self)

    @functools.cached_property
    def market(self) -> "Market":
        """Jobs on other people's machines, and theirs on this one."""
        from node.market.client import Market

        return Market(self)

    @functools.cached_property
    def memex(self) -> "Memex":
        """The owner's Org notes."""
        from node.memex import Memex

        return Memex(self)

    async def id(self) -> home.Identity:
        return await self.call(home.Identify())

    async def status(self) -> home.Status:
        return await self.call(home.GetStatus())

    async def sync(self) -> post.Synced:
        """Send what waits and fetch what has come. A relay that is down is reported, not raised."""
        return await self.call(post.Sync())

    async def invite(
        self, name: str | None = None, *, uses: int = 1, expires: datetime | None = None
    ) -> contacts.Invitation:
        return await self.call(contacts.Invite(name, uses, expires))

    async def join(self, url: str, name: str | None = None) -> contacts.Joined:
        return await self.call(contacts.Join(url, name))

    async def contacts(self) -> "list[contacts.Contact]":
        return (await self.call(contacts.ListContacts())).items

    async def send(
        self,
        who: str,
        text: str = "",
        *,
        files: Sequence[messaging.File | Path] = (),
        notarize: bool = False,
        reply_to: str | None = None,
        key: str | None = None,
        wait: bool = False,
        timeout: float | None = None,
    ) -> messaging.Sent:
        """Returns once the message is safely queued and has been tried; with `wait`, once its receipt is in."""
        attached = [await self.attach(file) if isinstance(file, Path) else file for file in files]
        return await self.call(messaging.Send(who, text, attached, notarize, reply_to, key, wait, timeout))

    async def attach(self, path: Path, progress: Callable[[int], object] | None = None) -> messaging.File:
        """Make a file of any size ready for one `send`."""
        try:
            with path.open("rb") as stream:
                return await streams.attachment(self.call, path.name, stream, progress)
        except OSError as error:
            raise file_trouble(error, f"read {path}") from None

    async def inbox(self, *, peek: bool = False) -> list[messaging.Message]:
        """Sync, and give the unread messages. They count as read from now on, unless you only `peek`."""
        await self.call(post.Sync(hurry=False, patience=GLANCE))
        unread = (await self.call(messaging.Inbox())).items
        if unread and not peek:
            await self.call(messaging.MarkRead([message.id for message in unread]))
        return unread

    async def follow(
        self, *, after: str | None = None, peek: bool = False
    ) -> AsyncIterator[messaging.Message]:
        """Give the unread messages (or all since `after`), then each as it comes, for ever.

        A message counts as read when you ask for the next one, so a crash while handling it does not lose it.
        If `serve` stops, this goes on without it.
        """
        unread_only, last = after is None and not peek, after
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(self._online())
            while True:
                try:
                    asked = messaging.Inbox(after=None if unread_only else last, limit=100, wait=_LONG_POLL)
                    for message in (await self.call(asked)).items:
                        if message.id != last:
                            yield message
                        last = message.id
                        if not peek:
                            await self.call(messaging.MarkRead([message.id]))
                except Unreachable as error:
                    if error.code != "serve_stopped":
                        raise
                    await self._reopen()
                    await stack.enter_async_context(self._online())

    def _online(self) -> contextlib.AbstractAsyncContextManager[None]:
        if not self._node or self._node.is_online:
            return contextlib.nullcontext()
        from node.online import online

        return online(self._node)

    async def show(self, message_id: str) -> messaging.Message:
        return await self.call(messaging.Show(message_id))

    async def files(self, message_id: str) -> list[messaging.File]:
        return await self.call(messaging.ReadFiles(message_id))

    async def fetch_files(
        self, message_id: str, timeout: float | None = None
    ) -> AsyncIterator[messaging.Arrived]:
        """Wait until a large message's files are all here, and say how far they are each time more has come."""
        have = None
        while not (arrived := await self.call(messaging.FetchFiles(message_id, have, timeout))).done:
            have = arrived.have
            yield arrived

    async def attachment(self, message_id: str, number: int) -> AsyncIterator[bytes]:
        """One of a message's files, in pieces. They are numbered from 0."""

        def read(offset: int, size: int) -> Coroutine[Any, Any, bytes]:
            return self.call(messaging.ReadAttachment(message_id, number, offset, size))

        await read(0, 0)  # which says so if there is no such file
        async for piece in streams.download(read, (await self.show(message_id)).files[number].size):
            yield piece

    async def log(
        self, who: str, *, grep: str | None = None, limit: int | None = None
    ) -> list[messaging.Message]:
        return (await self.call(messaging.Log(who, grep, limit))).items

    async def forget(self, message_id: str) -> messaging.Forgotten:
        return await self.call(messaging.Forget(message_id))

    async def prove(
        self,
        message_id: str,
        *,
        reveal_content: bool = False,
        checkable: bool = False,
        hide_recipient: bool = False,
        notarize: bool = False,
        tsa: str | None = None,
        credentials: Sequence[bytes] = (),
        html: bool = False,
    ) -> bytes:
        """A proof file, or with `html` a certificate. `node.proof.verify.verify` checks either."""
        return await self.call(
            messaging.Prove(
                message_id, reveal_content, checkable, hide_recipient, notarize, tsa, list(credentials), html
            )
        )
