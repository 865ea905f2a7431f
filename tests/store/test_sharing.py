"""Grants and requests between nodes on a real relay."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from dag import blob
from identity import ucan
from node import BadInput, Denied, NotFound, Unreachable, transfers
from node.gate import default_policy_text
from node.services.contacts import Accept, Block, Remove
from node.services.gate import ApplyPolicy, ReadGateLog
from node.services.home import SetSetting
from node.services.store.sharing import MAX_INLINE, ReadAudit, Request, notices, serving, wire
from node.services.store.sharing.grant import Grant
from node.services.store.sharing.ledger import Ledger
from node.store.client import Queued
from node.store.peer import Sharing
from tests.node.people import settle
from tests.store.sharers import BOTH, LARGE, answered, at_alices, audit, denial, forbid, forge, send


async def test_a_grantee_is_told_and_reads_lists_writes_and_removes(alice, bob, granted):
    (held,) = await Sharing(bob).shared()
    assert (held.id, held.owner_name, held.prefix, held.can) == (granted.id, "alice", "/a", BOTH)
    store = at_alices(bob)
    assert await answered(store.get_record("/a/1"), alice) == {"at": "/a/1"}
    assert [e.path for e in (await answered(store.ls("/"), alice)).items] == ["/a/1", "/a/sub/2"]
    assert [e.path for e in (await answered(store.ls("/a", where=["at=/a/1"]), alice)).items] == ["/a/1"]
    assert (await answered(store.put("/a/1", b"mine"), alice)).status == "stored"
    assert (await answered(store.remove("/a/sub", recursive=True), alice)).paths == 1
    with pytest.raises(NotFound):
        await answered(store.get("/a/sub/2"), alice)
    assert [v.writer for v in (await alice.store.history("/a/1")).items] == [alice.did, bob.did]
    assert await audit(alice) == [
        ("bob", "get", "/a/1", "done"),
        *[("bob", "list", "/a", "done")] * 2,
        ("bob", "put", "/a/1", "done"),
        ("bob", "remove", "/a/sub", "done"),
        ("bob", "get", "/a/sub/2", "not_found"),
    ]
    assert not await alice.sql("SELECT * FROM decisions WHERE instr(entry, CAST('mine' AS BLOB))")


async def test_nothing_outside_the_prefix_and_no_word_of_what_exists(alice, bob, granted):
    said = [(await denial(at_alices(bob).get(p), alice)).replace(p, "") for p in ("/ab", "/ac", "/b")]
    assert len(set(said)) == 1
    await denial(at_alices(bob).put("/ab", b"x"), alice)
    await send(bob, await forge(bob, "get", path="/a/../b"))
    await send(bob, await forge(bob, "remove", path="/a/../b"))
    await send(bob, Request(b"rubbish", []))
    await alice.sync()
    assert [outcome for *_, outcome in await audit(alice)] == ["denied"] * 7
    decisions = [d for d in (await alice.call(ReadGateLog())).items if d.action == "sharing.access"]
    assert [d.rule for d in decisions] == ["no-grant"] * 7
    assert len((await alice.store.ls()).items) == 4


async def test_reading_and_writing_are_apart_and_a_grant_expires(town, alice, bob):
    await alice.store.put("/drop/1", b"same")
    await Sharing(alice).grant("bob", "/drop", ["write"])
    await Sharing(alice).grant("bob", "/news", ["read"], expires=datetime.now(UTC) + timedelta(hours=1))
    written = await answered(at_alices(bob).put("/drop/1", b"same"), alice)
    assert (written.status, written.version) == ("stored", None)
    assert "does not let its holder read" in await denial(at_alices(bob).get("/drop/1"), alice)
    await denial(at_alices(bob).put("/news/1", b"x"), alice)
    assert not (await answered(at_alices(bob).ls("/news"), alice)).items
    town.skew += 3_700
    assert "expired" in await denial(at_alices(bob).ls("/news"), alice)
    assert [grant.state for grant in await Sharing(bob).shared(ended=True)] == ["active", "expired"]


async def test_the_gate_overrules_a_grant_and_hides_what_it_bars(alice, bob, granted):
    for n in range(5):
        await alice.store.put(f"/a/sub/{n}", b"private")
    await alice.store.put("/a/z", b"last")
    await forbid(alice, '(and (carries under) (= under "/a/sub"))')
    store = at_alices(bob)
    for path in ("/a/sub/2", "/a/sub/none"):
        assert (await denial(store.get(path), alice)).endswith(f"{path}. Not that.")
    pages, after = [], None
    while not pages or after:
        pages.append(await answered(store.page("/a", [], None, after, 2), alice))
        after = pages[-1].after
    assert [entry.path for page in pages for entry in page.entries] == ["/a/1", "/a/z"]
    assert "/sub" not in repr(pages)
    assert (await answered(store.remove("/a", recursive=True), alice)).paths == 2
    assert len((await alice.store.ls("/a")).items) == 5


async def test_no_policy_can_stand_in_for_a_grant(alice, bob, granted):
    await alice.call(ApplyPolicy(default_policy_text().replace("(not covered)", "false").encode()))
    await denial(at_alices(bob).get("/b"), alice)


async def test_what_is_turned_away_at_the_door_is_audited(town, relay, alice, bob, granted):
    await forbid(alice, '(= action "sharing.request")')
    await denial(at_alices(bob).get("/a/1"), alice)
    await alice.call(Block("bob"))
    await send(bob, await forge(bob, "get", path="/a/sub/2"))
    await alice.sync()
    assert await audit(alice) == [("bob", "get", "/a/1", "denied"), ("bob", "get", "/a/sub/2", "denied")]


@pytest.mark.long
async def test_requests_wait_for_an_owner_who_is_away(alice, bob, granted):
    await alice.store.put("/a/large", LARGE)
    with pytest.raises(Unreachable, match="did not answer"):
        await at_alices(bob, timeout=0.1).get("/a/1")
    with pytest.raises(Queued):
        await at_alices(bob, queue=True).get("/a/large")
    for path, data in (("/a/note", b"hello"), ("/a/back", LARGE[::-1])):
        assert (await at_alices(bob, queue=True).put(path, data)).status == "queued"
    await alice.sync()
    assert await at_alices(bob).get_record("/a/1") == {"at": "/a/1"}
    assert await at_alices(bob, queue=True).get("/a/large") == LARGE
    assert (await at_alices(bob, queue=True).put("/a/back", LARGE[::-1])).status == "stored"
    assert [await alice.store.get(path) for path in ("/a/note", "/a/back")] == [b"hello", LARGE[::-1]]
    with pytest.raises(Queued):  # an answer serves once
        await at_alices(bob, queue=True).get("/a/1")
    assert await bob.sql("SELECT * FROM chunks") == []


async def test_a_queued_command_of_several_steps_keeps_its_answers_until_it_ends(alice, bob, granted):
    async def everything():
        store = at_alices(bob, queue=True)
        return [b"".join([p async for p in store.read(e)]) for e in (await store.ls("/a/sub")).items]

    for _ in ("the listing", "the content"):
        with pytest.raises(Queued):
            await everything()
        await alice.sync()
    assert await everything() == [b'{"at":"/a/sub/2"}']


async def test_queued_writes_to_one_path_end_with_the_last(alice, bob, granted):
    for data in (b"one", LARGE[: MAX_INLINE + 1], b"one"):
        await at_alices(bob, queue=True).put("/a/1", data)
    await settle(alice, bob)
    assert await alice.store.get("/a/1") == b"one"


@pytest.mark.long
async def test_a_replayed_write_is_not_done_twice_nor_for_someone_else(alice, bob, carol, granted):
    await alice.befriend(carol)
    content = await alice.store.get("/a/1")  # so the first time it changes nothing
    put = await forge(bob, "put", content, path="/a/1", cid=str(blob.chunk(content).cid), size=len(content))
    remove = await forge(bob, "remove", path="/a/later")
    await send(carol, put)
    for _ in range(2):
        for request in (put, remove):
            await send(bob, request)
        await alice.sync()
        assert [await alice.store.put(path, b"hers") for path in ("/a/1", "/a/later")]
    assert [len((await alice.store.history(path)).items) for path in ("/a/1", "/a/later")] == [2, 1]
    assert [(name, end) for name, *_, end in await audit(alice)] == [
        ("carol", "denied"),
        ("bob", "done"),
        ("bob", "not_found"),
    ]


async def test_a_write_obeys_schemas_and_limits_and_cannot_copy_by_naming(alice, bob, granted):
    await alice.store.set_schema("/a/sub", {"required": ["at"]})
    for data in (b"{}", LARGE):
        with pytest.raises(BadInput, match="schema"):
            await answered(at_alices(bob).put("/a/sub/3", data), alice)
    secret = await alice.store.stat("/b")
    await send(bob, await forge(bob, "put", path="/a/stolen", cid=secret.cid, size=secret.size))
    await send(bob, await forge(bob, "put", b"other", path="/a/false", cid=secret.cid, size=secret.size))
    await send(bob, await forge(bob, "put", path="/a/huge", cid=secret.cid, size=5 * 10**9))
    await settle(alice, bob)
    assert [end for *_, end in await audit(alice)] == ["refused", "refused", "receiving", "refused", "denied"]
    assert len((await alice.store.ls("/a")).items) == 2


@pytest.mark.long
@pytest.mark.parametrize("path", ["/a/../../outside", "/b"])
async def test_an_answer_that_names_other_paths_is_refused(alice, bob, granted, monkeypatch, path):
    entry = msgspec.structs.replace(await alice.store.stat("/a/1"), path=path)
    monkeypatch.setattr(serving, "_visible", lambda *asked: wire.Listed([entry], more=False))
    with pytest.raises(BadInput, match="cannot be right"):
        await answered(at_alices(bob).ls("/a"), alice)


@pytest.mark.long
async def test_a_listing_of_several_pages_and_grants_is_whole_and_in_order(alice, bob):
    names = sorted(f"/{top}/{n}" for top in ("a", "a-b", "c") for n in range(3))
    for name in names:
        await alice.store.put(name, b"x")
    for prefix in ("/a", "/a/1", "/a-b"):
        await Sharing(alice).grant("bob", prefix)
    seen, after, store = [], None, at_alices(bob)
    while not seen or after:
        page = await answered(store.page("/", [], None, after, 2), alice)
        seen, after = seen + [entry.path for entry in page.entries], page.after
    assert seen == names[:6]


@pytest.mark.long
async def test_each_block_is_judged_and_a_transfer_resumes(alice, bob, granted, monkeypatch):
    monkeypatch.setattr(transfers, "WINDOW", 1)
    await alice.store.put("/a/large", LARGE)
    entry = await answered(at_alices(bob).stat("/a/large"), alice)

    async def read(**how):
        return b"".join([piece async for piece in at_alices(bob, **how).read(entry)])

    for _ in ("the list of chunks", "the first of them"):
        with pytest.raises(Queued):
            await read(queue=True)
        await alice.sync()
        await bob.sync()
    await Sharing(alice).revoke(granted.id[8:14])
    assert "revoked" in await denial(read(), alice)
    await Sharing(alice).grant("bob", "/a")
    await bob.sync()
    assert await answered(read(), alice) == LARGE
    judged = [d.decision for d in (await alice.call(ReadGateLog())).items if d.action == "sharing.access"]
    assert judged == ["permit"] * 3 + ["deny", "permit"]


async def test_a_large_write_is_dropped_if_its_grant_ends_on_the_way(alice, bob, granted):
    with pytest.raises(Unreachable):
        await at_alices(bob, timeout=0.05).put("/a/late", LARGE[: MAX_INLINE + 1])
    await alice.sync()
    await Sharing(alice).revoke(granted.id)
    await settle(alice, bob)
    assert [end for *_, end in await audit(alice)] == ["receiving", "denied"]
    assert len((await alice.store.ls("/a")).items) == 2
    assert await alice.sql("SELECT * FROM holds WHERE CAST(holder AS TEXT) LIKE 'incoming%'") == []


async def test_a_large_write_is_dropped_if_its_request_expires_on_the_way(town, alice, bob, granted):
    await bob.call(SetSetting("outbox.expiry", "1h"))
    with pytest.raises(Unreachable):
        await at_alices(bob, timeout=0.05).put("/a/late", LARGE[: MAX_INLINE + 1])
    await alice.sync()
    await bob.sync()  # all of its content now waits for her
    town.skew += 3_700
    await alice.sync()
    assert [end for *_, end in await audit(alice)] == ["receiving", "refused"]
    assert len((await alice.store.ls("/a")).items) == 2


@pytest.mark.long
async def test_passing_on_introduces_a_stranger_whose_held_request_is_replayed(alice, bob, carol, granted):
    passed = await Sharing(bob).grant("carol", "/a/sub", owner="alice")
    await alice.lose_mail()
    with pytest.raises(Queued):
        await at_alices(carol, queue=True).get("/a/sub/2")
    await alice.sync()
    await bob.inside(lambda ctx: ctx.outbox.hurry(relayed_too=True))  # the notice is sent again
    await settle(bob, alice)
    assert await at_alices(carol).get_record("/a/sub/2") == {"at": "/a/sub/2"}
    assert await audit(alice) == [
        ("stranger", "get", "/a/sub/2", "denied"),
        ("carol", "get", "/a/sub/2", "done"),
    ]
    assert [(g.id, g.via) for g in await Sharing(alice).grants()] == [(granted.id, []), (passed.id, ["bob"])]
    assert [contact.name for contact in await alice.contacts()] == ["bob"]
    await denial(at_alices(carol).get("/a/1"), alice)
    await denial(at_alices(carol).put("/a/sub/2", b"x"), alice)

    await alice.call(Remove("bob"))
    assert "suspended" in await denial(at_alices(carol).get("/a/sub/2"), alice)
    await alice.call(Accept("bob"))
    assert await answered(at_alices(carol).get("/a/sub/2"), alice)


async def test_a_fragment_does_not_hide_a_blocked_person_in_a_chain(alice, bob, carol, granted):
    def pass_on(ctx):
        held = next(Ledger(ctx).held()).grant
        return Grant.issue(ctx.me.signer, held, carol.did + "#key", held.scope, b"n")

    await alice.befriend(carol)
    await alice.call(Block("carol"))
    hidden = await bob.inside(pass_on)
    assert await alice.inside(lambda ctx: Ledger(ctx).state(hidden)) == "suspended"


@pytest.mark.long
async def test_a_grant_that_has_not_begun_does_not_hide_one_that_has(alice, bob, carol, granted):
    def for_tomorrow(ctx):
        said = next(Ledger(ctx).given()).grant.chain[0].payload
        later = Grant([ucan.sign(msgspec.structs.replace(said, nbf=int(ctx.now) + 86_400), ctx.me.signer)])
        Ledger(ctx).keep(later)
        notices.tell(ctx, [later])

    await Sharing(alice).grant("bob", "/a", BOTH, expires=datetime.now(UTC) + timedelta(hours=1))
    await alice.inside(for_tomorrow)
    await Sharing(alice).revoke(granted.id)
    await settle(alice, bob)
    assert await answered(at_alices(bob).get("/a/1"), alice)
    await Sharing(bob).grant("carol", "/a", owner="alice")
    await settle(alice, carol)
    assert await answered(at_alices(carol).get("/a/1"), alice)


async def test_only_what_is_held_can_be_passed_on(alice, bob, carol):
    soon = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)
    held = await Sharing(alice).grant("bob", "/a", expires=soon)
    for prefix, can, expires in (
        ("/ab", "read", None),
        ("/a", BOTH, None),
        ("/a", "read", soon + timedelta(1)),
    ):
        with pytest.raises(Denied):
            await Sharing(bob).grant("carol", prefix, can, expires=expires, owner="alice")
    with pytest.raises(BadInput):
        await Sharing(bob).grant("alice", "/a", owner="alice")
    with pytest.raises(Denied):
        await Sharing(bob).revoke(held.id)
    assert (await Sharing(bob).grant("carol", "/a/x", owner="alice")).expires == soon


@pytest.mark.long
@pytest.mark.parametrize(("revoker", "link"), [(0, 2), (1, 1)])
async def test_a_revocation_ends_all_below_and_each_is_told(
    town, relay, alice, bob, carol, granted, revoker, link
):
    dan = await town.person("dan", relay)
    await carol.befriend(dan)
    people, grants = (
        [alice, bob, carol, dan],
        [granted, await Sharing(bob).grant("carol", "/a", owner="alice")],
    )
    grants.append(await Sharing(carol).grant("dan", "/a/1", owner="alice"))
    await alice.sync()
    assert await answered(at_alices(dan).get("/a/1"), alice)
    await people[revoker].sync()
    assert (await Sharing(people[revoker]).revoke(grants[link].id)).passed_on == 2 - link
    await settle(*people)
    states = [(await Sharing(person).shared(ended=True))[0].state for person in people[1:]]
    assert states == ["active"] * link + ["revoked"] * (3 - link)
    assert "revoked" in await denial(at_alices(dan).get("/a/1"), alice)
    assert not [row for person in people for row in await person.sql("SELECT * FROM letters")]
    town.skew += 31 * 86_400
    await alice.sync()
    assert await alice.inside(lambda ctx: ctx.directory.roles(ctx.directory.require("dan"))) == frozenset()


async def test_the_audit_of_one_prefix(alice, bob, granted):
    for path in ("/a/1", "/a/sub/2"):
        await answered(at_alices(bob).get(path), alice)
    for prefix, read in {"/a": ["/a/1", "/a/sub/2"], "/a/sub": ["/a/sub/2"], "/a/s": []}.items():
        assert [visit.path for visit in (await alice.call(ReadAudit(prefix=prefix))).items] == read
