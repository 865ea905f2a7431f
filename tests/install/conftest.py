from tests.node.conftest import alice, bob, new_relay, relay, server, town, users  # noqa: F401
