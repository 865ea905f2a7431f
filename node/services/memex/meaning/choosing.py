"""From the setting `memex.embeddings` to a model, here or at a server."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from node import llm
from node.context import Principal, Task
from node.errors import BadInput
from node.services.memex.meaning import encoder
from node.services.memex.meaning.vectors import Vectors

SERVER = Principal.agent("embedder")  # a server is sent only what this agent may read
MAX_DIMENSIONS = 8_192
MAX_THREADS = 4

Raw = Sequence[Sequence[float] | Vectors]
Encode = Callable[[Sequence[str]], Awaitable[Raw]]


class Embedder(NamedTuple):
    name: str  # vectors can be compared only under one name
    is_remote: bool
    encode: Encode
    first: Vectors  # of the text with which it was tried

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each text."""
        vectors = _units(await self.encode(texts))
        if vectors.shape[1] != len(self.first):
            raise llm.NoAnswer("its vectors differ in length")
        return vectors


async def chosen(task: Task, setting: str, text: str = "a trial", *, download: bool = False) -> Embedder:
    """The model for a setting other than `off`, once it has been tried on `text`."""
    encode: Encode
    if is_remote := setting.startswith("server:"):
        # The owner chose this server for every search, so the connection is the node's and not the asker's.
        if not (server := await llm.configured(task, task.upkeep_network)):
            raise BadInput("There is no server to ask for embeddings.", "Set llm.url first.")
        name, encode = f"{server.url} {setting}", partial(server.embed, model=setting.removeprefix("server:"))
    else:
        if setting == "minilm":
            model = await asyncio.to_thread(encoder.minilm, download=download)
        else:
            model = await asyncio.to_thread(encoder.in_folder, Path(setting))
        name, encode = model.name, partial(_in_threads, model)
    [first] = _units(await encode([text]))
    return Embedder(
        f"{name} {len(first)}", is_remote, encode, first
    )  # a server may swap its model under one name


async def _in_threads(model: encoder.Encoder, texts: Sequence[str]) -> Raw:
    share = -(-len(texts) // min(os.cpu_count() or 1, MAX_THREADS))
    shares = (texts[start : start + share] for start in range(0, len(texts), share))
    done = await asyncio.gather(*(asyncio.to_thread(model.encode, each) for each in shares))
    return [vector for vectors in done for vector in vectors]


def _units(raw: Raw) -> Vectors:
    vectors = np.array(raw, np.float64)
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    if vectors.shape[1] > MAX_DIMENSIONS or not np.isfinite(lengths).all():
        raise llm.NoAnswer(f"a vector must be at most {MAX_DIMENSIONS:,} finite numbers")
    return np.asarray(vectors / np.where(lengths, lengths, 1), np.float32)
