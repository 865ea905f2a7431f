from tests.node.conftest import alice, bob, new_relay, relay, server, town  # noqa: F401
