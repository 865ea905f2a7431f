"""Communities and votes from Python: `client.gov`."""

import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from node.errors import Unreachable
from node.services import voting

if TYPE_CHECKING:
    from node.client import Client

GRACE = 120  # seconds past a deadline for which a result is waited for, unless told


class Gov:
    """The everyday actions of `node.services.voting`; `Client.call` takes the rest.

    Each answers from what this node has heard. Unless `serve` is running, `Client.sync` first.
    """

    def __init__(self, client: "Client") -> None:
        self._call = client.call

    async def create(
        self, name: str, members: Sequence[str] = (), witnesses: Sequence[str] = (), **rules: Any
    ) -> voting.Community:
        """`rules` are the other fields of `voting.Create`."""
        return await self._call(voting.Create(name, list(members), list(witnesses), **rules))

    async def communities(self) -> list[voting.Community]:
        return await self._call(voting.ListCommunities())

    async def invite(self, community: str, guests: Iterable[str | voting.Guest]) -> list[voting.Seat]:
        """A single-use link for each, which `Client.join` takes."""
        named = [voting.Guest(guest) if isinstance(guest, str) else guest for guest in guests]
        return await self._call(voting.InviteMembers(community, named))

    async def members(self, community: str) -> list[voting.Member]:
        return (await self._call(voting.ListMembers(community))).items

    async def propose(self, community: str, title: str, text: str = "", **terms: Any) -> voting.Proposal:
        """`terms` are the other fields of `voting.Propose`."""
        return await self._call(voting.Propose(community, title, text, **terms))

    async def proposals(self, community: str | None = None) -> list[voting.Proposal]:
        return (await self._call(voting.ListProposals(community))).items

    async def show(self, proposal: str) -> voting.Details:
        return await self._call(voting.Show(proposal))

    async def comment(self, proposal: str, text: str) -> voting.Remark:
        return await self._call(voting.Comment(proposal, text))

    async def delegate(
        self, community: str, trustee: str, *, area: str | None = None, proposal: str | None = None
    ) -> voting.Delegated:
        return await self._call(voting.Delegate(community, trustee, area, proposal))

    async def vote(self, proposal: str, *choices: str) -> voting.Cast:
        """`yes`, `no` or `abstain`; or options by number or name, best first."""
        return await self._call(voting.Vote(proposal, list(choices)))

    async def result(self, proposal: str) -> voting.Outcome:
        """The count so far, which is provisional unless it says `final`."""
        return await self._call(voting.GetResult(proposal))

    async def wait(self, proposal: str, timeout: float | None = None) -> voting.Outcome:
        """Take mail until the proposal has ended. Raises `Unreachable` after `timeout`, or soon after its deadline."""
        began, outcome = time.time(), await self.result(proposal)
        while not outcome.final:
            # A vote that opens late closes late, so the deadline is read again each time.
            until = began + timeout if timeout else max(outcome.closes.timestamp(), began) + GRACE
            if (left := until - time.time()) <= 0:
                said = f"The result is not final yet: it waits for {outcome.waiting}."
                raise Unreachable(said, "Nothing is lost: ask again later.", code="timeout")
            outcome = await self._call(voting.GetResult(proposal, left))
        return outcome

    async def explain(self, proposal: str, member: str = "me") -> voting.Explanation:
        return await self._call(voting.Explain(proposal, member))

    async def export(self, proposal: str) -> bytes:
        """A final result as a file, which `governance.export.check` checks."""
        return await self._call(voting.ExportResult(proposal))

    async def notices(self, *, peek: bool = False) -> list[voting.Notice]:
        """What you have yet to be told. It counts as told from now on, unless you only `peek`."""
        return (await self._call(voting.ReadNotices(peek=peek))).items
