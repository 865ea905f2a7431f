"""A community's life, as examples. `python -m tests.frozen.votes` prints `votes.json`.

Its founder, who is its one witness, admits a member. They carry a change, and withdraw a second proposal.
"""

import json

from dag import codec, signed
from dag.blob import Blob
from dag.cid import CID, RAW
from dag.event import Event
from governance.charter import Change
from governance.events import Admission, Comment, Delegation, Paper, Withdrawal
from governance.testimony import Checkpoint, Held, Receipt, Seal, Vote
from tests.frozen.examples import ABOUT, _signed, _tagged
from tests.governance.community import DAY, HOUR, START, YES, Community, Person, motion

TOWN, BEN = Community(1), Person("ben")
(ANN,), (NODE,) = TOWN.people, TOWN.replicas

_events = {"admission": (TOWN.say(ANN, Admission({BEN.did: "Ben"})), ANN)}
_events["delegation"] = (TOWN.say(BEN, Delegation(ANN.did, "garden")), BEN)
_plan = Paper("plan.txt", "text/plain", Blob(CID.of(b"a plan", RAW), 6))
PROPOSAL = TOWN.say(BEN, motion(START + HOUR, text="héllo 世界", files=(_plan,), area="garden"))
_change = Change(rules={"turnout": "1/4"}, seats=2)
_amendment = motion(START + HOUR, area="garden", change=_change, amends=PROPOSAL, revision=1)
_events |= {"motion": (PROPOSAL, BEN), "amendment": (TOWN.say(BEN, _amendment), BEN)}
_events["comment"] = (TOWN.say(ANN, Comment(PROPOSAL, "With a window.")), ANN)
TOWN.wait(HOUR)
_events["ballot"] = (TOWN.vote(ANN, PROPOSAL, YES), ANN)
TOWN.wait(0)
STORED = {"state": NODE.state.encode(), "memory": NODE.memory.encode()}
TOWN.wait(DAY + 1)
_ranked = TOWN.propose(ANN, method="ranked", options=("Oak", "Ash"))
_events |= {"ranked motion": (_ranked, ANN), "withdrawal": (TOWN.say(ANN, Withdrawal(_ranked)), ANN)}
TOWN.wait(0)


def _first(kind):
    block = next(block for block in NODE.blocks.values() if NODE.type_of(block) == kind.TYPE)
    return signed.verify(block, kind), [ANN.laptop]


SIGNED = {
    "charter": (TOWN.genesis, [ANN.laptop]),
    **{name: (NODE.library.signed(cid, Event), [by.laptop]) for name, (cid, by) in _events.items()},
    **{kind.TYPE: _first(kind) for kind in (Receipt, Seal, Vote)},
}
UNSIGNED = {
    "held": NODE.library.plain(SIGNED["seal"][0].body.held, Held),
    **{f"checkpoint {c.state.number}": NODE.library.plain(c.state.head, Checkpoint) for c in NODE.certified},
    "last roll": NODE.state.roll,
}


def _unsigned(value):
    block = codec.encode(value)
    return {"value": codec.decode(block), "block": block.hex(), "cid": str(CID.of(block))}


def as_json():
    certified = sorted({cid for each in NODE.certified for cid in each.blocks})
    vectors = {
        "about": ABOUT,
        "signed": {name: _signed(*example) for name, example in SIGNED.items()},
        "unsigned": {name: _unsigned(value) for name, value in UNSIGNED.items()},
        "history": [NODE.blocks[cid].hex() for cid in certified],
        "stored": {name: data.hex() for name, data in STORED.items()},
    }
    return json.dumps(vectors, indent=2, ensure_ascii=False, default=_tagged)


if __name__ == "__main__":
    print(as_json())
