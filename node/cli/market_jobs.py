"""`market jobs`, `logs`, `cancel` and `prove`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import click

from node import units
from node.actions import Listing
from node.cli import gov_session, market_results, market_words, session, shell
from node.client import Client
from node.errors import BadInput
from node.market import sweep_files
from node.services import market
from node.services.market import Batch, JobReport, Served, short


@click.command(cls=shell.Command, short_help="List your runs, or the jobs of one.")
@click.argument("name", metavar="[ID]", required=False)
@click.option("--served", is_flag=True, help="List what this machine has lately run for others.")
@session.listed
def jobs(name: str | None, served: bool, limit: int | None, since: datetime | None) -> None:
    """List your runs and sweeps, oldest first; or with an ID, the jobs of one."""
    if served and name:
        raise BadInput("--served takes no ID.", "Leave one of them out.")
    if served:
        session.emit_listing(
            gov_session.call(market.ListServed(limit, since)), _served, "Nobody has ordered a job."
        )
    elif name:
        found = gov_session.call(market.ListJobs(name, limit=limit))
        shown = [job for job in found.items if not since or job.time >= since]
        rows = Listing(list(map(market_results.as_json, shown)), found.cut)
        session.emit_listing(rows, lambda _: _jobs(shown), "There is no such job.")
    else:
        none = "You have run no job. Next: passepartout market run JOB --input FILE"
        session.emit_listing(gov_session.call(market.ListBatches(None, limit, since)), _batches, none)


def _batches(found: list[Batch]) -> Iterator[str]:
    yield from shell.table(
        [
            (
                short(each.id),
                units.show_moment(each.time),
                each.label,
                market_words.standing(each),
                _cost(each.cost),
            )
            for each in found
        ]
    )
    yield "Next: passepartout market jobs|wait|logs|cancel ID"


def _jobs(found: list[JobReport]) -> Iterator[str]:
    yield from shell.table(
        [
            (
                short(job.id),
                job.name,
                market_words.outcome(job),
                f"{job.fuel:,} fuel" if job.state == "done" else "",
                _cost(job.cost),
                ("verified by " if job.verified else "") + market_words.runners(job),
            )
            for job in found
        ]
    )
    if len(found) == 1:
        orders = [(o.name, o.verdict or o.stage, _cost(o.cost), o.reason) for o in found[0].orders]
        yield from gov_session.indented(shell.table(orders))
    for job in found:
        yield from market_words.cheats(job)


def _served(found: list[Served]) -> list[str]:
    def payment(order: Served) -> str:
        return "paid" if order.paid else "not paid" if order.stage == "settled" else order.stage

    return shell.table(
        [
            (units.show_moment(o.time), o.name, o.status or "", f"{o.fuel:,} fuel", _cost(o.cost), payment(o))
            for o in found
        ]
    )


def _cost(credits_: int) -> str:
    return units.counted(credits_, "credit")


@click.command(cls=shell.Command, short_help="Show what a job wrote to stderr.")
@click.argument("name", metavar="ID")
def logs(name: str) -> None:
    """Show what a job wrote to stderr; for a sweep, every job that wrote there or gave no output."""

    async def work(client: Client) -> list[tuple[JobReport, bytes]]:
        found = await client.market.jobs(name)
        read = [(job, await client.market.stderr(job)) for job in found]
        return [(job, text) for job, text in read if len(found) == 1 or text or job.obstacle or _failed(job)]

    def render(_: object) -> Iterator[str]:
        for job, stderr in written:
            yield shell.one_line(f"{short(job.id)} {job.name}: {market_words.outcome(job)}. {job.detail}")
            yield from market_words.quoted(stderr)
        if not written:
            yield "No job has failed, or written to stderr."

    written = gov_session.run(work)
    rows = [{**market_results.as_json(job), "stderr": text.decode(errors="replace")} for job, text in written]
    shell.emit(rows, render)


def _failed(job: JobReport) -> bool:
    return job.status not in (None, "ok")


@click.command(cls=shell.Command, short_help="Stop a job or a sweep.")
@click.argument("name", metavar="ID")
@click.option("--forget", is_flag=True, help="Also erase it from this node. Files in --out stay.")
def cancel(name: str, forget: bool) -> None:
    """Stop a job, or all of a sweep that has not ended. What is done stays done, and paid for."""
    batch = market_words.tell(market.Cancel(name, forget))
    rest = "It is erased from this node." if forget else "The same `market run` takes it up again."
    shell.emit(
        batch, lambda _: f"{short(batch.id)}: {market_words.standing(batch)}; {_cost(batch.cost)}. {rest}"
    )


@click.command(cls=shell.Command, short_help="Write a job's signed receipt, or a proof of fraud.")
@click.argument("name", metavar="ID")
@click.option("--fraud", is_flag=True, help="Prove a wrong result. That shows the program and its input.")
@click.option("-o", "--output", required=True, type=gov_session.OUTPUT, metavar="FILE", help="Where, or -.")
def prove(name: str, fraud: bool, output: Path) -> None:
    """Write what the providers signed about a job, for anyone to check with `verify`."""
    evidence = gov_session.call(market.Prove(name, fraud))
    if str(output) == "-":
        shell.pour(evidence)
        return
    sweep_files.write(output, evidence)
    shows = (
        "the program and its input" if fraud else "hashes of the program, input and output, not their content"
    )
    said = [f"Wrote {output}. It shows {shows}.", f"Anyone can check it with: passepartout verify {output}"]
    shell.emit({"file": str(output), "kind": "fraud" if fraud else "receipt"}, lambda _: said)


COMMANDS = (jobs, logs, cancel, prove)
