"""Groups: members who are not each other's contacts, one order for all, removal, and members who lie."""

import pytest

from dag import codec, signed, sync
from dag.cid import CID
from dag.event import Event
from node import BadInput, Denied, Unreachable
from node.proof.verify import verify
from node.services.contacts import Accept, Block
from node.services.messaging import (
    AddMembers,
    CreateGroup,
    LeaveGroup,
    ListGroups,
    RemoveMembers,
    SyncPage,
    SyncRequest,
    SyncWith,
    pages,
)
from node.services.messaging.group import ADD, REMOVE, Group
from node.units import DAY, HOUR
from tests.node.people import settle


@pytest.fixture
async def carol(town, new_relay, alice):
    """Alice's contact, on another relay, and unknown to Bob."""
    carol = await town.person("carol", await new_relay("far"))
    await alice.befriend(carol)
    return carol


@pytest.fixture
async def club(alice, bob, carol):
    await alice.call(CreateGroup("club", ["bob", "carol"]))
    await settle(alice, bob, carol)
    return alice, bob, carol


async def members(person):
    (group,) = (await person.call(ListGroups())).items
    return [member.name for member in group.members]


async def events(person):
    return {CID(cid) for (cid,) in await person.sql("SELECT cid FROM events")}


async def later(town, seconds, *people):
    town.skew += seconds
    return await settle(*people)


async def forge(person, kind, body, **place):
    """Sign any event, citing the signer's seat, and keep no record of it. `place` overrides its parents."""

    def sign(ctx):
        group = Group(ctx, ctx.directory.require("club"))
        seat = ctx.db.execute("SELECT seat FROM seating WHERE member = ?", (person.did,)).fetchone()
        cited = {"seat": CID(seat[0])} if seat else {}
        honest = ctx.dag.compose(group.topic(), ctx.me.signer, person.did, kind, cited | body, 0).body
        fields = {name: getattr(honest, name) for name in Event.__struct_fields__}
        return signed.sign(Event(**fields | place), ctx.me.signer)

    return await person.inside(sign)


async def push(person, to, *forged, cards=()):
    def post(ctx):
        page = sync.Page([event.block for event in forged], [], [], None)
        bundle = codec.encode(pages.Bundle(page, [], list(cards), [None] * len(forged)))
        for name in to:
            ctx.post(ctx.directory.require(name), SyncPage(bundle, ctx.directory.require("club").did, True))

    await person.inside(post)


async def test_members_who_are_not_contacts_talk_and_all_see_one_order(club):
    alice, bob, carol = club
    for turn in range(3):
        for person in club:
            await person.send("club", f"{turn} {person.folder.name}")
        await club[turn].sync()
    await settle(*club)
    order = await alice.history("club")
    assert (len(order), order) == (9, await bob.history("club")) == (9, await carol.history("club"))
    assert {message.status for message in await bob.log("club")} == {"received", "delivered"}
    assert [contact.name for contact in await bob.contacts()] == ["alice"]
    assert await members(bob) == ["alice", "bob", "carol"]
    with pytest.raises(BadInput, match="not one of your contacts"):
        await bob.send("carol", "in private")
    assert [await person.rejections() for person in club] == [[], [], []]


async def test_a_group_message_is_proved_with_each_receipt(club):
    alice, bob, carol = club
    sent = await bob.send("club", "minutes")
    await alice.sync()
    verdict = verify(await bob.prove(sent.id))
    assert (verdict.to, verdict.received) == (sorted([alice.did, carol.did]), False)
    await carol.sync()
    assert verify(await bob.prove(sent.id)).received


async def test_a_gap_is_filled_by_another_member_while_its_author_is_away(club):
    alice, bob, carol = club
    await alice.send("club", "lost on the way to Carol")
    await carol.lose_mail()
    await bob.sync()
    await bob.send("club", "an answer")
    await settle(bob, carol)
    assert await carol.texts() == ["lost on the way to Carol", "an answer"]


@pytest.mark.long
async def test_an_audit_finds_a_gap_that_no_later_message_shows(town, club):
    alice, bob, carol = club
    town.skew = HOUR + 1
    await settle(*club)
    await alice.send("club", "the last word")
    await carol.lose_mail()
    await settle(bob, carol)
    assert await carol.texts() == []
    town.skew += HOUR + 1
    await settle(bob, carol)
    assert await carol.texts() == ["the last word"]
    town.skew += HOUR + 1
    await settle(*club)
    town.skew += HOUR + 1
    assert await settle(*club) == 0  # a quiet group goes quiet


@pytest.mark.long
async def test_equal_replicas_find_out_in_one_round_trip_and_a_mute_peer_times_out(alice, bob):
    await alice.send("bob", "hello")
    await settle(alice, bob)
    with pytest.raises(Unreachable, match="No answer"):
        await alice.call(SyncWith("bob", timeout=0.2))
    answered, heard = await bob.sync(), await alice.sync()
    assert (answered.received, answered.sent, heard.received, heard.sent) == (1, 1, 1, 0)
    await bob.send("alice", "lost")
    await alice.lose_mail()
    async with bob._online():
        assert await alice.call(SyncWith("bob")) == 1


async def test_a_newcomer_reads_only_what_is_written_after(town, relay, club, monkeypatch):
    alice, bob, _ = club
    monkeypatch.setattr(sync, "PAGE_EVENTS", 2)
    for n in range(5):
        await bob.send("club", f"before {n}")
    dave = await town.person("dave", relay)
    await alice.befriend(dave)
    await alice.call(AddMembers("club", ["dave"]))
    await bob.sync()
    await bob.send("club", "welcome")  # it reaches Dave long before he has caught up
    await settle(dave, *club)
    assert (await dave.history("club"), await members(dave)) == (
        ["welcome"],
        ["alice", "bob", "carol", "dave"],
    )
    assert await dave.sql("SELECT * FROM held") == []
    assert [contact.name for contact in await dave.contacts()] == ["alice"]


async def test_a_removed_member_gets_nothing_new_even_by_asking(club):
    alice, bob, carol = club
    await carol.send("club", "in time")
    await settle(*club)
    await alice.call(RemoveMembers("club", ["carol"]))
    await carol.lose_mail()  # so she believes that she is still in
    await bob.sync()
    await bob.send("club", "behind her back")
    await settle(alice, bob)
    assert await carol.lose_mail() == 0

    def ask_everyone(ctx):
        group = Group(ctx, ctx.directory.require("club"))
        for peer in group.recipients():
            ctx.post(peer, SyncRequest(codec.encode(sync.Request([], [], None)), group.group))

    before = await carol.sql("SELECT count(*) + 1 FROM events")
    await carol.inside(ask_everyone)
    await settle(*club)
    assert await carol.sql("SELECT count(*) FROM events") == before  # her removal, and no more
    assert (await carol.history("club"), await members(carol)) == (["in time"], ["alice", "bob"])
    with pytest.raises(Denied, match="not in club"):
        await carol.send("club", "hello?")


@pytest.mark.long
async def test_a_message_that_crosses_a_removal_is_void_for_everyone(club):
    alice, bob, carol = club
    await alice.call(RemoveMembers("club", ["carol"]))
    await bob.lose_mail()
    await carol.send("club", "too late")
    assert await bob.texts() == ["too late"]
    await bob.send("club", "he builds on it")
    await settle(*club)
    assert await alice.history("club") == await bob.history("club") == ["he builds on it"]

    await alice.call(AddMembers("club", ["carol"]))
    await settle(*club)
    await carol.send("club", "back again")
    await settle(*club)
    assert await alice.history("club") == await bob.history("club") == ["he builds on it", "back again"]


async def test_only_the_creator_changes_members_but_anyone_may_leave(town, relay, club):
    alice, bob, carol = club
    dave = await town.person("dave", relay)
    await bob.befriend(dave)
    with pytest.raises(Denied, match="Only alice"):
        await bob.call(AddMembers("club", ["dave"]))

    def usurp(ctx):
        group = Group(ctx, ctx.directory.require("club"))
        event = ctx.dag.compose(group.topic(), ctx.me.signer, bob.did, ADD, {"members": [dave.did]}, 0)
        pages.push(group, event, group.recipients())

    await bob.inside(usurp)
    await bob.send("club", "goodbye")
    await bob.call(LeaveGroup("club"))
    await settle(*club)
    assert "only a group's creator" in (await alice.rejections())[0]
    assert await members(alice) == await members(carol) == ["alice", "carol"]
    assert await carol.history("club") == ["goodbye"]


@pytest.mark.long
async def test_a_blocked_member_is_in_the_log_but_not_in_the_inbox(club):
    alice, bob, carol = club
    await bob.call(Block("carol"))
    await carol.send("club", "unwelcome")
    await alice.sync()
    await alice.send("club", "welcome")
    await settle(*club)
    assert (await bob.texts(), await bob.history("club")) == (["welcome"], ["unwelcome", "welcome"])


@pytest.mark.long
async def test_a_leaver_is_answered_and_then_becomes_a_stranger(town, club):
    alice, bob, carol = club
    sent = await bob.send("club", "goodbye")
    await bob.call(LeaveGroup("club"))
    await settle(*club)
    assert ((await bob.show(sent.id)).status, await bob.sql("SELECT * FROM letters")) == ("delivered", [])
    await later(town, 31 * DAY, *club)
    assert await bob.sql("SELECT * FROM roles") == []
    assert await carol.sql("SELECT did FROM roles JOIN parties ON id = party") == [(alice.did,)]


@pytest.mark.long
async def test_a_request_that_is_lost_is_made_again(town, club):
    alice, bob, carol = club
    await alice.send("club", "lost on the way to Carol")
    await carol.lose_mail()
    await bob.sync()
    await later(town, HOUR + 1, carol)  # her audit
    await bob.lose_mail()
    await later(town, HOUR + 1, carol)
    await bob.sql("DELETE FROM timers")  # so that his own audit does not help
    await settle(bob, carol)
    assert await carol.texts() == ["lost on the way to Carol"]


@pytest.mark.long
async def test_a_member_cannot_keep_newcomers_out_with_an_event_below_their_own_seat(town, relay, club):
    alice, bob, carol = club
    dave = await town.person("dave", relay)
    await alice.befriend(dave)
    await alice.call(RemoveMembers("club", ["bob"]))
    await alice.call(AddMembers("club", ["bob"]))
    await settle(*club)
    (*_, (seat,)) = await bob.sql("SELECT seat FROM seating ORDER BY rowid")
    await push(bob, ["alice"], await forge(bob, "message", {"seat": CID(seat)}, heads=()))
    await settle(*club)
    await alice.call(AddMembers("club", ["dave"]))
    await settle(dave, *club)
    assert await members(dave) == await members(carol) == ["alice", "bob", "carol", "dave"]
    assert "no seat that was given before it" in (await alice.rejections())[0]


@pytest.mark.long
async def test_an_event_whose_parent_never_comes_is_asked_about_and_dropped(club):
    alice, bob, _ = club
    await push(bob, ["alice"], await forge(bob, "message", {}, heads=(CID.of(b"nothing"),)))
    assert await settle(*club) < 20
    assert await alice.sql("SELECT * FROM pool") == []


@pytest.mark.long
async def test_a_removed_member_can_store_nothing_more_and_learns_no_tips(club):
    alice, _, carol = club
    await alice.call(RemoveMembers("club", ["carol"]))
    await settle(*club)
    news = CID.parse((await alice.send("club", "behind her back")).id)
    held = await events(alice)
    await push(carol, ["alice"], await forge(carol, "message", {}), await forge(carol, "note", {}))
    await push(carol, ["alice"], await forge(carol, REMOVE, {"member": carol.did, "last": []}))
    await push(carol, ["alice"], await forge(carol, "note", {"seat": CID.of(b"")}, heads=(CID.of(b""),)))
    await carol.sync()
    await alice.sync()  # the last of those waits for a parent, so she is asked
    letters = await alice.inside(lambda ctx: list(map(ctx.outbox.message, ctx.outbox.letters(""))))
    (asked,) = [SyncRequest.from_message(letter) for letter in letters if letter.type == SyncRequest.TYPE]
    assert (await events(alice), news.raw in asked.request) == (held, False)


@pytest.mark.long
async def test_a_member_cannot_unsay_by_leaving_nor_speak_on_through_a_friend(town, club):
    alice, bob, carol = club
    fork = await forge(bob, REMOVE, {"member": bob.did, "last": []})  # it does not follow what he says next
    await bob.send("club", "on the record")
    await settle(*club)
    await push(bob, ["alice", "carol"], fork)
    await settle(*club)
    await later(town, HOUR + 1, alice, carol)
    assert await alice.history("club") == await carol.history("club") == ["on the record"]

    await push(carol, ["alice"], after := await forge(bob, "note", {}))
    await settle(alice, carol)
    assert await alice.inside(lambda ctx: Group(ctx, ctx.directory.require("club")).is_void(after))


@pytest.mark.long
async def test_a_member_with_more_branches_than_a_removal_can_name_is_still_removed(club):
    alice, bob, _ = club
    forks = [await forge(bob, "note", {"n": n}) for n in range(1_025)]
    await push(bob, ["alice"], *forks[:1_000])
    await push(bob, ["alice"], *forks[1_000:])
    await bob.sync()
    await alice.sync()
    await alice.call(RemoveMembers("club", ["bob"]))
    assert await members(alice) == ["alice", "carol"]


@pytest.mark.long
async def test_a_removal_may_name_an_event_that_comes_after_it(club):
    alice, bob, carol = club
    await carol.send("club", "accepted")
    await settle(*club)
    last = await forge(carol, "note", {})
    body = {"member": carol.did, "seat": last.body.body["seat"], "last": [last.cid]}
    await push(alice, ["bob"], await forge(alice, REMOVE, body))
    await settle(alice, bob)
    await push(alice, ["bob"], last)
    await settle(alice, bob)
    assert await bob.history("club") == ["accepted"]


@pytest.mark.long
async def test_a_page_cannot_fill_the_directory_with_strangers(town, relay, club):
    alice, bob, _ = club
    stranger = await town.person("stranger", relay)
    await push(bob, ["alice"], cards=[await stranger.inside(lambda ctx: ctx.me.card.encode())])
    await settle(*club)
    assert await alice.sql("SELECT * FROM parties WHERE did = ?", stranger.did) == []


@pytest.mark.long
async def test_a_creator_can_neither_hide_a_member_nor_seat_our_stock_agent(town, relay, club):
    alice, bob, _ = club
    hidden, agent = await town.person("hidden", relay), await town.person("agent", relay)
    address = (await agent.id()).address
    await bob.call(Accept(address, "agent"))
    await push(alice, ["bob"], await forge(alice, ADD, {"members": [hidden.did, address]}))
    await settle(alice, bob)
    assert {hidden.did, address} < set(await members(bob))
    await bob.send("club", "not for agents")
    assert await agent.lose_mail() == 0
