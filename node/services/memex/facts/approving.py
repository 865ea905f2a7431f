"""Copying one predicate's facts into the gate's snapshot.

Whoever can write a note can assert anything. So the gate never reads the notes, and the owner approves a digest of
just the links that they were shown.
"""

import hashlib
from collections import defaultdict

import msgspec

from node.context import Context, Task
from node.errors import BadInput, NotFound
from node.gate.syntax import Relation, Role
from node.services.gate.rules import ApproveSnapshot, ReadSnapshot
from node.services.memex.facts import Approval, ApproveFacts, Fact
from node.services.memex.facts.drawing import drawing
from node.services.memex.facts.tables import predicate_of

ROLE = "has-role"  # the predicate that gives roles; any other is a relation


async def approve(task: Task, action: ApproveFacts) -> Approval:
    predicate = predicate_of(action.predicate)
    found = [] if action.withdraw else await drawing(task, lambda drawn: drawn.of(predicate.__eq__))
    trusted = [fact for fact in found if not fact.filed and (action.prose or fact.origin != "prose")]
    new: dict[tuple[str, str], Fact] = {(fact.subject, fact.object): fact for fact in reversed(trusted)}

    def work(ctx: Context) -> Approval:
        snapshot = ctx.dispatch(ReadSnapshot())
        links = snapshot.roles if predicate == ROLE else snapshot.relations.get(predicate, {})
        old = {(source, target) for source, targets in links.items() for target in targets}
        if not (found or old):
            hint = "`passepartout memex facts '* * *'` lists what the notes assert."
            raise NotFound(f"Neither the notes nor the gate have the predicate {predicate}.", hint)
        digest = hashlib.sha256(msgspec.json.encode([predicate, sorted(old), sorted(new)])).hexdigest()[:32]
        if action.digest == digest:
            ctx.dispatch(_replacing(snapshot.relations, predicate, sorted(new)))
        elif action.digest is not None:
            raise BadInput("The facts changed after you saw them.", "Look at them again.", code="changed")
        return Approval(
            predicate,
            added=[new[link] for link in sorted(new.keys() - old)],
            removed=sorted(old - new.keys()),
            kept=len(old & new.keys()),
            left_out=len(found) - len(trusted),
            undeclared=_undeclared(ctx, predicate, {target for _, target in new}),
            digest=digest,
            in_force=action.digest == digest or old == new.keys(),
        )

    return await task.transact(work)


def _replacing(
    relations: dict[str, dict[str, tuple[str, ...]]], predicate: str, pairs: list[tuple[str, str]]
) -> ApproveSnapshot:
    targets = defaultdict(list)
    for source, target in pairs:
        targets[source].append(target)
    links = {source: tuple(each) for source, each in targets.items()}
    if predicate == ROLE:
        return ApproveSnapshot(roles=links)
    return ApproveSnapshot(
        relations={name: each for name, each in (relations | {predicate: links}).items() if each}
    )


def _undeclared(ctx: Context, predicate: str, targets: set[str]) -> list[str]:
    kind, form, needed = (Role, "role", targets) if predicate == ROLE else (Relation, "relation", {predicate})
    branches = ctx.decisions.in_force().policy.tree.branches
    declared = {each.name for branch in branches for each in branch.names if isinstance(each, kind)}
    return [f"({form} {name})" for name in sorted(needed - declared)] if targets else []
