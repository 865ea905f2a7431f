from tests.node.conftest import alice, bob, new_relay, relay, server, town, users

__all__ = ["alice", "bob", "new_relay", "relay", "server", "town", "users"]
