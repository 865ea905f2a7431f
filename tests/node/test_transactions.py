"""What becomes of a commit whose caller has gone, or that is made beside the node."""

import asyncio
import threading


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
