"""The two sides of one order, each a state machine that takes repeats and reordering in its stride.

    requester (Purchase)                        provider (Sale)
    ordered    -------- order -------->         fetching, queued
    committed  <----- commitment ------         committed
    asked      -------- reveal ------->
    revealed   <------- result --------         revealed
    settled    ------ settlement ----->         settled

Each side sends its last letter again until the next one comes. A settlement is sent once, and again in answer to
whatever still comes for its order. It can end an order at any stage, but pays only for a result.
"""

from typing import Literal

from msgspec import Struct

from dag import signed
from dag.blob import Blob
from dag.cid import CID
from dag.errors import Invalid
from dag.signed import Signed, Signer
from identity.keylog import KeyLog
from node.market.formats import Answer, Job, Order, Result, Settlement, blob_of, charge

# wrong: a rerun gave another answer. false: the result broke the rules, whatever the answer.
Verdict = Literal["right", "wrong", "false", "silent", "inconclusive", "declined", "cancelled"]


class Purchase(Struct):
    id: CID
    order: Order
    ceiling: int
    began: float
    since: float  # when the wait for the provider's next letter began
    patience: float
    stage: Literal["ordered", "committed", "asked", "revealed", "fetching", "settled"] = "ordered"
    late: bool = False
    commitment: bytes = b""
    result: Signed[Result] | None = None
    stderr: bytes = b""
    reason: str = ""  # the detail of its answer, or why it was declined
    code: str = ""  # of a decline
    fetched: int = 0  # bytes of the output
    verdict: Verdict | None = None
    settlement: bytes = b""
    letter: str = ""  # the one that waits for an answer

    @property
    def is_open(self) -> bool:
        return self.stage != "settled"

    @property
    def is_awaited(self) -> bool:
        """Whether the next move is the provider's."""
        return self.stage in ("ordered", "asked", "fetching")

    @property
    def answer(self) -> Answer | None:
        return self.result.body.answer if self.result else None

    @property
    def amount(self) -> int:
        """What it has cost, or at worst still may."""
        if self.is_open:
            return self.ceiling
        return self.result.body.cost if self.result and self.verdict == "right" else 0

    def allow(self, now: float) -> None:
        """Start the wait afresh. Those who have been slow together, as nodes seldom online are, get as long again."""
        self.since, self.patience, self.late = now, max(self.patience, now - self.began), False

    def commit(self, commitment: bytes) -> None:
        assert self.stage == "ordered"
        self.stage, self.commitment, self.late = "committed", commitment, False

    def ask(self, now: float) -> None:
        assert self.stage == "committed"
        self.stage = "asked"
        self.allow(now)

    def reveal(self, result: Signed[Result], stderr: bytes, job: Job) -> None:
        """Raises `Invalid` if it is false."""
        assert self.stage == "asked"
        order, said = self.order, result.body
        named = (said.order, said.job, said.requester, said.provider, result.key)
        if named != (self.id, order.job, order.requester, order.provider, order.device):
            raise Invalid("the result is not for this order")
        if said.commitment != self.commitment:
            raise Invalid("the result is not the one to which they committed")
        if not said.answer.fits(job) or said.cost != charge(order.price, said.answer.fuel):
            raise Invalid("the result passes the job's limits, or its cost is not that of its fuel")
        if blob_of(stderr) != said.answer.stderr:
            raise Invalid("the stderr is not that of the result")
        self.stage, self.result, self.stderr, self.late = "revealed", result, stderr, False

    def settle(self, verdict: Verdict, signer: Signer) -> None:
        assert self.is_open
        paid = self.result.cid if self.result and verdict == "right" else None
        self.stage, self.verdict = "settled", verdict
        self.settlement, self.stderr = signed.sign(Settlement(self.id, paid), signer).block, b""


class Sale(Struct):
    id: CID
    order: Order
    job: Job
    device: bytes  # the requester's
    stage: Literal["fetching", "queued", "committed", "revealed", "settled"] = "fetching"
    running: tuple[float, float] | None = None  # when its run began, and was last seen to go on
    result: Signed[Result] | None = None
    stderr: bytes = b""
    detail: str = ""
    paid: bool = False
    lost: int = 0  # what it should have earned, if it was closed unpaid; until that is forgiven
    letter: str = ""

    FUEL_A_SECOND = 5 * 10**9  # at which a run that is cut short, or inconclusive, is reckoned
    UNSEEN = 3  # seconds after which a run is taken to have died with the node

    @property
    def risk(self) -> int:
        """How much of the requester's credit it takes up."""
        return self.lost if self.stage == "settled" else charge(self.order.price, self.job.fuel)

    @property
    def output(self) -> Blob | None:
        return self.result.body.answer.output if self.result else None

    def goes_on(self, now: float) -> None:
        self.running = (self.running[0] if self.running else now, now)

    def commit(self, answer: Answer, salt: bytes, signer: Signer, now: float) -> None:
        assert self.stage == "queued"
        order, cost = self.order, charge(self.order.price, answer.fuel)
        result = Result(self.id, order.job, order.requester, order.provider, answer, cost, salt)
        self.stage, self.result = "committed", signed.sign(result, signer)
        self.goes_on(now)

    def reveal(self) -> bool:
        if self.stage not in ("committed", "revealed"):
            return False
        self.stage = "revealed"
        return True

    def settle(self, now: float, *, paid: bool) -> None:
        """Work that is not paid for goes on counting against the credit, or refusing to pay would renew it."""
        if paid:
            self.paid, self.lost = True, 0
        elif self.stage != "settled":
            self.lost = charge(self.order.price, self._burnt(now))
        self.stage, self.stderr = "settled", b""

    def _burnt(self, now: float) -> int:
        if self.result and self.result.body.answer.conclusive:
            return self.result.body.answer.fuel
        if not self.running:
            return 0
        began, seen = self.running
        ended = now if not self.result and now < seen + self.UNSEEN else seen
        return min(self.job.fuel, int(max(0, ended - began) * self.FUEL_A_SECOND))


def check_payment(settlement: Signed[Settlement], result: Signed[Result], *logs: KeyLog) -> None:
    """Raise `Invalid` unless these two are signed by the result's requester and provider, whose logs are given.

    A debt outlives the device that signed for it, so a revoked one will do.
    """
    said = result.body
    if (settlement.body.order, settlement.body.result) != (said.order, result.cid):
        raise Invalid("the settlement is not for that result")
    if said.requester == said.provider:
        raise Invalid("nobody can owe themselves")
    for did, key in ((said.requester, settlement.key), (said.provider, result.key)):
        if not any(log.did == did and has_signed(log, key) for log in logs):
            raise Invalid("the settlement is not signed by both of those whom it names")


def has_signed(log: KeyLog, key: bytes) -> bool:
    return key in log.devices and log.devices[key].state != "void"
