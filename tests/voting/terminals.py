"""The command line inside the test's own process, on a real relay, with a calendar that the test can turn."""

import asyncio
import contextlib
import io
import sys
import threading
import time
from unittest import mock

from node import cli
from node.runtime import World
from relay.server import Settings, running
from tests.node.commands import User


class Terminal(User):
    """Nothing of theirs runs between two commands."""

    def _finish(self, arguments, stdin, status, options):
        streams = {
            name: io.TextIOWrapper(io.BytesIO(data), "utf-8", write_through=True)
            for name, data in {"stdin": stdin, "stdout": b"", "stderr": b""}.items()
        }
        argv = ["passepartout", "--home", str(self.home), *map(str, arguments)]
        with mock.patch.multiple(sys, argv=argv, **streams), mock.patch("logging.basicConfig"):
            try:
                cli.main()
            except SystemExit as end:
                code = end.code
        out, err = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
        assert code == status, f"{arguments}: {out}{err}"
        return out, err


class Village:
    def __init__(self, folder):
        self.folder, self.skew, self.relay = folder, 0, None
        self._real = time.time

    def now(self):
        return self._real() + self.skew

    def newcomer(self, name):
        """Someone with no home yet."""
        return Terminal(self.folder / name)

    def founder(self, name):
        return self.newcomer(name).init(name, self.relay)

    def seat(self, founder, community, *names):
        """Members who know the founder alone."""
        people = [self.newcomer(name) for name in names]
        for person, seat in zip(
            people, founder.json("gov", "invite", community, *names)["seats"], strict=True
        ):
            person.run("join", seat["url"], "--name", seat["name"])
            person.did = person.json("id")["did"]
        founder.run("sync")
        return people


@contextlib.contextmanager
def village(folder):
    here = Village(folder)
    with (
        mock.patch("time.time", here.now),
        mock.patch.object(World, "clock", staticmethod(here.now)),
        _relay(folder / "relay") as here.relay,
    ):
        yield here


@contextlib.contextmanager
def _relay(data):
    loop, stack = asyncio.new_event_loop(), contextlib.AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        starting = stack.enter_async_context(running(Settings(data=data, rate=0)))
        yield asyncio.run_coroutine_threadsafe(starting, loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
