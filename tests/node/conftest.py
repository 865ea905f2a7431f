import contextlib

import pytest

from relay.server import Settings, running
from tests.node.commands import User
from tests.node.people import Town
from tests.relay.running import RelayProcess

# In this process: `town`, `new_relay`, `relay`, `alice` and `bob`.


@pytest.fixture
async def town(tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        yield Town(tmp_path, stack)


@pytest.fixture
def new_relay(town):
    def start(name, **settings):
        return town.stack.enter_async_context(running(Settings(data=town.folder / name, rate=0, **settings)))

    return start


@pytest.fixture
async def relay(new_relay):
    return await new_relay("relay")


@pytest.fixture
async def alice(town, relay):
    return await town.person("alice", relay)


@pytest.fixture
async def bob(town, relay, alice):
    """Alice's contact."""
    bob = await town.person("bob", relay)
    await alice.befriend(bob)
    return bob


# As processes: `server` and `users`.


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with RelayProcess(tmp_path_factory.mktemp("relay"), "--rate", "0") as server:
        yield server


@pytest.fixture(scope="module")
def users(server, tmp_path_factory):
    """Two contacts, shared by a module's tests."""
    folder = tmp_path_factory.mktemp("users")
    alice, bob = (User(folder / name).init(name, server) for name in ("alice", "bob"))
    alice.befriend(bob)
    return alice, bob
