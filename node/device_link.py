"""The link by which a new device asks to be added."""

from dag.bases import from_base64
from dag.errors import Invalid
from identity import invitation
from identity.card import Card
from identity.did import Resolver
from identity.didcomm import Message
from node.errors import BadInput

GOAL = "passepartout.link-device"  # the `goal_code` of an invitation that is a new device's link


def read(text: str, now: float, resolver: Resolver) -> tuple[Message, Card]:
    try:
        message, address = invitation.from_text(text, now)
        shown = (message.passepartout or {}).get("card")
        if message.body.get("goal_code") != GOAL or not shown:
            raise Invalid("it invites a contact, and is not a device's link")
        card = Card.verify(from_base64(shown), resolver, address)
        if len(card.addresses) != 1 or not card.device_at(address):
            raise Invalid("its key log does not vouch for its address")
    except Invalid as error:
        hint = "Run `passepartout device link` on the new machine, and copy all that it prints."
        raise BadInput(f"That link cannot be used: {error}.", hint, code="bad_link") from None
    return message, card
