"""Running text that may be malformed: repair it by rule, or else by the model, and then distrust it.

`(store.remove "notes" :recursive true` may have been cut off before what narrowed it. So a repaired text is marked, and
may only read. Any other action needs approval, one call at a time and with its real arguments, before the gate sees it.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from node.actions import Action
from node.catalogue import plain
from node.errors import Denied, NodeError
from node.gate.reader import tokens
from node.gate.repair import repair
from node.lisp.evaluator import Environment
from node.lisp.notation import Malformed, read, show
from node.services.oracle import MAX_FORM, Mended, RepairForm

Approve = Callable[[str], Awaitable[bool]]  # is shown one call, written out


class Outcome(Struct, omit_defaults=True):
    value: Any
    repaired: Mended | None = None


async def run(
    environment: Environment,
    text: str,
    approve: Approve | None = None,
    announce: Callable[[Mended], object] = lambda mended: None,
) -> Outcome:
    """Evaluate `text`, repairing it if need be. A repair is announced before any of it runs."""
    try:
        read(text)
    except Malformed as fault:
        mended = await _mend(environment, text, fault)
    else:
        return Outcome(await environment.evaluate(text))
    if any(token[0] == "def" for token in tokens(mended.text)):
        mended.diagnostics.append("what a repaired form defines is not kept")
    announce(mended)

    async def warily(action: Action[Any]) -> Any:
        if action.declared.effect != "read" and not (approve and await approve(_written(action))):
            message = f"The form had to be repaired, so {action.declared.name} was not run."
            raise Denied(
                message, f"If this is what you meant, enter it: {mended.text}", code="needs_approval"
            )
        return await environment.call(action)

    before = dict(environment.defined)
    try:
        return Outcome(await environment.evaluate(mended.text, warily), mended)
    finally:  # or a repaired function could be called later, unmarked
        environment.defined.clear()
        environment.defined.update(before)


async def _mend(environment: Environment, text: str, fault: Malformed) -> Mended:
    first = repair(text)
    if _readable(first.text):
        return Mended(first.text, 1, list(first.diagnostics[: len(first.marks)]))
    if len(text) > MAX_FORM or RepairForm.declared.name not in environment.catalogue:
        raise fault
    try:
        second: Mended = await environment.call(RepairForm(text))
    except NodeError as error:
        if error.code not in ("bad_form", "denied"):  # no model, no use, or not for this principal
            fault.hint += f" The model could not be asked to repair it: {error.message}"
        raise fault from None
    if not _readable(second.text):
        raise fault
    return second


def _readable(text: str) -> bool:
    try:
        return bool(read(text))
    except Malformed:
        return False


def _written(action: Action[Any]) -> str:
    arguments = (f":{name} {show(value, None)}" for name, value in plain(action).items())
    return f"({' '.join([action.declared.name, *arguments])})"
