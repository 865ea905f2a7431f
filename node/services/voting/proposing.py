"""Making a proposal, and what may follow before the vote: comments, amendments, withdrawal."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

from dag.errors import Invalid
from governance import checkpoint
from governance.charter import MAX_AT_ONCE, Change
from governance.events import MAX_OPTIONS, MAX_TEXT, Motion, Withdrawal
from governance.events import Comment as Said
from identity.card import Card
from node import names
from node.context import Context, Task
from node.errors import BadInput, Denied
from node.services.voting import (
    Amend,
    Comment,
    Proposal,
    Propose,
    Remark,
    Withdraw,
    duties,
    offers,
    papers,
    terms,
    views,
)
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica
from node.units import DAY, show_duration

R = TypeVar("R")

LENGTH = 3 * DAY  # of a vote, unless told
MAX_LINE = 200  # characters


async def _then_send(task: Task, work: Callable[[Context], R]) -> R:
    done = await task.transact(work)
    await duties.flush(task)
    return done


async def propose(task: Task, action: Propose) -> Proposal:
    def sign(ctx: Context) -> Proposal:
        replica = Replica.require(ctx, action.community)
        replica.require_voice()
        opens, change = int(ctx.now) + terms.span(action.discuss), _change(replica, action)
        length = action.length or max(LENGTH, replica.state.roll.rules.min_duration)
        method = action.method or ("ranked" if action.options else "yes-no")
        if change and method != "yes-no":
            raise BadInput("A change to the community is a yes-no question.", "Leave out the options.")
        return _move(
            replica,
            title=action.title,
            text=action.text,
            files=papers.attach(replica, action.files),
            area=terms.area(replica, action.area),
            method=method,
            options=action.options,
            opens=opens,
            length=math.ceil(action.closes.timestamp()) - opens if action.closes else length,
            change=change,
        )

    return await _then_send(task, sign)


def _line(text: str, what: str) -> str:
    if not 0 < len(line := " ".join(text.split())) <= MAX_LINE:
        raise BadInput(f"{what} has from 1 to {MAX_LINE} characters.", "Longer text goes in the body.")
    return line


def _text(text: str) -> str:
    if len(text) > MAX_TEXT:
        raise BadInput(
            f"That text has more than {MAX_TEXT:,} characters.", "Attach it as a file.", code="too_large"
        )
    return text


def _move(
    replica: Replica, *, title: str, text: str, options: list[str], length: float, **rest: Any
) -> Proposal:
    """Check a motion as the witnesses will, and send it."""
    lines, least = (
        tuple(_line(option, "An option") for option in options),
        replica.state.roll.rules.min_duration,
    )
    if (rest["method"] == "yes-no") == bool(lines) or len(lines) > MAX_OPTIONS:
        message = f"A yes-no question has no options, and any other from 1 to {MAX_OPTIONS}."
        raise BadInput(message, "Give `--option` once for each.")
    if len(set(map(names.fold, lines))) < len(lines):
        raise BadInput("Two of the options are the same.", "Give each once.")
    if length < max(least, 1):
        message = (
            f"A vote in {replica.name} lasts at least {show_duration(max(least, 1))}, after any discussion."
        )
        raise BadInput(message, "Give a later `--closes`.", code="too_short")
    closes = rest["opens"] + terms.span(length)
    motion = Motion(title=_line(title, "A title"), text=_text(text), options=lines, closes=closes, **rest)
    try:
        checkpoint.check_motion(replica.state, replica.me.did, motion)
    except Invalid as error:
        raise BadInput(f"That could not open: {error}.", "Wait until some have closed.") from None
    act = replica.sign(motion)
    duties.spread(replica, act)
    papers.send_ahead(replica, motion)
    duties.turn(replica)
    return views.proposal(Matter(replica, motion.amends or act.cid), warn_of_stalls=True)


def _change(replica: Replica, action: Propose) -> Change | None:
    ctx, members = replica.ctx, replica.state.roll.members
    typed = {key.strip().lower().replace("-", "_"): value for key, value in action.settings.items()}
    seats, named = typed.pop("seats", "0").strip(), typed.pop("witnesses", None)
    if not (seats.isascii() and seats.isdigit() and len(seats) < 9 and int(seats) <= MAX_AT_ONCE):
        raise BadInput(f"{seats[:40]!r} is not a number of seats.", f"Give up to {MAX_AT_ONCE}.")
    added = [terms.newcomer(ctx, who) for who in action.add]
    if already := next((party for party in added if party.did in members), None):
        raise BadInput(f"{already.name} is a member of {replica.name} already.", "Leave them out.")

    def card_of(who: str) -> Card:
        if card := replica.card(replica.member(who, [*members, *(party.did for party in added)])):
            return card
        raise BadInput(f"This node has no address of {who}'s yet.", "Run `passepartout sync`, and try again.")

    witnesses = [*action.witnesses, *([] if named is None else named.split(","))]
    change = Change(
        add={party.did: terms.roll_name(party) for party in added},
        remove=tuple(dict.fromkeys(map(replica.member, action.remove))),
        seats=int(seats),
        witnesses=terms.witnesses(ctx, witnesses, card_of) or None,
        rules=terms.changed_settings(replica, typed),
        gate_rule=None if action.gate_rule is None else offers.checked(action.gate_rule),
    )
    try:
        change.of(replica.state.charter)
    except Invalid as error:
        hint = (
            "To remove a witness, also name the new ones with `--set witnesses=…`."
            if change.remove
            else "Change less."
        )
        raise BadInput(f"{replica.name} could not stand so: {error}.", hint) from None
    if change != Change():
        return change
    if action.settings:
        raise BadInput("That would change nothing.", "Give a number of seats above zero.")
    return None


def _own(ctx: Context, typed: str, doing: str) -> Matter:
    matter = Matter.require(ctx, typed)
    matter.replica.require_voice(matter.replica.state.concerned)
    if matter.author != ctx.me.did:
        author = matter.replica.person(matter.author).name
        raise Denied(
            f"Only {author}, who proposed it, can {doing} it.", "Say why in a `passepartout gov comment`."
        )
    return matter


async def amend(task: Task, action: Amend) -> Proposal:
    def sign(ctx: Context) -> Proposal:
        matter = _own(ctx, action.proposal, "amend")
        replica, old = matter.replica, matter.motion
        if matter.stage not in ("discussion", "waiting"):
            hint = "Withdraw it and propose anew. `--discuss 7d` leaves time for amendments."
            raise BadInput("A proposal cannot be amended once its vote has opened.", hint, code="closed")
        opens = old.opens if action.discuss is None else int(ctx.now) + terms.span(action.discuss)
        return _move(
            replica,
            title=old.title if action.title is None else action.title,
            text=old.text if action.text is None else action.text,
            files=old.files if action.files is None else papers.attach(replica, action.files),
            area=old.area,
            method=old.method,
            options=list(old.options) if action.options is None else action.options,
            opens=max(opens, int(ctx.now)),
            length=action.length or old.closes - old.opens,
            change=old.change,
            amends=matter.cid,
            revision=old.revision + 1,
        )

    return await _then_send(task, sign)


async def withdraw(task: Task, action: Withdraw) -> Proposal:
    def sign(ctx: Context) -> Proposal:
        matter = _own(ctx, action.proposal, "withdraw")
        if matter.stage in ("counting", "closed", "void"):
            raise BadInput("It is too late to withdraw that.", "Propose to undo it.", code="closed")
        if not (matter.ended or matter.is_being_withdrawn):
            duties.say(matter.replica, Withdrawal(matter.cid))
        return views.proposal(Matter(matter.replica, matter.cid))

    return await _then_send(task, sign)


async def comment(task: Task, action: Comment) -> Remark:
    def sign(ctx: Context) -> Remark:
        matter = Matter.require(ctx, action.proposal)
        matter.replica.require_voice(matter.replica.state.concerned)
        if not action.text.strip():
            raise BadInput("That comment is empty.", "Give its text.")
        remark = views.remark(
            matter.replica, duties.say(matter.replica, Said(matter.cid, _text(action.text)))
        )
        assert remark
        return remark

    return await _then_send(task, sign)
