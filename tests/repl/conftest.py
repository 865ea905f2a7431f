import pytest

from node.catalogue import Catalogue
from node.client import Client
from node.services.gate.rules import AddRule
from tests.node.commands import User
from tests.node.conftest import alice, bob, new_relay, relay, town  # noqa: F401
from tests.oracle.conftest import model  # noqa: F401

CATALOGUE = Catalogue.of()


def permit(effects='"read"'):
    return f'(permit helper "It may." :when (and (= principal "agent:helper") (one-of effect {effects})))'


async def helper_of(person, effects='"read"'):
    """A client that acts as an agent of theirs."""
    await person.call(AddRule(permit(effects)))
    return Client._of(person.node, "helper")


@pytest.fixture
async def ann(town):  # noqa: F811
    return await town.person("ann")


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return User(tmp_path_factory.mktemp("repl") / "ann").init("ann")
