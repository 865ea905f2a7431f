"""Staying online: the surface for time. It starts, as `system`, whatever has come due."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Hashable
from typing import Any, NamedTuple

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


class _Mailbox(NamedTuple):
    url: str
    relay: str
    device: bytes


@contextlib.asynccontextmanager
async def online(node: Node) -> AsyncIterator[None]:
    """Take live mail, send the outbox and run timers until the block ends."""
    node.is_online = True
    keeper = asyncio.create_task(_keep_up(node))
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


class _Agenda:
    """What there is to do and when. A transaction that changes the home brings it up to date in passing."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._began = node.world.clock()
        self._items: list[_Item] | None = None

    async def read(self) -> list[_Item]:
        items = self._items
        return await self._node.transaction(self._look) if items is None else items

    def doubt(self) -> None:
        self._items = None

    def observe(self, state: Transaction) -> None:
        """In a burst, one look after it costs less than one in each transaction."""
        self.doubt()
        if self._node.under_way == 1:
            self._look(state)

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
        self._items = items
        return items


async def _keep_up(node: Node) -> None:
    running: dict[Hashable, asyncio.Task[None]] = {}
    agenda = _Agenda(node)
    node.observer = agenda.observe
    try:
        while True:
            changed = node.next_change()
            running = {name: task for name, task in running.items() if not task.done()}
            try:
                items = await agenda.read()
            except NodeError as error:
                log.warning("%s %s", error.message, error.hint)
                await asyncio.sleep(AFTER_TROUBLE)
                continue
            for name in running.keys() - {item.name for item in items}:
                if isinstance(name, _Mailbox):  # we have left it, or it is now another device's
                    running[name].cancel()
            now, sleep = node.world.clock(), LONGEST_SLEEP
            for name, due, action in items:
                if due > now:
                    sleep = min(sleep, due - now)
                elif name not in running and len(running) < MAX_AT_ONCE:
                    running[name] = asyncio.create_task(_run(node, action))
                    agenda.doubt()  # it may change nothing, if another process has done it
            events = [changed, *running.values()]
            if not (await asyncio.wait(events, timeout=sleep, return_when="FIRST_COMPLETED"))[0]:
                agenda.doubt()
    finally:
        node.observer = None
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)


async def _run(node: Node, action: Action[Any]) -> None:
    try:
        await node.dispatch(SYSTEM, action)
        return
    except NodeError as error:
        log.warning("%s %s", error.message, error.hint)
    except Exception:
        log.exception("A fault in %s", action.declared.name)
    await asyncio.sleep(AFTER_TROUBLE)
