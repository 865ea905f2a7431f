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


async def _keep_up(node: Node) -> None:
    running: dict[Hashable, asyncio.Task[None]] = {}
    began = node.world.clock()
    try:
        while True:
            changed = node.next_change()
            running = {name: task for name, task in running.items() if not task.done()}
            try:
                agenda = await node.transaction(lambda state: _agenda(state, began))
            except NodeError as error:
                log.warning("%s %s", error.message, error.hint)
                await asyncio.sleep(AFTER_TROUBLE)
                continue
            for name in running.keys() - {name for name, *_ in agenda}:
                if isinstance(name, _Mailbox):  # we have left it, or it is now another device's
                    running[name].cancel()
            now, sleep = node.world.clock(), LONGEST_SLEEP
            for name, due, action in agenda:
                if due > now:
                    sleep = min(sleep, due - now)
                elif name not in running and len(running) < MAX_AT_ONCE:
                    running[name] = asyncio.create_task(_run(node, action))
            await asyncio.wait([changed, *running.values()], timeout=sleep, return_when="FIRST_COMPLETED")
    finally:
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)


def _agenda(state: Transaction, began: float) -> list[tuple[Hashable, float, Action[Any]]]:
    """What there is to do and when, each under a name so that it is not started twice."""
    agenda: list[tuple[Hashable, float, Action[Any]]] = []
    device = state.me.device
    for relay in state.relays.emptied():
        agenda.append((_Mailbox(relay.url, relay.did, relay.device or device), 0, Listen(relay.url)))
    if (due := state.timers.next_due()) is not None:
        agenda.append(("timers", due, RunTimers(hurry=False)))
    for party, due in state.outbox.schedule().items():
        agenda.append((party, began + HEAD_START if due < began else due, Flush(party, hurry=False)))
    return agenda


async def _run(node: Node, action: Action[Any]) -> None:
    try:
        await node.dispatch(SYSTEM, action)
        return
    except NodeError as error:
        log.warning("%s %s", error.message, error.hint)
    except Exception:
        log.exception("A fault in %s", action.declared.name)
    await asyncio.sleep(AFTER_TROUBLE)
