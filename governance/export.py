"""One file from which anyone can check a final result, with no network and no trust in who made it.

It is a CARv1 archive. Its root is a `_Contents`, which names the genesis, a proposal, and the commit votes of each
checkpoint up to the one that closed it. The other blocks are all that following those checkpoints takes. The file
states no result: `check` follows the community from its genesis, as a member's node does, and counts again.

Anyone can found a community of any name. What makes a result the right one is the community's id.
"""

import contextlib
import gc
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Final, Literal, NamedTuple

from dag import car, codec
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Genesis
from dag.signed import Signed
from governance import checkpoint, result
from governance.charter import Part
from governance.holdings import type_of
from governance.library import Library, Missing
from governance.state import Ended, Open, State
from governance.testimony import Vote

FORMAT: Final = "passepartout-result"
MAX_SIZE = 512 << 20  # bytes

_VERSION = 1
_ROOT_WITHIN = 256  # bytes from the start, in which the root says what the file is


class _Contents(Part, frozen=True):
    v: int
    type: Literal["passepartout-result"]
    community: CID
    proposal: CID
    certificates: tuple[tuple[CID, ...], ...]


class Checked(NamedTuple):
    state: State  # after the checkpoint that closed it
    opened: Open  # with the roll that it was counted on
    ended: Ended
    result: result.Result
    certifiers: list[str]  # the witnesses whose commits closed it


def make(genesis: Signed[Genesis], proposal: CID, blocks: Iterable[bytes]) -> bytes:
    """`blocks` holds at least the certified ones. Only those that `check` reads are written."""
    held = {CID.of(block): block for block in [genesis.block, *blocks]}
    used: dict[CID, bytes] = {}

    def find(cid: CID) -> bytes | None:
        return used.setdefault(cid, held[cid]) if cid in held else None

    commits = _commits(Library(genesis.cid, held.get), held)
    certificates: list[tuple[CID, ...]] = []

    def certificate(state: State) -> tuple[CID, ...]:
        if not (found := _quorum(state, commits.get(state.number + 1, []))):
            raise Invalid("the proposal has no final result yet")
        certificates.append(found)
        return found

    _follow(Library(genesis.cid, find), proposal, certificate)
    root = codec.encode(_Contents(_VERSION, FORMAT, genesis.cid, proposal, tuple(certificates)))
    sections = [car.section(cid, block) for cid, block in [(CID.of(root), root), *sorted(used.items())]]
    return b"".join([car.header([CID.of(root)]), *sections])


def _commits(library: Library, held: dict[CID, bytes]) -> dict[int, list[Signed[Vote]]]:
    """By the number of their checkpoint."""
    commits: dict[int, list[Signed[Vote]]] = {}
    for cid in sorted(held):
        try:
            vote = library.signed(cid, Vote) if type_of(held[cid]) == Vote.TYPE else None
        except Invalid:
            continue
        if vote and vote.body.phase == "commit":
            commits.setdefault(vote.body.number, []).append(vote)
    return commits


def _quorum(state: State, commits: list[Signed[Vote]]) -> tuple[CID, ...]:
    alike: dict[Vote, dict[bytes, CID]] = {}
    for vote in commits:
        if vote.key in state.devices:
            alike.setdefault(vote.body, {})[vote.key] = vote.cid
    return next((tuple(votes.values()) for votes in alike.values() if len(votes) >= state.quorum), ())


def is_export(start: bytes) -> bool:
    """Whether a file that starts so claims to be one."""
    return start[1:8] == b"\xa2\x65roots" and FORMAT.encode() in start[:_ROOT_WITHIN]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A check makes a million objects and keeps nearly all. Searching them for garbage is a fifth of its time."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


@_collector_paused()
def check(data: bytes) -> Checked:
    """Raises `Invalid` unless a quorum certified each step from the genesis to the close of the proposal."""
    if len(data) > MAX_SIZE:
        raise Invalid(f"an exported result is at most {MAX_SIZE} bytes")
    if not is_export(data):
        raise Invalid("the file is not one that `gov export` wrote")
    roots, sections = car.read(io.BytesIO(data))
    blocks = dict(sections)
    if len(roots) != 1 or roots[0] not in blocks:
        raise Invalid("the file does not say what it holds")
    match codec.decode(blocks[roots[0]], limit=car.MAX_SECTION):
        case {"v": int(version)} if version != _VERSION:
            raise Invalid(f"the file is of version {version}, and this release reads {_VERSION}")
        case root:
            contents = codec.convert(root, _Contents)

    def certificate(state: State) -> tuple[CID, ...]:
        if state.number >= len(contents.certificates):
            raise Invalid("none of its checkpoints closes the proposal")
        return contents.certificates[state.number]

    checked = _follow(Library(contents.community, blocks.get), contents.proposal, certificate)
    if checked.state.number != len(contents.certificates):
        raise Invalid("it has certificates beyond the close of the proposal")
    return checked


def _follow(library: Library, proposal: CID, certificate: Callable[[State], tuple[CID, ...]]) -> Checked:
    try:
        state = State.founded(genesis := library.signed(library.community, Genesis))
        if genesis.cid != library.community:
            raise Invalid("the community is not named by its genesis")
        while True:
            certified, certifiers = _certified(
                state, [library.signed(cid, Vote) for cid in certificate(state)]
            )
            state, ended = checkpoint.follow(state, library, certified)
            if end := next((each for each in ended if each.proposal == proposal), None):
                break
        if end.how != "closed" or not end.opened:
            raise Invalid(f"the proposal has no result: it is {end.how}")
        return Checked(
            state, end.opened, end, result.of(library, end.opened, end.events, end.keys), certifiers
        )
    except Missing as missing:
        raise Invalid(f"a block that the result rests on is missing: {missing.cids[0]}") from None


def _certified(state: State, votes: list[Signed[Vote]]) -> tuple[CID, list[str]]:
    """The next checkpoint, and the witnesses who committed to it."""
    number, keys = state.number + 1, {vote.key for vote in votes}
    certifiers = [witness.did for witness in state.roll.witnesses if witness.device in keys]
    if not state.quorum <= len(certifiers) == len(votes):
        raise Invalid(f"checkpoint {number} is not certified by a quorum of the witnesses")
    said, *others = {vote.body for vote in votes}
    if others or (said.phase, said.number) != ("commit", number) or not said.checkpoint:
        raise Invalid(f"the certificate of checkpoint {number} is not commits to it in one round")
    return said.checkpoint, certifiers
