"""What a job needs next, given its open orders and this device's own run.

1. Nobody is asked to reveal while an open order has yet to commit.
2. A provider who is late is dropped once the others have done their part. If all are late, the job waits,
   unless it would have to be run here even if they came back.
3. Answers that differ, or too few of them, are put to a rerun here, and a conclusive rerun is the truth.
4. Only the truth is paid for, and only once its output is at hand. A run that is not conclusive is no fraud.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dag.blob import Blob
from node.market.formats import Answer
from node.market.orders import Purchase, Verdict


class Drop(NamedTuple):
    late: list[Purchase]


class Ask(NamedTuple):
    committed: list[Purchase]


class Rerun(NamedTuple):
    pass


class Fetch(NamedTuple):
    source: Purchase


class Finish(NamedTuple):
    answer: Answer
    verified: bool
    verdicts: list[tuple[Purchase, Verdict]]


Step = Drop | Ask | Rerun | Fetch | Finish


def next_step(
    orders: Sequence[Purchase],
    own: Answer | None,
    at_hand: Callable[[Blob], bool],
    *,
    needed: int,
    here: bool,
) -> Step | None:
    """None is to wait. `needed` is how many runs must agree, and `here` whether one must be this device's."""
    late, active = [each for each in orders if each.late], [each for each in orders if not each.late]
    worth_waiting = late and not active and not here and len(late) >= needed
    if worth_waiting or any(each.is_awaited for each in active):
        return None
    if late:
        return Drop(late)
    if committed := [each for each in active if each.stage == "committed"]:
        return Ask(committed)

    answers = [each.answer for each in active if each.answer]
    votes = Counter(answer for answer in answers if answer.conclusive)
    if own is None:
        enough = max(votes.values(), default=len(answers)) >= needed
        if here or len(votes) > 1 or not enough:
            return Rerun()
    truth = own if own and own.conclusive else _agreed(votes, needed)
    if not truth:
        return Finish(own or answers[0], False, [(each, "inconclusive") for each in active])
    if not at_hand(truth.output):
        return Fetch(next(each for each in active if each.answer == truth))
    verdicts = [(each, _verdict(each.answer, truth, proved=own == truth)) for each in active]
    return Finish(truth, votes[truth] + (own == truth) >= 2, verdicts)


def _agreed(votes: Counter[Answer], needed: int) -> Answer | None:
    leaders = [answer for answer, count in votes.items() if count >= needed]
    return leaders[0] if len(leaders) == 1 else None


def _verdict(answer: Answer | None, truth: Answer, *, proved: bool) -> Verdict:
    if answer == truth:
        return "right"
    return "wrong" if proved and answer and answer.conclusive else "inconclusive"
