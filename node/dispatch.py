"""The one door. Whoever acts, and through whatever surface, this happens:

1. The gate judges the action under the policy in force. What that leaves open goes to `node.consulting`.
2. The decision is logged, and stays logged even if the handler then fails.
3. Only on a permit is the handler loaded and run.

No other module calls a handler. Like actions that come in a burst are each judged, and may then share one call.
"""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeVar, cast

from node.actions import Action
from node.consulting import denial, judge_action
from node.context import Context, Later, Principal, Task, Transaction
from node.gate import Decision
from relay.batch import Batcher

if TYPE_CHECKING:
    from node.runtime import Node

R = TypeVar("R")

BURST = 256  # actions in one transaction

Rest = Callable[[], Awaitable[R]]  # of an action. Call it once its transaction has committed, and only then
_Asked = tuple[Principal, Action[Any]]


async def dispatch(node: "Node", principal: Principal, action: Action[R]) -> R:
    """Do an action from the outside. A plain handler shares the decision's commit; an async one follows it."""
    rest: Rest[R] | None = None
    if action.declared.together:
        rest = await node.resource(_Bursts).batcher.submit((principal, action))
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
    context, logged = Context(transaction, principal), len(transaction.decided)
    try:
        with transaction.step():
            if any(_permit(context, action).layer == "approval" for action in actions):
                raise _Apart  # an approval also covers an action's steps, but not its neighbours'
            return list(actions[0].declared.load_together()(context, actions))
    except Exception:
        if not transaction.db.in_transaction:  # the disk failed
            raise
        del transaction.decided[logged:]
        return None


class _Apart(Exception):
    pass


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


class _Bursts:
    """Gathers the actions that can be done together, while those before them are being done. Order is kept."""

    def __init__(self, node: "Node") -> None:
        self.batcher = Batcher[_Asked, Rest[Any] | None](
            lambda asked: node.transaction(partial(_begin_all, asked)), BURST
        )

    async def close(self) -> None:
        """Any that still wait will find the home closed."""


def _begin_all(asked: list[_Asked], transaction: Transaction) -> list[Rest[Any] | None]:
    """None for one that fails, or needs the oracle."""

    def begin_run(principal: Principal, actions: list[Action[Any]]) -> list[Rest[Any] | None]:
        if outcomes := dispatch_together(transaction, principal, actions):
            return list(map(partial(_rest, Task(transaction.node, principal)), outcomes))
        return [rest for each in actions for rest in begin_run(principal, [each])] if actions[1:] else [None]

    runs = groupby(asked, lambda each: (each[0], type(each[1])))
    return [rest for (principal, _), run in runs for rest in begin_run(principal, [each[1] for each in run])]
