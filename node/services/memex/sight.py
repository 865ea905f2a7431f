"""Who may see which note. This is the only place that decides it.

A note is hidden from everyone if a root excludes it. It is hidden from anyone but the owner if a rule denies them
`file.read` of its file, or `memex.note` with its `file` and `tags`. Where no rule speaks, the permit of the action
that they are doing suffices. These decisions are not logged, as the log would then name what is hidden.
"""

import os
import shlex
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import msgspec

from node.context import OWNER, Context, Principal, Task
from node.gate import Decision, Policy, Request, decide
from node.outside.acts import READ, Act
from node.outside.judging import Judge
from node.services.memex import Root
from node.services.memex.walking import Exclusions, Walk, folded

NOTE = "memex.note"


def roots_of(ctx: Context) -> list[Root]:
    rows = ctx.db.execute("SELECT root FROM memex_roots ORDER BY folder")
    return [msgspec.json.decode(root, type=Root) for (root,) in rows]


async def sight(task: Task) -> "Sight":
    """What the task's principal may see, by the roots and the policy of this moment."""
    return await task.transact(lambda ctx: Sight(ctx.principal, ctx.decisions.in_force()[0], roots_of(ctx)))


class Sight:
    def __init__(self, principal: Principal, policy: Policy, roots: list[Root]) -> None:
        self.principal = principal
        self.policy = policy
        self.roots = roots
        self.is_owners = principal.name == OWNER.name
        self._exclusions = Exclusions(roots)
        self._judge = Judge(policy, principal.name, os.path.expanduser("~"), ())  # noqa: PTH111

    def allows(self, path: str | Path, tags: Iterable[str] = ()) -> bool:
        """Whether a note in this file, with these tags of its own and inherited, may be seen."""
        names, tags = (os.path.abspath(path), os.path.realpath(path)), list(tags)  # noqa: PTH100
        if any(map(self._exclusions.matching, names)) or self._walk.excludes(names[1]):
            return False
        if not set(self._exclusions.tags(*names)).isdisjoint(map(folded, tags)):
            return False
        return self.is_owners or (self.permits_file(*names) and self.permits_note(tags, *names))

    @cached_property
    def _walk(self) -> Walk:
        """A glob may name a link to a file, which only a walk finds."""
        return Walk(self.roots if any(root.exclude for root in self.roots) else (), home="")

    def permits_file(self, *names: str) -> bool:
        acts = [Act(READ, (("file", name),)) for name in dict.fromkeys(names)]
        return all(_unopposed(decision) for _, decision in self._judge.settling(acts))

    def permits_note(self, tags: list[str], *names: str) -> bool:
        words = shlex.join(dict.fromkeys([*tags, *map(folded, tags)] or [""]))
        who = self.principal
        return all(
            _unopposed(decide(Request(NOTE, who.name, who.roles, facts), self.policy))
            for facts in ({"effect": "read", "file": name, "tags": words} for name in set(names))
        )


def _unopposed(decision: Decision) -> bool:
    return decision.permit or decision.layer == "default"
