"""Where and when a frozen release lives: a relay under a name that leads nowhere, and a clock that can be set."""

import contextlib
import os
import time
from unittest import mock

from node.runtime import World
from relay.server import Settings, running
from relay.transport import Network
from tests.node.people import Town
from tests.relay.running import free_port

URL = "https://relay.test"


class Clock:
    """The process's own, set to any moment. It runs on from there."""

    def __init__(self, moment):
        self._real = time.time
        self.ahead = moment - self._real()

    def __call__(self):
        return self._real() + self.ahead


class Detour:
    """A transport that takes `URL` to the relay which this process runs, and reaches nothing else."""

    def __init__(self, port):
        self._origin = f"http://127.0.0.1:{port}"
        self._network = Network(self._admit)

    async def _admit(self, url, address):
        assert url.startswith(self._origin)

    def request(self, method, url, *arguments, **options):
        assert url.startswith(URL)
        return self._network.request(method, url.replace(URL, self._origin), *arguments, **options)


@contextlib.asynccontextmanager
async def town_at(folder, moment, db=None):
    """A `Town` with its `relay`, which is on PostgreSQL if there is a `db`, and its `clock`."""
    async with contextlib.AsyncExitStack() as stack:
        town, port = Town(folder, stack), free_port()
        town.clock = stack.enter_context(mock.patch("time.time", Clock(moment)))
        town.world = town.world._replace(transport=lambda admit: Detour(port))
        stack.enter_context(
            mock.patch.object(World.__new__, "__defaults__", town.world)
        )  # `recover` makes its own
        stack.enter_context(mock.patch.dict(os.environ, HOME="/home/frozen"))  # rules spell out `~`
        place = {"db": db} if db else {"data": folder / "relay"}
        settings = Settings(**place, url=URL, listen=("127.0.0.1", port), rate=0)
        town.relay = await stack.enter_async_context(running(settings))
        yield town
