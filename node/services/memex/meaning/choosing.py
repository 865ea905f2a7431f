"""From the setting `memex.embeddings` to a model, here or at a server."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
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


class Embedder(NamedTuple):
    name: str  # vectors can be compared only under one name
    is_remote: bool
    raw: Callable[[Sequence[str]], Awaitable[Sequence[Sequence[float] | Vectors]]]

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A row of unit length for each text."""
        vectors = np.array(await self.raw(texts), np.float64)
        with np.errstate(over="ignore"):
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if vectors.shape[1] > MAX_DIMENSIONS or not np.isfinite(lengths).all():
            raise llm.NoAnswer(f"a vector must be at most {MAX_DIMENSIONS} finite numbers")
        return np.asarray(vectors / np.where(lengths, lengths, 1), np.float32)


async def chosen(task: Task, setting: str, *, download: bool = False) -> Embedder:
    """For a setting other than `off`."""
    if setting.startswith("server:"):
        if not (model := await llm.configured(task)):
            raise BadInput("There is no server to ask for embeddings.", "Set llm.url first.")
        name = setting.removeprefix("server:")
        return Embedder(f"{model.url} {name}", True, lambda texts: model.embed(texts, name))
    if setting == "minilm":
        return _local(await asyncio.to_thread(encoder.minilm, download=download))
    return _local(await asyncio.to_thread(encoder.in_folder, Path(setting)))


def _local(model: encoder.Encoder) -> Embedder:
    async def raw(texts: Sequence[str]) -> list[Vectors]:
        share = -(-len(texts) // min(os.cpu_count() or 1, MAX_THREADS))
        shares = (texts[start : start + share] for start in range(0, len(texts), share))
        done = await asyncio.gather(*(asyncio.to_thread(model.encode, each) for each in shares))
        return [vector for vectors in done for vector in vectors]

    return Embedder(model.name, False, raw)
