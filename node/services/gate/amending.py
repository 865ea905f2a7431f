"""Edit the policy in force and its file together."""

from collections.abc import Callable

from dag import files
from node.context import Context
from node.errors import BadInput
from node.gate import PolicyError, editing
from node.gate.syntax import Rule, show
from node.services.gate import ApplyPolicy, handlers
from node.services.gate.rules import (
    Amended,
    ListedRule,
)
from node.state.decisions import compiled


def amend(ctx: Context, edit: Callable[[bytes], bytes]) -> Amended:
    """Put an edit of the policy in force, and make the same edit in the policy's file.

    Other edits that the file holds neither come into force nor are lost.
    """
    before = ctx.decisions.text()
    try:
        text = edit(before)
    except PolicyError as error:
        hint = "The policy is unchanged. docs/rules.md describes rules."
        raise BadInput(f"The policy cannot take that: {error.cause}.", hint, code="bad_policy") from None
    old = _by_name(before)
    adopted = handlers.apply(ctx, ApplyPolicy(text))
    new = _by_name(text)
    return Amended(
        adopted.policy,
        adopted.changed,
        added=[rule for name, rule in new.items() if old.get(name) != rule],
        removed=[rule for name, rule in old.items() if name not in new],
        in_file=_edit_file(ctx, before, text, edit),
    )


def _edit_file(ctx: Context, before: bytes, text: bytes, edit: Callable[[bytes], bytes]) -> bool:
    path = ctx.node.home.policy.resolve()
    try:
        draft = path.read_bytes() if path.exists() else before
        if (edited := text if draft in (before, text) else edit(draft)) != draft:
            files.replace(path, edited)
    except (OSError, PolicyError):
        return False
    return True


def _by_name(text: bytes) -> dict[str, ListedRule]:
    return {rule.name: listed(domain, rule) for domain, rule in editing.rules(compiled(text).policy)}


def listed(domain: str, rule: Rule) -> ListedRule:
    return ListedRule(rule.name, rule.kind, domain, rule.reason, show(rule))
