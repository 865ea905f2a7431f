"""Offering the shipped policy's later rules. `node.gate.shipped` does the merging."""

from node.context import Context
from node.errors import BadInput, NotFound
from node.gate import PolicyError, shipped
from node.gate.findings import Offer
from node.services.gate.amending import amend
from node.services.gate.rules import Amended, ShowUpgrade, Upgrade, UpgradePolicy


def show(ctx: Context, action: ShowUpgrade) -> Upgrade:
    text = ctx.decisions.text()
    offers = _offers(text, action)
    return Upgrade(offers, _adopted(text, _chosen(offers, action)) if offers else text)


def upgrade(ctx: Context, action: UpgradePolicy) -> Amended:
    """With nothing on offer nothing is adopted, so an untouched policy goes on following the shipped one."""
    text = ctx.decisions.text()
    if not (offers := _offers(text, action)):
        return Amended(ctx.decisions.in_force().digest, False, [], [], in_file=True)
    chosen = [] if action.decline else _chosen(offers, action)
    merged = _adopted(text, chosen)

    def edit(given: bytes) -> bytes:
        """The policy's file may hold other edits, and then takes only the offers that it leaves standing."""
        if given == text:
            return merged
        return shipped.adopt(
            given, [each for each in shipped.offers(given, everything=True) if each in chosen]
        )

    return amend(ctx, edit)


def _offers(text: bytes, action: ShowUpgrade | UpgradePolicy) -> list[Offer]:
    offers = shipped.offers(text, action.everything)
    if strange := {*action.skip, *action.overwrite} - {offer.name for offer in offers}:
        hint = "`passepartout gate upgrade` lists those that are."
        raise NotFound(f"No rule named {min(strange)[:80]!r} is on offer.", hint)
    return offers


def _chosen(offers: list[Offer], action: ShowUpgrade | UpgradePolicy) -> list[Offer]:
    kept = {offer.name for offer in offers if offer.state == "edited"}.difference(action.overwrite)
    return [offer for offer in offers if offer.name not in {*kept, *action.skip}]


def _adopted(text: bytes, chosen: list[Offer]) -> bytes:
    for offer in chosen:
        try:
            text = shipped.adopt(text, [offer])
        except PolicyError as error:
            hint = f"Leave it out with `--skip {offer.name}`, and copy it from the shipped policy by hand."
            message = f"Your policy cannot take `{offer.name}`: {error.cause}."
            raise BadInput(message, hint, code="bad_policy") from None
    return shipped.adopt(text, [])
