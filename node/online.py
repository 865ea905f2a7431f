"""Staying online: the surface for time. It starts, as `system`, whatever has come due."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

from node import dispatch
from node.actions import Action
from node.context import SYSTEM, Transaction
from node.errors import NodeError
from node.runtime import Node
from node.services.post import Flush, Listen, RunTimers

log = logging.getLogger(__name__)

MAX_AT_ONCE = 64
LONGEST_SLEEP = 1.0  # seconds; another process may have written to the home
HEAD_START = 1.0  # seconds for receipts that wait at the relay, before what is overdue is sent again
AFTER_TROUBLE = 10.0  # seconds before an action that failed is started again
IN_PASSING = 4  # parties whose mail may set out in the transaction that queued it

_Start = Callable[[], Awaitable[Any]]


class _Mailbox(NamedTuple):
    url: str
    relay: str
    device: bytes


@contextlib.asynccontextmanager
async def online(node: Node) -> AsyncIterator[None]:
    """Take live mail, send the outbox and run timers until the block ends."""
    node.is_online = True
    keeper = asyncio.create_task(_Keeper(node).keep_up())
    try:
        with node.chores.welcomed():
            yield
    finally:
        node.is_online = False
        keeper.cancel()
        await asyncio.wait([keeper])
        await node.chores.stop()


class _Item(NamedTuple):
    name: Hashable  # so that it is not started twice
    due: float
    action: Action[Any]


class _Keeper:
    """Starts what is due. A transaction that changes the home tells it, in passing, what there is to do and when."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._began = node.world.clock()
        self._running: dict[Hashable, asyncio.Task[None]] = {}
        self._due: set[Hashable] = set()  # at the last look
        self._in_doubt = asyncio.Event()
        self._alarm: asyncio.TimerHandle | None = None

    async def keep_up(self) -> None:
        self._node.observer = self._observe
        try:
            while True:
                self._in_doubt.clear()
                try:
                    self._heed(await self._node.transaction(self._look), {})
                except NodeError as error:
                    log.warning("%s %s", error.message, error.hint)
                    await asyncio.sleep(AFTER_TROUBLE)
                else:
                    await self._in_doubt.wait()
        finally:
            self._node.observer = None
            if self._alarm:
                self._alarm.cancel()
            for task in (running := list(self._running.values())):
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _observe(self, state: Transaction) -> Callable[[], None]:
        """In a burst, one look after it costs less than one in each transaction.

        Otherwise sending is admitted here and now, so that its decision needs no commit of its own.
        """
        if self._node.under_way > 1:
            return self._in_doubt.set
        items, admitted = self._look(state), {}
        idle = (item for item in items if item.due <= state.now and item.name not in self._running)
        for name, _, action in [item for item in idle if isinstance(item.action, Flush)][:IN_PASSING]:
            with contextlib.suppress(NodeError), state.step():  # it will be met again, and reported then
                admitted[name] = dispatch.begin(state, SYSTEM, action)
        return partial(self._heed, items, admitted)

    def _heed(self, items: list[_Item], admitted: dict[Hashable, _Start]) -> None:
        if not self._node.observer:
            return
        for name in self._running.keys() - {item.name for item in items}:
            if isinstance(name, _Mailbox):  # we have left it, or it is now another device's
                self._running[name].cancel()
        now, sleep, self._due = self._node.world.clock(), LONGEST_SLEEP, set()
        for name, due, action in items:
            if due > now:
                sleep = min(sleep, due - now)
                continue
            self._due.add(name)
            if name not in self._running and len(self._running) < MAX_AT_ONCE:
                start = admitted.get(name) or partial(self._node.dispatch, SYSTEM, action)
                self._running[name] = asyncio.create_task(_run(action, start))
                self._running[name].add_done_callback(partial(self._ended, name))
        if self._alarm:
            self._alarm.cancel()
        self._alarm = asyncio.get_running_loop().call_later(sleep, self._in_doubt.set)

    def _ended(self, name: Hashable, task: object) -> None:
        del self._running[name]
        if self._due - self._running.keys():  # more came for it meanwhile, or another waits for room
            self._in_doubt.set()

    def _look(self, state: Transaction) -> list[_Item]:
        device = state.me.device
        items = [
            _Item(_Mailbox(relay.url, relay.did, relay.device or device), 0, Listen(relay.url))
            for relay in state.relays.emptied()
        ]
        for needed, action in self._node.registry.attended:
            if state.db.execute(needed).fetchone():
                items.append(_Item(action.declared.name, 0, action))
        if (due := state.timers.next_due()) is not None:
            items.append(_Item("timers", due, RunTimers(hurry=False)))
        for party, due in state.outbox.schedule(within=2 * LONGEST_SLEEP).items():
            start = self._began + HEAD_START if due < self._began else due
            items.append(_Item(party, start, Flush(party, hurry=False)))
        return items


async def _run(action: Action[Any], start: _Start) -> None:
    try:
        await start()
        return
    except NodeError as error:
        log.warning("%s %s", error.message, error.hint)
    except Exception:
        log.exception("A fault in %s", action.declared.name)
    await asyncio.sleep(AFTER_TROUBLE)
