"""`serve`: one process that keeps a home online and takes its owner's commands."""

import contextlib
from collections.abc import AsyncIterator

from dag import bases
from node import buffers, control, linking
from node.context import OWNER
from node.errors import HomeTrouble
from node.home import Home
from node.online import online
from node.runtime import Node
from node.services.home import Identify, Identity


@contextlib.asynccontextmanager
async def serving(home: Home) -> AsyncIterator[Identity]:
    async with served(home) as node:
        yield await node.dispatch(OWNER, Identify())


@contextlib.asynccontextmanager
async def served(home: Home) -> AsyncIterator[Node]:
    await linking.require(home)
    buffers.reuse_buffers()
    bases.settle_in()
    with home.try_lock("serve") as alone:
        if not alone:
            hint = "Commands already go to it. Stop it before you start another."
            raise HomeTrouble(f"Another `serve` is running for {home.folder}.", hint, code="already_serving")
        async with Node.open(home) as node, online(node), control.listening(home, node.answer):
            yield node
