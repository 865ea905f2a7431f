import pytest

from tests.memex.notebooks import Notebook
from tests.node.conftest import town  # noqa: F401


@pytest.fixture
async def book(town):  # noqa: F811
    """An empty folder of notes, not yet added, and its owner."""
    return Notebook(await town.person("ada"), town.folder.resolve() / "org")
