"""Reach the archive's own words from ones that it never used, with a small text embedding model.

It needs the `words` extra. The model is fetched from the Hugging Face hub on first use.
"""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from earmark_core.arrays import Array, Floats, normalize
from earmark_core.errors import DamageError, DiskFullError
from earmark_core.index.model import Model
from earmark_core.store import FolderStore
from earmark_core.store.codec import digest, encode, to_json
from earmark_core.store.disks import cache_folder
from earmark_core.store.records import read_record

MODEL = "Xenova/all-MiniLM-L6-v2"
MIN_COSINE = 0.54  # the least cosine of a stand-in: "drizzle" reaches "rain", and "horse" not "dog"
MAX_WORDS = 8  # words of one query
# People say these of any sound, and the nearest known word would be an arbitrary one.
_ANY_SOUND = {"audio", "clip", "effect", "noise", "recording", "sample", "sfx", "sound"}


def nearest(words: Sequence[str], model: Model) -> dict[str, str]:
    """A learnt word for each of `words` that has one near enough."""
    name = os.environ.get("EARMARK_WORD_MODEL") or MODEL
    words = [w for w in words if w.isalpha() and w.removesuffix("s") not in _ANY_SOUND][:MAX_WORDS]
    if not (words and model.has_classifier and (encoder := _encoder(name))):
        return {}
    known = model.classifier.vocabulary.words
    cosines = encoder(words) @ _vocabulary_vectors(name, tuple(known)).T
    pairs = zip(words, cosines, strict=True)
    return {word: known[row.argmax()] for word, row in pairs if row.max() >= MIN_COSINE}


class _TextEncoder:
    def __init__(self, name: str) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(_file(name, "tokenizer.json")).compile()
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(_file(name, "onnx/model.onnx"))

    def __call__(self, words: Sequence[str]) -> Floats:
        return np.vstack([self._batch(words[n : n + 256]) for n in range(0, len(words), 256)])

    def _batch(self, words: Sequence[str]) -> Floats:
        tokens = [list(self._tokenizer.encode(word, padding=None).ids)[:32] for word in words]
        lengths = np.array([*map(len, tokens)])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        ids = np.zeros_like(mask)
        ids[mask > 0] = np.concatenate(tokens)
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        inputs = {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
        states: Any = self._session.run(None, inputs)[0]
        return normalize((states * mask[..., None]).sum(axis=1)).astype(np.float32)


def _file(name: str, file: str) -> str:
    from huggingface_hub import hf_hub_download

    if Path(name).is_dir():
        return str(Path(name, file))
    with suppress(FileNotFoundError):
        return str(hf_hub_download(name, file, local_files_only=True))
    return str(hf_hub_download(name, file))


@cache
def _encoder(name: str) -> _TextEncoder | None:
    if name == "none" or not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        return None
    try:
        return _TextEncoder(name)
    except Exception as error:  # Three libraries and a network. The search can go on without.
        logging.getLogger("earmark").warning("The word model %s cannot be used: %s", name, error)
        return None


@lru_cache(maxsize=4)
def _vocabulary_vectors(name: str, words: tuple[str, ...]) -> Floats:
    kept, key = FolderStore(cache_folder() / "words"), digest(to_json([name, words]))
    with suppress(FileNotFoundError, DamageError):
        return read_record(kept, key, Array)
    encoder = _encoder(name)
    assert encoder
    vectors = encoder(words)
    with suppress(DiskFullError):
        kept.write(key, encode(vectors))
    return vectors
