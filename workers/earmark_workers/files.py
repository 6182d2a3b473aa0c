"""Units that read users' files. Each gives one outcome a file, so a bad one costs no other.

They take the id of their job, which keeps a passing fault from being remembered under their key.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, BinaryIO

from earmark_core.arrays import Floats
from earmark_core.errors import AudioError, ServiceError
from earmark_core.features.front_end import Features
from earmark_core.features.listening import Hearing, Listener, Marks, Reading
from earmark_core.queries.tags import Asked, hear
from earmark_core.storage.formats import digest, to_json
from earmark_core.storage.published import Model
from earmark_core.storage.sources import SourceFile, open_source, track_of, unreadable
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
    twinned: bool = False  # whether its features have a twin


@unit(version=1, time_limit=_TIME_LIMIT)
def fingerprint(store: Store, *, files: Files, job: str) -> bytes:
    """Each file's track: a hash of its bytes."""
    return to_json(list(_each(store, files, lambda opened, _: track_of(opened))))


@unit(version=1, time_limit=_TIME_LIMIT)
def upload(store: Store, *, files: Files, job: str) -> bytes:
    """Copy files into the store, end to end under one key, and say where each one starts."""
    key = f"uploads/{digest(to_json([job, files]))}"
    if len(files) == 1:  # It may be far too large to hold.
        outcomes = _each(
            store, files, lambda opened, file: store.write_from(key, opened, file.size)
        )
        return to_json([o if o.error else replace(o, value=(key, 0)) for o in outcomes])
    placed, bundle = [], bytearray()
    for outcome in _each(store, files, lambda opened, _: opened.read()):
        placed.append(outcome if outcome.error else replace(outcome, value=(key, len(bundle))))
        bundle += outcome.value or b""
    store.write(key, bytes(bundle))
    return to_json(placed)


@unit(version=1, time_limit=_TIME_LIMIT)
def features(
    store: Store, *, files: Files, job: str, hearing: Hearing, twinned: list[str]
) -> bytes:
    """Pack the features of the files' stretches. Each outcome is a Packed and a Reading."""
    with_twins = {files[name] for name in twinned}

    def listen(opened: BinaryIO, file: SourceFile) -> tuple[tuple[Features, Marks], Reading]:
        listener = Listener(opened, hearing, file.start, file.end)
        return (listener.features(), listener.marks(twinned=file in with_twins)), listener.reading

    outcomes = list(_each(store, files, listen))
    places = iter(pack(store, [outcome.value[0] for outcome in outcomes if not outcome.error]))
    return to_json(
        [
            o
            if o.error
            else Outcome(o.name, [*next(places), o.value[1]], twinned=files[o.name] in with_twins)
            for o in outcomes
        ]
    )


@unit(version=1, time_limit=_TIME_LIMIT)
def tags(
    store: Store, *, files: Files, job: str, archive: str, version: str, asked: Asked
) -> bytes:
    return to_json(hear_files(_model(store, archive, version), files, asked))


def subject_of(name: str) -> str:
    """The file's identity or the track that an outcome's name is about."""
    return name if name[0].isdigit() else name.split(":")[1]


def keys_in(outcomes: list[Outcome]) -> set[str]:
    """The packs or uploads that outcomes point to."""
    return {outcome.value[0] for outcome in outcomes if isinstance(outcome.value, list)}


def hear_files(model: Model, files: Files, asked: Asked) -> list[Outcome]:
    """Each outcome is a Heard."""
    scorer, outcomes, read = model.scorer, [], deque[tuple[int, Floats, Reading]]()

    def listen(opened: BinaryIO, file: SourceFile) -> tuple[Features, Reading]:
        listener = Listener(opened, scorer.recipe.hearing, file.start, file.end)
        return listener.features(), listener.reading

    def tracks() -> Iterator[Features]:
        for outcome in _each(model.store, files, listen):
            outcomes.append(replace(outcome, value=None))
            if not outcome.error:
                read.append((len(outcomes) - 1, outcome.value[0].spans, outcome.value[1]))
                yield outcome.value[0]

    for scores in scorer.word_scores(tracks()):
        n, spans, reading = read.popleft()
        whole = reading.length is None and not files[outcomes[n].name].start
        heard = hear(model, scores, spans, asked, whole=whole)
        heard = replace(heard, length=reading.length, warning=reading.warning)
        outcomes[n] = replace(outcomes[n], value=heard)
    return outcomes


_model = lru_cache(maxsize=2)(Model)


def _each(
    store: Store, files: Files, work: Callable[[BinaryIO, SourceFile], Any]
) -> Iterator[Outcome]:
    for name, file in files.items():
        if file.error:
            yield Outcome(name, error=file.error, lasting=False)
            continue
        try:
            with open_source(file, store) as opened:
                outcome = Outcome(name, work(opened, file))
        except ServiceError:
            raise
        except AudioError as error:
            outcome = Outcome(name, error=str(error))
        except OSError as error:
            outcome = Outcome(name, error=unreadable(error), lasting=False)
        except Exception as error:  # Decoders raise all sorts on damaged files.
            outcome = Outcome(name, error=f"reading it failed ({error!r})", lasting=False)
        yield outcome
