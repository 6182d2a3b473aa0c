"""The scan, upload and features stages. Each reuses what any earlier job made of the same file."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from msgspec.structs import replace

from earmark.jobs import batches
from earmark.jobs.driver import Driver
from earmark.pipelines.ingest.pieces import FileResult, read_in_pieces
from earmark.pipelines.space import tracks_with_spectrograms
from earmark_core.encoders.extraction import FeatureConfig
from earmark_core.index.recipes import Settings
from earmark_core.labels.entry import Entry
from earmark_core.store.records import read_each
from earmark_core.store.sources import SourceFile, is_remote
from earmark_core.topics import model as topics
from earmark_workers.tasks import files
from earmark_workers.tasks.base import Task
from earmark_workers.tasks.files import Encoded, Files, Outcome
from earmark_workers.tasks.packs import Track, WindowRun

T = TypeVar("T")


class _Merit(IntEnum):
    """Of a stored outcome, where a file has several."""

    UNUSABLE, FAILURE, PLAIN, WITH_SPECTROGRAM = range(4)


@dataclass(frozen=True)
class Corpus:
    entries: list[Entry]  # in order of path, with what decoding showed
    tracks: dict[str, Track]  # the usable ones, in order of id


def features_name(config: FeatureConfig, track: str) -> str:
    return f"{config.encoder.id}/{config.time_expansion:g}:{track}"


def subject_of(name: str) -> str:
    """The track, or else the file's revision, that an outcome's name is about."""
    first, _, rest = name.partition(":")
    return name if first.isdigit() else rest.partition(":")[0]


def scan(driver: Driver, entries: Iterable[Entry]) -> list[Entry]:
    """Hash the entries that are new to this run: those with neither a track nor an error."""
    entries = list(entries)
    wanted = {e.file.revision: e.file for e in entries if not (e.track or e.error)}
    found = _outcomes(
        driver,
        "scan",
        wanted,
        batches.to_hash,
        lambda batch: files.hash_files(files=batch, job=driver.token),
    )
    return [
        replace(entry, track=outcome.value, error=outcome.error)
        if found and (outcome := found.get(entry.file.revision))
        else entry
        for entry in entries
    ]


def upload(driver: Driver, entries: list[Entry]) -> list[Entry]:
    """Copy local files into the store, each track once. The driver's tasks must run here."""
    local = scan(driver, (e for e in entries if not (is_remote(e.path) or e.file.upload)))
    wanted = dict(sorted({f"upload:{e.track}": e.file for e in local if e.track}.items()))
    found = _outcomes(
        driver,
        "upload",
        wanted,
        batches.to_upload,
        lambda batch: files.upload_files(files=batch, job=driver.token),
    )
    sent = {entry.path: entry for entry in local}
    for path, entry in sent.items():
        if (outcome := found.get(f"upload:{entry.track}")) and outcome.value:
            file = replace(entry.file, upload=outcome.value.key, offset=outcome.value.offset)
            sent[path] = replace(entry, file=file)
        elif outcome:
            sent[path] = replace(entry, track=None, error=outcome.error)
    return [sent.get(entry.path, entry) for entry in entries]


def read_tracks(
    driver: Driver,
    entries: Iterable[Entry],
    settings: Settings,
    *,
    retried: Collection[str] = (),
    fits_space: bool,
) -> Corpus:
    """`retried` are paths to try even if they failed for good.

    With `fits_space` the projection is about to be fitted, so its sample must have spectrograms.
    """
    entries = sorted(scan(driver, entries), key=lambda entry: entry.path)
    copies = defaultdict(list)
    for entry in entries:
        if entry.track:
            copies[entry.track].append(entry)
    # The copy that the latest listing saw is the one most likely to be within reach.
    file_of = {t: min(copies[t], key=lambda e: e.seconds is not None).file for t in sorted(copies)}
    again = {entry.track or "" for entry in entries if entry.path in retried}

    # A track that the archive already holds is never decoded again for its spectrogram alone.
    sample = tracks_with_spectrograms(entries) if settings.augments else set()
    is_new = {entry.track for entry in entries if entry.seconds is None}
    required = sample & is_new if fits_space else set()
    encoded = _encode(driver, "features", file_of, settings.features, again, sample, required)
    for_topics = FeatureConfig(topics.ENCODER_NAME, settings.time_expansion)
    framed = encoded if settings.has_topics else {}
    if settings.has_topics and for_topics != settings.features:
        framed = _encode(driver, "frames", file_of, for_topics, again, (), ())

    tracks, read = {}, dict[str, Entry]()
    for track in file_of:
        result, frames = encoded[track], framed.get(track, FileResult(track, []))
        if error := result.error or frames.error:
            read |= {entry.path: replace(entry, error=error) for entry in copies[track]}
            continue
        infos = [piece.info for piece in result.pieces]
        seconds = max(info.reached for info in infos)
        warning = next((info.warning for info in reversed(infos) if info.warning), None)
        has_spectrogram = next((own.has_spectrogram for own in result.pieces if own.run), False)
        tracks[track] = Track(track, seconds, _runs(result), _runs(frames), has_spectrogram)
        for entry in copies[track]:
            read[entry.path] = replace(
                entry,
                seconds=seconds,
                error=None,
                warning=warning,
                embedded_text=infos[0].embedded_text,
                embedded_fields=infos[0].embedded_fields,
                sample_rate=infos[0].sample_rate,
                joins=infos[0].joins,
            )
    return Corpus([read.get(entry.path, entry) for entry in entries], tracks)


def _runs(result: FileResult[Encoded]) -> list[WindowRun]:
    return [piece.run for piece in result.pieces if piece.run]


def _encode(
    driver: Driver,
    stage: str,
    file_of: Mapping[str, SourceFile],
    config: FeatureConfig,
    retried: Collection[str],
    want_spectrogram: Collection[str],
    need_spectrogram: Collection[str],
) -> dict[str, FileResult[Encoded]]:
    """By track. The last three arguments are tracks too."""

    def merit(outcome: Outcome[Encoded]) -> _Merit:
        track = subject_of(outcome.name)
        if outcome.value is None:
            return _Merit.UNUSABLE if track in retried else _Merit.FAILURE
        if outcome.value.has_spectrogram:
            return _Merit.WITH_SPECTROGRAM
        return _Merit.UNUSABLE if track in need_spectrogram else _Merit.PLAIN

    def make_task(batch: Files) -> Task[list[Outcome[Encoded]]]:
        names = [name for name in batch if subject_of(name) in want_spectrogram]
        return files.encode_files(
            files=batch, job=driver.token, config=config, with_spectrograms=names
        )

    def run(name: str, pieces: Files, batcher: batches.Batcher) -> Iterable[Outcome[Encoded]]:
        found = _outcomes(driver, name, pieces, batcher, make_task, merit, crash_is_final=True)
        return found.values()

    prefix = features_name(config, "")
    wanted = {prefix + track: file for track, file in file_of.items()}
    results = read_in_pieces(wanted, run, stage=stage, time_expansion=config.time_expansion)
    return {subject_of(result.name): result for result in results}


def _outcomes(
    driver: Driver,
    stage: str,
    wanted: Files,
    batcher: batches.Batcher,
    make_task: Callable[[Files], Task[list[Outcome[T]]]],
    merit: Callable[[Outcome[T]], _Merit] = lambda _: _Merit.PLAIN,
    *,
    crash_is_final: bool = False,
) -> dict[str, Outcome[T]]:
    """Each file's outcome: the usable stored one of most `merit`, or else a fresh one."""
    if not wanted:
        return {}
    kind, found = make_task({}), dict[str, Outcome[T]]()
    for _, stored in read_each(driver.store, driver.store.keys(kind.folder), kind.result_type):
        for outcome in stored:
            if outcome.name in wanted and outcome.is_final:
                best = found.get(outcome.name)
                if merit(outcome) > (merit(best) if best else _Merit.UNUSABLE):
                    found[outcome.name] = outcome
    missing = batcher({name: file for name, file in wanted.items() if name not in found})
    fresh = driver.run_on_files(
        stage, missing, make_task, reused=len(found), crash_is_final=crash_is_final
    )
    return found | {outcome.name: outcome for outcome in fresh}
