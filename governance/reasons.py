"""Why a count came out as it did: as data, and in plain words. An option of None is the status quo."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

Method = Literal["yes-no", "approval", "ranked"]
Bar = Literal["status-quo", "majority", "reverse-path"]
TieBreak = Literal["age", "ban"]


class Standing(Struct, frozen=True):
    """An option against the status quo, and what bars it from winning."""

    option: str
    ayes: int
    noes: int
    bar: Bar | None


class Link(Struct, frozen=True):
    source: str | None
    target: str | None
    ayes: int  # the weight that prefers the source
    noes: int


class Win(Struct, frozen=True):
    """How one option came ahead of another in a ranked vote."""

    direct: Link
    path: list[Link]  # its strongest
    tie_break: TieBreak | None
    banned: list[Link]


class Why(Struct, frozen=True):
    method: Method
    members: int
    counted: int  # the weight that reached a ballot, abstentions included
    needed: int  # for the turnout
    majority: str | None  # None where there is no status quo
    standings: list[Standing]  # the best first
    leader: str | None  # the best that nothing bars, which wins if the turnout is reached
    tied: list[str | None]  # those that only a tie-break put behind the leader
    wins: list[Win] = []  # of the leader, or else the status quo, over each that is ranked below it


def sentences(why: Why) -> list[str]:
    """Options are quoted as they are, so the caller makes them safe for where they are shown."""
    if not why.counted:
        return ["Nobody has voted, so nothing wins."]
    taking_part = f"{why.counted} of {why.members} members' votes were counted"
    if why.counted < why.needed:
        return [f"Only {taking_part}, and the turnout rule asks for {why.needed}. The status quo stands."]
    turnout = [
        f"{taking_part}." if not why.needed else f"{taking_part}; the turnout rule asks for {why.needed}."
    ]
    return turnout + list(_yes_no(why) if why.method == "yes-no" else _choice(why))


def _yes_no(why: Why) -> Iterator[str]:
    (yes,) = why.standings
    if not yes.ayes + yes.noes:
        yield "All of them abstained, so the status quo stands."
    elif yes.ayes == yes.noes:
        yield f"Yes and no have {yes.ayes} each, and a tie leaves the status quo."
    else:
        outcome = "It passes: yes has" if why.leader else "It fails: yes does not have"
        yield f"{outcome} more than {_share(why)} of the votes for and against ({yes.ayes} to {yes.noes})."


def _choice(why: Why) -> Iterator[str]:
    for standing in why.standings:
        if standing.option == why.leader:
            yield from _leader(why, standing)
            break
        yield _barred(why, standing)
    else:
        yield "No option can win, so the status quo stands."
    for win in why.wins:
        yield from _win(win)


def _barred(why: Why, standing: Standing) -> str:
    name, score = _name(standing.option), f"{standing.ayes} for it, {standing.noes} against"
    match standing.bar:
        case "status-quo":
            return f"{name} is not ranked above the status quo ({score})."
        case "majority":
            return f"{name} does not have more than {_share(why)} against the status quo ({score})."
        case _:
            return f"{name} is ruled out: a chain of wins and draws leads to it from the status quo."


def _leader(why: Why, standing: Standing) -> Iterator[str]:
    name, tied = _name(standing.option), _listed([_name(option) for option in why.tied])
    if why.method == "approval":
        yield f"{name} wins, approved by {standing.ayes}."
        if tied:
            yield f"It is tied with {tied}, and the tie goes to the option that was listed first."
    else:
        yield f"{name} wins" + (f", after a tie with {tied}." if tied else ".")
    if why.majority and standing.noes:
        yield f"It has more than {_share(why)} against the status quo ({standing.ayes} to {standing.noes})."


def _win(win: Win) -> Iterator[str]:
    direct = win.direct
    one, other, chain = _name(direct.source), _name(direct.target), ", ".join(map(_link, win.path))
    if not win.tie_break and direct.ayes > direct.noes:
        yield _capital(f"{one} is preferred to {other} by {direct.ayes} to {direct.noes}.")
        return
    head_to_head = f"Head to head, {one} has {direct.ayes} and {other} has {direct.noes}"
    if not win.tie_break:
        yield f"{head_to_head}, but this chain of wins is stronger than any that leads back: {chain}."
        return
    yield f"{head_to_head}, and the strongest chains each way are equal."
    if win.tie_break == "ban":
        shared = _listed([_link(link) for link in win.banned])
        yield f"Tie-break: both chains hang on {shared}. Without that, this is the stronger: {chain}."
    else:
        rule = "equal links are ordered by which options were listed first, the status quo before all"
        yield f"Tie-break: {rule}. That makes this the stronger: {chain}."


def _link(link: Link) -> str:
    return f"{_name(link.source)} over {_name(link.target)} ({link.ayes} to {link.noes})"


def _name(option: str | None) -> str:
    return "the status quo" if option is None else f'"{option}"'


def _share(why: Why) -> str:
    return "half" if why.majority == "1/2" else str(why.majority)


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _capital(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
