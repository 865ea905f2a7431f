"""The one door. Whoever acts, and through whatever surface, this happens:

1. The gate judges the action under the policy in force. What that leaves open goes to `node.consulting`.
2. The decision is logged, and stays logged even if the handler then fails.
3. Only on a permit is the handler loaded and run.

No other module calls a handler.
"""

import inspect
from typing import TYPE_CHECKING, Any, TypeVar, cast

from dag.database import savepoint
from node.actions import Action
from node.consulting import denial, judge_action
from node.context import Context, Principal, Task, Transaction

if TYPE_CHECKING:
    from node.runtime import Node

R = TypeVar("R")


async def dispatch(node: "Node", principal: Principal, action: Action[R]) -> R:
    """Do an action from the outside. A plain handler shares the decision's commit; an async one follows it."""

    def enter(transaction: Transaction) -> Any:
        context = admit(transaction, principal, action)
        handler = action.declared.load()
        waits = inspect.iscoroutinefunction(handler)
        return _Later(handler, context.principal) if waits else handler(context, action)

    outcome = await node.consulting(enter)
    if isinstance(outcome, _Later):
        outcome = await outcome.handler(Task(node, outcome.principal), action)
    return cast(R, outcome)


def dispatch_within(transaction: Transaction, principal: Principal, action: Action[R]) -> R:
    """Do an action inside a transaction that is already open. If it fails, only its own work is undone."""
    context = admit(transaction, principal, action)
    handler = action.declared.load()
    if inspect.iscoroutinefunction(handler):
        raise TypeError(f"{action.declared.name} may wait, so it cannot run inside a transaction")
    with savepoint(transaction.db):
        return cast(R, handler(context, action))


class _Later:
    def __init__(self, handler: Any, principal: Principal) -> None:
        self.handler = handler
        self.principal = principal


def admit(transaction: Transaction, principal: Principal, action: Action[Any]) -> Context:
    """Judge and log an action, and give the context in which it may run; or raise `Denied`."""
    context = Context(transaction, principal)
    request = principal.request(action, dict(action.facts(context)))
    if not (decision := judge_action(transaction, request, action, approved=principal.approved)).permit:
        raise denial(request, decision)
    if decision.layer == "approval":
        context.principal = principal._replace(approved=True)
    return context
