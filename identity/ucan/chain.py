"""Whether a chain of delegations proves an invocation.

1. The first delegation names the subject, and is issued by it. With none, the subject itself invokes.
2. Each later token is issued by the audience of the one before, and is about the same subject.
3. Every token is inside its time bounds, and no delegation is revoked.
4. Every delegation gives the invoked command, and the arguments meet every policy.

Because each link is held against the invocation itself, a link that claims more than its parent gains nothing.
"Issued by" is `speaks_for(issuer, principal)`: equality in the specification, which is the default.
"""

import operator
from collections.abc import Callable, Container, Iterable, Sequence

from dag.cid import CID
from identity.ucan import errors, policy
from identity.ucan.token import Delegation, Invocation, Token, bare, covers

MAX_CHAIN = 8  # delegations

SpeaksFor = Callable[[str, str], bool]


def validate(
    invocation: Token[Invocation],
    proofs: Iterable[Token[Delegation]],
    now: float,
    *,
    speaks_for: SpeaksFor = operator.eq,
    revoked: Container[CID] = (),
) -> list[Token[Delegation]]:
    """Give the chain that proves an invocation, or raise a `Refusal`. All the tokens come from `verify`."""
    asked, given = invocation.payload, {proof.cid: proof for proof in proofs}
    _check_length(asked.prf)
    if any(cid not in given for cid in asked.prf):
        raise errors.UnavailableProof("a proof that the invocation names was not given")
    chain = [given[cid] for cid in asked.prf]
    _check_time("the invocation", asked.nbf, asked.exp, now)
    holder = check_chain(chain, asked.sub, now, speaks_for=speaks_for, revoked=revoked)
    if not speaks_for(bare(asked.iss), holder):
        if not chain:
            raise errors.InvalidClaim("the invocation has no proof, and is not the subject's own")
        raise errors.InvalidAudience("the invoker is not the audience of the last delegation")
    for link in chain:
        if not covers(link.payload.cmd, asked.cmd):
            raise errors.InvalidClaim("a delegation does not give that command")
        if not policy.matches(link.payload.pol, asked.args):
            raise errors.MatchError("the arguments are outside a delegation's policy")
    return chain


def check_chain(
    chain: Sequence[Token[Delegation]],
    subject: str,
    now: float | None,
    *,
    speaks_for: SpeaksFor = operator.eq,
    revoked: Container[CID] = (),
) -> str:
    """Check what needs no invocation, and say who holds the chain. With no `now`, times are not checked."""
    _check_length(chain)
    holder = subject = bare(subject)
    for place, link in enumerate(chain):
        said = link.payload
        if said.sub is None and not place:
            raise errors.InvalidClaim("the first delegation names no subject")
        if said.sub is not None and bare(said.sub) != subject:
            raise errors.InvalidSubject("a delegation is about another subject")
    for place, link in enumerate(chain):
        said = link.payload
        if not speaks_for(bare(said.iss), holder):
            if not place:
                raise errors.InvalidClaim("the first delegation is not issued by its subject")
            raise errors.InvalidAudience("a delegation is not issued by the audience of the one before it")
        if link.cid in revoked:
            raise errors.Revoked("a delegation has been revoked")
        if now is not None:
            _check_time("a delegation", said.nbf, said.exp, now)
        holder = bare(said.aud)
    return holder


def _check_length(chain: Sequence[object]) -> None:
    if len(chain) > MAX_CHAIN:
        raise errors.Malformed(f"a chain holds at most {MAX_CHAIN} delegations")


def _check_time(what: str, start: int | None, end: int | None, now: float) -> None:
    if end is not None and now > end:
        raise errors.Expired(f"{what} has expired")
    if start is not None and now < start:
        raise errors.TooEarly(f"{what} is not yet valid")
