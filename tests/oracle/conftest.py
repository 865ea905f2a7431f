import pytest

from node.services.home import SetSetting
from tests.node.conftest import alice, bob, new_relay, relay, town  # noqa: F401
from tests.oracle import models


@pytest.fixture
async def model():
    async with models.serving() as server:
        yield server


@pytest.fixture
async def owner(town, model):  # noqa: F811
    """Someone with a model and no relay, so that only the setting vouches for loopback."""
    person = await town.person("owner")
    await person.call(SetSetting("llm.url", model.url))
    return person
