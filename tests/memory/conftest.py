import pytest

from node.client import Client
from node.services.home import SetSetting
from node.services.memex import AddRoot
from tests.node.conftest import alice, bob, new_relay, relay, town  # noqa: F401
from tests.oracle.conftest import model  # noqa: F401

GARDEN = """\
* Tomatoes
Water the tomatoes at dawn.
** Pests
Aphids dislike marigolds.
* Shed
The shed key is under the blue pot.
"""
JOURNAL = "* Tuesday\nI told nobody that the tomatoes were really zanzibar plums.\n"


@pytest.fixture
def notes(tmp_path):
    folder = tmp_path / "org"
    (folder / "journal").mkdir(parents=True)
    (folder / "garden.org").write_text(GARDEN)
    (folder / "journal" / "today.org").write_text(JOURNAL)
    return folder


@pytest.fixture
async def ann(town, notes):  # noqa: F811
    """Her agents may use her notes and their memories, but not her journal, nor what she tags private."""
    person = await town.person("ann")
    await furnish(person, notes)
    return person


async def furnish(person, notes):
    await person.call(AddRoot(str(notes)))
    await rule(
        person,
        f"""(permit notes "They may." :when (and (is agent) (matches action "memex.*" "memory.*" "agent.*")))
        (forbid journal "No." :when (and (is agent) (carries file) (under file "{notes}/journal")))
        (forbid private "No." :when (and (is agent) (carries tags) (has-word tags "private")))""",
    )


async def rule(person, forms):
    more = f"\n#+begin_src lisp\n{forms}\n#+end_src\n".encode()
    await person.inside(lambda ctx: ctx.decisions.adopt(ctx.decisions.text() + more, ctx.now))


async def give_model(person, server):
    await person.call(SetSetting("llm.url", server.url))


def agent(person, name="assistant"):
    return Client._of(person.node, name).call
