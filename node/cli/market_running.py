"""`market run` and `market wait`."""

import contextlib
import math
import os
import select
import stat
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from node import buffers, units
from node.cli import gov_session, market_results, market_words, session, shell
from node.cli.market_words import Amount
from node.client import Client
from node.compute.job import MAX_FUEL, MAX_INPUT, Limits
from node.errors import BadInput, NotFound
from node.market import sweep_files
from node.market.client import OUT
from node.services.market import Batch, short

FILE = "file"  # in a batch's note: where the output of its one job goes
NAMED = 5  # skipped files; the rest are counted

_PATH = click.Path(readable=False, path_type=Path)
_timeout = click.option("--timeout", type=session.Seconds(), help="Stop waiting after this long. It goes on.")


def _size(ctx: click.Context, option: click.Parameter, text: str | None) -> int | None:
    return None if text is None else units.size(text)


def _parameters(ctx: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, float]:
    try:
        found = {name.strip(): float(value) for name, value in (pair.split("=") for pair in pairs)}
    except ValueError:
        raise click.BadParameter("write it like temperature=300.") from None
    if len(found) < len(pairs) or "" in found or not all(map(math.isfinite, found.values())):
        raise click.BadParameter("give each name once, with a finite number.")
    return found


@click.command(cls=shell.Command, short_help="Run a job on one input, or on a folder of them.")
@click.argument("job", type=_PATH)
@click.option("--input", "source", metavar="FILE", help="The job's stdin, or - for yours [empty].")
@click.option("-o", "--output", "file", type=_PATH, metavar="FILE", help="Write its stdout here.")
@click.option("--inputs", type=_PATH, metavar="DIR", help="Run it once for each file in this folder...")
@click.option("--out", type=_PATH, metavar="DIR", help="...and write each output here, by the same name.")
@click.option(
    "--replicas", type=click.IntRange(1, 8), metavar="K", help="How many providers run each job [2]."
)
@click.option("--provider", "providers", multiple=True, metavar="WHO", help="Use only these. Repeatable.")
@click.option("--local", is_flag=True, help="Run it here. With --provider or --replicas, here too.")
@click.option("--fuel", type=Amount(1, MAX_FUEL), help="The most instructions for each job [10G].")
@click.option("--memory", callback=_size, metavar="SIZE", help="The most memory for each job [256MiB].")
@click.option(
    "--max-output", "output", callback=_size, metavar="SIZE", help="The most stdout for each [16MiB]."
)
@click.option("--max-cost", type=Amount(0, 10**15), help="The most credits for all of it.")
@click.option("--patience", type=session.Seconds(), help="Go on without a provider silent for so long [30s].")
@click.option("--again", is_flag=True, help="Run and pay for it even if it has been done.")
@click.option("--model", metavar="NAME", help="Tell the gates which model the job computes.")
@click.option(
    "--param", "parameters", multiple=True, callback=_parameters, metavar="NAME=NUMBER", help="And where."
)
@click.option("--detach", is_flag=True, help="Order it and return. `market wait` collects it.")
@_timeout
def run(
    job: Path,
    source: str | None,
    file: Path | None,
    inputs: Path | None,
    out: Path | None,
    detach: bool,
    timeout: float | None,
    **options: Any,
) -> None:
    """Run JOB, a .wasm, .wat or .py file that reads stdin and writes stdout.

    Two providers run it, or one and this machine, and their answers are compared. Providers can read the job and
    its input. To go on after any stop, run the same command again: nothing is run or paid for twice.
    """
    if source and os.path.isdir(source):  # noqa: PTH112 (never raises)
        raise BadInput(f"{source} is a folder.", "Run the job on each file with --inputs DIR --out DIR.")
    if (inputs is None) != (out is None):
        hint = "Name a folder for each. For one input, use --input FILE and -o FILE."
        raise BadInput("--inputs and --out go together.", hint)
    if inputs and (source or file):
        raise BadInput("--input and -o are for a single job.", "Leave them out, or leave out --inputs.")
    terms = {name: value for name, value in options.items() if value is not None}
    Limits(**{name: terms[name] for name in ("fuel", "memory", "output") if name in terms})  # checks them
    stdin = b"" if inputs else _input(source)
    note = (
        {FILE: sweep_files.make_room(file, job, Path(source or job))}
        if file and str(file) not in ("-", "/dev/stdout")
        else {}
    )

    async def work(client: Client) -> None:
        if inputs and out:
            batch = await _start_sweep(client, job, inputs, out, terms)
        else:
            name = sweep_files.printable(Path(source or "no input").name)
            batch = await client.market.submit(job, {name: stdin}, note=note, **terms)
        await (_detach(client, batch) if detach else _collect(client, batch, timeout))

    if job.suffix.lower() == ".py":
        _warn_of_first_build()
    buffers.reuse_buffers()
    gov_session.run(work)


def _warn_of_first_build() -> None:
    from node.compute import python

    if not python.is_built():
        shell.note(
            "The first Python job is slow: the interpreter is built here, and compiled by each provider."
        )


def _input(source: str | None) -> bytes:
    if source is not None:
        return session.read_file(source, MAX_INPUT)
    with contextlib.suppress(OSError, ValueError):
        there = os.fstat(sys.stdin.fileno())
        if there.st_size or (stat.S_ISFIFO(there.st_mode) and select.select([sys.stdin], [], [], 0)[0]):
            shell.note("The job's input is empty. To give it yours, add `--input -`.")
    return b""


async def _start_sweep(client: Client, job: Path, inputs: Path, out: Path, terms: dict[str, Any]) -> Batch:
    batch, skipped = await client.market.sweep(job, inputs, out, **terms)
    for name, reason in skipped[:NAMED]:
        shell.note(shell.one_line(f"Skipped {name}: {reason}."))
    if len(skipped) > NAMED:
        shell.note(f"Skipped {len(skipped) - NAMED:,} more.")
    for other in await client.market.batches():
        if other.id != batch.id and other.note.get(OUT) == batch.note[OUT] and other.ended < other.total:
            shell.note(
                f"An earlier sweep into {out} goes on. To stop it: passepartout market cancel {short(other.id)}"
            )
    return batch


async def _detach(client: Client, batch: Batch) -> None:
    await market_words.pass_on(client)
    said = [f"Started {short(batch.id)}: {market_words.standing(batch)}."]
    if not (await client.status()).serving:
        said.append("It moves on only while this node is online: keep `passepartout serve` running.")
    said.append(f"To collect the output: passepartout market wait {short(batch.id)}")
    shell.emit(batch, lambda _: said)


async def _collect(client: Client, batch: Batch, timeout: float | None, file: Path | None = None) -> None:
    with market_results.watching(batch) as show:
        async with contextlib.aclosing(client.market.follow(batch.id, timeout)) as reports:
            async for progress in reports:
                show(progress.batch)
    await market_words.pass_on(client)
    batch, jobs = await client.market.batch(batch.id), await client.market.jobs(batch.id)
    if OUT in batch.note or len(jobs) > 1:
        await market_results.sweep(client, batch, jobs)
    else:
        noted = Path(batch.note[FILE]) if FILE in batch.note else None
        market_results.single(await client.market.result(jobs[0]), file or noted)


@click.command(cls=shell.Command, short_help="Wait for a job or a sweep, and write its output.")
@click.argument("name", metavar="[ID]", required=False)
@click.option("-o", "--output", "file", type=_PATH, metavar="FILE", help="Write a single job's stdout here.")
@_timeout
def wait(name: str | None, file: Path | None, timeout: float | None) -> None:
    """Wait for a job or a sweep (by default the latest), and write its output where `market run` was told to."""

    async def work(client: Client) -> None:
        if not (found := [await client.market.batch(name)] if name else await client.market.batches()):
            raise NotFound("You have run no job yet.", "Start one with `passepartout market run JOB`.")
        if file and (OUT in found[-1].note or found[-1].total > 1):
            raise BadInput("-o is for a single job.", "A sweep's outputs go to its --out folder.")
        await _collect(client, found[-1], timeout, file)

    gov_session.run(work)


COMMANDS = (run, wait)
