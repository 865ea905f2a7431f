from tests.node.conftest import server  # noqa: F401
