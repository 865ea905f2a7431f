"""The gate's last layer: what becomes of a request that the rules leave open.

1. The owner's word on that very question stands. An approval is used up with the work that it allows.
2. Otherwise the transaction is undone, the question joins those that are pending, and the model is asked.
3. The work is tried again from the start, under the policy that is in force by then. `settle` heeds the model only
   where a request is still open, so nothing that it says lifts a denial.

A question leaves the queue if the model permits it. One that the model denied is not put to it again, or whoever
asked could go on until it gave way.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from node.actions import Action
from node.context import SYSTEM, Task, Transaction
from node.errors import Denied
from node.gate import Decision, Policy, Request, decide
from node.gate.layers import settle
from node.gate.request import HEARD
from node.services.gate import hardening
from node.services.oracle import Ask, Opinion
from node.state.decisions import Entry, entry
from node.state.pending import Held, Question

if TYPE_CHECKING:
    from node.runtime import Node

R = TypeVar("R")

MAX_QUESTIONS = 8  # in one transaction
MAX_SHOWN = 16_000  # characters of an action's arguments


class Ruling(NamedTuple):
    """The decision that settles an act, the request that it was about, and its place in the log."""

    decision: Decision
    request: Request
    entry: Entry
    pending: int | None = None  # the number under which it waits for the owner
    seq: int = 0


class Open(Denied):
    """Unwinds a transaction so that its question can be asked. To a handler that catches it, it is a denial."""

    def __init__(self, question: Question, denial: Denied) -> None:
        super().__init__(denial.message, denial.hint)
        self.question = question


def denial(request: Request, decision: Decision) -> Denied:
    hint = decision.hint or "`passepartout gate log` shows the decision, and `gate rule list` the rules."
    return Denied(f"The gate denied {request.action}: {decision.reason}", hint)


async def consult(
    task: Task, requests: Sequence[Request], subject: str, *, spend: bool = True, repaired: bool = False
) -> Ruling:
    """Judge and log an outside act, which is permitted only if all its requests are.

    Without `spend`, an approval is seen but not used up. A `repaired` act may be wider than was meant, so unless it
    only reads, it needs the owner's approval whatever permits it.
    """

    def work(transaction: Transaction) -> Ruling:
        def question() -> Question:
            key = _key(transaction, requests, [subject, repaired])
            return Question(key, list(requests), subject, repaired=repaired)

        ruling = _judge(transaction, requests, question, spend=spend, repaired=repaired)
        place = next(n for n, each in enumerate(transaction.decided, 1) if each is ruling.entry)
        return ruling._replace(seq=transaction.decisions.last_seq() + place)

    return await consulting(task.node, work)


def judge_action(
    transaction: Transaction, request: Request, action: Action[Any], *, approved: bool
) -> Decision:
    """Judge and log an action, which may be a step of one that the owner has `approved`."""

    def question() -> Question:
        from node.catalogue import plain

        key = _key(transaction, [request], msgspec.msgpack.encode(action))
        return Question(key, [request], arguments=_in_json(action), readable=_in_json(plain(action)))

    return _judge(transaction, [request], question, approved=approved).decision


async def consulting(node: "Node", work: Callable[[Transaction], R]) -> R:
    """Run `work` in a transaction, and again after each question that it raises has been asked."""
    answers: dict[bytes, bool | None] = {}

    def attempt(transaction: Transaction) -> R:
        transaction.answers = answers
        try:
            return work(transaction)
        except Open:
            transaction.decided.clear()  # nothing came of these, and the next attempt makes them again
            raise

    while True:
        try:
            return await node.transaction(attempt)
        except Open as raised:
            question = raised.question
        answers[question.key] = await _hear(node, question)


def _in_json(arguments: object) -> str:
    shown = msgspec.json.encode(arguments).decode()
    if len(shown) > MAX_SHOWN:
        return f"{shown[:MAX_SHOWN]}... and {len(shown) - MAX_SHOWN:,} more characters"
    return shown


def _key(transaction: Transaction, requests: Sequence[Request], rest: object) -> bytes:
    return transaction.sealer.name(
        msgspec.msgpack.encode(["question", requests, rest], order="deterministic")
    )


def _judge(
    transaction: Transaction,
    requests: Sequence[Request],
    ask: Callable[[], Question],
    *,
    spend: bool = True,
    repaired: bool = False,
    approved: bool = False,
) -> Ruling:
    policy, digest = transaction.decisions.in_force()
    decisions = [decide(request, policy) for request in requests]
    held = unasked = None
    if repaired:
        decisions = list(map(_doubted, requests, decisions))
    heard = {each.layer for each in decisions if not each.permit} == {"default"} and _is_heard(
        requests, policy
    )
    if heard and approved:
        decisions = [settle(request, policy, True, "approval") for request in requests]
    elif heard:
        question, answers = ask(), transaction.answers
        held = transaction.pending.find(question.key)
        answer = answers.get(question.key) if answers else None
        decisions = [
            decision if decision.permit else _settled(request, decision, policy, held, answer)
            for request, decision in zip(requests, decisions, strict=True)
        ]
        if held and held.state != "waiting":
            if held.state == "approved" and spend:
                transaction.pending.drop(held)
            held = None
        elif answers is not None and question.key not in answers and len(answers) < MAX_QUESTIONS:
            unasked = question
    logged = [entry(transaction.now, *pair, digest) for pair in zip(requests, decisions, strict=True)]
    transaction.decided += logged
    place = min(range(len(decisions)), key=lambda place: _precedence(decisions[place]))
    request, decision = requests[place], decisions[place]
    if unasked:
        raise Open(unasked, denial(request, decision))
    if not held or decision.permit:
        return Ruling(decision, request, logged[place])
    hint = f"It waits for the owner, who can allow it once with `passepartout gate approve {held.id}`."
    return Ruling(msgspec.structs.replace(decision, hint=hint), request, logged[place], held.id)


def _precedence(decision: Decision) -> tuple[bool, bool]:
    """Denials first; a rule's before an open request's, but a permit that took asking before a rule's."""
    return decision.permit, (decision.layer in ("default", "oracle", "approval")) != decision.permit


def _only_reads(request: Request) -> bool:
    return request.action == "file.read" or request.facts.get("effect") == "read"


def _doubted(request: Request, decision: Decision) -> Decision:
    if not decision.permit or _only_reads(request):
        return decision
    return Decision(False, "default", "", "", "The form was repaired, so only the owner can let it run.")


def _is_heard(requests: Sequence[Request], policy: Policy) -> bool:
    first = requests[0]
    if any(request.facts.get("effect") == "admin" for request in requests):
        return False
    return first.kind in ("agent", "owner") or (first.kind == "peer" and HEARD in policy.who(first))


def _settled(
    request: Request, unsettled: Decision, policy: Policy, held: Held | None, answer: bool | None
) -> Decision:
    if held and held.state == "rejected":
        return Decision(False, "approval", "", "", "The owner rejected this.", "Do not ask for it again.")
    if held and held.state == "approved":
        return settle(request, policy, True, "approval")
    return unsettled if answer is None else settle(request, policy, answer)


async def _hear(node: "Node", question: Question) -> bool | None:
    """Queue a question, and give the model's answer if it has one that counts."""

    def queue(transaction: Transaction) -> tuple[Held, bool]:
        held = transaction.pending.hold(question)
        hardening.learn_later(transaction)
        if held.opposed:
            return held, False
        if why := _why_not_ask(transaction, question):
            transaction.pending.explain(held, why, opposed=False)
        return held, not why

    def note(transaction: Transaction) -> bool | None:
        now = transaction.pending.get(held.id)
        if now and now.opposed:  # it was asked twice at once
            return False
        if opinion.permit is None:
            transaction.pending.explain(held, opinion.reason, opposed=False)
            return None
        decides = transaction.settings.get("gate.oracle") == "decide"
        if not (decides and opinion.permit):
            said = f"The model {'says' if decides else 'advises'} {'permit' if opinion.permit else 'deny'}"
            transaction.pending.explain(held, f"{said}: {opinion.reason}", opposed=decides)
        elif now and now.state == "waiting":
            transaction.pending.drop(held)
        return opinion.permit if decides else None

    held, asking = await node.transaction(queue)
    if not asking:
        return False if held.opposed else None
    try:
        opinion = await node.dispatch(SYSTEM, Ask(question.requests, question.subject))
    except Denied as denied:
        opinion = Opinion(None, denied.message)
    return await node.transaction(note)


def _why_not_ask(transaction: Transaction, question: Question) -> str | None:
    if question.repaired and not all(map(_only_reads, question.requests)):
        return "Its form was repaired, and may now mean more than was meant."
    if not transaction.settings.get("llm.url") or transaction.settings.get("gate.oracle") == "off":
        return "No rule permits it, and there is no model to ask."
    if not transaction.pending.take_turn(question):
        return "The model has been asked too often in the last minute."
    return None
