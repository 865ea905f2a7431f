"""The one door. Whoever acts, and through whatever surface, this happens:

1. The gate judges the action under the policy in force. What that leaves open goes to `node.consulting`.
2. The decision is logged, and stays logged even if the handler then fails.
3. Only on a permit is the handler loaded and run.

No other module calls a handler. Like actions that come in a burst are each judged, and may then share one call.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from node.actions import Action
from node.consulting import denial, judge_action
from node.context import SYSTEM, Context, Later, Principal, Task, Transaction
from node.gate import Decision

if TYPE_CHECKING:
    from node.runtime import Node

R = TypeVar("R")

BURST = 256  # actions in one transaction

Rest = Callable[[], Awaitable[R]]  # of an action. Call it once its transaction has committed, and only then


async def dispatch(node: "Node", principal: Principal, action: Action[R]) -> R:
    """Do an action from the outside. A plain handler shares the decision's commit; an async one follows it."""
    rest: Rest[R] | None = None
    if action.goes_together():
        if not (node.burst and (joined := node.burst.join(principal, action))):
            node.burst = Burst(node, principal, action)
            joined = node.burst.outcome(0)
        rest = await joined
    elif principal is not SYSTEM:
        node.burst = None  # or what follows this could overtake it
    rest = rest or await node.consulting(lambda transaction: begin(transaction, principal, action))
    return await rest()


def begin(transaction: Transaction, principal: Principal, action: Action[R]) -> Rest[R]:
    """Do as much of an action as one transaction can."""
    context = admit(transaction, principal, action)
    handler, task = action.declared.load(), Task(transaction.node, context.principal)
    if inspect.iscoroutinefunction(handler):
        return partial(handler, task, action)
    return _rest(task, handler(context, action))


def _rest(task: Task, outcome: Any) -> Rest[Any]:
    return partial(outcome.rest, task) if isinstance(outcome, Later) else partial(_done, outcome)


async def _done(result: R) -> R:
    return result


def dispatch_within(transaction: Transaction, principal: Principal, action: Action[R]) -> R:
    """Do an action inside a transaction that is already open. If it fails, only its own work is undone."""
    context = admit(transaction, principal, action)
    handler = action.declared.load()
    with transaction.step():
        if not inspect.iscoroutinefunction(handler):
            if not isinstance(outcome := handler(context, action), Later):
                return cast(R, outcome)
            if outcome.at_once:
                return cast(R, outcome.at_once())
        raise TypeError(f"{action.declared.name} may wait, so it cannot run inside a transaction")


def dispatch_together(
    transaction: Transaction, principal: Principal, actions: Sequence[Action[Any]]
) -> list[Any] | None:
    """Do actions of one kind that the rules all permit, and list what came of each.

    Or else give None, having done and logged nothing: each must then go alone, to meet its own fate.
    """
    context = Context(transaction, principal)

    def work() -> list[Any]:
        if any(_permit(context, action).layer == "approval" for action in actions):
            raise ValueError("an approval also covers an action's steps, but not those of its neighbours")
        outcomes = actions[0].declared.load_together()(context, actions)
        return [outcome for _, outcome in zip(actions, outcomes, strict=True)]

    return _attempt(transaction, work)


def _attempt(transaction: Transaction, work: Callable[[], R]) -> R | None:
    """If it fails, it leaves no trace, even in the log: it is to be done again, in a way that reports why."""
    logged = len(transaction.decided)
    try:
        with transaction.step():
            return work()
    except Exception:
        if not transaction.db.in_transaction:  # the disk failed
            raise
        del transaction.decided[logged:]
        return None


def admit(transaction: Transaction, principal: Principal, action: Action[Any]) -> Context:
    """Judge and log an action, and give the context in which it may run; or raise `Denied`."""
    context = Context(transaction, principal)
    if _permit(context, action).layer == "approval":
        context.principal = principal._replace(approved=True)
    return context


def _permit(context: Context, action: Action[Any]) -> Decision:
    request = context.principal.request(action, dict(action.facts(context)))
    if not (decision := judge_action(context, request, action, approved=context.principal.approved)).permit:
        raise denial(request, decision)
    return decision


class Burst:
    """One principal's like actions, which share a transaction. Others can join until its turn comes."""

    def __init__(self, node: "Node", principal: Principal, first: Action[Any]) -> None:
        self._principal, self._kind = principal, type(first)
        self._waiting: list[Action[Any]] = [first]  # emptied by the database's thread
        self._lock = threading.Lock()
        self._begun = node.start(self._begin)

    def join(self, principal: Principal, action: Action[R]) -> Awaitable[Rest[R] | None] | None:
        """None if it is unlike the others, or too late."""
        if (principal, type(action)) != (self._principal, self._kind) or self._begun.done():
            return None
        with self._lock:
            if not 0 < len(self._waiting) < BURST:
                return None
            self._waiting.append(action)
            return self.outcome(len(self._waiting) - 1)

    async def outcome(self, place: int) -> Rest[Any] | None:
        """None for one that has failed, or needs the oracle."""
        return (await asyncio.shield(self._begun))[place]

    def _begin(self, transaction: Transaction) -> Sequence[Rest[Any] | None]:
        with self._lock:
            actions, self._waiting = self._waiting, []
        if len(actions) > 1 and (outcomes := dispatch_together(transaction, self._principal, actions)):
            return list(map(partial(_rest, Task(transaction.node, self._principal)), outcomes))
        return [_attempt(transaction, partial(begin, transaction, self._principal, each)) for each in actions]
