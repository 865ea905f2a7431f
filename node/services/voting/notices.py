"""What the owner is told of their communities. Each notice is made once, and a later one retires those before."""

from collections import Counter

from dag.cid import CID
from governance.checkpoint import MAX_OPEN_EACH
from governance.events import Delegation
from node.services.voting import choices
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica
from node.services.voting.reports import NoticeKind
from node.units import DAY, show_duration, when

MAX_KEPT = 1_000  # for one community
AMENDED = "Your ballot was on another version of it, and does not count."


def _tell(replica: Replica, proposal: CID | None, kind: NoticeKind, text: str, about: str = "") -> None:
    ctx, subject = replica.ctx, (replica.number, proposal.raw if proposal else b"")
    about = ctx.sealer.name(about.encode()).hex()
    query = "SELECT 1 FROM notices WHERE community = ? AND proposal = ? AND kind = ? AND about = ?"
    if ctx.db.execute(query, (*subject, kind, about)).fetchone():
        return
    if kind in ("opened", "result"):
        ctx.db.execute("UPDATE notices SET told = 1 WHERE community = ? AND proposal = ?", subject)
    row = (*subject, kind, about, ctx.now, replica.seal(text.encode(), "notice"))
    ctx.db.execute("INSERT INTO notices VALUES (NULL, ?, ?, ?, ?, ?, ?, 0)", row)
    oldest = "SELECT id FROM notices WHERE community = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
    ctx.db.execute(f"DELETE FROM notices WHERE id IN ({oldest})", (replica.number, MAX_KEPT))


def standing(replica: Replica) -> None:
    if replica.standing == "removed":
        _tell(
            replica,
            None,
            "removed",
            f"A vote has removed you from {replica.name}.",
            str(replica.state.number),
        )
    elif replica.host != replica.me.did:
        text = f"You are a member of {replica.name}, where all members see each other's ballots."
        _tell(replica, None, "joined", text, str(replica.state.number))


def revoked(replica: Replica) -> None:
    """A delegation lasts only as long as the device that signed it."""
    ours = replica.blocks.acts(
        "kind = ? AND author = ? AND proposal IS NULL", Delegation.KIND, replica.me.did
    )
    newest = {act.said.area: act for act in ours if isinstance(act.said, Delegation)}
    for area, act in newest.items():
        if not replica.vouches_for(act):
            scope = f"{area} in {replica.name}" if area else replica.name
            text = f"Your delegation for {scope} was signed by a device that has been revoked. Make it again."
            _tell(replica, None, "revoked", text, str(act.cid))


def review(matters: list[Matter]) -> list[float]:
    """Tell what there is to tell of those that have not ended, and say when to look again."""
    unopened, times = Counter[str](), []
    for matter in matters:
        unopened[matter.author] += not matter.opened
        if matter.opened or unopened[matter.author] <= MAX_OPEN_EACH:  # nobody can bury the rest
            times += _review(matter)
    return times


def _review(matter: Matter) -> list[float]:
    replica, motion, closes = matter.replica, matter.motion, matter.terms.closes
    title, now, me = f"“{motion.title}”", replica.ctx.now, replica.me.did
    again = f" {AMENDED} Vote again." if matter.needs_new_ballot else ""
    if not matter.opened:
        if matter.author != me:
            verb = "has amended" if motion.revision else "proposes"
            text = f"{replica.person(matter.author).name} {verb} {title}.{again}"
            _tell(replica, matter.cid, "proposed", text, str(matter.version))
        return [motion.opens]
    soon = closes - min(DAY, (motion.closes - motion.opens) / 4)
    if matter.is_eligible and matter.stage == "open":
        text = f"The vote on {title} is open until {when(closes):%Y-%m-%d %H:%M} UTC.{again}"
        _tell(replica, matter.cid, "opened", text, str(closes))  # slow witnesses put the deadline off
    ballot = matter.ballot()
    if ballot and not replica.vouches_for(ballot) and matter.stage == "open":
        text = f"Your ballot on {title} was signed by a device that has been revoked. Vote again."
        _tell(replica, matter.cid, "revoked", text, str(ballot.cid))
    if matter.is_eligible and not (ballot and replica.vouches_for(ballot)):
        voter = _delegate_who_voted(matter)
        if voter:
            choice = choices.words(motion, matter.counted.ballots[voter])
            text = f"{replica.person(voter).name} has voted for you on {title}: {choice}."
            _tell(replica, matter.cid, "delegate", text, f"{voter} {choice}")
        if soon <= now <= closes:
            left = f"The vote on {title} closes in {show_duration(closes - now)}"
            _tell(
                replica,
                matter.cid,
                "closing",
                f"{left}, and you have not voted{' yourself' if voter else ''}.",
                str(closes),
            )
    return [soon, closes + 1]


def _delegate_who_voted(matter: Matter) -> str | None:
    replica = matter.replica
    ours, me = "proposal IS ? AND kind = ? AND author = ?", replica.me.did
    if not any(replica.blocks.where(ours, scope, Delegation.KIND, me) for scope in (None, matter.cid)):
        return None  # no need to count
    path = matter.flow.path(replica.me.did)
    return path.at if path.hops and path.end == "voted" else None


def ended(matter: Matter) -> None:
    replica, title, ending = matter.replica, f"“{matter.motion.title}”", matter.ended
    assert ending
    if ending.how == "withdrawn":
        text = f"{title} was withdrawn."
    elif ending.how == "void":
        text = f"{title} is void, because the witnesses were changed. It can be proposed again."
    else:
        count = matter.counted.count
        yes, no = (
            (f"chose {count.winner}", "chose no option")
            if matter.motion.options
            else ("passed", "did not pass")
        )
        text = f"The vote on {title} {yes if count.passed else no}."
        if ending.obstacle:
            text += f" Its change could not be made: {ending.obstacle}."
        if matter.needs_new_ballot:
            text += f" {AMENDED}"
        if (ballot := matter.ballot()) and ballot.cid not in ending.events:
            text += " Your last ballot did not reach the witnesses in time."
        elif voter := _delegate_who_voted(matter):
            choice = choices.words(matter.motion, matter.counted.ballots[voter])
            text += f" {replica.person(voter).name} voted for you: {choice}."
    _tell(replica, matter.cid, "result", text)
    if ending.enacted and matter.motion.change and matter.motion.change.gate_rule:
        _tell(
            replica,
            matter.cid,
            "rule",
            f"{title} offers a rule for your gate, which waits for your approval.",
        )
