"""A grant: a chain of UCAN delegations on one person's store. No I/O.

A link's subject is the owner and its audience a person, both by their DIDs. Its issuer is the did:key of a
device, which speaks for a person while it is live in their key log. Its command says what may be done, and the
first statement of its policy where. A grant gives only what every one of its links gives.

A link that is passed on names its parent. So its CID stands for the whole chain: it cannot outlive a revoked
parent by moving to another, and nobody can put themselves above it to revoke it.
"""

from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple, Self

from dag.cid import CID
from dag.errors import Invalid
from identity import ucan
from identity.did import did_key, key_of
from identity.keylog import KeyLog
from identity.keys import SecretKey
from identity.ucan import Delegation, Invocation, Token, policy
from identity.ucan.chain import SpeaksFor
from identity.ucan.token import bare
from node.services.store.sharing import State
from node.store import paths

STORE = "/store"  # the command that gives both /store/read and /store/write
REVOKE = "/ucan/revoke"
RIGHTS = ("read", "write")

Logs = Callable[[str], KeyLog | None]  # the key log that we hold for a DID


class Scope(NamedTuple):
    prefix: str
    can: frozenset[str]
    expires: int | None

    @classmethod
    def of(cls, said: Delegation) -> Self:
        match said.pol:
            case [["or", [["==", ".path", str(prefix)], _]], *_] if paths.is_prefix(prefix):
                can = frozenset(right for right in RIGHTS if said.cmd in (STORE, f"{STORE}/{right}"))
                if can and said.pol[0] == _under(prefix):
                    return cls(prefix, can, said.exp)
        raise Invalid("a delegation is not a grant to read or write under a prefix")

    def includes(self, other: "Scope") -> bool:
        lasts = self.expires is None or (other.expires is not None and other.expires <= self.expires)
        return lasts and other.can <= self.can and paths.covers(self.prefix, other.prefix)


def _under(prefix: str) -> list[Any]:
    below = policy.literal(prefix.removesuffix("/")) + "/*"
    return ["or", [["==", ".path", prefix], ["like", ".path", below]]]


def _check_once(people: list[str]) -> None:
    if len(set(people)) != len(people):
        raise Invalid("a grant passes through someone twice")


def through(logs: Logs, *, ever: bool = False) -> SpeaksFor:
    """Principal alignment through key logs. With `ever`, a device that has since been revoked counts too."""

    def speaks_for(issuer: str, person: str) -> bool:
        log, device = logs(person), key_of(bare(issuer)).raw
        if log is None or device not in log.devices:
            return False
        return ever or (log.is_live(device) and not log.contested)

    return speaks_for


class Grant:
    """A chain whose every link is a grant, no wider than the one before. Who issued them is for `check`."""

    def __init__(self, chain: Sequence[Token[Delegation]]) -> None:
        if not 0 < len(chain) <= ucan.MAX_CHAIN or chain[0].payload.sub is None:
            raise Invalid(f"a grant names its owner, and has from 1 to {ucan.MAX_CHAIN} links")
        scopes = [Scope.of(link.payload) for link in chain]
        if not all(map(Scope.includes, scopes, scopes[1:])):
            raise Invalid("a delegation claims more than the one before it gives")
        if [(link.payload.meta or {}).get("parent") for link in chain] != [
            None,
            *(c.cid for c in chain[:-1]),
        ]:
            raise Invalid("a delegation does not name the one before it as its parent")
        self.chain = list(chain)
        self.id = chain[-1].cid
        self.scope = scopes[-1]
        named = [chain[0].payload.sub, *(link.payload.aud for link in chain)]
        _check_once(named)  # as spelled, so that any kept grant opens; `check` and `authorize` go by person
        self.people = list(map(bare, named))
        self.owner, self.giver, self.holder = self.people[0], self.people[-2], self.people[-1]

    @classmethod
    def verify(cls, blocks: Sequence[bytes]) -> Self:
        """Read a grant from outside."""
        return cls([ucan.verify(block, Delegation) for block in blocks[: ucan.MAX_CHAIN + 1]])

    @classmethod
    def load(cls, blocks: Sequence[bytes]) -> Self:
        """Read a grant from our own store."""
        return cls([ucan.load(block, Delegation) for block in blocks])

    @classmethod
    def issue(cls, device: SecretKey, source: "str | Grant", to: str, scope: Scope, nonce: bytes) -> Self:
        """`source` is the owner's DID, or the grant that is passed on."""
        owner, above = (source, []) if isinstance(source, str) else (source.owner, source.chain)
        said = Delegation(
            iss=did_key(device.public),
            aud=to,
            sub=owner,
            cmd=STORE if len(scope.can) == len(RIGHTS) else f"{STORE}/{min(scope.can)}",
            pol=[_under(scope.prefix)],
            exp=scope.expires,
            nonce=nonce,
            meta={"parent": above[-1].cid} if above else None,
        )
        return cls([*above, ucan.sign(said, device)])

    @property
    def blocks(self) -> list[bytes]:
        return [link.block for link in self.chain]

    @property
    def links(self) -> list[CID]:
        return [link.cid for link in self.chain]

    def check(self, logs: Logs, *, ever: bool = False) -> None:
        """Raise `Invalid` unless each link is signed by a device of the person who could give it."""
        _check_once(self.people)
        ucan.check_chain(self.chain, self.owner, None, speaks_for=through(logs, ever=ever))

    def state(self, logs: Logs, revoked: Container[CID], now: float) -> State:
        if any(link in revoked for link in self.links):
            return "revoked"
        if self.scope.expires is not None and now > self.scope.expires:
            return "expired"
        try:
            self.check(logs)
        except Invalid:
            return "void"
        return "active"

    def has_begun(self, now: float) -> bool:
        """We write no `nbf`, but a link may have one."""
        return all((link.payload.nbf or 0) <= now for link in self.chain)

    def upto(self, link: CID) -> "Grant":
        """This grant's ancestor, or itself."""
        return Grant(self.chain[: self.links.index(link) + 1])

    def revoke(self, device: SecretKey, person: str) -> Token[Invocation]:
        return invoke(device, person, [], REVOKE, {"revoke": self.id, "path": self.links}, b"", None)

    def revoked_by(self, revocation: Token[Invocation], logs: Logs | None) -> CID:
        """The link that a revocation ends. It must be from whoever issued that link, or one above it.

        With no `logs`, another device of ours has checked whose key signed it.
        """
        said = revocation.payload
        if (
            said.cmd != REVOKE
            or not isinstance(link := said.args.get("revoke"), CID)
            or link not in self.links
        ):
            raise Invalid("the revocation is not of this grant")
        is_theirs = not logs or through(logs, ever=True)(said.iss, bare(said.sub))
        if bare(said.sub) not in self.upto(link).people[:-1] or not is_theirs:
            raise Invalid("the revocation is not from someone who gave the grant")
        return link


def invoke(
    device: SecretKey,
    owner: str,
    links: list[CID],
    command: str,
    arguments: dict[str, Any],
    nonce: bytes,
    expires: int | None,
) -> Token[Invocation]:
    said = Invocation(
        iss=did_key(device.public),
        sub=owner,
        cmd=command,
        args=arguments,
        prf=links,
        nonce=nonce,
        exp=expires,
    )
    return ucan.sign(said, device)


def authorize(
    invocation: Token[Invocation],
    proofs: Sequence[Token[Delegation]],
    owner: str,
    logs: Logs,
    revoked: Container[CID],
    now: float,
) -> Grant:
    """The grant that covers a request to `owner`; or raise `Invalid`."""
    asked = invocation.payload
    if bare(asked.sub) != owner or bare(asked.aud or owner) != owner:
        raise Invalid("the request is for someone else's store")
    if not isinstance(path := asked.args.get("path"), str) or not paths.is_prefix(path):
        raise Invalid("the path is not in its one spelling")  # `like` alone would let /a/../b through
    grant = Grant(ucan.validate(invocation, proofs, now, speaks_for=through(logs), revoked=revoked))
    _check_once(grant.people)
    return grant
