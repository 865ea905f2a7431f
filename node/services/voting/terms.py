"""A community's rules and witnesses: from what the owner types, and back to words."""

import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any

import msgspec

from governance.charter import MAX_AREAS, MAX_DURATION, MAX_WITNESSES, Change, Rules, Witness, faults, quorum
from identity.card import Card
from identity.did import did_key
from identity.keys import PublicKey
from node import names
from node.context import Context
from node.errors import BadInput, NotFound
from node.services.voting.replica import Replica
from node.state.directory import Party
from node.units import DAY, counted, duration, show_duration

SILENCE = 14 * DAY  # after which a witness may be gone


def _share(text: str, least: Fraction, *, all_too: bool) -> str:
    match = re.fullmatch(r"([0-9]{1,3}(?:\.[0-9]{1,3})?|[0-9]{1,6}/[1-9][0-9]{0,5}) ?(%?)", text.strip())
    share = Fraction(match[1]) / (100 if match[2] else 1) if match else None
    if (
        share is None
        or share < least
        or share > 1
        or (share == 1 and not all_too)
        or share.denominator >= 10**6
    ):
        span = "A turnout is from 0% to 100%" if all_too else "A majority is from 50% to less than 100%"
        raise BadInput(f"{text[:40]!r} cannot be used as a share.", f"{span}. Write it like 60% or 2/3.")
    return f"{share.numerator}/{share.denominator}"


def _majority(text: str) -> str:
    return _share(text, Fraction(1, 2), all_too=False)


def _admission(text: str) -> str:
    if (who := text.strip().lower()) not in ("founder", "vote"):
        raise BadInput(f"Admission cannot be by {text[:40]!r}.", "It is by `founder` or by `vote`.")
    return who


def span(seconds: float) -> int:
    if seconds > MAX_DURATION:
        raise BadInput("A discussion or a vote lasts at most a year.", "Give a shorter time, like 7d.")
    return round(seconds)


def areas(typed: Iterable[str]) -> list[str]:
    found = list({names.fold(name): names.checked(name) for name in typed if name.strip()}.values())
    if len(found) > MAX_AREAS:
        raise BadInput(f"A community has at most {MAX_AREAS} areas.", "Merge some of them.")
    return found


_SETTINGS: dict[str, Callable[[str], Any]] = {
    "areas": lambda text: areas(text.split(",")),
    "min_duration": lambda text: span(duration(text)),
    "turnout": lambda text: _share(text, Fraction(0), all_too=True),
    "majority": _majority,
    "amendment_majority": _majority,
    "admission": _admission,
}


def settings(typed: Mapping[str, str]) -> dict[str, Any]:
    """As `Rules` has them. The keys are spelled as its fields are."""
    if unknown := typed.keys() - _SETTINGS:
        known = ", ".join([*_SETTINGS, "witnesses", "seats"]).replace("_", "-")
        raise BadInput(f"A community has no setting {min(unknown)[:40]!r}.", f"It has {known}.")
    return {key: _SETTINGS[key](text) for key, text in typed.items()}


def rules(values: Mapping[str, Any]) -> Rules:
    return msgspec.convert(values, Rules)


def changed_settings(replica: Replica, typed: Mapping[str, str]) -> dict[str, Any]:
    """An area that stays keeps its spelling, for that is what delegations name."""
    values, known = settings(typed), {names.fold(each): each for each in replica.state.roll.rules.areas}
    if "areas" in values:
        values["areas"] = [known.get(names.fold(each), each) for each in values["areas"]]
    return values


def area(replica: Replica, typed: str | None) -> str | None:
    known = replica.state.roll.rules.areas
    found = next((each for each in known if names.fold(each) == names.fold(typed or "")), None)
    if typed is not None and not found:
        hint = f"It has {', '.join(known)}." if known else "It has none; `--set areas=…` proposes some."
        raise NotFound(f"{replica.name} has no area {typed[:70]!r}.", hint, code="unknown_area")
    return found


def newcomer(ctx: Context, who: str) -> Party:
    party = ctx.directory.require(who)
    if party.state != "contact" or not party.card:
        hint = "A new member is a contact of yours who has a Passepartout node. `gov invite` makes links for others."
        raise BadInput(f"{party.name} cannot be made a member.", hint)
    return party


def roll_name(party: Party) -> str:
    """What they call themselves: the owner's name for them is private."""
    return names.tidy(party.card.name if party.card else "")


def witnesses(ctx: Context, typed: list[str], card_of: Callable[[str], Card]) -> tuple[Witness, ...]:
    """Of someone's devices: the one named after `@`; or this one; or the oldest that takes mail."""
    found: dict[str, Witness] = {}
    for each in typed:
        who, _, named = each.rpartition("@") if re.search("@(did:key:)?z6Mk[^@]*$", each) else (each, "", "")
        card = card_of(who)
        devices = [key for key in card.log.devices if key in card.addresses]
        if named:
            start = "did:key:" + named.removeprefix("did:key:")
            devices = [key for key in devices if did_key(PublicKey("Ed25519", key)).startswith(start)]
        elif card.did == ctx.me.did:
            devices = [ctx.me.device]
        if not devices or (named and len(devices) > 1):
            raise NotFound(
                f"{each[:120]!r} does not name one live device.", "Their `passepartout id` lists them."
            )
        found[card.did] = Witness(card.did, devices[0])
    if len(found) > MAX_WITNESSES:
        raise BadInput(f"A community has at most {MAX_WITNESSES} witnesses.", "Five or nine serve most.")
    return tuple(found.values())


def stalls(replica: Replica, chosen: tuple[Witness, ...] | None = None) -> list[str]:
    """How the witnesses, or those that are proposed, could hold up a result."""
    everyone, now = chosen or replica.state.roll.witnesses, replica.ctx.now
    count, warnings = len(everyone), []
    if count == 1:
        ours = everyone[0].device == replica.me.device
        only = "This device" if ours else f"A device of {replica.person(everyone[0].did).name}'s"
        warnings.append(
            f"{only} is the only witness. Votes open and become final only while it is online, and never again "
            "if it is lost. Five witnesses can do without any one of them."
        )
    elif not faults(count):
        warnings.append(
            f"All {count} witnesses are needed, so any one who stays away stalls every vote. "
            "Five can do without any one of them."
        )
    lost = [
        each for each in everyone if (card := replica.card(each.did)) and not card.log.is_live(each.device)
    ]
    latest = max(replica.blocks.heard_from(each.device) or replica.since for each in everyone)
    silent = [
        each
        for each in everyone
        if not chosen
        and each not in lost
        and each.device != replica.me.device
        and (replica.blocks.heard_from(each.device) or replica.since) < min(latest, now) - SILENCE
    ]
    for absent, how in ((lost, "has been revoked"), (silent, "has missed the others' work for two weeks")):
        warnings += [
            f"The device with which {replica.person(each.did).name} witnesses {how}." for each in absent
        ]
    if count - len(lost) < quorum(count):
        warnings.append(
            "Too few witnesses are left for any result to become final. Found the community anew."
        )
    elif (lost or silent) and count - len(lost) - len(silent) <= quorum(count):
        warnings.append("No other witness can be spared. `gov propose --set witnesses=…` replaces them.")
    return warnings


def stalls_without_us(replica: Replica) -> list[str]:
    state = replica.state
    if len(state.roll.members) == 1 or all(each.did != replica.me.did for each in state.roll.witnesses):
        return []
    harm = "the others have one fewer to spare" if state.faults else "no vote can open or become final"
    return [
        f"You are a witness, and without you {harm}. Stay until `gov propose --witness …` has replaced you."
    ]


def described(replica: Replica, change: Change, author: str) -> list[str]:
    def name(did: str) -> str:
        """The name that a change gives is its author's claim, and must not disguise someone on the roll."""
        if did not in change.add:
            return replica.person(did).name
        called = replica.person(did).name if did in replica.enrolled else names.tidy(change.add[did])
        return f"{called} ({did[:200]})"

    def witness(each: Witness) -> str:
        """Or an author could keep every key, behind the names of people whom the voters trust."""
        card = replica.card(each.did)
        sound = card.log.is_live(each.device) if card else each.did not in replica.enrolled
        return name(each.did) + ("" if sound else " (WITH A DEVICE NOT KNOWN TO BE THEIRS)")

    said = [f"Add {name(did)}" for did in change.add] + [f"Remove {name(did)}" for did in change.remove]
    if change.seats:
        said.append(f"Let {replica.person(author).name} admit up to {counted(change.seats, 'new member')}")
    if change.witnesses:
        listed = ", ".join(map(witness, change.witnesses))
        said.append(f"Make the witnesses {listed}, which voids the votes that are open then")
    said += [f"Set {key.replace('_', '-')} to {_setting(value)}" for key, value in change.rules.items()]
    return [*said, *(["Offer members a rule for their gates"] if change.gate_rule else [])]


def _setting(value: int | str | list[str]) -> str:
    """The only rule that is a number is a duration."""
    if isinstance(value, int):
        return show_duration(value)
    return (value if isinstance(value, str) else ", ".join(value)) or "none"
