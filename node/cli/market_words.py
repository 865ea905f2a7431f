"""What the `market` commands share: amounts as people type them, and their turns of phrase."""

import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, TypeVar

import click
from msgspec import Struct

from node import units
from node.actions import Action
from node.cli import gov_session, shell
from node.client import GLANCE, Client
from node.errors import Denied, NodeError, NotFound, Unreachable
from node.services.market import Batch, JobReport, ListBatches, ListOffers, Offered, short
from node.services.post import Sync

T = TypeVar("T")

_SCALES = {"": 0, "k": 3, "m": 6, "g": 9, "t": 12}
_NUMBER = re.compile(r"((?:[0-9]{1,3}(?:[,_][0-9]{3})+|[0-9]+)(?:\.[0-9]+)?(?:e\+?[0-9]{1,2})?) ?([kmgt]?)")

_OBSTACLES: dict[str | None, tuple[type[NodeError], str]] = {
    "cancelled": (NotFound, "Run it again to take it up."),
    "over_budget": (Denied, "Run it again with a higher --max-cost. What is done is not paid for again."),
    "no_credit": (Denied, "Ask a provider for credit (`passepartout market credit`), and run it again."),
    "no_provider": (Unreachable, "See `passepartout market offers`, or run it here with --local."),
    "denied": (Denied, "Ask the provider what their gate allows, or name another with --provider."),
}
_REMEDIES: dict[str | None, str] = {
    "out-of-fuel": "Give it more with --fuel.",
    "out-of-memory": "Give it more with --memory.",
    "too-much-output": "Allow more with --max-output.",
    "stack-overflow": "Make it recurse less deeply.",
    "timeout": "Run it again, or on another provider.",
}


class Amount(click.ParamType[int]):
    """A whole number, such as 5000, 5,000, 5e3 or 5k."""

    name = "n"

    def __init__(self, least: int, most: int) -> None:
        self._least, self._most = least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        text = str(value).strip().lower()
        match = _NUMBER.fullmatch(text) if len(text) < 28 else None
        if not match or re.fullmatch(r"[0-9]+\.[0-9]+", text):  # is 5.000 five, or five thousand?
            self.fail(f"{value!r} is not a whole number like 5000, 5e9 or 20M.", param, ctx)
        number = Decimal(match[1].replace(",", "")).scaleb(_SCALES[match[2]])
        if not self._least <= number <= self._most or number % 1:
            self.fail(f"give a whole number from {self._least:,} to {self._most:,}.", param, ctx)
        return int(number)


class Trade(Struct):
    """The market's part of `status`."""

    offer: Offered | None
    unfinished: list[Batch]


async def trade(client: Client) -> Trade:
    offers, batches = await client.call(ListOffers()), (await client.call(ListBatches())).items
    own = next((offer for offer in offers if offer.own), None)
    return Trade(own, [batch for batch in batches if batch.ended < batch.total])


def trade_rows(now: Trade) -> Iterator[tuple[str, str]]:
    if now.offer:
        yield "Offer", terms(now.offer)
    for batch in now.unfinished:
        yield "Jobs", f"{batch.label}, {standing(batch)}: see `passepartout market wait {short(batch.id)}`"


async def pass_on(client: Client) -> None:
    """Send what has just been decided, since nothing else may run for a while."""
    await client.call(Sync(hurry=False, patience=GLANCE))


def tell(action: Action[T]) -> T:
    """Do something of which others must hear."""

    async def work(client: Client) -> T:
        result = await client.call(action)
        await pass_on(client)
        return result

    return gov_session.run(work)


def terms(offer: Offered) -> str:
    price = f"at {units.counted(offer.price, 'credit')} per million fuel" if offer.price else "for free"
    return f"{units.counted(offer.slots, 'slot')} {price}"


def tallied(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def standing(batch: Batch) -> str:
    counts = {
        "failed": batch.failed,
        "stopped": batch.stopped,
        "running": batch.running,
        "waiting": batch.waiting,
    }
    return ", ".join(
        filter(None, [f"{batch.done - batch.failed:,} of {batch.total:,} done", tallied(counts)])
    )


def outcome(job: JobReport) -> str:
    return (job.status or job.obstacle or job.state).replace("_", " ")


def runners(job: JobReport) -> str:
    return " and ".join(
        [*sorted(shell.one_line(each.name) for each in job.providers), *["this machine"] * job.local]
    )


def trouble(job: JobReport) -> NodeError | None:
    """Why a job that has ended gave no output."""
    if job.status == "ok":
        return None
    detail = shell.one_line(job.detail)
    if job.obstacle:
        kind, hint = _OBSTACLES[job.obstacle]
        return kind(detail or f"The job stopped: {outcome(job)}.", hint, code=job.obstacle)
    trial = " --local tries it here, for free." if job.providers else ""
    hint = _REMEDIES.get(job.status, f"Mend the job or its input, and run it again.{trial}")
    return NotFound(f"The job ended as `{job.status}`. {detail}".strip(), hint, code="job_failed")


def cheats(job: JobReport) -> Iterator[str]:
    for order in job.orders:
        if order.verdict == "wrong":
            proof = f"passepartout market prove {short(job.id)} --fraud -o fraud.proof"
            yield shell.one_line(
                f"{order.name} signed a wrong result, and was not paid. To prove it: {proof}"
            )
        elif order.verdict == "false":
            yield shell.one_line(f"{order.name} did not stand by their commitment, and was not paid.")


def quoted(stderr: bytes, most: int | None = None) -> Iterator[str]:
    """The last `most` lines of what a job wrote, which may be anything."""
    lines = list(gov_session.quoted(stderr.decode(errors="replace"))) if stderr.strip() else []
    if most and len(lines) > most:
        yield f"  ({units.counted(len(lines) - most, 'earlier line')} left out)"
    yield from lines[-most:] if most else lines
