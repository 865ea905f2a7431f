"""Receipts and fraud proofs: files that show what providers signed, to anyone, with no home.

A receipt holds a job and results that agree. A fraud proof holds a job with its module, script and input, and
results that a rerun contradicts; so it proves nothing until its reader has run the job too.
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from dag import codec, signed
from dag.errors import Invalid
from identity.keylog import KeyLog
from node.compute import PROFILE, Engine
from node.compute.job import MAX_INPUT, MAX_MODULE
from node.market.formats import Answer, Job, Result, blob_of
from node.market.orders import has_signed

MAGIC = b"passepartout/1/job-evidence\n"
MAX_SIZE = MAX_MODULE + MAX_INPUT + (8 << 20)
MAX_RESULTS = 32

Kind = Literal["receipt", "fraud"]


class _Testimony(Struct, forbid_unknown_fields=True):
    result: bytes
    log: list[bytes]  # its provider's


class _File(Struct, forbid_unknown_fields=True):
    kind: Kind
    job: bytes
    results: Annotated[list[_Testimony], Meta(min_length=1, max_length=MAX_RESULTS)]
    contents: list[bytes]  # of the job's blobs, in their order; none in a receipt


class Claim(NamedTuple):
    provider: str
    answer: Answer
    revoked: bool  # the device that signed it has since been revoked


class Checked(NamedTuple):
    kind: Kind
    job: Job
    requester: str
    claims: list[Claim]
    contents: list[bytes]

    @property
    def verified(self) -> bool:
        """A requester's own rerun is no evidence to anyone else, so it does not count here."""
        return self.kind == "receipt" and len({claim.provider for claim in self.claims}) > 1


def make(
    kind: Kind, job: Job, results: Iterable[tuple[bytes, KeyLog]], contents: Sequence[bytes] = ()
) -> bytes:
    testimonies = [_Testimony(result, log.blocks) for result, log in results]
    return MAGIC + codec.encode(_File(kind, job.encode(), testimonies[:MAX_RESULTS], list(contents)))


def is_evidence(data: bytes) -> bool:
    return data.startswith(MAGIC)


def check(data: bytes) -> Checked:
    """Raises `Invalid` unless each result is for this job and signed by the provider that it names."""
    if not is_evidence(data):
        raise Invalid("this is neither a job's receipt nor a fraud proof")
    file = codec.decode_as(data[len(MAGIC) :], _File, limit=MAX_SIZE)
    job, claims, requesters = Job.decode(file.job), [], set()
    for each in file.results:
        result, log = signed.verify(each.result, Result), KeyLog.verify(each.log)
        said = result.body
        if log.did != said.provider or log.contested or not has_signed(log, result.key):
            raise Invalid("a result is not signed by a device of the provider that it names")
        if said.job != job.cid:
            raise Invalid("a result is for another job")
        if not said.answer.conclusive:
            raise Invalid("a result is inconclusive, and so shows nothing")
        claims.append(Claim(said.provider, said.answer, not log.is_live(result.key)))
        requesters.add(said.requester)
    if len(requesters) > 1:
        raise Invalid("the results were given to different requesters")
    if file.kind == "receipt" and len({claim.answer for claim in claims}) > 1:
        raise Invalid("the results do not agree")
    if [blob_of(each) for each in file.contents] != (job.blobs if file.kind == "fraud" else []):
        raise Invalid("the program or the input is not the job's")
    return Checked(file.kind, job, requesters.pop(), claims, file.contents)


async def rerun(proof: Checked, engine: Engine) -> list[Claim]:
    """Run a fraud proof's job, and give the claims that are false. Raises `Invalid` if that decides nothing."""
    job, contents = proof.job, proof.contents
    if not contents:
        raise Invalid("a receipt does not hold the program and the input")
    if job.profile != PROFILE:
        raise Invalid(f"the job is for the engine {job.profile!r}, and this release has {PROFILE!r}")

    async def module() -> bytes:
        return contents[0]

    script = contents[1] if job.script else None
    outcome = await engine.run(str(job.module.cid), module, contents[-1], job.limits, script)
    if not outcome.conclusive:
        raise Invalid(f"the job's run here was inconclusive ({outcome.status})")
    truth = Answer.of(outcome)
    return [claim for claim in proof.claims if claim.answer != truth]
