import pytest

from node.services.home import SetSetting
from tests.node.conftest import alice, bob, new_relay, relay, server, town  # noqa: F401
from tests.oracle import models


@pytest.fixture
async def model(alice):  # noqa: F811
    """Alice's. Until told otherwise, it permits everything and drafts nothing."""
    async with models.serving() as served:
        await alice.call(SetSetting("llm.url", served.url))
        yield served
