"""Units that read users' files. Each gives one outcome a file, so a bad one costs no other.

They take the id of their job, which keeps a passing fault from being remembered under their key.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, BinaryIO

import numpy as np

from earmark_core.errors import AudioError, ServiceError
from earmark_core.features.front_end import FRONT_ENDS, listen
from earmark_core.storage.formats import digest, to_json
from earmark_core.storage.published import Model
from earmark_core.storage.sources import SourceFile, open_source, unreadable
from earmark_core.storage.store import Store
from earmark_workers.packs import pack
from earmark_workers.units import unit

_TIME_LIMIT = 120  # seconds, which the driver raises for large files

Files = Mapping[str, SourceFile]  # by the name that each one's outcome will carry


@dataclass(frozen=True)
class Outcome:
    name: str
    value: Any = None
    error: str | None = None
    lasting: bool = True  # false if the same file might fare better another time


@unit(version=1, time_limit=_TIME_LIMIT)
def fingerprint(store: Store, *, files: Files, job: str) -> bytes:
    """Each file's track: a hash of its bytes."""
    return to_json(list(_each(store, files, _hash)))


@unit(version=1, time_limit=_TIME_LIMIT)
def upload(store: Store, *, files: Files, job: str) -> bytes:
    """Copy files into the store, end to end under one key, and say where each one starts."""
    key = f"uploads/{digest(to_json([job, files]))}"
    if len(files) == 1:  # It may be far too large to hold.
        [size] = (file.size for file in files.values())
        outcomes = _each(store, files, lambda file: store.write_from(key, file, size))
        return to_json([o if o.error else replace(o, value=(key, 0)) for o in outcomes])
    placed = bundle(store, key, files)
    return to_json([o if o.error else replace(o, value=(key, offset)) for o, offset in placed])


@unit(version=1, time_limit=_TIME_LIMIT)
def features(store: Store, *, files: Files, job: str, front_end: str) -> bytes:
    """Pack the files' features, and say where each one's are."""
    outcomes = list(_each(store, files, lambda file: listen(file, FRONT_ENDS[front_end])))
    places = iter(pack(store, [outcome.value for outcome in outcomes if not outcome.error]))
    return to_json([o if o.error else replace(o, value=next(places)) for o in outcomes])


@unit(version=1, time_limit=_TIME_LIMIT)
def tags(store: Store, *, files: Files, job: str, archive: str, version: str, top: int) -> bytes:
    return to_json(list(tag_files(_model(store, archive, version), files, top=top)))


def bundle(store: Store, key: str, files: Files) -> list[tuple[Outcome, int]]:
    """Store small files end to end. Returns each one's outcome, and where its bytes start."""
    placed, joined = [], bytearray()
    for outcome in _each(store, files, lambda file: file.read()):
        placed.append((replace(outcome, value=None), len(joined)))
        joined += outcome.value or b""
    store.write(key, bytes(joined))
    return placed


def subject_of(name: str) -> str:
    """The file's identity or the track that an outcome's name is about."""
    return name if name[0].isdigit() else name.partition(":")[2]


def keys_in(outcomes: list[Outcome]) -> set[str]:
    """The packs or uploads that outcomes point to."""
    return {outcome.value[0] for outcome in outcomes if isinstance(outcome.value, list)}


def tag_files(model: Model, files: Files, *, top: int) -> Iterator[Outcome]:
    """Each file's best (word, score) pairs. Silence has none."""
    recipe, experts, words = model.manifest.recipe, model.experts, model.vocabulary.words

    def tag(file: BinaryIO) -> list[tuple[str, float]]:
        track, _ = listen(file, FRONT_ENDS[recipe.front_end])
        if not len(track):
            return []
        shares = experts.describe(track, recipe)
        return [(words[n], float(shares[n])) for n in np.argsort(-shares, kind="stable")[:top]]

    return _each(model.store, files, tag)


_model = lru_cache(maxsize=2)(Model)


def _hash(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _each(store: Store, files: Files, work: Callable[[BinaryIO], Any]) -> Iterator[Outcome]:
    for name, file in files.items():
        if file.error:
            yield Outcome(name, error=file.error, lasting=False)
            continue
        try:
            with open_source(file, store) as opened:
                outcome = Outcome(name, work(opened))
        except ServiceError:
            raise
        except AudioError as error:
            outcome = Outcome(name, error=str(error))
        except OSError as error:
            outcome = Outcome(name, error=unreadable(error), lasting=False)
        except Exception as error:  # Decoders raise all sorts on damaged files.
            outcome = Outcome(name, error=f"reading it failed ({error!r})", lasting=False)
        yield outcome
