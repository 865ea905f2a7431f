from contextlib import ExitStack

import pytest

from tests.interop.peers import Agent, Library, NotInstalled


def start(kind, *arguments):
    try:
        return kind(*arguments)
    except NotInstalled as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def didcomm_python():
    with start(Library, "driver.py") as library:
        yield library


@pytest.fixture(scope="session")
def didcomm_node():
    with start(Library, "driver.js") as library:
        yield library


@pytest.fixture
def stock_agent():
    """`stock_agent(url)` starts an agent that the relay at `url` mediates for."""
    with ExitStack() as agents:

        def mediated(url, version="3.0"):
            agent = agents.enter_context(start(Agent))
            agent.mediate(url, version)
            return agent

        yield mediated
