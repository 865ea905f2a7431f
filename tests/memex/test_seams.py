"""What is hidden from an agent does not reach it through another service, even if it may read everything else."""

import pytest

from node import Denied
from node.catalogue import Catalogue
from node.client import Client
from node.errors import NodeError
from node.services.gate import ReadGateLog
from node.services.gate.rules import AddEveryday
from node.services.memex.facts import ApproveFacts
from node.services.memex.filing import FileAway
from node.services.memex.memory import Remember
from node.services.oracle import ListPending
from node.services.store import Put

READS = '(permit reads "It may read." :when (and (= principal "agent:reader") (= effect "read")))'
FILES = '(permit files "It may file." :when (and (= principal "agent:clerk") (matches action "memex.file" "store.*")))'
SECRET = "cardamom"


async def test_no_listing_gives_away_a_hidden_note(book):
    owner, journal = book.owner, book.folder / "journal"
    await book.add({f"journal/{SECRET}.org": f"* {SECRET}\n:PROPERTIES:\n:SEES: {SECRET}\n:END:\n"})
    await book.rule(READS, FILES)
    await owner.call(AddEveryday("forbid", "agent:reader", [("read", (str(journal),))]))
    await owner.call(ApproveFacts("sees", digest=(await owner.call(ApproveFacts("sees"))).digest))
    await owner.call(Remember(f"I like {SECRET}", to=str(journal / "memory.org")))
    await owner.call(Put("/a.txt", b"text"))
    reader, clerk = (Client._of(owner.node, name).call for name in ("reader", "clerk"))
    for left_open in Remember(f"She likes {SECRET}"), FileAway("/a.txt", str(journal / f"{SECRET}.org")):
        with pytest.raises(Denied):
            await clerk(left_open)
    for listing in ReadGateLog(), ListPending():
        assert SECRET in repr(await owner.call(listing))

    told = {}
    for name, entry in Catalogue.of(owner.node.registry).items():
        if entry.effect == "read" and not any(entry.parameters.values()):
            try:
                told[name] = repr(await reader(entry.action({})))
            except NodeError as error:
                told[name] = f"{error.message} {error.hint}"
    assert "agent:reader" in told["gate.log"]
    assert [name for name, text in told.items() if SECRET in text] == []
