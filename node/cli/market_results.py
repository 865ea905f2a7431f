"""Showing a run: while it goes on, and when it has ended."""

import contextlib
import math
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from node import units
from node.cli import market_words, shell
from node.client import Client
from node.errors import BadInput, NodeError
from node.market import sweep_files
from node.market.client import OUT, Ran
from node.services.market import Batch, JobReport, short

MAX_SHOWN = 1 << 20  # bytes of output in JSON, or on a terminal
FAILURES, LINES = 3, 12  # of a sweep's failures, how many are shown, and how much of each one's stderr
LOG_EVERY = 10.0  # seconds between lines of progress, where stderr is no terminal
BAR = 20  # characters


@contextlib.contextmanager
def watching(start: Batch) -> Iterator[Callable[[Batch], None]]:
    """One line that is redrawn on a terminal, and elsewhere a line now and then."""
    began = logged = time.monotonic()
    live = sys.stderr.isatty()

    def show(batch: Batch) -> None:
        nonlocal logged
        now = time.monotonic()
        line = _progress(batch, batch.ended - start.ended, now - began)
        if live:
            bar = f"[{'#' * (BAR * batch.ended // batch.total):-<{BAR}}] " if batch.total > 1 else ""
            _redraw(shell.plain(bar + line)[: shutil.get_terminal_size().columns - 1])
        elif now > logged + LOG_EVERY and batch.ended < batch.total:
            logged = now
            shell.note(line)

    try:
        yield show
    except BaseException as end:
        if live:
            _redraw("")
        if not isinstance(end, Exception):  # Ctrl-C
            commands = (f"`passepartout market {verb} {short(start.id)}`" for verb in ("wait", "cancel"))
            shell.note("It is still ordered: {} collects it, and {} stops it.".format(*commands))
        raise
    if live:
        _redraw("")


def _redraw(line: str) -> None:
    click.echo(f"\r{line}\x1b[K", err=True, nl=False)


def _progress(batch: Batch, ended: int, seconds: float) -> str:
    parts = [market_words.standing(batch)] if batch.total > 1 else []
    if batch.cost:
        parts.append(units.counted(batch.cost, "credit"))
    if ended > 2 and (left := batch.total - batch.ended):
        parts.append(f"about {units.show_duration(math.ceil(left * seconds / ended))} left")
    if batch.awaited:
        parts.append(f"waiting for {', '.join(batch.awaited)}")
    alone = (
        "running (a machine compiles a program the first time, and Python is large)"
        if seconds > 5
        else "running"
    )
    return shell.one_line("; ".join(parts)) or alone


def as_json(job: JobReport) -> dict[str, Any]:
    return {**msgspec.to_builtins(job), "providers": [each.did for each in job.providers]}


def single(ran: Ran, file: Path | None) -> None:
    """The job's stdout is ours, and all else goes to stderr. A failed job's output goes nowhere."""
    job, trouble, text = ran.job, market_words.trouble(ran.job), _text(ran.output)
    if file and not trouble:
        sweep_files.write(file, ran.output)
    if shell.wants_json():
        shown = {
            "id": job.batch,
            "job": job.id,
            "output": None if file else text,
            "stderr": ran.stderr.decode(errors="replace"),
        }
        _end({**as_json(job), **shown, "file": str(file) if file and not trouble else None}, [], trouble)
        return
    if not file and not trouble:
        _print(job, ran.output, text)
    for line in [*market_words.quoted(ran.stderr), *market_words.cheats(job)]:
        shell.note(line)
    if job.state == "done":
        saved = f" Wrote {file}." if file and not trouble else ""
        shell.note(f"{_assurance(job)}: {_usage(job.fuel, job.cost)}. Job {short(job.batch)}.{saved}")
    if trouble:
        raise trouble


def _assurance(job: JobReport) -> str:
    if job.verified:
        return f"Verified by {market_words.runners(job)}"
    if job.local and not job.providers:
        return "Ran on this machine"
    return f"NOT verified, on the word of {market_words.runners(job) or 'a provider'} alone"


def _usage(fuel: int, cost: int) -> str:
    return f"{fuel:,} fuel, {units.counted(cost, 'credit')}"


def _text(output: bytes) -> str | None:
    with contextlib.suppress(UnicodeDecodeError):
        if len(output) <= MAX_SHOWN and b"\0" not in output:
            return output.decode()
    return None


def _print(job: JobReport, output: bytes, text: str | None) -> None:
    if not sys.stdout.isatty():
        shell.pour(output)
    elif text is None:
        hint = f"Save it with `passepartout market wait {short(job.batch)} -o FILE`."
        raise BadInput("The job is done, but its output is not a short text.", hint, code="binary")
    elif text:
        shell.emit(text.removesuffix("\n"), str)


async def sweep(client: Client, batch: Batch, jobs: Sequence[JobReport]) -> None:
    out, name = batch.note.get(OUT), short(batch.id)
    done = [job for job in jobs if job.state == "done"]
    troubled = [job for job in jobs if job.status != "ok"]
    failures = [(job, await client.market.stderr(job)) for job in troubled if job.state == "done"]
    fuel = sum(job.fuel for job in done)

    said = [f"Sweep {name}: {market_words.standing(batch)}; {_usage(fuel, batch.cost)}."]
    said += [f"  {how}: {count:,}" for how, count in Counter(map(_assurance, done)).most_common()]
    said += [line for job in done for line in market_words.cheats(job)][:FAILURES]
    if out and len(troubled) < len(jobs):
        said.append(f"The outputs are in {out}")
    for job, written in failures[:FAILURES]:
        said.append(shell.one_line(f"{job.name}: {job.status}. {job.detail}"))
        said += market_words.quoted(written, LINES)
    if failures:
        said.append(f"To see every failure: passepartout market logs {name}")
    if out and (stale := [job.name for job in troubled if sweep_files.is_there(Path(out), job.name)]):
        shell.note(
            shell.one_line(f"Warning: {len(stale):,} in {out} are NOT from this sweep, such as {stale[0]}.")
        )

    stderr = {job.id: written.decode(errors="replace") for job, written in failures}
    summary = {
        "out": out,
        "verified": all(job.verified for job in jobs),
        "fuel": fuel,
        "providers": sorted({each.did for job in done for each in job.providers}),
        "jobs": [{**as_json(job), "stderr": stderr.get(job.id)} for job in jobs],
    }
    _end({**msgspec.to_builtins(batch), **summary}, said, _worst(troubled))


def _worst(troubled: Sequence[JobReport]) -> NodeError | None:
    """What stopped the sweep comes before what failed in it, since that has a remedy."""
    if not troubled:
        return None
    job = next((job for job in troubled if job.obstacle), troubled[0])
    if (trouble := market_words.trouble(job)) and not job.obstacle:
        trouble.message = f"{units.counted(len(troubled), 'job')} failed."
    return trouble


def _end(result: dict[str, Any], said: Sequence[str], trouble: NodeError | None) -> None:
    if trouble and shell.wants_json():
        shell.emit({**result, "error": shell.described(trouble)}, str)
        raise click.exceptions.Exit(trouble.status)
    shell.emit(result, lambda _: said)
    if trouble:
        raise trouble
