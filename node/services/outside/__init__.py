"""Judging what programs would do outside the node. `node.outside` works out what that is, in the caller's process."""

from node.actions import Action, Service
from node.outside.acts import Act
from node.outside.judging import Verdict
from node.outside.reach import Reach

service = Service("outside", __name__)


@service.action("gate.check", "admin", "handlers:check")
class CheckActs(Action[Verdict]):
    """Judge and log what someone would do. Nothing is run."""

    principal: str
    user: str  # the folder that `~` stands for
    subject: str  # as it was typed
    acts: list[Act]
    unclear: str | None = None  # why it could not be turned into acts
    spend: bool = False  # it is about to be done, so an approval is used up
    repaired: bool = False


@service.action("gate.reach", "admin", "handlers:find_reach")
class FindReach(Action[Reach]):
    """Say which files a program may reach once it is confined, and whether the network."""

    principal: str
    user: str
    acts: list[Act]
    programs: list[str]
