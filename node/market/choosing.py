"""Which providers a job goes to, and with how much fuel, so that no credit limit or budget is passed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from node.market.formats import FUEL_UNIT, charge

AHEAD = 3  # uncommitted orders for each slot, so that the next is there when one ends


class Seller(NamedTuple):
    party: int
    did: str
    device: bytes
    price: int
    slots: int
    queued: int  # our orders that it has yet to commit to
    credit: int  # what we may still spend with it, were no order open
    reserved: int  # by those that are
    reliability: float  # the share of our orders that it has seen through
    absent: bool  # it missed an order lately, and has not been heard from since

    @property
    def rank(self) -> tuple[float, float, float]:
        """The price of an answer that does come; then the least loaded."""
        return self.price / self.reliability, self.queued / self.slots, -self.reliability

    def covers(self, fuel: int, credit: int) -> int:
        """How much of that fuel the credit pays for."""
        return min(fuel, max(0, credit) * FUEL_UNIT // self.price) if self.price else fuel


class Budget(NamedTuple):
    free: int
    reserved: int  # by open orders, which will give back what they do not use


class Hiring(NamedTuple):
    sellers: list[Seller]
    fuel: int
    short_of: Literal["over_budget", "no_credit"] | None  # why that is less than was wanted


Refusal = Literal["over_budget", "no_credit", "no_provider"]


def hire(
    sellers: Sequence[Seller], count: int, fuel: int, least: int, budget: Budget | None
) -> Hiring | Refusal | None:
    """Up to `count` sellers for a new job; None if it must wait for open orders to end.

    It gets less than `fuel`, down to `least`, only if waiting would not give it more.
    """
    able = [each for each in sellers if each.covers(fuel, each.credit) >= least]
    if not able:
        return "no_credit" if sellers else "no_provider"
    able = [each for each in able if not each.absent] or able
    count = min(count, len(able))
    covered = sorted((each.covers(fuel, each.credit) for each in able), reverse=True)[count - 1]
    ready = [
        each
        for each in able
        if each.queued <= AHEAD * each.slots and each.covers(fuel, each.credit - each.reserved) >= covered
    ]
    chosen = sorted(ready, key=lambda each: each.rank)[:count]
    if len(chosen) < count:
        return None
    if not budget or sum(charge(each.price, covered) for each in chosen) <= max(0, budget.free):
        return Hiring(chosen, covered, "no_credit" if covered < fuel else None)
    if budget.reserved:
        return None
    affordable = max(0, budget.free) // sum(each.price for each in chosen) * FUEL_UNIT
    return Hiring(chosen, affordable, "over_budget") if affordable >= least else "over_budget"


def stand_in(sellers: Sequence[Seller], fuel: int, budget: int | None) -> Seller | None:
    """One who can take a failed provider's place at once. To wait for one could hold two jobs on each other."""
    able = [
        each
        for each in sellers
        if not each.absent
        and each.covers(fuel, each.credit - each.reserved) == fuel
        and (budget is None or charge(each.price, fuel) <= max(0, budget))
    ]
    return min(able, key=lambda each: each.rank, default=None)
