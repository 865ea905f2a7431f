"""From ballots and delegations to a winner. docs/counting.md gives the rules in full.

A ballot grades each option: higher is better, and the status quo is 0. Every method ranks the options with the
status quo among them. The winner is the best that is above the status quo and has the majority against it,
provided that the turnout is reached. Only whole numbers and fractions are used, so every machine agrees.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from governance import delegation
from governance.reasons import Bar, Link, Method, Standing, TieBreak, Why, Win, sentences

if TYPE_CHECKING:
    from governance.schulze import Contest

__all__ = ["Count", "Question", "Why", "count", "count_weighted", "sentences"]

Grades = Sequence[int]


class Question(NamedTuple):
    method: Method
    options: tuple[str, ...]  # the oldest first; "yes" alone for yes-no
    majority: Fraction = Fraction(1, 2)  # to be exceeded, among those for and against an option
    turnout: Fraction = Fraction(0)  # to be reached, among the members
    no_reverse_beat_path: bool = False  # bar an option that the status quo reaches by wins and draws
    status_quo: bool = True  # False for a ranked election from outside, which one of the options must win


class Count(NamedTuple):
    passed: bool
    winner: (
        str | None
    )  # for yes-no, "no" if the noes outweigh the ayes; else None where the status quo stands
    totals: dict[str, int]  # the weight that grades each above 0; for yes-no, "no" and "abstain" too
    weights: dict[str, int]  # by voter
    ranks: dict[str, int]  # from 1, with a place left for the status quo
    status_quo_rank: int | None
    turnout: Fraction
    why: Why


class _Ranking(NamedTuple):
    order: list[str | None]  # the best first; None is the status quo
    scores: dict[str, tuple[int, int]]  # the weight for and against each option, beside the status quo
    contest: "Contest | None" = None


def count(
    question: Question,
    members: Iterable[str],
    delegations: Iterable[delegation.Edge],
    ballots: Mapping[str, Grades],
) -> Count:
    """Each ballot has one grade for each option. Those of non-members count for nothing."""
    flow = delegation.resolve(members, delegations, ballots)
    cast = ballots if len(flow.weights) == len(ballots) else {voter: ballots[voter] for voter in flow.weights}
    return count_weighted(question, len(flow.members), flow.weights, cast.values())


def count_weighted(
    question: Question, members: int, weights: dict[str, int], cast: Collection[Grades]
) -> Count:
    """`cast` has the ballot of each voter in `weights`, in the same order."""
    if set(map(len, cast)) - {len(question.options)}:
        raise ValueError("a ballot needs one grade for each option")
    ranking = (_by_schulze if question.method == "ranked" else _by_approval)(question, cast, weights.values())
    standings = [
        Standing(option, *ranking.scores[option], _bar(question, ranking, option))
        for option in ranking.order
        if option is not None
    ]
    counted, needed = sum(weights.values()), math.ceil(question.turnout * members)
    leader = next((each.option for each in standings if counted and not each.bar), None)
    majority = str(question.majority) if question.status_quo else None
    tied, wins = _rivals(question, ranking, standings, leader)
    why = Why(question.method, members, counted, needed, majority, standings, leader, tied, wins)

    winner = leader if counted >= needed else None
    passed, totals = winner is not None, {option: ayes for option, (ayes, _) in ranking.scores.items()}
    if question.method == "yes-no":
        ((ayes, noes),) = ranking.scores.values()
        totals |= {"no": noes, "abstain": counted - ayes - noes}
        winner = "no" if noes > ayes and counted >= needed else winner
    places = {option: place for place, option in enumerate(ranking.order, 1)}
    ranks = {option: place for option, place in places.items() if option is not None}
    return Count(
        passed, winner, totals, weights, ranks, places.get(None), Fraction(counted, members or 1), why
    )


def _by_approval(question: Question, cast: Collection[Grades], weights: Collection[int]) -> _Ranking:
    """Those with more for than against are above the status quo. Equals stay in the order of their age."""
    scores = {}
    for place, option in enumerate(question.options):
        graded = [(grades[place], weight) for grades, weight in zip(cast, weights, strict=True)]
        scores[option] = (
            sum(w for grade, w in graded if grade > 0),
            sum(w for grade, w in graded if grade < 0),
        )
    best = sorted(scores, key=lambda option: -scores[option][0])
    above = [option for option in best if scores[option][0] > scores[option][1]]
    return _Ranking([*above, None, *(option for option in best if option not in above)], scores)


def _by_schulze(question: Question, cast: Collection[Grades], weights: Collection[int]) -> _Ranking:
    from governance import schulze  # and with it numpy, which the other methods do without

    table = schulze.pairwise(len(question.options), cast, weights)
    scores = {option: (table[at][0], table[0][at]) for at, option in enumerate(question.options, 1)}
    contest = schulze.Contest(table if question.status_quo else [row[1:] for row in table[1:]])
    field = _field(question)
    return _Ranking([field[number] for number in contest.ranking()], scores, contest)


def _field(question: Question) -> list[str | None]:
    """The options as a contest numbers them. The status quo is the oldest."""
    return [None, *question.options] if question.status_quo else [*question.options]


def _bar(question: Question, ranking: _Ranking, option: str) -> Bar | None:
    if not question.status_quo:
        return None
    order, (ayes, noes), contest = ranking.order, ranking.scores[option], ranking.contest
    if order.index(option) > order.index(None):
        return "status-quo"
    if ayes <= question.majority * (ayes + noes):
        return "majority"
    if question.no_reverse_beat_path and contest and contest.reaches(0, _field(question).index(option)):
        return "reverse-path"
    return None


def _rivals(
    question: Question, ranking: _Ranking, standings: list[Standing], leader: str | None
) -> tuple[list[str | None], list[Win]]:
    """Those tied with the leader, and how it came ahead of each that is below it."""
    if not (contest := ranking.contest):
        level = [each for each in standings if leader and each.ayes == ranking.scores[leader][0]]
        return [each.option for each in level if not each.bar and each.option != leader], []
    if leader not in (field := _field(question)):
        return [], []

    def link(source: int, target: int) -> Link:
        table = contest.preferred
        return Link(field[source], field[target], table[source][target], table[target][source])

    one, *others = map(field.index, ranking.order[ranking.order.index(leader) :])
    wins = []
    for other in others:
        duel = contest.duel(one, other)
        path, banned = ([link(*each) for each in links] for links in (contest.path(duel, other), duel.banned))
        tie_break: TieBreak | None = None if contest.beats(one, other) else "ban" if banned else "age"
        wins.append(Win(link(one, other), path, tie_break, banned))
    return [field[other] for other in contest.unbeaten([one, *others]) if other != one], wins
