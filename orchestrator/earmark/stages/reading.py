"""The scan, upload and features stages: from files to tracks, reading only what was never read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from earmark.jobs import batches
from earmark.jobs.driver import Driver
from earmark.stages.background import sampled
from earmark.stages.pieces import first_piece, later_pieces, piece_seconds
from earmark.stages.tracks import Track
from earmark_core.recipes import Recipe
from earmark_core.storage.entries import Entry, Stretch, join_texts
from earmark_core.storage.formats import digest, from_json, read_each, to_json
from earmark_core.storage.sources import SourceFile, is_remote
from earmark_workers import files
from earmark_workers.files import Files, Outcome
from earmark_workers.packs import Packed
from earmark_workers.units import Unit


def scan(driver: Driver, entries: Iterable[Entry]) -> list[Entry]:
    """Hash the entries that are new to this run: those with neither a track nor an error."""
    entries = list(entries)
    found = _remembered(
        driver,
        "scan",
        {e.file.identity: e.file for e in entries if not (e.track or e.error)},
        files.fingerprint.folder,
        batches.to_hash,
        lambda batch: files.fingerprint(files=batch, job=driver.token),
    )
    return [
        replace(entry, track=outcome.value, error=outcome.error)
        if found and (outcome := found.get(entry.file.identity))
        else entry
        for entry in entries
    ]


def upload(driver: Driver, entries: list[Entry]) -> list[Entry]:
    """Copy local files into the store, each track once. The driver's units must run here."""
    local = scan(driver, (e for e in entries if not (is_remote(e.file.path) or e.file.upload)))
    found = _remembered(
        driver,
        "upload",
        dict(sorted({f"upload:{e.track}": e.file for e in local if e.track}.items())),
        files.upload.folder,
        batches.to_upload,
        lambda batch: files.upload(files=batch, job=driver.token),
    )
    sent = {entry.file.path: entry for entry in local}
    for path, entry in sent.items():
        if (outcome := found.get(f"upload:{entry.track}")) and outcome.error:
            sent[path] = replace(entry, track=None, error=outcome.error)
        elif outcome:
            key, offset = outcome.value
            sent[path] = replace(entry, file=replace(entry.file, upload=key, offset=offset))
    return [sent.get(entry.file.path, entry) for entry in entries]


@dataclass(frozen=True)
class Read:
    entries: list[Entry]  # in order of path, with what reading showed
    tracks: list[Track]  # the usable ones, in order of id
    stretches: list[Track]  # their described parts


def read_tracks(
    driver: Driver,
    entries: Iterable[Entry],
    recipe: Recipe,
    retried: Collection[str],
    *,
    afresh: bool,
) -> Read:
    """`afresh` says that the background will be learnt anew, so its sample must have twins."""
    entries = sorted(scan(driver, entries), key=lambda entry: entry.file.path)
    copies = defaultdict(list)
    for entry in entries:
        if entry.track:
            copies[entry.track].append(entry)
    again = {entry.track for entry in entries if entry.file.path in retried}
    # The copy that the latest listing saw is the one most likely to be within reach.
    file_of = {
        track: min(own, key=lambda e: e.seconds is not None).file for track, own in copies.items()
    }

    # A twin doubles the cost of a short track, and only the background's sample needs one.
    described = {entry.track or "" for entry in entries if entry.said} & copies.keys()
    twinned = sampled(copies, described) if recipe.steadiness else set()
    insisted = {t for t in twinned if afresh and any(e.seconds is None for e in copies[t])}

    def will_do(outcome: Outcome) -> bool:
        track = files.subject_of(outcome.name)
        return track not in again if outcome.error else outcome.twinned or track not in insisted

    def extract(batch: Files) -> Unit:
        own = [name for name in batch if files.subject_of(name) in twinned]
        return files.features(files=batch, job=driver.token, hearing=recipe.hearing, twinned=own)

    def hear(stage: str, wanted: Mapping[str, list[SourceFile]]) -> dict[str, list[Outcome]]:
        way = f"{recipe.front_end}/{recipe.expansion:g}"
        names = {t: [f"{way}:{t}:{p.start}-{p.end}" for p in own] for t, own in wanted.items()}
        pieces = {n: p for t in sorted(wanted) for n, p in zip(names[t], wanted[t], strict=True)}
        cut = partial(batches.to_decode, piece=piece_seconds(recipe))
        found = _remembered(driver, stage, pieces, files.features.folder, cut, extract, will_do)
        return {track: [found[name] for name in own] for track, own in names.items()}

    heard = hear("features", {t: [first_piece(file, recipe)] for t, file in file_of.items()})
    longer = {
        track: later_pieces(file_of[track], first.value[-1]["length"], recipe)
        for track, [first] in heard.items()
        if not first.error and first.value[-1]["length"] is not None
    }
    for track, outcomes in hear("long files", longer).items():
        heard[track] += outcomes

    tracks, parts, done = [], {}, dict[str, Entry]()
    for track, own in sorted(copies.items()):
        own = [_with_reading(entry, heard[track]) for entry in own]
        done.update((entry.file.path, entry) for entry in own)
        if not own[0].error:
            whole, parts[track] = _described(track, own, _runs(heard[track]), driver.job.notes)
            tracks.append(whole)
    cut = {
        t: [replace(file_of[t], start=s.start, end=s.end) for s in own]
        for t, own in parts.items()
        if own
    }
    found, by_id = hear("stretches", cut), {track.id: track for track in tracks}
    stretches = [
        replace(
            by_id[track],
            id=digest(to_json([track, stretch.start, stretch.end])),
            runs=_runs([outcome]),
            description=stretch.description,
            labels=stretch.labels,
        )
        for track, outcomes in found.items()
        for stretch, outcome in zip(parts[track], outcomes, strict=True)
        if not outcome.error
    ]
    return Read([done.get(entry.file.path, entry) for entry in entries], tracks, stretches)


def _runs(outcomes: list[Outcome]) -> list[Packed]:
    return [run for outcome in outcomes if (run := Packed(*outcome.value[:-1])).windows]


def _with_reading(entry: Entry, pieces: list[Outcome]) -> Entry:
    seconds, warning = 0.0, None
    for piece in pieces:
        if piece.error:
            return replace(entry, error=piece.error)
        reading = piece.value[-1]  # a Reading, as JSON
        seconds, warning = max(seconds, reading["reached"]), reading["warning"] or warning
    # Not `replace`, which is several times as slow, and this is done for every file of every run.
    return Entry(
        *(entry.file, entry.source, entry.text, entry.track, seconds, None, warning),
        *(pieces[0].value[-1]["text"], entry.named, entry.correction),
    )


def _described(
    track: str, copies: list[Entry], runs: list[Packed], notes: list[str]
) -> tuple[Track, list[Stretch]]:
    """The track, and those of its stretches that are only a part of it."""
    seconds, first = copies[0].seconds or 0, copies[0]
    if len(copies) == 1 and not first.text.stretches:  # as for most, on every run
        said = first.description, first.labels, first.text.category, first.text.collection
        return Track(track, track, runs, seconds, [first.file.path], *said), []
    texts, labels = [e.description for e in copies], [x for e in copies for x in e.labels]
    parts = []
    stretches = dict.fromkeys(s for entry in copies for s in entry.text.stretches)
    for stretch in stretches:
        # Sheets often give the time of day, or where a clip was cut from a longer recording.
        elsewhere = len(stretches) == 1 and stretch.start >= seconds
        if elsewhere or abs(stretch.end - stretch.start - seconds) < 0.1:
            texts.append(stretch.description)
            labels += stretch.labels
        elif stretch.start < seconds:
            parts.append(stretch)
        elif len(notes) < 20:
            notes.append(
                f"{copies[0].file.path} ends at {seconds:.1f} s, so the description of its stretch "
                f"from {stretch.start:g} s teaches nothing."
            )
    return Track(
        *(track, track, runs, seconds, [entry.file.path for entry in copies]),
        *(join_texts(texts), tuple(dict.fromkeys(labels))),
        next((entry.text.category for entry in copies if entry.text.category), ""),
        join_texts(entry.text.collection for entry in copies),
    ), parts


def _remembered(
    driver: Driver,
    stage: str,
    wanted: Files,
    folder: str,
    cut: batches.Cut,
    make: Callable[[Files], Unit],
    will_do: Callable[[Outcome], bool] = bool,
) -> dict[str, Outcome]:
    """Each file's outcome: from any earlier unit of this kind if it can be, else from a new one."""
    found: dict[str, Outcome] = {}
    if not wanted:
        return found
    for data in read_each(driver.store, driver.store.keys(folder)):
        for outcome in from_json(data, list[Outcome]):
            if outcome.name in wanted and outcome.lasting and will_do(outcome):
                other = found.setdefault(outcome.name, outcome)
                if (other.error and not outcome.error) or outcome.twinned > other.twinned:
                    found[outcome.name] = outcome
    missing = {name: file for name, file in wanted.items() if name not in found}
    fresh = driver.run_on_files(stage, cut(missing), make, reused=len(found))
    return found | {outcome.name: outcome for outcome in fresh}
