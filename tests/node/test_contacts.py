"""Invitations, strangers, and names."""

import pytest

from node import BadInput, NotFound, names
from node.services.contacts import Accept, Block, Remove, Rename, RevokeInvitation, callers
from node.services.gate import ReadGateLog
from node.services.home import SetSetting
from node.services.post import Ping
from node.state import mailroom
from node.units import DAY
from tests.node.people import settle


async def book(person):
    await person.sync()
    return {contact.name: contact.state for contact in await person.contacts()}


@pytest.fixture
async def carol(town, relay, alice, bob):
    """She has Alice's address from an invitation that someone else has used up."""
    url = (await alice.invite()).url
    await bob.join(url)
    await alice.sql("UPDATE invitations SET uses = 0")
    carol = await town.person("carol", relay)
    await carol.join(url)
    return carol


async def test_one_can_write_at_once_with_the_inviter_offline(town, relay, alice):
    bob = await town.person("bob", relay)
    joined = await bob.join((await alice.invite("Robert")).url, "Ali")
    assert (joined.did, joined.name) == (alice.did, "Ali")
    await alice.lose_mail()  # the greeting is lost, but the message cites the invitation too
    await bob.send("ali", "hello")
    assert [(m.name, m.text) for m in await alice.inbox()] == [("Robert", "hello")]


async def test_an_invitation_admits_as_many_as_it_says(town, relay, alice):
    url = (await alice.invite(uses=2)).url
    for name in ("b", "c", "d"):
        joiner = await town.person(name, relay)
        await joiner.join(url)
        await joiner.join(url)  # which uses it no further
    assert await book(alice) == {"b": "contact", "c": "contact", "d": "request"}


async def test_an_answer_in_time_counts_even_if_it_is_read_late(town, relay, alice):
    bob, carol, url = (
        await town.person("bob", relay),
        await town.person("carol", relay),
        (await alice.invite(uses=2)).url,
    )
    await bob.join(url)
    town.skew = 8 * DAY
    assert await book(alice) == {"bob": "contact"}
    with pytest.raises(BadInput, match="expired"):
        await carol.join(url)
    with pytest.raises(BadInput, match="your own"):
        await alice.join((await alice.invite()).url)


async def test_a_stranger_waits_and_what_they_wrote_is_shown_once_they_are_accepted(alice, carol):
    await carol.send("alice", "let me in")
    assert (await book(alice))["carol"] == "request"
    assert await alice.texts() == []
    denied = (await alice.call(ReadGateLog(denied=True))).items[-1]
    assert (denied.principal, denied.action, denied.rule) == (
        "stranger",
        "message.receive",
        "strangers-only-ask",
    )
    assert await carol.lose_mail() == 0  # a stranger cannot make a node send anything
    with pytest.raises(BadInput, match="not one of your contacts"):
        await alice.send("carol", "who?")

    await alice.call(Accept("carol", "Caroline"))
    await settle(alice, carol)
    assert [(m.name, m.text) for m in await alice.inbox()] == [("Caroline", "let me in")]
    assert [m.status for m in await carol.log("alice")] == ["delivered"]
    assert await alice.sql("SELECT * FROM held") == []


async def test_requests_can_be_turned_off(alice, carol):
    await alice.call(SetSetting("requests", "off"))
    assert "carol" not in await book(alice)


async def test_strangers_are_bounded_and_the_oldest_makes_room(town, relay, alice, carol, monkeypatch):
    monkeypatch.setattr(callers, "MAX_STRANGERS", 2)
    url = (await alice.invite()).url
    await alice.sql("UPDATE invitations SET uses = 0")
    for name in ("dave", "erin"):
        await (await town.person(name, relay)).join(url)
    assert await book(alice) == {"bob": "contact", "dave": "request", "erin": "request"}
    assert await alice.sql("SELECT count(*) FROM held") == [(2,)]


async def test_someone_blocked_hears_nothing_and_cannot_use_an_invitation(alice, bob):
    await alice.call(Block("bob"))
    await bob.join((await alice.invite()).url)
    await bob.send("alice", "why?")
    assert (await alice.texts(), await book(alice), await bob.lose_mail()) == ([], {"bob": "blocked"}, 0)


async def test_someone_removed_is_a_stranger_again_but_the_history_stays(alice, bob):
    await bob.send("alice", "before")
    await settle(alice, bob)
    await alice.call(Remove("bob"))
    assert await book(alice) == {}
    await bob.send("alice", "after")
    assert (await book(alice), await alice.history("bob")) == ({"bob": "request"}, ["before"])


async def test_an_invitation_lets_nobody_back_in_and_can_be_revoked(town, relay, alice):
    bob, carol = await town.person("bob", relay), await town.person("carol", relay)
    url = (await alice.invite(uses=5)).url
    await bob.join(url)
    await alice.sync()
    await alice.send("bob", "never to be answered")
    assert (await alice.call(Remove("bob"))).cancelled == 1
    await bob.join(url)
    await alice.sync()
    assert await alice.call(RevokeInvitation(url)) == 1
    await carol.join(url)
    assert await book(alice) == {"bob": "request", "carol": "request"}


async def test_an_unlisted_stranger_cannot_be_accepted_in_anothers_name(town, relay, alice):
    squatter, ivy = await town.person("ivy", relay, folder="squatter"), await town.person("ivy", relay)
    address = (await alice.id()).address
    await squatter.call(Accept(address))
    await squatter.inside(lambda ctx: ctx.post(ctx.directory.require(address), Ping()))
    await squatter.sync()
    assert await book(alice) == {}
    with pytest.raises(NotFound):
        await alice.call(Accept("ivy"))
    await ivy.send(address, "it is me")
    assert await book(alice) == {"ivy": "request"}
    assert (await alice.call(Accept("ivy"))).did == ivy.did


async def test_unlisted_strangers_mail_makes_room_for_a_requests(town, relay, alice, carol, monkeypatch):
    monkeypatch.setattr(mailroom, "MAX_STRANGERS_BYTES", 20_000)
    await alice.sync()

    def flood(ctx):
        for n in range(10):
            ctx.mailroom.hold(
                ctx.directory.add(f"did:example:{n}", "x", "known").id, "m", bytes(5_000), ctx.now
            )

    await alice.inside(flood)
    await carol.send("alice", "a real request")
    await alice.sync()
    assert (await alice.sql("SELECT total(size) FROM held"))[0][0] <= 20_000
    await alice.call(Accept("carol"))
    assert await alice.texts() == ["a real request"]


async def test_nobody_can_take_a_contacts_name(town, relay, alice, bob):
    await alice.befriend(await town.person("ＢＯＢ", relay, folder="other"))
    assert {c.name: c.did == bob.did for c in await alice.contacts()} == {"bob": True, "ＢＯＢ-2": False}
    with pytest.raises(BadInput, match="taken"):
        await alice.call(Rename("bob-2", "Bob"))
    with pytest.raises(NotFound) as unknown:
        await alice.send("bbo", "hello")
    assert "Did you mean bob?" in unknown.value.hint


async def test_a_stranger_cannot_keep_a_name_from_a_contact(town, relay, alice, carol):
    await alice.sync()
    real = await town.person("carol", relay, folder="real")
    await alice.befriend(real)
    found = {c.name: (c.did, c.state) for c in await alice.contacts()}
    assert (found["carol"], found["carol-2"]) == ((real.did, "contact"), (carol.did, "request"))


async def test_writing_to_a_bare_address_finds_the_person_behind_it(town, relay, alice):
    bob = await town.person("bob", relay)
    await alice.send((await bob.id()).address, "is that you?")
    await bob.sync()
    await bob.call(Accept("alice"))
    assert await bob.texts() == ["is that you?"]
    await bob.send("alice", "it is")
    await settle(alice, bob)
    await alice.send(bob.did, "good")
    await settle(alice, bob)
    assert await alice.history(bob.did) == await bob.history("alice") == ["is that you?", "it is", "good"]


@pytest.mark.parametrize(
    ("claimed", "name"),
    [
        ("  Ada \n Lovelace ", "Ada Lovelace"),
        ("\x1b[31mred\u202e", "[31mred"),
        ("did:key:z6Mk", "someone"),
        ("--home", "home"),
        ("\u200d", "someone"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("x" * 99, "x" * 64),
    ],
)
def test_a_claimed_name_is_made_harmless(claimed, name):
    assert names.tidy(claimed) == name
