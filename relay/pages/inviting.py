"""What someone sees who opens an invitation link. All that a link says is its maker's claim, and is not kept."""

from dag.errors import Invalid
from identity import invitation
from relay.pages.layout import Page, page, part, theirs

SEAT, DEVICE = "passepartout.community.seat", "passepartout.link-device"  # goal codes
MAX_NAME = 80  # characters shown

PLAIN = """\
This link is an invitation to Passepartout, a private messenger.

To accept it, install Passepartout, copy the whole link from the address bar, and run:

    passepartout join 'THE LINK'

Any other DIDComm v2 agent can read the link too. This server is a relay: it holds encrypted mail for
people who are away, and cannot read it.
"""

_DAMAGED = """It was probably cut short or broken across lines on its way. Copy all of it from the message that you
were sent, and paste that into Passepartout under People, which mends a broken link. Or ask for a new one."""
_EXPIRED = "Ask whoever sent it for a new one."
_DEVICE = """If you made it yourself just now, on a new device, run <code>passepartout device add</code> with it on a
device that you already use. <strong>If someone sent it to you, do not:</strong> their device could then read your
messages and write as you."""


def explain(query: str, now: float) -> Page:
    try:
        message, _ = invitation.from_text(query)
    except Invalid:
        return _notice("This invitation is not whole", _DAMAGED)
    if message.expires_time is not None and message.expires_time <= now:
        return _notice("This invitation has expired", _EXPIRED)
    goal = message.body.get("goal_code")
    if goal == DEVICE:
        return _notice("This link adds a device", _DEVICE)
    name, community = _claimed(message.body.get("label")), _claimed(message.body.get("goal"))
    inviter = f"Someone who gives the name {name}" if name else "Someone"
    purpose = f"join {community or 'a community'}" if goal == SEAT else "exchange private messages"
    lead = f"{inviter} invites you to {purpose}."
    return _page("You are invited", lead, part("invitation.html"), part("invitation.js"))


def _claimed(name: object) -> str | None:
    if not isinstance(name, str) or not (words := " ".join(name.split())):
        return None
    return f"“<strong>{theirs(words[:MAX_NAME] + '…' * (len(words) > MAX_NAME))}</strong>”"


def _notice(title: str, advice: str) -> Page:
    return _page(title, advice, "", "")


def _page(title: str, lead: str, rest: str, script: str) -> Page:
    header = f'<header><p class="brand">Passepartout</p><h1>{title}</h1><p class="lead">{lead}</p></header>'
    return page(f"{title} · Passepartout", header + rest, script)
