"""Filing what a peer wrote, and sharing a subtree with one."""

import pytest

from node import BadInput, Denied, NotFound, org
from node.context import Principal
from node.gate import default_policy_text
from node.services.gate import ApplyPolicy
from node.services.memex import AddRoot, Search
from node.services.memex.filing import FileAway, Share
from node.services.memex.filing.inward import MAX_TEXT
from node.store.peer import Sharing
from tests.node.commands import User
from tests.org.samples import TRICKS
from tests.store.sharers import answered, at_alices

BOAT = """#+TODO: NEXT | DONE
* Plans
** Boat
:PROPERTIES:
:ID: boat
:END:
Paint the hull.
*** Doubts :journal:
:PROPERTIES:
:ID: doubts
:END:
**** Heron
*** NEXT Oars
*** Price :noexport:
*** COMMENT Draft
*** Debts :money:
** Garden
"""
AGENT = Principal.agent("clerk")


@pytest.fixture
async def notes(alice, tmp_path):
    (folder := tmp_path / "org").mkdir()
    (folder / "boat.org").write_text(BOAT, newline="\r\n")
    await alice.call(AddRoot(str(folder), ("diary.org",), ("journal",)))
    return folder


async def permit(owner, *tests):
    rules = [f'(permit p{n} "Yes." :when (and (is agent) {test}))' for n, test in enumerate(tests)]
    rules.append('(forbid money "No." :when (and (= action "memex.note") (has-word tags "money")))')
    block = "\n".join(["", "#+begin_src lisp", *rules, "#+end_src", ""])
    await owner.call(ApplyPolicy((default_policy_text() + block).encode()))


async def test_a_peers_message_makes_one_plain_entry_once(alice, bob, notes):
    sent = await bob.send("alice", "marmalade\n" + "\n".join(TRICKS))
    await alice.sync()
    filed = await alice.call(FileAway(sent.id[8:18]))
    document = org.read(notes / "inbox.org")
    (entry,) = document.headings
    assert (entry.line, entry.id, entry.tags, entry.todo) == (filed.line, filed.id, ("filed",), None)
    assert list(entry.properties) == ["ID", "CID", "FROM", "FROM_NAME", "SENT"]
    assert (entry.properties["CID"], entry.properties["FROM"]) == (sent.id, (await bob.id()).did)
    assert (document.keywords, entry.links, entry.tables) == ({}, [], [])
    assert [hit.id for hit in await alice.call(Search("marmalade tags:filed"))] == [filed.id]

    again = await alice.call(FileAway(sent.id))
    assert (again.status, again.id, (notes / "inbox.org").read_bytes()) == (
        "already",
        filed.id,
        document.data,
    )


@pytest.mark.long
async def test_records_are_filed_under_a_heading_as_far_as_they_are_text(alice, notes):
    contents = {"/a": b'{"k": "* v"}', "/b": b"\xff\xd8", "/c": b"x" + "é".encode() * MAX_TEXT}
    for path, content in contents.items():
        written = await alice.store.put(path, content)
        filed = await alice.call(FileAway(path, under="boat"))
        document = org.read(notes / "boat.org")
        entry = document.by_id(filed.id)
        assert (entry.above.id, entry.line, entry.properties["CID"]) == ("boat", filed.line, written.cid)
        assert filed.whole == (path == "/a") == (org.unquote(entry.body).encode() == content + b"\n")
    assert document.data.count(b"\n") == document.data.count(b"\r\n")
    for wrong in "../out.org", str(alice.node.home.policy), "a.txt", "a\0.org":
        with pytest.raises(BadInput, match="Nothing can be filed"):
            await alice.call(FileAway("/a", to=wrong))


async def test_an_agent_files_only_what_it_may_read_where_it_may_write(alice, notes):
    await alice.store.put("/a", b"text")
    steps = [
        '(= action "memex.file")',
        '(one-of action "store.stat" "store.read")',
        '(= action "file.write")',
    ]
    for count in (1, 2):
        await permit(alice, *steps[:count])
        with pytest.raises(Denied):
            await alice.node.dispatch(AGENT, FileAway("/a"))
    assert not (notes / "inbox.org").exists()
    await permit(alice, *steps)
    assert (await alice.node.dispatch(AGENT, FileAway("/a"))).status == "filed"
    with pytest.raises(BadInput):
        await alice.node.dispatch(AGENT, FileAway("/a", to="diary.org"))
    for to in None, "boat.org":
        with pytest.raises(NotFound):
            await alice.node.dispatch(AGENT, FileAway("/a", to=to, under="doubts"))


@pytest.mark.long
async def test_a_contact_reads_a_subtree_without_what_is_private(alice, bob, notes):
    shared = await alice.call(Share("boat", "bob"))
    await bob.sync()
    assert (shared.headings, shared.left_out) == (3, 4)
    assert await answered(at_alices(bob).get(shared.path), alice) == (
        b"#+TODO: NEXT | DONE\n* Boat\n:PROPERTIES:\n:ID: boat\n:END:\n"
        b"Paint the hull.\n** NEXT Oars\n** Debts :money:\n"
    )
    (notes / "boat.org").write_text(BOAT.replace("hull", "keel"))
    again = await alice.call(Share("boat", "bob"))
    assert (again.path, again.grant, len(await Sharing(alice).grants())) == (shared.path, shared.grant, 1)
    assert b"keel" in await alice.store.get(shared.path)


@pytest.mark.long
async def test_what_is_hidden_cannot_be_shared(alice, bob, notes):
    with pytest.raises(NotFound):
        await alice.call(Share("doubts"))
    with pytest.raises(BadInput, match="in an excluded note"):
        await alice.call(Share(f"{notes}/boat.org:12"))
    await alice.store.put("/health/scan", b"mine")
    for folder in "/", "/health":
        with pytest.raises(BadInput):
            await alice.call(Share("boat", "bob", folder))
    assert await Sharing(alice).grants() == []

    await permit(alice, '(one-of action "memex.share" "store.put")')
    shared = await alice.node.dispatch(AGENT, Share(f"{notes}/boat.org"))
    titles = [entry.title for entry in org.scan(await alice.store.get(shared.path)).headings]
    assert (titles, shared.left_out) == (["Plans", "Boat", "Oars", "Garden"], None)
    with pytest.raises(Denied):
        await alice.node.dispatch(AGENT, Share("boat", "bob"))


def test_outline_needs_no_home(tmp_path):
    user = User(tmp_path / "none")
    assert user.json("memex", "outline", "-", stdin=b"\n** TODO A :b:\n") == [
        {"line": 2, "level": 2, "todo": "TODO", "title": "A", "tags": ["b"], "id": None}
    ]
    assert not user.home.exists()


@pytest.mark.long
def test_the_commands(tmp_path):
    (folder := tmp_path / "org").mkdir()
    (folder / "boat.org").write_text(BOAT + "* \x1b[2J <2027-02-30>\n")
    user = User(tmp_path / "home").init("Ann")
    shown = user.run("memex", "outline", folder / "boat.org")
    assert "boat.org:18: warning" in shown
    assert "\x1b" not in shown
    assert "No such file" in user.error(2, "memex", "outline", folder / "none.org")["message"]
    user.run("memex", "add", folder, "--exclude-tag", "journal")
    assert "leaving out 4" in user.run("memex", "share", "boat.org:3", "--at", "/boat.org", cwd=folder)
    assert "inbox.org:1" in user.run("memex", "file", "/boat.org", "--tag", "boat")
    assert [entry.tags for entry in org.read(folder / "inbox.org").headings] == [("filed", "boat")]
