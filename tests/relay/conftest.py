"""A test that asks for `start`, `relay`, `bob` or `place` runs once on each back end."""

import contextlib
import itertools

import pytest

from relay.server import Settings, running
from tests.relay.people import Person
from tests.relay.postgres import Cluster, find_binaries


@pytest.fixture(scope="session")
def cluster():
    pytest.importorskip("asyncpg")
    if not find_binaries():
        pytest.skip("PostgreSQL is not installed")
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgres"])
def new_place(request, tmp_path):
    """Makes the settings for an empty folder or database."""
    if request.param == "postgres":
        cluster = request.getfixturevalue("cluster")
        return lambda: {"db": cluster.new_database()}
    numbers = itertools.count()
    return lambda: {"data": tmp_path / f"relay{next(numbers)}"}


@pytest.fixture
def place(new_place):
    return new_place()


@pytest.fixture
async def start_with(caplog):
    """Starts relays in this process, and fails the test if any met a bug."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(running(Settings(**settings)))
    assert not [record.fields for record in caplog.get_records("call") if record.msg == "fault"]


@pytest.fixture
def start(start_with, new_place):
    """Each call starts another relay."""
    return lambda **settings: start_with(**new_place() | settings)


@pytest.fixture
async def relay(start):
    return await start()


@pytest.fixture
async def bob(relay):
    return await Person(relay).join()
