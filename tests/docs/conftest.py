from tests.node.conftest import server, town  # noqa: F401
