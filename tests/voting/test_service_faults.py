"""Lost mail, absent witnesses, lost devices, and members who misbehave."""

import asyncio

import pytest

from dag import codec, signed
from dag.cid import CID
from dag.event import Event
from governance.events import Ballot, Comment
from identity.keylog import KeyEntry
from node.online import online
from node.services import voting
from node.services.devices import RevokeDevices
from node.services.home import SetSetting
from node.services.post import AddRelay
from node.services.voting import shares, wire
from relay.server import Settings, running
from tests.archive.test_archive import archive_of, restored
from tests.dag.replicas import key
from tests.node.mirrors import mirror, recovered
from tests.node.people import settle
from tests.voting.coop import DAY, HOUR, Coop, introduce, newcomer, result, show, told, vote


async def smuggle(sender, to, action):
    await sender.inside(lambda ctx: ctx.post(ctx.directory.get(to.did), action))
    await settle(sender, to)


def parcel(coop, *blocks):
    return voting.TakeBlocks(coop.created.id, codec.encode(wire.Parcel(1, 0, list(blocks))))


def event(coop, author, said, signer, seq=1):
    prev = CID.of(b"an event") if seq > 1 else None
    body = Event(CID.parse(coop.created.id), author.did, seq, prev, (), said.KIND, 0, said.body())
    return signed.sign(body, signer).block


@pytest.mark.long
async def test_five_witnesses_who_come_by_turns_finish_without_one(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy di ed", witnesses=5)
    ann, ben, *_ = coop.people
    assert (coop.created.quorum, coop.created.warnings) == (4, [])
    proposal = await coop.propose(ben, away=[ann])  # whose turn it is to propose
    for _ in range(2):
        await coop.wait(30, ann)
    await vote(ben, proposal, "yes")
    await coop.settle(ann)
    assert (await show(ben, proposal)).ballot.receipts == 4
    await coop.wait(DAY, ann)
    assert (await result(ben, proposal)).final
    await ann.lose_mail()
    await coop.wait(DAY)
    assert (await result(ann, proposal)).weights == {ben.did: 1}


@pytest.mark.long
async def test_lost_welcomes_ballots_receipts_and_results_are_made_good(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    await introduce(ann, cy := await newcomer(town, relay, "cy"))
    await ann.call(voting.Admit("coop", ["cy"]))
    assert await cy.lose_mail()
    coop.people.append(cy)
    proposal = await coop.propose(ann)
    await vote(cy, proposal, "yes")
    assert await ann.lose_mail()
    await coop.wait(HOUR, ann)
    await ann.sync()
    assert await cy.lose_mail()
    await coop.wait(4 * HOUR)
    assert (await show(cy, proposal)).ballot.status == "receipted"
    await coop.wait(DAY, ben)
    assert await ben.lose_mail()
    await coop.settle()
    assert (await result(ben, proposal)).final


@pytest.mark.long
async def test_a_witness_does_not_seal_while_ballots_may_wait_at_a_relay(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    async with running(Settings(data=town.folder / "second", rate=0)) as second:
        await ann.call(AddRelay(second.url))
        proposal = await coop.propose(ann)
    await coop.wait(DAY + 2)
    await coop.wait(60)
    assert (await result(ben, proposal)).status == "counting"
    async with running(
        Settings(
            data=town.folder / "second", rate=0, listen=("127.0.0.1", int(second.url.rpartition(":")[2]))
        )
    ):
        await coop.settle()
    assert (await result(ben, proposal)).final


@pytest.mark.long
async def test_nodes_that_are_online_need_no_sync(town, relay):
    coop = await Coop.of(town, relay, "ann ben", min_duration=0)
    ann, ben = coop.people
    async with online(ann.node), online(ben.node), asyncio.timeout(60):
        made = await ben.call(voting.Propose("coop", "A shed"))
        assert (await ben.call(voting.Vote(made.id, ["yes"], timeout=30))).status == "receipted"
        town.skew += 3 * DAY + 2
        assert (await ben.call(voting.GetResult(made.id, wait=30))).final
    assert await ann.sql("SELECT action FROM timers WHERE action LIKE 'gov.%'") == [("gov.catch-up",)]


@pytest.mark.long
async def test_a_second_device_votes_through_the_sleeping_first_and_a_revoked_one_does_not_count(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    phone, stolen = await town.link(ann, "ann", "phone", relay), await town.link(ben, "ben", "stolen", relay)
    coop.people += [phone, stolen]
    await coop.settle()
    proposal = await coop.propose(phone)
    await vote(ann, proposal, "no")
    await vote(stolen, proposal, "no")
    await stolen.call(voting.Delegate("coop", "ann"))
    await coop.settle()
    await vote(phone, proposal, "yes")
    (device,) = [each.id for each in (await stolen.id()).devices if each.this]
    await ben.call(RevokeDevices([device], town.sheet("ben")))
    await coop.settle(ann, stolen)
    assert [kind for kind, _ in await told(ben)][-2:] == ["revoked", "revoked"]
    assert (await show(ben, proposal)).ballot.status == "uncounted"
    town.skew += DAY + 2
    await coop.settle(stolen)
    assert (await result(phone, proposal)).totals == {"yes": 1, "no": 0, "abstain": 0}
    assert (await result(ben, proposal)).final


@pytest.mark.long
@pytest.mark.parametrize("carrier", ["mirror", "archive"])
async def test_a_community_comes_back_with_a_lost_home(town, relay, carrier):
    coop = await Coop.of(town, relay, "ann alice")
    ann, alice = coop.people
    past = await coop.enact(alice, settings={"seats": "1"}, files=[voting.File("plan", b"4 by 3")])
    (seat,) = await alice.call(voting.InviteMembers("coop", [voting.Guest("Cy")]))
    if carrier == "mirror":
        await alice.call(SetSetting("mirror", "on"))
        await mirror(alice)
        new, _ = await recovered(town, town.sheet("alice"))
    else:
        _, new = await restored(town, (await archive_of(alice))[1])
    assert await result(new, past) == await result(alice, past)
    assert await new.call(voting.ReadFile(past, 0)) == b"4 by 3"
    assert await new.call(voting.ListSeats("coop")) == [seat]
    coop.people = [ann, new]
    await coop.settle()
    await coop.enact(new, settings={"turnout": "100%"})


@pytest.mark.long
async def test_what_members_and_outsiders_cannot_do(town, relay, monkeypatch):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    await introduce(ann, eve := await newcomer(town, relay, "eve"))
    proposal = await coop.propose(ann)
    cid, stranger, held = CID.parse(proposal), key("stranger"), "SELECT count(*) FROM community_blocks"

    before = await ann.sql(held)
    await smuggle(eve, ann, voting.AskBlocks(coop.created.id, codec.encode(wire.Request(1, None))))
    await smuggle(eve, ann, parcel(coop, event(coop, eve, Comment(cid, "Let me in"), stranger)))
    assert (await eve.call(voting.ListCommunities()), await ann.sql(held)) == ([], before)

    forged = signed.sign(KeyEntry(ann.did, (), 0, (), (), None, None), stranger).block
    as_ann = [
        event(coop, ann, said, stranger) for said in (Comment(cid, "I resign"), Ballot(cid, cid, (-1,)))
    ]
    await smuggle(ben, ann, parcel(coop, forged, *as_ann))
    await smuggle(ben, ann, parcel(coop, as_ann[0][:-1] + bytes([as_ann[0][-1] ^ 1])))
    assert await ann.rejections() == ["the signature on the event is wrong"]
    assert (await show(ann, proposal)).comments == []

    monkeypatch.setattr(shares, "MAX_LIVE", 3)
    ((before,),) = await ann.sql(held)
    await smuggle(
        ben, ann, parcel(coop, *(event(coop, ann, Ballot(cid, cid, (-1,)), stranger, n) for n in range(2, 9)))
    )
    assert await ann.sql(held) == [(before + 2,)]
    for person in coop.people:
        await vote(person, proposal, "yes")
    await coop.wait(DAY + 2)
    assert (await result(ben, proposal)).totals["yes"] == 2
    assert await ben.sql(f"{held} WHERE device = ?", stranger.public.raw) == [(0,)]
