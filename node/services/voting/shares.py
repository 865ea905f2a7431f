"""How much each member can make this node store in a community.

A loose block is charged to whoever signed it, if that is a member's or a witness's device, and otherwise to
whoever brought it. Honest nodes pass on only the first sort, so nobody can use up another's share.
"""

from dag.cid import CID
from dag.event import Event
from node.services.voting.blocks import Label
from node.services.voting.replica import Replica

MAX_LOOSE, MAX_LOOSE_BYTES = 100_000, 64 << 20
MAX_LIVE = 2_000  # of those


def signer(replica: Replica, label: Label) -> str | None:
    """The member who answers for a block."""
    if label.type == Event.TYPE:
        card = replica.card(label.author) if label.author and replica.is_enrolled(label.author) else None
        return card.did if card and label.device in card.log.devices else None
    return next((each.did for each in replica.state.roll.witnesses if each.device == label.device), None)


class Shares:
    def __init__(self, replica: Replica, bringer: str) -> None:
        self._replica, self._bringer = replica, bringer
        self._wanted = replica.wanted
        self._owed: dict[str, tuple[int, int, int]] = {}

    def charge(self, cid: CID, label: Label, size: int) -> str | None:
        """The account that pays for a new block; None if it is full. What a checkpoint needs is always taken.

        Events have accounts of their own, so that they cannot crowd out certificates.
        """
        replica = self._replica
        own = signer(replica, label)
        account = f"{own or self._bringer} {'signed' if own else 'brought'} {label.type == Event.TYPE:d}"
        count, live, total = self._owed.get(account) or replica.blocks.owed_by(account)
        count, live, total = count + 1, live + bool(label.live), total + size
        if cid not in self._wanted and (count > MAX_LOOSE or live > MAX_LIVE or total > MAX_LOOSE_BYTES):
            return None
        self._owed[account] = count, live, total
        return account
