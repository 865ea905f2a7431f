"""What `doctor` says about the market. It says nothing to those who do not use it."""

from collections.abc import Iterator

from node.context import Context
from node.services.home import Finding
from node.services.market import ListAccounts, ListBatches, ListOffers, short
from node.units import HOUR, counted


def findings(ctx: Context) -> Iterator[Finding]:
    if own := next((offer for offer in ctx.dispatch(ListOffers()) if offer.own), None):
        if not own.reach:
            yield Finding(
                "market", "warn", "Your offer reaches nobody.", "Invite someone, or change its --to."
            )
        elif own.price and not any(account.limit for account in ctx.dispatch(ListAccounts())):
            said = "Your offer has a price, and nobody has credit to pay it."
            yield Finding("market", "warn", said, "passepartout market credit WHO LIMIT")
        elif not ctx.node.is_online:
            said = "You offer your CPU, but run jobs only at each `sync`, so requesters will pass you over."
            yield Finding("market", "warn", said, "Keep `passepartout serve` running.")
        else:
            yield Finding("market", "ok", f"You offer {counted(own.slots, 'slot')}, and are online.")
    for batch in ctx.dispatch(ListBatches()).items:
        if batch.total and not batch.ended and ctx.now - batch.time.timestamp() > HOUR:
            name = short(batch.id)
            said = f"No job of {batch.label} ({name}) has ended in over an hour."
            yield Finding(
                "market", "warn", said, f"`passepartout market wait {name}` says what it waits for."
            )
