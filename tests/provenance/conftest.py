from pathlib import Path

import pytest

from tests.memex.conftest import book  # noqa: F401
from tests.node.conftest import alice, bob, new_relay, relay, town  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "provenance"
PENDULUM = (EXAMPLE / "pendulum.org").read_text()


@pytest.fixture
async def lab(book):  # noqa: F811
    """A notebook with the example in `lab.org`."""
    await book.add({"lab.org": PENDULUM})
    book.file = book.folder / "lab.org"
    return book
