from tests.node.conftest import alice, bob, new_relay, relay, town  # noqa: F401
