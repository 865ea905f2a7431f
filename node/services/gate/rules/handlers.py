import msgspec

from node.catalogue import guess
from node.context import Context
from node.errors import BadInput, NotFound
from node.gate import Snapshot, decide, editing, everyday
from node.gate.reader import read
from node.gate.repair import repair
from node.services.gate.amending import amend, listed
from node.services.gate.rules import (
    AddEveryday,
    AddRule,
    Amended,
    ApproveSnapshot,
    ListedRule,
    ListRules,
    ReadSnapshot,
    RemoveRule,
)
from node.services.gate.rules.keeping import keep_snapshot
from node.state.changes import after


def list_rules(ctx: Context, action: ListRules) -> list[ListedRule]:
    return [listed(*placed) for placed in editing.rules(ctx.decisions.in_force().policy)]


def add_rule(ctx: Context, action: AddRule) -> Amended:
    """A repaired form is only shown. The owner approves it by adding it."""
    if (repaired := repair(action.form)).marks:
        hint = "Mend it, or let `passepartout gate repair` try, and add it again."
        if repaired.readable and read(repaired.text):
            hint = f"Nothing was added. If this repair is all that you meant, add it: {repaired.text.strip()}"
        message = (
            f"That form is malformed. To read it, the gate had to do this: {'; '.join(repaired.diagnostics)}."
        )
        raise BadInput(message, hint, code="malformed_form")
    return amend(ctx, lambda text: editing.add(text, action.form, action.domain))


def remove_rule(ctx: Context, action: RemoveRule) -> Amended:
    if all(rule.name != action.name for _, rule in editing.rules(ctx.decisions.in_force().policy)):
        hint = "`passepartout gate rule list` shows those in force."
        raise NotFound(f"No rule is named {action.name[:80]}.", hint)
    return amend(ctx, lambda text: editing.remove(text, action.name))


def add_everyday(ctx: Context, action: AddEveryday) -> Amended:
    wanted = [everyday.Everyday(action.kind, action.who, *thing) for thing in action.things]
    effects = ctx.node.registry.effects
    for pattern in (each for rule in wanted if rule.what == "action" for each in rule.spellings):
        if not everyday.covered(pattern, effects):
            groups = {f"{name.partition('.')[0]}.*" for name in effects}
            hint = f"{guess(pattern, [*effects, *groups])}`passepartout repl '(help)'` lists the actions."
            raise BadInput(f"No action is named {pattern[:80]!r}.", hint, code="unknown_action")
    amended = amend(ctx, lambda text: everyday.add(text, wanted))
    policy = ctx.decisions.in_force().policy
    for rule in wanted if action.kind == "permit" else ():
        decision = decide(rule.example(effects), policy)
        if not decision.permit and decision.layer in ("boundary", "constraint"):
            amended.overruled[rule.name] = decision.rule
    return amended


def read_snapshot(ctx: Context, action: ReadSnapshot) -> Snapshot:
    return ctx.decisions.in_force().policy.snapshot


def approve_snapshot(ctx: Context, action: ApproveSnapshot) -> Snapshot:
    parts = {name: part for name, part in msgspec.structs.asdict(action).items() if part is not None}
    snapshot = msgspec.structs.replace(ctx.decisions.in_force().policy.snapshot, **parts)
    keep_snapshot(ctx, snapshot, after(ctx.decisions.last_snapshot()[0], ctx.now))
    return snapshot
