"""One job's life, as examples. `python -m tests.frozen.market` prints `market.json`."""

import json

from dag import signed
from node.market import evidence
from node.market.formats import Answer, Job, Offer, Order, Result, Settlement, blob_of
from tests.frozen.examples import ABOUT, _signed, _tagged
from tests.governance.community import Person

ANN, BEN = Person("ann"), Person("ben")
CONTENTS = [b"\0asm\1\0\0\0", b"print(6 * 7)", b"input"]
JOB = Job(1, "example/1", *map(blob_of, CONTENTS), 10**7, 1 << 20, 1 << 10, "sir", {"r0": 1.5, "days": 30.0})
ANSWER = Answer("ok", 0, blob_of(b"42\n"), blob_of(b""), 2_500_000)

OFFER = signed.sign(Offer(BEN.did, 2, 4, JOB.profile, 1_800_000_000_000), BEN.laptop)
ORDER = signed.sign(Order(ANN.did, BEN.did, OFFER.key, JOB.cid, 2, bytes(range(32))), ANN.laptop)
RESULT = signed.sign(
    Result(ORDER.cid, JOB.cid, ANN.did, BEN.did, ANSWER, 5, bytes(range(32, 64))), BEN.laptop
)
SETTLEMENT = signed.sign(Settlement(ORDER.cid, RESULT.cid), ANN.laptop)

SIGNED = {
    "offer": (OFFER, [BEN.laptop]),
    "order": (ORDER, [ANN.laptop]),
    "result": (RESULT, [BEN.laptop]),
    "settlement": (SETTLEMENT, [ANN.laptop]),
}
RECEIPT = evidence.make("receipt", JOB, [(RESULT.block, BEN.log)])
FRAUD = evidence.make("fraud", JOB, [(RESULT.block, BEN.log)], CONTENTS)


def as_json():
    vectors = {
        "about": ABOUT,
        "signed": {name: _signed(*example) for name, example in SIGNED.items()},
        "job": JOB.encode().hex(),
        "commitment": RESULT.body.commitment.hex(),
        "receipt": RECEIPT.hex(),
        "fraud": FRAUD.hex(),
    }
    return json.dumps(vectors, indent=1, default=_tagged, ensure_ascii=False)


if __name__ == "__main__":
    print(as_json())
