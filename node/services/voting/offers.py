"""Gate rules that a community has passed. Each is only an offer, until the owner adds it to their policy."""

import contextlib
import re
from typing import Literal

from dag import files
from dag.cid import CID
from dag.errors import Invalid
from node.context import Context
from node.errors import BadInput, NotFound
from node.gate import Policy, PolicyError, default_policy_text, editing
from node.gate.reader import Word, read
from node.services.gate import ApplyPolicy
from node.services.voting import OFFER, DecideOffer, ListOffers, Offer
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica
from node.state.changes import after

MAX_RULE = 16_384  # characters

Choice = Literal["adopted", "declined"]


def _kinds(rule: str) -> set[str]:
    """Raises `Invalid` for anything but rules: it must not leave its block, nor redefine the owner's words."""
    if re.search(r"(?m)^\s*(\*|#\+)|\r", rule):
        raise Invalid("it holds Org markup; give only what goes inside `#+begin_src lisp`")
    heads = [
        form.value[0].value if isinstance(form.value, list) and form.value else None for form in read(rule)
    ]
    if not heads or not all(
        isinstance(h, Word) and h.name in ("boundary", "forbid", "permit") for h in heads
    ):
        raise Invalid("it must be one or more `boundary`, `forbid` or `permit` forms")
    return {head.name for head in heads if isinstance(head, Word)}


def _with(policy: bytes, rule: str, proposal: str) -> bytes:
    """The heading has no word of the community's in it."""
    _kinds(rule)
    try:
        return editing.add(policy, rule, f"Adopted from proposal {proposal}", {"ACTIONS": "*"})
    except PolicyError as error:
        raise Invalid(error.cause) from None


def checked(typed: str) -> str:
    """A rule that the shipped policy could take, so that nobody votes on a boundary that has no proof."""
    from node.gate.proving import prove

    rule = typed.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    try:
        if len(rule) > MAX_RULE:
            raise Invalid(f"it has more than {MAX_RULE:,} characters")
        for verdict in prove(Policy.parse(_with(default_policy_text().encode(), rule, "new"))):
            if verdict.status != "proved":
                raise Invalid(f"`{verdict.rule}` is not proved. {verdict.reason.removesuffix('.')}")
    except Invalid as error:
        raise BadInput(
            f"That gate rule cannot be used: {error}.", "docs/rules.md describes rules.", code="bad_policy"
        ) from None
    return rule


def _in_force(ctx: Context) -> bytes:
    return ctx.decisions.last_adopted()[1] or default_policy_text().encode()


def choice(ctx: Context, proposal: CID) -> tuple[float, Choice] | None:
    row = ctx.db.execute("SELECT decided, state FROM offers WHERE proposal = ?", (proposal,)).fetchone()
    return (row[0], row[1]) if row else None


def choose(ctx: Context, proposal: CID, decided: float, state: Choice) -> None:
    ctx.db.execute("INSERT OR REPLACE INTO offers VALUES (?, ?, ?)", (proposal, state, decided))
    ctx.changes.note(OFFER, proposal.raw)


def _offer(matter: Matter) -> Offer | None:
    ctx, change = matter.replica.ctx, matter.motion.change
    if not (matter.ended and matter.ended.enacted and change and (rule := change.gate_rule)):
        return None
    chosen, widens, fault = choice(ctx, matter.cid), False, None
    try:
        widens = "permit" in _kinds(rule)
        if not chosen or chosen[1] != "adopted":
            _with(_in_force(ctx), rule, matter.short)
    except Invalid as error:
        fault = str(error)
    where = (str(matter.cid), str(matter.replica.cid), matter.replica.name)
    return Offer(*where, matter.motion.title, rule, chosen[1] if chosen else "pending", widens, fault)


def list_offers(ctx: Context, action: ListOffers) -> list[Offer]:
    matters = (matter for replica in Replica.all(ctx) for matter in Matter.all(replica))
    return list(filter(None, map(_offer, matters)))


def decide(ctx: Context, action: DecideOffer) -> Offer:
    matter = Matter.require(ctx, action.proposal)
    if not (offer := _offer(matter)):
        raise NotFound(
            f"{matter.short} has not passed a gate rule.", "`passepartout gov offers` lists those that have."
        )
    if offer.state == "adopted":
        if action.adopt:
            return offer
        hint = "Take it out with `passepartout gate rule remove NAME`."
        raise BadInput("That rule is part of your policy now.", hint)
    if action.adopt:
        if offer.fault:
            raise BadInput(
                f"Your policy cannot take that rule: {offer.fault}.",
                "Decline it, or add it by hand.",
                code="bad_policy",
            )
        _adopt(ctx, offer.rule, matter.short)
    state: Choice = "adopted" if action.adopt else "declined"
    offer.state = state
    choose(ctx, matter.cid, after((choice(ctx, matter.cid) or (0,))[0], ctx.now), state)
    return offer


def _adopt(ctx: Context, rule: str, proposal: str) -> None:
    """Edits to the file that were never applied must neither come into force nor be lost."""
    before, path = _in_force(ctx), ctx.node.home.policy
    with contextlib.suppress(FileNotFoundError):
        if path.read_bytes() != before:
            hint = "Run `passepartout gate apply`, or undo them, and adopt the rule then."
            raise BadInput(f"{path.name} has edits that are not in force.", hint, code="bad_policy")
    ctx.dispatch(ApplyPolicy(text := _with(before, rule, proposal)))
    files.replace(path.resolve(), text)
