"""The targets for member lists, outside ballots and exported results, under the rules of `targets`."""

import io
import json

from dag import car
from dag.cid import CID
from governance import export, reasons
from node import ballots, tables
from node.errors import BadInput
from tests.fuzz.registry import target
from tests.governance.community import DAY, YES, Community


@target('Members\n\nName;Email\n"Zoë";z@example.org\n', "First name,Surname\nA,B\n")
def fuzz_member_list(data):
    try:
        names = [person.name for person in tables.people(data)]
    except BadInput:
        return False
    assert all(names)
    assert len(set(names)) == len(names)
    return tables.write([names])


def counted(data):
    try:
        election = ballots.read(data)
    except BadInput:
        return False
    count = election.counted()
    assert count.ranks.keys() == set(election.question.options)
    assert sum(count.weights.values()) <= election.members
    return " ".join(reasons.sentences(count.why)).encode()


_DOCUMENT = {"members": ["a", "b"], "options": ["x"], "majority": "2/3", "delegations": [["a", "area", "b"]]}


@target(json.dumps(_DOCUMENT | {"ballots": {"b": {"x": 1}}}))
def fuzz_ballots_json(data):
    return counted(data)


@target(
    "# NUMBER VOTERS: 3\n# ALTERNATIVE NAME 1: A\n# ALTERNATIVE NAME 2: B\n2: 2,1\n1: {1,2}\n",
    "2\n1,A\n2,B\n3,3,2\n2,2,1\n1,{1,2}\n",
)
def fuzz_ballots_preflib(data):
    return counted(data)


@target("Voter,A,Status quo,Weight\nx,1,2,3\ny,,1,1\n", "Rank 1;2nd choice\nA;B\nB\n", "Ranking\nA > B = C\n")
def fuzz_ballots_csv(data):
    return counted(data)


def _result():
    community = Community(members=1)
    proposal = community.propose(founder := community.people[0])
    community.vote(founder, proposal, YES)
    community.wait(2 * DAY)
    return export.make(community.genesis, proposal, community.replicas[0].blocks.values())


RESULT = _result()
(_ROOT,), _SECTIONS = car.read(io.BytesIO(RESULT))
_BLOCKS = dict(_SECTIONS)


@target(RESULT)
def fuzz_result(data):
    assert export.check(data).result.count.totals == {"yes": 1, "no": 0, "abstain": 0}


@target(_BLOCKS[_ROOT])
def fuzz_result_contents(data):
    """A root that is named for what it is."""
    sections = [(CID.of(data), data), *_BLOCKS.items()]
    fuzz_result(car.header([CID.of(data)]) + b"".join(car.section(*each) for each in sections))
