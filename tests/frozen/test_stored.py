"""What version 1 stored opens in every later release. The files here are never made again; their keys guard nothing."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

from governance import export
from node import Client
from node.proof.verify import verify
from node.services import market, voting
from node.services.gate import CheckGateLog
from node.services.gate.rules import ListRules
from node.services.messaging import File, ListGroups
from node.store.peer import Sharing

HERE = Path(__file__).parent


def test_a_proof():
    verdict = verify((HERE / "proof-1.json").read_bytes(), require=["receipt"])
    assert (verdict.valid, verdict.content, verdict.files[0].name) == (True, "kept", "a.txt")
    assert verdict.notarized


async def test_a_home(tmp_path):
    shutil.copytree(HERE / "home-1", tmp_path, dirs_exist_ok=True)
    with contextlib.closing(sqlite3.connect(tmp_path / "node.db")) as db:
        db.executescript((HERE / "home-1" / "node.sql").read_text())
    async with Client.open(tmp_path) as alice:
        kept, waiting = await alice.log("bob")
        assert (kept.text, kept.status, waiting.status) == ("kept", "delivered", "relayed")
        assert await alice.files(kept.id) == [File("a.txt", b"and this")]
        assert await alice.prove(kept.id, reveal_content=True) == (HERE / "proof-1.json").read_bytes()
        assert [(message.name, message.text) for message in await alice.log("club")] == [("bob", "for all")]
        assert [len(group.members) for group in (await alice.call(ListGroups())).items] == [2]
        assert await alice.store.get_record("/notes/1") == {"draft": False}
        assert len((await alice.store.history("/notes/1")).items) == 2
        assert await alice.store.get("/files/large") == bytes(range(256)) * 280
        assert [grant.prefix for grant in await Sharing(alice).grants()] == ["/notes"]
        (proposal,) = (await alice.call(voting.ListProposals())).items
        assert (await alice.call(voting.GetResult(proposal.id))).totals["yes"] == 2
        assert export.check(await alice.call(voting.ExportResult(proposal.id)))
        assert [(each.balance, each.limit) for each in await alice.call(market.ListAccounts())] == [
            (1, 1_000)
        ]
        assert "agent:coder may run git" in str(await alice.call(ListRules()))
        assert (await alice.invite()).url
        assert (await alice.status()).outbox == 1
        assert (await alice.call(CheckGateLog())).valid
