"""The life of a proposal, among nodes in one process."""

import os

import pytest

from governance import export
from node import BadInput, Denied, NotFound, Unreachable
from node.services import voting
from node.services.contacts import Accept
from node.services.gate import ApplyPolicy
from node.services.voting import duties
from tests.voting.coop import DAY, HOUR, Coop, introduce, members, newcomer, result, show, told, vote


async def test_a_delegated_vote_among_people_who_are_not_contacts(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy di")
    ann, ben, cy, di = coop.people
    assert "only witness" in coop.created.warnings[0]
    await di.call(voting.Delegate("coop", "Ben"))
    proposal = await coop.propose(ben, text="Of ozymandias.")
    assert [kind for kind, _ in await told(di)] == ["joined", "opened"]
    await vote(ben, proposal, "no")
    await vote(ben, proposal[8:18], "yes")
    await vote(cy, proposal, "no")
    await coop.settle()
    live = await result(cy, proposal)
    assert (live.final, live.totals) == (False, {"yes": 2, "no": 1, "abstain": 0})
    assert (await show(ben, proposal)).ballot.status == "receipted"
    assert await told(di) == [("delegate", "ben has voted for you on “A shed”: yes.")]
    with pytest.raises(BadInput, match="no final result"):
        await cy.call(voting.ExportResult(proposal))

    await coop.wait(DAY - HOUR)
    assert ([kind for kind, _ in await told(di)], (await told(cy))[-1][0]) == (["closing"], "opened")
    await coop.wait(HOUR + 2)
    for person in coop.people:
        final = await result(person, proposal)
        assert (final.final, final.winner, final.weights) == (True, "yes", {ben.did: 2, cy.did: 1})
        assert await person.rejections() == []
    assert await told(di) == [("result", "The vote on “A shed” passed. ben voted for you: yes.")]
    explained = await di.call(voting.Explain(proposal))
    assert [(hop.truster.name, hop.trustee.name) for hop in explained.hops] == [("di", "ben")]
    assert [person.name for person in (await ben.call(voting.Explain(proposal))).carried] == ["di"]
    assert export.check(await di.call(voting.ExportResult(proposal)))
    assert [contact.name for contact in await di.contacts()] == ["ann"]
    assert {fellow.name for fellow in await di.call(voting.ListFellows())} == {"ann", "ben", "cy"}
    await ann.node.scrub()
    assert b"ozymandias" not in ann.node.home.database.read_bytes()


async def test_a_sleeping_witness_judges_ballots_by_when_its_relay_took_them(town, relay, monkeypatch):
    monkeypatch.setattr(duties, "MAX_DIRECT", 2)  # so that the witness's relay alone has them
    coop = await Coop.of(town, relay, "ann ben cy")
    ann, ben, cy = coop.people
    proposal = await coop.propose(ann)
    assert (await vote(ben, proposal, "no")).status == "relayed"
    late = cy.node.world._replace(clock=lambda: town.world.clock() - DAY)
    town.skew += DAY + 2
    with pytest.raises(BadInput, match="closed at"):
        await vote(cy, proposal, "yes")
    cy.node.world = late
    await vote(cy, proposal, "yes")
    cy.node.world = town.world
    await coop.settle(ann)
    assert (await result(ben, proposal)).waiting == "the witnesses (ann) to certify it"
    await ann.sync()
    await coop.settle(ann)
    assert (await result(cy, proposal)).weights == {ben.did: 1}
    assert [(await show(each, proposal)).ballot.status for each in (ben, cy)] == ["counted", "uncounted"]
    assert "did not reach the witnesses in time" in (await told(cy))[-1][1]


async def test_what_cannot_be_asked_is_refused_with_its_reason(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    talk = await coop.propose(ann, discuss=DAY)

    def motion(**fields):
        return voting.Propose("coop", **{"title": "A shed"} | fields)

    for action, error, reason in [
        (voting.Create("Coop"), BadInput, "already"),
        (voting.Create("club", turnout="110%"), BadInput, "share"),
        (voting.Create("club", majority="1/3"), BadInput, "share"),
        (voting.Create("club", ["nobody"]), NotFound, "no contact"),
        (voting.Create("club", min_duration=400 * DAY), BadInput, "a year"),
        (voting.Propose("club", "A shed"), NotFound, "no community"),
        (motion(title=" "), BadInput, "A title"),
        (motion(text="x" * 40_000), BadInput, "32,768"),
        (motion(length=60), BadInput, "at least 60 minutes"),
        (motion(area="roof"), NotFound, "no area"),
        (motion(options=["Oak", "oak "]), BadInput, "the same"),
        (motion(method="ranked"), BadInput, "options"),
        (motion(options=["a"], remove=["ben"]), BadInput, "yes-no"),
        (motion(remove=["ann"]), BadInput, "every witness must be a member"),
        (motion(add=["ann"]), BadInput, "already"),
        (motion(settings={"colour": "red"}), BadInput, "no setting"),
        (motion(settings={"seats": "many"}), BadInput, "seats"),
        (motion(witnesses=["ann@z6MkNothing"]), NotFound, "one live device"),
        (motion(files=[voting.File("f", b"")] * 17), BadInput, "at most 16"),
        (motion(gate_rule="(forbid x"), BadInput, "not closed"),
        (motion(gate_rule='(group contact "did:key:x")'), BadInput, "must be one or more"),
        (motion(gate_rule='(forbid x "\n#+end_src\n" :when false)'), BadInput, "Org markup"),
        (voting.Vote(talk, ["yes"]), BadInput, "still being discussed"),
        (voting.Vote("zzzzzzzz", ["yes"]), NotFound, "no proposal"),
        (voting.Withdraw(talk), Denied, "Only ann"),
        (voting.Amend(talk, "Mine"), Denied, "Only ann"),
        (voting.Comment(talk, " "), BadInput, "empty"),
        (voting.Delegate("coop", "me"), BadInput, "yourself"),
        (voting.Delegate("coop", "anne"), NotFound, "not a member"),
        (voting.InviteMembers("coop", [voting.Guest("Cy")]), Denied, "may admit 0"),
        (voting.DecideOffer(talk, True), NotFound, "has not passed"),
    ]:
        with pytest.raises(error, match=reason):
            await ben.call(action)
    assert len((await ben.call(voting.ListProposals())).items) == 1
    assert await ben.sql("SELECT * FROM invitations") == []


@pytest.mark.long
async def test_discussing_amending_and_withdrawing_with_files(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy")
    ann, ben, cy = coop.people
    plan, survey = voting.File("plan.txt", b"4 by 3"), voting.File("survey.bin", os.urandom(1_100_000))
    proposal = await coop.propose(ben, options=["Oak", "Pine"], files=[plan], discuss=DAY, away=[cy])
    await coop.settle(ann, ben)
    assert (await show(cy, proposal)).files[0].here  # with its author away
    await cy.call(voting.Comment(proposal, "Or larch?"))
    await ben.call(voting.Amend(proposal, options=["Oak", "Pine", "Larch"], files=[plan, survey]))
    dropped = await coop.propose(ben, "A moat")
    await ben.call(voting.Withdraw(dropped))
    await coop.wait(DAY)
    assert (await result(cy, dropped)).status == "withdrawn"
    seen = await show(cy, proposal)
    assert (seen.status, seen.revision, [file.here for file in seen.files]) == ("open", 1, [True, False])
    assert [(c.author.name, c.text) for c in (await show(ann, proposal)).comments] == [("cy", "Or larch?")]
    with pytest.raises(Unreachable):
        await cy.call(voting.ReadFile(proposal, 1, timeout=0.3))
    await coop.settle(ben)  # a witness has it
    await coop.settle(ben)
    assert await cy.call(voting.ReadFile(proposal, 1)) == survey.data
    with pytest.raises(BadInput, match="once its vote has opened"):
        await ben.call(voting.Amend(proposal, "Too late"))
    assert (await vote(cy, proposal, "larch", "1=2")).choice == "Larch > Oak = Pine"
    await coop.wait(DAY + 2)
    assert (await result(ben, proposal)).winner == "Larch"


@pytest.mark.long
async def test_delegations_by_scope_warn_of_cycles(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy")
    ann, ben, cy = coop.people
    await ben.call(voting.Delegate("coop", "cy", area="Garden"))
    await cy.sync()
    (warning,) = (await cy.call(voting.Delegate("coop", "ben"))).warnings
    assert "cycle in garden: cy → ben → cy" in warning
    proposal = await coop.propose(ann, area="garden")
    await ben.call(voting.Delegate("coop", "ann", proposal=proposal))
    await vote(ann, proposal, "yes")
    await coop.settle()
    assert (await result(ann, proposal)).weights == {ann.did: 3}
    await ben.call(voting.Delegate("coop", proposal=proposal, clear=True))
    await cy.call(voting.Delegate("coop", area="garden"))
    await coop.settle()
    assert (await ben.call(voting.Explain(proposal))).end == "blocked"
    listed = await ann.call(voting.ListDelegations(everyone=True))
    assert [(d.truster.name, d.scope, d.trustee and d.trustee.name) for d in listed] == [
        ("ben", "area", "cy"),
        ("cy", "area", None),
        ("cy", "community", "ben"),
    ]


@pytest.mark.long
async def test_passed_changes_take_effect(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy")
    ann, ben, cy = coop.people
    di = await newcomer(town, relay, "di")
    await introduce(ben, di)
    overtaken = await coop.propose(ann, "A pond", length=9 * DAY)
    settings = {"turnout": "50%", "areas": "roof, garden", "witnesses": "ben"}
    proposal = await coop.enact(ben, add=["di"], remove=["cy"], settings=settings)
    coop.people.append(di)
    await coop.settle()
    for person in coop.people:
        (seen,) = await person.call(voting.ListCommunities())
        assert (seen.turnout, seen.areas, seen.witnesses[0].name) == ("1/2", ["roof", "garden"], "ben")
        assert (await members(person), seen.standing) == (
            ["ann", "ben", "di"],
            "removed" if person is cy else "member",
        )
    assert (await result(ben, overtaken)).status == "void"
    assert "Remove cy" in (await show(di, proposal)).changes
    assert (await told(cy))[-1][0] == "removed"
    assert [fellow.name for fellow in await ann.call(voting.ListFellows())] == ["ben", "di"]
    with pytest.raises(Denied, match="no longer a member"):
        await cy.call(voting.Propose("coop", "Take me back"))
    with pytest.raises(Denied, match="A vote removed cy"):
        await ann.call(voting.Admit("coop", ["cy"]))
    coop.people.remove(cy)
    await coop.enact(ann, add=["cy"])
    await cy.sync()
    assert await members(cy) == ["ann", "ben", "cy", "di"]


@pytest.mark.long
async def test_a_gate_rule_waits_for_each_owner(town, relay):
    coop = await Coop.of(town, relay, "ann ben")
    ann, ben = coop.people
    rule = '(forbid brief "Keep it short." :when (and (= action "gov.comment") (> size 10)))'
    proposal = await coop.enact(ann, gate_rule=rule)
    (offer,) = await ben.call(voting.ListOffers())
    assert (offer.state, offer.widens, (await told(ben))[-1][0]) == ("pending", False, "rule")
    await ben.call(voting.Comment(proposal, "Still free to go on."))

    policy = ben.node.home.policy
    policy.write_bytes(edited := policy.read_bytes() + b"\n# A note.\n")
    with pytest.raises(BadInput, match="edits that are not in force"):
        await ben.call(voting.DecideOffer(proposal, adopt=True))
    await ben.call(ApplyPolicy(edited))
    assert (await ben.call(voting.DecideOffer(proposal, adopt=True))).state == "adopted"
    assert (await ann.call(voting.DecideOffer(proposal, adopt=False))).state == "declined"
    with pytest.raises(Denied, match="Keep it short"):
        await ben.call(voting.Comment(proposal, "No longer free to."))
    await ann.call(voting.Comment(proposal, "Still free to go on."))
    assert not (await ben.call(ApplyPolicy(policy.read_bytes()))).changed


async def test_a_member_writes_to_another_with_no_invitation(town, relay):
    coop = await Coop.of(town, relay, "ann ben cy")
    _, ben, cy = coop.people
    await ben.call(Accept("cy"))
    await ben.send("cy", "hello")
    await coop.settle()
    assert await cy.texts() == []
    await cy.call(Accept("ben"))
    assert await cy.texts() == ["hello"]
