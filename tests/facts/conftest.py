from tests.memex.conftest import book  # noqa: F401
from tests.node.conftest import town  # noqa: F401
from tests.oracle.conftest import model  # noqa: F401
