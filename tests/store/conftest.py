from tests.node.conftest import alice, bob, new_relay, relay, server, town, users  # noqa: F401
from tests.store.sharers import carol, granted  # noqa: F401
