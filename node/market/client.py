"""The compute market from Python: `client.market`."""

import asyncio
import contextlib
import hashlib
import io
import math
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from node import streams
from node.compute.job import MAX_INPUT, MAX_MODULE, Program
from node.errors import BadInput, Unreachable, file_trouble
from node.market import sweep_files
from node.services import market
from node.services.market import Batch, JobReport
from node.services.transfer import Uploaded
from node.store.folders import Skipped
from node.units import show_size

if TYPE_CHECKING:
    from node.client import Client

MAX_SWEEP = 100_000  # inputs
PAGE_BYTES = 32 << 20  # of inputs in one action
LOOK_UP = 5.0  # seconds between two reports, when no job ends
OUT = "out"  # in a batch's note: the folder for its outputs
AGAIN = "again"  # and the key of one that repeats what has been done


class Ran(NamedTuple):
    job: JobReport
    output: bytes
    stderr: bytes


class Started(NamedTuple):
    batch: Batch
    skipped: list[Skipped]  # files that are no inputs


class Progress(NamedTuple):
    batch: Batch
    ended: list[JobReport]  # since the last report


class Market:
    """The everyday actions of `node.services.market`; `Client.call` takes the rest.

    `terms` are the other fields of `market.Submit`. Providers are chosen from the offers that this node has
    heard, so unless `serve` is running, `Client.sync` first.
    """

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._call = client.call

    async def offer(self, price: int, to: Sequence[str] = (), slots: int | None = None) -> market.Offered:
        return await self._call(market.SetOffer(price, list(to), slots))

    async def offers(self) -> list[market.Offered]:
        return await self._call(market.ListOffers())

    async def credit(self, who: str, limit: int) -> market.Account:
        return await self._call(market.SetCredit(who, limit))

    async def balance(self) -> list[market.Account]:
        return await self._call(market.ListAccounts())

    async def run(
        self, job: Path | Program, stdin: bytes = b"", *, timeout: float | None = None, **terms: Any
    ) -> Ran:
        """Run one job to its end. One that fails or stops raises nothing: see its `status` and `obstacle`."""
        batch = await self.submit(job, {"input": stdin}, **terms)
        ended = [each async for progress in self.follow(batch.id, timeout) for each in progress.ended]
        return await self.result(ended[-1])

    async def sweep(self, job: Path | Program, inputs: Path, out: Path, **terms: Any) -> Started:
        """Start a job on each file in a folder, or take that up again. `follow` writes the outputs."""
        found, skipped = await asyncio.to_thread(sweep_files.gather, inputs, out, MAX_SWEEP)
        program = await load(job)
        note = {OUT: await asyncio.to_thread(sweep_files.make_ready, out)}
        return Started(
            await self.submit(program, found, **{"label": _label(job), "note": note} | terms), skipped
        )

    async def submit(self, job: Path | Program, inputs: Mapping[str, bytes | Path], **terms: Any) -> Batch:
        """Start a job on each input, and return at once. To submit the same again is to resume it."""
        if not inputs:
            raise BadInput("There is no input.", "Give at least one, which may be empty.")
        program = await load(job)
        terms = {"label": _label(job), "key": await asyncio.to_thread(_key, program, inputs, terms)} | terms
        if terms.get("again"):
            terms["key"] = await self._repeat_of(terms["key"])
            terms["note"] = terms.get("note", {}) | {AGAIN: terms["key"]}
        async for page in self._pages(inputs):
            batch = await self._call(
                market.Submit(await self._hand(program.module), page, program.script, **terms)
            )
        return batch

    async def follow(self, batch: str, timeout: float | None = None) -> AsyncGenerator[Progress, None]:
        """Report a batch's jobs as they end, from its first to its last. A sweep's outputs are written first.

        The node is online meanwhile, with `serve` or without. After `timeout` this raises `Unreachable`, and
        the batch goes on.
        """
        deadline, turn = time.monotonic() + (timeout or math.inf), 0
        while True:
            try:
                async with contextlib.AsyncExitStack() as stack:
                    if (now := await self.batch(batch)).ended < now.total:
                        await stack.enter_async_context(self._client._online())
                    while True:
                        listing = market.ListJobs(now.id, after=turn)
                        ended = (await self._call(listing)).items if now.ended else []
                        await self._write(now, ended)
                        turn = max((job.turn for job in ended), default=turn)
                        yield Progress(now, ended)
                        if now.ended == now.total:
                            return
                        if (left := deadline - time.monotonic()) <= 0:
                            raise _late(now)
                        now = await self._call(market.Wait(now.id, min(left, LOOK_UP), now.ended))
            except Unreachable as error:
                if error.code != "serve_stopped":
                    raise
                await self._client._reopen()

    async def batch(self, batch: str) -> Batch:
        (found,) = (await self._call(market.ListBatches(batch))).items
        return found

    async def batches(self) -> list[Batch]:
        return (await self._call(market.ListBatches())).items

    async def jobs(self, batch: str) -> list[JobReport]:
        return (await self._call(market.ListJobs(batch))).items

    async def result(self, job: JobReport) -> Ran:
        return Ran(job, await self.output(job), await self.stderr(job))

    async def stderr(self, job: JobReport) -> bytes:
        return await self._call(market.ReadStderr(job.id)) if job.state == "done" else b""

    async def output(self, job: JobReport) -> bytes:
        async def read(offset: int, size: int) -> bytes:
            return await self._call(market.ReadOutput(job.id, offset, size))

        return b"".join([piece async for piece in streams.download(read, job.output_size)])

    async def cancel(self, batch: str, *, forget: bool = False) -> Batch:
        """It takes a job's id too."""
        return await self._call(market.Cancel(batch, forget))

    async def prove(self, job: str, *, fraud: bool = False) -> bytes:
        """A job's receipt, or the proof of a wrong result, which `node.market.evidence.check` checks."""
        return await self._call(market.Prove(job, fraud))

    async def _repeat_of(self, key: str) -> str:
        """The key of a new repeat, unless one was cut short: to ask again is then to resume that."""
        unfinished = (each.note.get(AGAIN, "") for each in await self.batches() if each.done < each.total)
        return next(
            (each for each in unfinished if each.startswith(f"{key}/")), f"{key}/{os.urandom(16).hex()}"
        )

    async def _pages(self, inputs: Mapping[str, bytes | Path]) -> AsyncIterator[list[market.Input]]:
        page: list[market.Input] = []
        size = 0
        for name, source in inputs.items():
            if len(page) == market.MAX_INPUTS or size > PAGE_BYTES:
                yield page
                page, size = [], 0
            data = _content(source)
            page.append(market.Input(name, await self._hand(data)))
            size += min(len(data), streams.DIRECT)
        yield page

    async def _hand(self, data: bytes) -> bytes | Uploaded:
        return data if len(data) <= streams.DIRECT else await streams.upload(self._call, io.BytesIO(data))

    async def _write(self, batch: Batch, ended: list[JobReport]) -> None:
        for job in ended:
            if job.status == "ok" and OUT in batch.note:
                file = sweep_files.place_of(Path(batch.note[OUT]), job.name)
                await asyncio.to_thread(sweep_files.write, file, await self.output(job))


async def load(job: Path | Program) -> Program:
    """From a .wasm, .wat or .py file. What could not run is refused here, before anything is ordered."""
    if isinstance(job, Program):
        return job
    from node.compute import prepare

    return await asyncio.to_thread(lambda: prepare(job.name, _read(job, MAX_MODULE)))


def _label(job: Path | Program) -> str:
    return "" if isinstance(job, Program) else sweep_files.printable(job.name)


def _content(source: bytes | Path) -> bytes:
    return source if isinstance(source, bytes) else _read(source, MAX_INPUT)


def _read(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise file_trouble(error, f"read {path}") from None
    if len(data) > limit:
        raise BadInput(f"{path} is larger than {show_size(limit)}.", "Use a smaller one.", code="too_large")
    return data


def _key(program: Program, inputs: Mapping[str, bytes | Path], terms: Mapping[str, Any]) -> str:
    """Names a batch by what is asked. A sweep stays the same one under other limits, or with other providers.

    Every input is read for it, so one that cannot be is found before any other is paid for.
    """
    providers = sorted(terms.get("providers", ())) if len(inputs) == 1 else []
    asked = [terms.get("note") or None, terms.get("replicas"), bool(terms.get("local")), providers]
    code = program.module if program.script is None else program.script  # an interpreter may be built anew
    digest = hashlib.sha256(msgspec.msgpack.encode([code, asked]))
    for name, source in sorted(inputs.items()):
        digest.update(msgspec.msgpack.encode([name, _content(source)]))
    return digest.hexdigest()


def _late(batch: Batch) -> Unreachable:
    awaited = f" It waits for {', '.join(batch.awaited)}." if batch.awaited else ""
    said = f"It did not finish in time: {batch.ended:,} of {batch.total:,} ended.{awaited}"
    hint = f"Nothing is lost: `passepartout market wait {market.short(batch.id)}` goes on with it."
    return Unreachable(said, hint, code="timeout")
