"""What is hashed or signed in the market. docs/market-protocol.md gives the same in prose.

A provider's `Result` is its half of a settlement, for it names the cost. The requester's `Settlement` names that
result, so the two together are signed by both, and neither can be moved to another order.
"""

import math
from typing import Annotated, Literal, Self

from msgspec import Meta, Struct

from dag import codec, commitment
from dag.blob import Blob, chunk, join, split
from dag.cid import CID
from dag.errors import Invalid
from dag.signed import Body, Bytes32, Count, Did
from node.compute import job as engine
from node.compute.job import Limits, Outcome, Status

FUEL_UNIT = 1_000_000  # what a price is for
MAX_JOB = 32 << 10  # bytes of a job's description

Price = Annotated[int, Meta(ge=0, le=10**7)]
_Name = Annotated[str, Meta(max_length=128)]


def charge(price: int, fuel: int) -> int:
    return -(-price * fuel // FUEL_UNIT)


def blob_of(data: bytes) -> Blob:
    return join([chunk(each) for each in split(data)])[0]


class Job(Struct, frozen=True, forbid_unknown_fields=True):
    """All that decides an answer, and what the requester declares to the gates."""

    v: Literal[1]
    profile: _Name
    module: Blob
    script: Blob | None
    input: Blob
    fuel: Annotated[int, Meta(ge=1, le=engine.MAX_FUEL)]
    memory: Annotated[int, Meta(ge=engine.PAGE, le=engine.MAX_MEMORY)]
    output: Annotated[int, Meta(ge=0, le=engine.MAX_OUTPUT)]
    model: _Name | None
    parameters: Annotated[dict[_Name, float], Meta(max_length=64)]

    def __post_init__(self) -> None:
        sizes = (
            ("module", self.module, engine.MAX_MODULE),
            ("script", self.script, engine.MAX_SCRIPT),
            ("input", self.input, engine.MAX_INPUT),
        )
        for name, blob, most in sizes:
            if blob and blob.size > most:
                raise Invalid(f"a job's {name} may hold at most {most >> 20} MiB")
        if not all(map(math.isfinite, self.parameters.values())):
            raise Invalid("a job's parameters must be finite numbers")

    @classmethod
    def decode(cls, block: bytes) -> Self:
        job = codec.decode_as(block, cls, limit=MAX_JOB)
        if job.encode() != block:  # a whole number in place of a float would give one job two CIDs
            raise Invalid("the job is not in its canonical form")
        return job

    def encode(self) -> bytes:
        return codec.encode(self)

    @property
    def cid(self) -> CID:
        return CID.of(self.encode())

    @property
    def blobs(self) -> list[Blob]:
        return [blob for blob in (self.module, self.script, self.input) if blob]

    @property
    def limits(self) -> Limits:
        return Limits(self.fuel, self.memory, self.output)


class Answer(Struct, frozen=True, forbid_unknown_fields=True):
    """What every honest run of a job has in common, if it is conclusive."""

    status: Status
    exit_code: Annotated[int, Meta(ge=-(2**32), le=2**32)]
    output: Blob
    stderr: Blob
    fuel: Count

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        output, stderr = blob_of(outcome.output), blob_of(outcome.stderr)
        return cls(outcome.status, outcome.exit_code, output, stderr, outcome.fuel)

    @property
    def conclusive(self) -> bool:
        return self.status not in engine.INCONCLUSIVE

    def fits(self, job: Job) -> bool:
        return (
            self.fuel <= job.fuel and self.output.size <= job.output and self.stderr.size <= engine.MAX_STDERR
        )


class Offer(Body, frozen=True):
    """Of a person's devices, the one with the latest offer gets the orders. No slots means none."""

    TYPE = "market-offer"

    provider: Did
    price: Price
    slots: Annotated[int, Meta(ge=0, le=64)]
    profile: _Name
    time: Annotated[int, Meta(ge=0, lt=2**45)]  # milliseconds


class Order(Body, frozen=True):
    TYPE = "market-order"

    requester: Did
    provider: Did
    device: Bytes32  # of the provider's, the one that made the offer
    job: CID
    price: Price
    nonce: Bytes32


class Result(Body, frozen=True):
    TYPE = "market-result"

    order: CID
    job: CID
    requester: Did
    provider: Did
    answer: Answer
    cost: Count
    salt: Bytes32

    @property
    def commitment(self) -> bytes:
        """It binds the provider's DID, so a copy of another's can never be opened."""
        return commitment.commit("market-result", self.salt, [self.job, self.provider, self.answer])


class Settlement(Body, frozen=True):
    TYPE = "market-settlement"

    order: CID
    result: CID | None  # the one that is paid for; None closes the order unpaid
