"""Tasks that read users' files. Each gives one outcome a file, so a bad one costs no other.

They take the id of their job, which keeps a passing fault from being remembered under their key.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import BinaryIO, Generic, NamedTuple, TypeVar

from earmark_core.encoders import outlines
from earmark_core.encoders.base import SpectrogramEncoder
from earmark_core.encoders.extraction import (
    AudioInfo,
    Extraction,
    FeatureConfig,
    check_encoder,
    extract,
)
from earmark_core.encoders.fingerprints import fingerprint
from earmark_core.errors import AudioError, DamageError, ServiceError
from earmark_core.index import tagging
from earmark_core.index.model import Model, open_model
from earmark_core.index.options import TagOptions
from earmark_core.index.tagging import Prediction
from earmark_core.store import Store
from earmark_core.store.codec import digest, to_json
from earmark_core.store.disks import is_disk_full
from earmark_core.store.sources import SourceFile, open_source, track_of, unreadable
from earmark_workers.tasks.base import task
from earmark_workers.tasks.packs import Piece, WindowRun, write_pack

T = TypeVar("T")

_TIME_LIMIT = 120  # seconds, which the driver raises for large files

Files = Mapping[str, SourceFile]  # by the name that each one's outcome will carry


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """It has either a value or an error."""

    name: str
    value: T | None = None
    error: str | None = None
    is_final: bool = True  # false if the same file might fare better another time


class Upload(NamedTuple):
    key: str
    offset: int


@dataclass(frozen=True)
class Encoded:
    info: AudioInfo
    run: WindowRun | None  # None if it is silent
    has_spectrogram: bool


@task(version=1, time_limit=_TIME_LIMIT)
def hash_files(store: Store, *, files: Files, job: str) -> list[Outcome[str]]:
    """Each file's track id."""
    return list(_each(store, files, lambda opened, _: track_of(opened)))


@task(version=1, time_limit=_TIME_LIMIT)
def upload_files(store: Store, *, files: Files, job: str) -> list[Outcome[Upload]]:
    """Copy files into the store, end to end under one key."""
    key, bundle = f"uploads/{digest(to_json([job, files]))}", bytearray()

    def stream(opened: BinaryIO, name: str) -> Upload:
        store.write_from(key, opened, files[name].size)
        return Upload(key, 0)

    def append(opened: BinaryIO, _name: str) -> Upload:
        offset = len(bundle)
        bundle.extend(opened.read())
        return Upload(key, offset)

    if len(files) == 1:  # It may be far too large to hold.
        return list(_each(store, files, stream))
    outcomes = list(_each(store, files, append))
    store.write(key, bytes(bundle))
    return outcomes


@task(version=1, time_limit=_TIME_LIMIT)
def encode_files(
    store: Store, *, files: Files, job: str, config: FeatureConfig, with_spectrograms: list[str]
) -> list[Outcome[Encoded]]:
    """Pack the windows of the files' stretches, and the first spectrogram of those named."""
    encoder, pieces = config.encoder, dict[str, Piece]()
    check_encoder(encoder)

    def encode(opened: BinaryIO, name: str) -> Encoded:
        found = extract(opened, config, files[name], with_outline=True)
        if (samples := found.first_window) is not None and found.opening is not None:
            mark = fingerprint(found.opening, encoder.sample_rate, found.first_offset)
            step = round(files[name].start * config.time_expansion * outlines.STEPS_A_SECOND)
            pieces[name] = Piece(found.windows, mark, found.outline, step)
            if name in with_spectrograms and isinstance(encoder, SpectrogramEncoder):
                pieces[name] = replace(pieces[name], spectrogram=encoder.spectrogram(samples))
        return Encoded(found.info, None, name in with_spectrograms)

    outcomes = list(_each(store, files, encode))
    names = [outcome.name for outcome in outcomes if outcome.value and outcome.name in pieces]
    runs = dict(zip(names, write_pack(store, [pieces[name] for name in names]), strict=True))
    return [
        replace(outcome, value=replace(outcome.value, run=runs.get(outcome.name)))
        if outcome.value
        else outcome
        for outcome in outcomes
    ]


@task(version=1, time_limit=_TIME_LIMIT)
def tag_files(
    store: Store, *, files: Files, job: str, archive: str, version: str, options: TagOptions
) -> list[Outcome[Prediction]]:
    return predict_files(_open_model(store, archive, version), files, options)


_open_model = lru_cache(maxsize=2)(open_model)


def predict_files(model: Model, files: Files, options: TagOptions) -> list[Outcome[Prediction]]:
    """In the order of `files`. Short files are held until they fill a batch."""
    config, done, waiting = (
        model.features,
        dict[str, Outcome[Prediction]](),
        dict[str, Extraction](),
    )

    def encode(opened: BinaryIO, name: str) -> Extraction:
        found = extract(opened, config, files[name])
        return replace(found, first_window=None, opening=None)

    def predict_waiting() -> None:
        scores = tagging.predict_proba(model, [found.windows for found in waiting.values()])
        for (name, found), own in zip(waiting.items(), scores, strict=True):
            prediction = tagging.summarize(model, own, found.windows, found.info, options)
            done[name] = Outcome(name, prediction)
        waiting.clear()

    for outcome in _each(model.store, files, encode):
        if outcome.value:
            waiting[outcome.name] = outcome.value
        else:
            done[outcome.name] = Outcome(outcome.name, None, outcome.error, outcome.is_final)
        if sum(len(found.windows) for found in waiting.values()) >= tagging.BATCH:
            predict_waiting()
    predict_waiting()
    return [done[name] for name in files]


def _each(store: Store, files: Files, work: Callable[[BinaryIO, str], T]) -> Iterator[Outcome[T]]:
    for name, file in files.items():
        if file.error:
            yield Outcome(name, error=file.error, is_final=False)
            continue
        try:
            with open_source(file, store) as opened:
                outcome = Outcome(name, work(opened, name))
        except (ServiceError, DamageError):
            raise
        except AudioError as error:
            outcome = Outcome(name, error=str(error))
        except OSError as error:
            if is_disk_full(error):  # Reading fills no disk, so the file is not to blame.
                raise
            outcome = Outcome(name, error=unreadable(error), is_final=False)
        except Exception as error:  # Decoders raise all sorts on damaged files.
            outcome = Outcome(name, error=f"reading it failed ({error!r})", is_final=False)
        yield outcome
