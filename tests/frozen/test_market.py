"""We still write and read `market.json`, it can be rebuilt with none of our code, and no byte of it is loose."""

import json
from hashlib import sha256
from pathlib import Path

import dag_cbor
import pytest
from msgspec.structs import replace

from dag import signed
from dag.errors import Invalid
from node.market import evidence
from node.market.formats import Job, Settlement
from node.market.orders import check_payment
from tests.frozen import market
from tests.frozen.market import ANN, BEN, JOB, RESULT, SETTLEMENT
from tests.frozen.test_formats import untagged

TEXT = Path(__file__).with_name("market.json").read_text(encoding="utf-8")
FROZEN = json.loads(TEXT, object_hook=untagged)


def test_we_write_what_was_frozen():
    assert json.loads(market.as_json()) == json.loads(TEXT)


def test_the_commitment():
    said = FROZEN["signed"]["result"]["body"]
    value = [said["job"], said["provider"], said["answer"]]
    digest = sha256(b"passepartout/1/value\n" + dag_cbor.encode([said["salt"], value])).digest()
    sealed = sha256(b"passepartout/1/commitment\n" + dag_cbor.encode(["market-result", said["salt"], digest]))
    assert sealed.hexdigest() == FROZEN["commitment"]


@pytest.mark.parametrize("kind", ["receipt", "fraud"])
def test_evidence_is_read_and_no_byte_of_it_can_change(kind):
    data = bytes.fromhex(FROZEN[kind])
    checked = evidence.check(data)
    assert checked[:4] == (kind, JOB, ANN.did, [(BEN.did, market.ANSWER, False)])
    for at in range(len(data)):
        with pytest.raises(Invalid):
            evidence.check(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


def test_a_receipt_needs_two_people_who_agree():
    def receipt(body, person):
        other = (signed.sign(body, person.laptop).block, person.log)
        return evidence.check(evidence.make("receipt", JOB, [(RESULT.block, BEN.log), other]))

    said = RESULT.body
    assert receipt(replace(said, provider=ANN.did), ANN).verified
    assert not receipt(replace(said, salt=bytes(32)), BEN).verified
    for body in (said, replace(said, provider=ANN.did, answer=replace(said.answer, fuel=1))):
        with pytest.raises(Invalid):
            receipt(body, ANN)


def test_a_payment_needs_both_signatures():
    check_payment(SETTLEMENT, RESULT, ANN.log, BEN.log)
    cheaper = signed.sign(replace(RESULT.body, cost=1), ANN.laptop)
    for settlement, result in (
        (signed.sign(SETTLEMENT.body, BEN.laptop), RESULT),
        (SETTLEMENT, signed.sign(replace(RESULT.body, cost=500), BEN.laptop)),
        (signed.sign(Settlement(RESULT.body.order, cheaper.cid), ANN.laptop), cheaper),
    ):
        with pytest.raises(Invalid):
            check_payment(settlement, result, ANN.log, BEN.log)


def test_a_job_has_one_encoding():
    with pytest.raises(Invalid):
        Job.decode(replace(JOB, parameters={"days": 30}).encode())
