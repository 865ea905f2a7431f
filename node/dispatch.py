"""The one door. Whoever acts, and through whatever surface, this happens:

1. The gate judges the action under the policy in force. What that leaves open goes to `node.consulting`.
2. The decision is logged, and stays logged even if the handler then fails.
3. Only on a permit is the handler loaded and run.

No other module calls a handler.
"""

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

from node.actions import Action
from node.consulting import denial, judge_action
from node.context import Context, Later, Principal, Task, Transaction

if TYPE_CHECKING:
    from node.runtime import Node

R = TypeVar("R")


async def dispatch(node: "Node", principal: Principal, action: Action[R]) -> R:
    """Do an action from the outside. A plain handler shares the decision's commit; an async one follows it."""
    rest = await node.consulting(lambda transaction: begin(transaction, principal, action))
    return await rest()


def begin(transaction: Transaction, principal: Principal, action: Action[R]) -> Callable[[], Awaitable[R]]:
    """Do as much of an action as one transaction can. Call what it gives once that has committed, and only then."""
    context = admit(transaction, principal, action)
    handler, task = action.declared.load(), Task(transaction.node, context.principal)
    if inspect.iscoroutinefunction(handler):
        return partial(handler, task, action)
    outcome = handler(context, action)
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


def admit(transaction: Transaction, principal: Principal, action: Action[Any]) -> Context:
    """Judge and log an action, and give the context in which it may run; or raise `Denied`."""
    context = Context(transaction, principal)
    request = principal.request(action, dict(action.facts(context)))
    if not (decision := judge_action(transaction, request, action, approved=principal.approved)).permit:
        raise denial(request, decision)
    if decision.layer == "approval":
        context.principal = principal._replace(approved=True)
    return context
