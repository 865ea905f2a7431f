"""What becomes of a commit whose caller has gone, that is made beside the node, or that SQLite cannot make."""

import asyncio
import functools
import sqlite3
import threading

import pytest

from node import hook
from node.errors import BadInput


async def test_a_change_is_announced_though_its_caller_has_gone(alice):
    node, go = alice.node, threading.Event()

    def work(transaction):
        go.wait()
        transaction.db.execute("CREATE TABLE tried (x)")
        transaction.db.execute("INSERT INTO tried VALUES (1)")

    changed, caller = node.next_change(), asyncio.create_task(node.transaction(work))
    await asyncio.sleep(0)
    caller.cancel()
    go.set()
    await asyncio.wait([changed], timeout=5)
    assert (caller.cancelled(), changed.done()) == (True, True)


async def test_the_hook_commits_as_durably_as_the_node(alice, monkeypatch):
    settings = []

    class Watched(sqlite3.Connection):
        def close(self):
            settings.extend(
                self.execute(f"PRAGMA {name}").fetchone() for name in ("synchronous", "fullfsync")
            )
            super().close()

    monkeypatch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, factory=Watched))
    assert hook.by_the_rules(alice.node.home, "agent:coder", "/nowhere", [], "it is unclear")
    assert settings == [(2,), (1,)]


@pytest.mark.parametrize("number", [2**63, -(2**63) - 1])
@pytest.mark.parametrize("name", ["post.flush", "post.replay", "transfer.nudge"])
async def test_a_number_that_sqlite_cannot_hold_is_bad_input(alice, name, number):
    with pytest.raises(BadInput, match="a number is too large"):
        await alice.node.answer(name, {"party": number}, None)
