import types

import pytest

from relay import mediation
from tests.node.conftest import new_relay, server, town, users  # noqa: F401


@pytest.fixture
async def relay(town, new_relay, monkeypatch):  # noqa: F811
    """It stamps mail by the town's clock."""
    monkeypatch.setattr(mediation, "time", types.SimpleNamespace(time=town.world.clock))
    return await new_relay("relay")
