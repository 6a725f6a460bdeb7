"""Three ways to turn a text into a vector: a local ONNX model, hashing, and a remote endpoint."""

import hashlib
import math
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol

import msgspec
import numpy as np
import trio
from numpy.typing import NDArray

from recalld.core.config import Section
from recalld.core.host import outbound
from recalld.core.text import terms
from recalld.core.text.stopwords import STOPWORDS

Vector = NDArray[np.int8]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
HASHING = "hashing"

# The relevance thresholds were calibrated on these weights.
_REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENS_MAX = 128
_RESPONSE_BYTES_MAX = 32 * 2**20
_HASHED_DIMENSIONS = 256
_DOWNLOAD_SECONDS = 20


class EmbeddingSettings(Section):
    table = "embedding"
    secret_keys = ("api_key",)

    enabled: bool = True
    """Whether search also goes by meaning."""
    model: str = DEFAULT_MODEL
    """A Hugging Face name, a folder, `hashing`, or the endpoint's model."""
    url: str = ""
    """An OpenAI-compatible endpoint. It must be in `privacy.allow_remote_embedding`."""
    api_key: str = ""
    """The endpoint's key."""


class Embedder(Protocol):
    # Vectors are cached under this name, so it changes whenever they would.
    name: str

    def embed(self, texts: Sequence[str], *, timeout: float) -> list[Vector]: ...


def load(settings: EmbeddingSettings) -> Embedder:
    """One that runs here. May download the model, and raises whatever that or loading it raises."""
    return Hashing() if settings.model == HASHING else LocalEmbedder(settings.model)


class EndpointError(Exception):
    """Its message quotes nothing that was sent or received. The endpoint asked for the `wait`."""

    def __init__(self, cause: str, *, busy: bool = False, wait: float = 0) -> None:
        super().__init__(cause)
        self.busy = busy
        self.wait = wait


def cause(error: Exception) -> str:
    """A failure in few words. Most messages are left out, since they may quote a text or key."""
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"HTTP {status}"
    return str(error) if type(error) in (FileNotFoundError, EndpointError) else type(error).__name__


def quantised(vector: NDArray[np.floating]) -> Vector:
    """Only a vector's direction matters, so each may use the whole range of a byte."""
    if vector.ndim != 1 or not vector.size or not np.isfinite(vector).all():
        raise ValueError("The embedder returned no usable vector")
    scaled: Vector = np.round(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8)
    return scaled


class Hashing:
    """Words and their letter triples, hashed. It needs no download, and knows no meaning."""

    name = "hashing-1"

    def embed(self, texts: Sequence[str], *, timeout: float) -> list[Vector]:
        return [self._one(text) for text in texts]

    def _one(self, text: str) -> Vector:
        padded = [f"<{word}>" for word in dict.fromkeys(terms.words(text)) if word not in STOPWORDS]
        features = [*padded, *(word[at : at + 3] for word in padded for at in range(len(word) - 2))]
        hashes = np.array([zlib.crc32(feature.encode()) for feature in features], np.int64)
        signs = (hashes >> 16 & 1) * 2.0 - 1
        return quantised(np.bincount(hashes % _HASHED_DIMENSIONS, signs, _HASHED_DIMENSIONS) * 1.0)


class LocalEmbedder:
    """A sentence model in ONNX, by its Hugging Face name or from a folder, with mean pooling."""

    def __init__(self, model: str) -> None:
        # onnxruntime reports usage to its maker unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        weights = _fetch(model, _WEIGHTS)
        tokenizer = tokenizers.Tokenizer.from_file(str(_fetch(model, ("tokenizer.json",))))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        with weights.open("rb") as file:
            self.name = f"onnx-{hashlib.file_digest(file, 'sha256').hexdigest()}"

    def embed(self, texts: Sequence[str], *, timeout: float) -> list[Vector]:
        # In a batch, a quantised model's vectors depend on the other texts.
        return [self._one(text) for text in texts]

    def _one(self, text: str) -> Vector:
        *opening, closing = self._tokenizer.encode(text).ids
        ids = np.array([[*opening[: _TOKENS_MAX - 1], closing]], np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        return quantised(output.mean(axis=0) if output.ndim == 2 else output)


def _fetch(model: str, names: Sequence[str]) -> Path:
    """The first of `names` that the model has. The network is asked only if none is cached."""
    if model.startswith(("/", "~")):
        candidates = (Path(model).expanduser() / name for name in names)
        if found := next(filter(Path.is_file, candidates), None):
            return found
        raise FileNotFoundError(f"{model} has no {names[-1]}")

    os.environ |= {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_PROGRESS_BARS": "1",
        "HF_HUB_VERBOSITY": "error",
    }
    import huggingface_hub as hub
    from huggingface_hub.errors import RemoteEntryNotFoundError

    revision = _REVISIONS.get(model)
    for name in names:
        if isinstance(cached := hub.try_to_load_from_cache(model, name, revision=revision), str):
            return Path(cached)
    for name in names:
        with suppress(RemoteEntryNotFoundError):
            return Path(
                hub.hf_hub_download(model, name, revision=revision, etag_timeout=_DOWNLOAD_SECONDS)
            )
    raise FileNotFoundError(f"{model} has no {names[-1]}")


class _Embedding(msgspec.Struct):
    index: int
    embedding: list[float]


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


class RemoteEmbedder:
    """An OpenAI-compatible endpoint. The caller has checked that text may go there.

    It is made on the event loop, which does the requests of the threads that call `embed`.
    """

    def __init__(self, settings: EmbeddingSettings, client: outbound.Client) -> None:
        url = f"{settings.url.rstrip('/')}/embeddings"
        self._post = partial(client.send, "POST", url, bytes_max=_RESPONSE_BYTES_MAX)
        self._loop = trio.lowlevel.current_trio_token()
        self._model = settings.model
        self._quiet_until = -math.inf
        self.name = f"remote-{settings.url}-{settings.model}"

    def embed(self, texts: Sequence[str], *, timeout: float) -> list[Vector]:
        """Raises `EndpointError`. Until a `Retry-After` has passed, it sends nothing."""
        if (wait := self._quiet_until - time.monotonic()) > 0:
            raise EndpointError("it asked for a pause", busy=True, wait=wait)
        body = {"model": self._model, "input": list(texts)}
        post = partial(self._post, body, silence_seconds=timeout)
        try:
            response = trio.from_thread.run(post, trio_token=self._loop)
        except outbound.Failed as error:
            raise EndpointError(str(error)) from None
        if not response.ok:
            self._quiet_until = max(self._quiet_until, time.monotonic() + response.wait)
            raise EndpointError(f"HTTP {response.status}", busy=response.busy, wait=response.wait)
        return _vectors(response.content, len(texts))


def _vectors(content: bytes, expected: int) -> list[Vector]:
    if len(content) > _RESPONSE_BYTES_MAX:
        raise EndpointError(f"its answer is over {_RESPONSE_BYTES_MAX} bytes")
    try:
        data = sorted(msgspec.json.decode(content, type=_Embeddings).data, key=lambda e: e.index)
        vectors = [quantised(np.array(each.embedding)) for each in data]
    except (ValueError, RecursionError):
        raise EndpointError("its answer has no usable vectors") from None
    if len(vectors) != expected:
        raise EndpointError("its answer has another number of vectors")
    return vectors
