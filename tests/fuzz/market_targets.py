"""What the market reads: the job in an order, and the receipts and fraud proofs that `verify` is given."""

from node.market import evidence
from node.market.formats import Job
from tests.frozen import market
from tests.fuzz.registry import target


@target(market.JOB.encode())
def fuzz_market_job(data):
    return Job.decode(data).limits


@target(market.RECEIPT, market.FRAUD)
def fuzz_market_evidence(data):
    return evidence.check(data)
