"""From envelopes to the letters in them. Nothing is acted on here, and nothing is written."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from dag.errors import Invalid
from identity.did import Unresolved
from identity.didcomm import NotOurs, Opened
from node import bundles
from node.context import Task, Transaction
from node.errors import Denied, Unreachable
from node.lookup import forget_stale, resolving
from node.registry import Registry

LOOKUP_TIME = 5  # seconds for which a sender's DID may hold up a batch


class Arrival(NamedTuple):
    envelope: bytes
    time: float


class Rejected(NamedTuple):
    sender: str | None
    reason: str
    retry: bool = False  # the fault may not be the message's


class Unpacked(NamedTuple):
    """One letter, with what its envelope proved."""

    opened: Opened
    arrival: Arrival
    bundle: str | None = None  # the id of the one that it came in
    place: int = 0  # in that
    flaw: Invalid | None = None  # of a bundle that could not be opened, whose sender may be told


async def open_all(task: Task, arrivals: Sequence[Arrival]) -> list[list[Unpacked] | Rejected]:
    forget_stale(task)
    return [
        opened if isinstance(opened, Rejected) else _letters(task.node.registry, opened, arrival)
        for opened, arrival in zip(await _unpack_all(task, arrivals), arrivals, strict=True)
    ]


def _letters(registry: Registry, opened: Opened, arrival: Arrival) -> list[Unpacked]:
    if opened.message.type != bundles.TYPE:
        return [Unpacked(opened, arrival)]
    try:
        messages = bundles.unwrap(registry, opened.message)
    except Invalid as flaw:
        return [Unpacked(opened, arrival, flaw=flaw)]
    return [
        Unpacked(replace(opened, message=message), arrival, opened.message.id, place)
        for place, message in enumerate(messages)
    ]


async def _unpack_all(task: Task, arrivals: Sequence[Arrival]) -> list[Opened | Rejected]:
    """Nearly all open at once. The others may need a look-up, and wait for it side by side."""
    packer, done = task.node.keys.packer(()), dict[int, Opened | Rejected]()
    for number, arrival in enumerate(arrivals):
        try:
            done[number] = packer.receive(*arrival)
        except (NotOurs, Unresolved):
            continue
        except Invalid as error:
            done[number] = Rejected(None, str(error))
    if rest := [number for number in range(len(arrivals)) if number not in done]:
        done |= zip(rest, await asyncio.gather(*(_unpack(task, arrivals[n]) for n in rest)), strict=True)
    return [done[number] for number in range(len(arrivals))]


async def _unpack(task: Task, arrival: Arrival) -> Opened | Rejected:
    """An agent repeats its rotation until we answer, and by then the DID that it left may be gone."""
    unpack = functools.partial(task.node.keys.packer(()).receive, *arrival)
    opened = await _looking_up(task, functools.partial(unpack, need_prior=False))
    if isinstance(opened, Rejected) or opened.message.from_prior is None or opened.prior:
        return opened
    sender = opened.sender
    is_known = await task.transact(lambda ctx: bool(sender and ctx.directory.get(sender)))
    return opened if is_known else await _looking_up(task, unpack)


async def _looking_up(task: Task, unpack: Callable[[], Opened]) -> Opened | Rejected:
    """A sender's DID is looked up for someone whom we know, and once for a stranger who may ask."""
    known = False
    try:
        try:
            with contextlib.suppress(NotOurs):
                return unpack()
            await task.transact(lambda ctx: ctx.me.packer())  # which teaches it our latest addresses
            return unpack()
        except Unresolved as missing:
            known, welcome = await task.transact(functools.partial(_standing, missing.did))
            if not known and not welcome:
                raise
        async with asyncio.timeout(LOOKUP_TIME):
            return await resolving(task, unpack)
    except (Invalid, Denied) as error:
        return Rejected(None, str(error))
    except (Unreachable, TimeoutError):
        return Rejected(None, "the sender's DID could not be looked up", retry=known)


def _standing(did: str, state: Transaction) -> tuple[bool, bool]:
    party = state.directory.get(did)
    return bool(party and party.state == "contact"), state.settings.is_on("requests")
