import io
import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from dag import car, codec, signed
from dag.cid import CID
from dag.errors import Invalid
from governance import export
from governance.charter import Change
from governance.events import Delegation, Withdrawal
from governance.testimony import Vote
from node.proof.format import MAX_SIZE as MAX_PROOF
from tests.governance.community import DAY, NO, YES, Community
from tests.node.commands import User


def made(community, proposal):
    return export.make(community.genesis, proposal, community.replicas[-1].blocks.values())


@pytest.fixture(scope="module")
def story():
    """The lone founder hands over to five witnesses, who then certify a vote with a delegation in it."""
    community = Community(members=7)
    people = community.people
    handing_over = community.propose(
        people[0], change=Change(witnesses=tuple(each.seat for each in people[1:6]))
    )
    community.vote(people[0], handing_over, YES)
    community.wait(2 * DAY)
    community.say(people[2], Delegation(people[1].did))
    proposal = community.propose(people[1], title="A \x1b[2Jshed")
    community.vote(people[1], proposal, YES)
    community.vote(people[3], proposal, NO)
    community.wait(2 * DAY)
    return community, proposal, made(community, proposal)


def opened(data):
    (root,), sections = car.read(io.BytesIO(data))
    blocks = dict(sections)
    return codec.decode(blocks.pop(root)), [*blocks.values()]


def packed(contents, blocks):
    root = codec.encode(contents)
    return car.header([CID.of(root)]) + b"".join(car.section(CID.of(each), each) for each in [root, *blocks])


def test_the_recount_is_the_members_own(story):
    community, proposal, data = story
    checked = export.check(data)
    assert checked.result.count == community.replicas[0].result(proposal).count
    assert checked.result.count.totals == {"yes": 2, "no": 1, "abstain": 0}
    assert checked.state.community == community.genesis.cid
    assert len(checked.certifiers) >= 4
    assert packed(*opened(data)) == data


def test_what_version_1_wrote_is_still_checked():
    checked = export.check((Path(__file__).parent.parent / "frozen" / "result-1.car").read_bytes())
    assert checked.result.count.totals == {"yes": 2, "no": 1, "abstain": 0}


def test_it_holds_only_what_it_needs_and_needs_all_that_it_holds(story):
    contents, blocks = opened(story[2])
    for gone in blocks:
        with pytest.raises(Invalid, match="missing"):
            export.check(packed(contents, [block for block in blocks if block != gone]))


def test_no_byte_can_be_changed_and_no_end_cut_off(story):
    data = story[2]
    for at in [*range(130), *random.Random(0).sample(range(len(data)), 100)]:
        for damaged in (data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :], data[:at]):
            with pytest.raises(Invalid):
                export.check(damaged)


@pytest.mark.parametrize(
    ("signers", "change", "said"),
    [
        ([1, 2, 3, 4], {}, None),
        ([1, 2, 3], {}, "quorum"),
        ([1, 2, 3, 3], {}, "quorum"),
        ([1, 2, 3, 6], {}, "quorum"),
        ([0], {}, "quorum"),  # who was the quorum once
        ([1, 2, 3, 4], {"phase": "prepare"}, "not commits"),
        ([1, 2, 3, 4], {"number": 1}, "not commits"),
        ([1, 2, 3, 4], {"community": CID.of(b"another")}, "another community"),
        ([1, 2, 3, 4], {"round": "each their own"}, "one round"),
    ],
)
def test_a_certificate_is_a_quorum_of_that_days_witnesses_committing_in_one_round(
    story, signers, change, said
):
    community, _, data = story
    contents, blocks = opened(data)
    true = signed.verify(community.replicas[-1].blocks[contents["certificates"][-1][0]], Vote).body
    votes = [
        signed.sign(
            replace(true, **({"round": n} if "round" in change else change)), community.people[n].laptop
        )
        for n in signers
    ]
    contents["certificates"][-1] = [vote.cid for vote in votes]
    forged = packed(contents, [*blocks, *(vote.block for vote in votes)])
    if said is None:
        assert export.check(forged).result.count.passed
    else:
        with pytest.raises(Invalid, match=said):
            export.check(forged)


def test_each_field_of_the_contents_is_checked(story):
    contents, blocks = opened(story[2])
    certificates = contents["certificates"]
    for change, said in [
        ({"v": 2}, "of version 2"),
        ({"type": "passepartout-results"}, "malformed"),
        ({"community": contents["proposal"]}, "another type"),
        ({"proposal": contents["community"]}, "none of its checkpoints"),
        ({"certificates": certificates[1:]}, "checkpoint 1"),
        ({"certificates": certificates[:-1]}, "none of its checkpoints"),
        ({"certificates": certificates * 2}, "beyond the close"),
        ({"winner": "no"}, "unknown field"),
    ]:
        with pytest.raises(Invalid, match=said):
            export.check(packed(contents | change, blocks))


def test_only_a_closed_vote_is_exported():
    community = Community(members=2)
    proposal = community.propose(founder := community.people[0])
    with pytest.raises(Invalid, match="no final result yet"):
        made(community, proposal)
    community.say(founder, Withdrawal(proposal))
    community.wait(1)
    with pytest.raises(Invalid, match="withdrawn"):
        made(community, proposal)


def test_verify_needs_no_home(story, tmp_path):
    community, proposal, data = story
    user, name = User(tmp_path / "nobody"), str(community.genesis.cid)
    (file := tmp_path / "result").write_bytes(data)
    verdict = user.json("verify", file, "--community", name)
    assert (verdict["valid"], verdict["winner"], verdict["proposal"]) == (True, "yes", str(proposal))
    assert verdict["weights"] == {community.people[1].did: 2, community.people[3].did: 1}
    said = user.run("verify", "-", stdin=data)
    assert all(part in said for part in ("valid and final", name, "Passed.", "A \\x1b[2Jshed"))
    assert "another community" in user.error(1, "verify", file, "--community", proposal)["message"]
    assert user.json("verify", "-", stdin=data[:-1], status=1)["valid"] is False
    assert not user.home.exists()


@pytest.mark.long
def test_a_result_may_be_larger_than_a_proof(story, tmp_path):
    contents, blocks = opened(story[2])
    padding = [bytes([number]) * (MAX_PROOF // 2) for number in range(2)]
    assert User(tmp_path).json("verify", "-", stdin=packed(contents, padding + blocks))["valid"]
