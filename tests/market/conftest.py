import pytest

from tests.market.traders import Market
from tests.node.conftest import alice, new_relay, relay, town  # noqa: F401


@pytest.fixture
async def market(town, relay, alice):  # noqa: F811
    """Alice, to whom bob offers one slot at 1, and carol one at 2."""
    market = Market(town, relay, alice)
    await market.provider("bob")
    await market.provider("carol", price=2)
    return market
