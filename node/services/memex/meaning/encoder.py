"""A sentence encoder that runs on this machine: MiniLM from the model hub, or a folder with one like it.

Texts go through the model one at a time. A quantized model scales its numbers by the whole batch, so a vector would
otherwise depend on its company: on the order of indexing, and on notes that the reader may not see.
"""

import functools
import hashlib
import importlib.util
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from node import extras
from node.errors import BadInput, Unreachable

MINILM = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # as MiniLM was trained

_TOKENIZER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_SHA256 = {
    _WEIGHTS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}
_FOLDER_HINT = f"Name a folder with {_TOKENIZER} and model.onnx, as sentence-transformers exports them."


class Encoder:
    """`name` changes whenever the vectors could. Any number of threads may share one."""

    def __init__(self, weights: Path, tokenizer: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer, Truncation

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # texts are short, so a thread for each does better
        options.log_severity_level = 4
        self._cut = Truncation(MAX_TOKENS)
        try:
            self.digests = (_digest(weights), _digest(tokenizer))
            self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            self._vector("a trial")
        except Exception as error:  # neither library has a class of its own for errors
            cause = " ".join(str(error).split())[:200]
            raise BadInput(f"{weights} is not a sentence encoder: {cause}", _FOLDER_HINT) from None
        self.name = f"onnx {' '.join(self.digests)}"

    def encode(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        return [self._vector(text) for text in texts]

    def _vector(self, text: str) -> NDArray[np.float32]:
        text = text.encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=self._cut).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        [output], *_ = self._session.run(None, {name: given[name] for name in self._inputs})
        return np.asarray(np.atleast_2d(output).mean(axis=0), np.float32)  # over tokens, unless it has pooled


def minilm(*, download: bool) -> Encoder:
    """From the hub's cache, which is shared with other programs. Its bytes are checked against ours."""
    _require_extra()
    weights, tokenizer = (_from_hub(name, download) for name in _SHA256)
    encoder = _loaded(weights, tokenizer, 0)
    if encoder.digests != tuple(_SHA256.values()):
        raise BadInput(
            f"The files in {tokenizer.parent} are not the MiniLM that this release knows.",
            "Delete them and try again. If you trust them, set memex.embeddings to that folder.",
        )
    return encoder


def in_folder(folder: Path) -> Encoder:
    _require_extra()
    try:
        weights = next(folder / name for name in _WEIGHTS if (folder / name).is_file())
        return _loaded(weights, folder / _TOKENIZER, weights.stat().st_mtime_ns)
    except (StopIteration, OSError):
        raise BadInput(f"There is no model that can be read in {folder}.", _FOLDER_HINT) from None


@functools.lru_cache(maxsize=1)
def _loaded(weights: Path, tokenizer: Path, _changed: int) -> Encoder:
    return Encoder(weights, tokenizer)


def _from_hub(name: str, download: bool) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(MINILM, name), str):
        return Path(cached)
    if not download:
        raise BadInput(
            "MiniLM is not on this machine yet.", "`passepartout memex embed` downloads it (24 MB)."
        )
    try:
        return Path(hf_hub_download(MINILM, name, token=False))
    except Exception as error:  # the hub passes on those of whichever HTTP client it has
        raise Unreachable(
            f"{MINILM} could not be downloaded ({type(error).__name__}).",
            "Try again when online, or set memex.embeddings to a folder with a copy.",
        ) from None


def _require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise extras.missing("embeddings", "A local model needs the embeddings extra.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
