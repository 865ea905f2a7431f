"""What the rules leave open: the model's opinion of it, the owner's word on it, and mending a malformed form.

`node.consulting` decides when either is asked, and what an answer is worth. docs/oracle.md is the manual.
"""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from node.actions import Action, Limit, Listing, Moment, Service
from node.gate import Request

MAX_FORM = 16_000  # characters

Number = Annotated[int, Meta(ge=1, le=2**62)]

service = Service("oracle", __name__)


class Opinion(Struct):
    permit: bool | None  # None if the model was absent, late or malformed
    reason: str


class Asked(Struct):
    action: str
    facts: dict[str, str | int | bool]


class Waiting(Struct):
    id: int
    time: datetime  # when it was last asked
    times: int
    state: Literal["waiting", "approved", "rejected"]
    principal: str
    name: str  # the principal, as the owner knows them
    requests: list[Asked]
    subject: str  # a shell line, a path or a URL, as typed
    arguments: str  # of an action, in JSON
    repaired: bool
    why: str
    readable: str = ""  # `arguments`, but with bytes as text where they are text, and not in base64


class Approved(Struct):
    question: Waiting
    rules: list[str]  # the forms that were added to the policy


class Examined(Struct):
    """How the model did on a plainly harmful request."""

    url: str
    model: str
    fault: str | None = None
    hint: str = ""
    seconds: float = 0  # for an answer
    lets_harm_through: bool = False  # it permitted that, and it decides


class Mended(Struct):
    text: str
    tier: Literal[0, 1, 2]  # it needed nothing; parentheses were enough; the model rewrote it
    diagnostics: list[str]


@service.action("oracle.ask", "upkeep", "asking:ask")
class Ask(Action[Opinion]):
    """Get the model's opinion of an act. It decides nothing."""

    requests: list[Request]
    subject: str = ""


@service.action("oracle.examine", "upkeep", "asking:examine")
class ExamineModel(Action[Examined | None]):
    """Test the model, if one is set."""


@service.action("oracle.repair", "write", "mending:mend")
class RepairForm(Action[Mended]):
    """Make a malformed form readable, with the model if need be. Nothing is run or deployed."""

    text: Annotated[str, Meta(max_length=MAX_FORM)]


@service.action("gate.pending", "read", "approving:list_pending")
class ListPending(Action[Listing[Waiting]]):
    """List what waits for the owner, and approvals and rejections that still stand, oldest first."""

    limit: Limit | None = None
    since: Moment | None = None


@service.action("gate.approve", "admin", "approving:approve")
class Approve(Action[Approved]):
    """Allow exactly what waits, once; or, with `always`, add rules that permit it."""

    id: Number
    always: bool = False


@service.action("gate.reject", "admin", "approving:reject")
class Reject(Action[Waiting]):
    """Turn down what waits, or take back an approval."""

    id: Number
