"""The plan to follow a folder or a drive to its new place."""

from contextlib import suppress
from dataclasses import replace

from msgspec.structs import replace as evolve

from earmark.jobs.plan import Plan
from earmark.pipelines.ingest.planning import known_entries, listed_sources
from earmark_core.arrays import evenly_spaced
from earmark_core.errors import EarmarkError
from earmark_core.index.model import Model
from earmark_core.labels.entry import Entry
from earmark_core.store.sources import is_under, open_source, stat_file, track_of, within

_SAMPLE_FILES, _SAMPLE_BYTES = 32, 1 << 30


def to_relocate(model: Model, old: str, new: str) -> Plan:
    """Files of the same size are taken to be the same, if all those of a sample are."""

    def moved(path: str) -> str:
        return new + path[len(old) :] if is_under(path, old) else path

    alike, others = [], []
    for entry in known_entries(model).values():
        if not is_under(entry.path, old):
            continue
        there, source = stat_file(moved(entry.path)), moved(entry.source)
        entry = evolve(entry, source=source if is_under(there.path, source) else new)
        if there.error:
            others.append(evolve(entry, file=evolve(entry.file, path=there.path)))
        elif there.size == entry.file.size:
            file = evolve(there, upload=entry.file.upload, offset=entry.file.offset)
            alike.append(evolve(entry, file=file))
        else:
            others.append(_as_edited(evolve(entry, file=there)))
    if not (entries := alike + others):
        raise EarmarkError(
            f"Archive {model.archive!r} has nothing at {old}. {listed_sources(model)}"
        )
    if len(alike) <= len(entries) // 2:
        raise EarmarkError(
            f"Only {len(alike):,} of the {len(entries):,} files from {old} are at {new}, so "
            f"nothing was changed. Give the folder that holds {within(others[0].path, new)}."
        )

    sample = _sample([entry for entry in alike if entry.track])
    if differing := [entry.path for entry in sample if not _holds_its_track(entry)]:
        if 2 * len(differing) >= len(sample):
            raise EarmarkError(
                f"The files at {new} have the same names and sizes but other content, such as "
                f"{differing[0]}, so nothing was changed. To add them, run: earmark index {new}"
            )
        entries = [*map(_as_edited, alike), *others]

    wanted = {entry.source for entry in entries}
    sources = {
        path: replace(source, path=path, sheet=source.sheet and moved(source.sheet))
        for source in model.manifest.sources
        if (path := moved(source.path)) in wanted
        or (is_under(old, source.path) and (path := new) in wanted)
    }
    return Plan(entries, model=model.manifest.version, sources=[*sources.values()], removed=[old])


def _as_edited(entry: Entry) -> Entry:
    """It is hashed again, and keeps its file id."""
    file = evolve(entry.file, upload=None, offset=0)
    return evolve(entry, file=file, track=None, seconds=None, error=None)


def _sample(entries: list[Entry]) -> list[Entry]:
    mean_size = sum(entry.file.size for entry in entries) / max(len(entries), 1)
    most = min(_SAMPLE_FILES, max(3, int(_SAMPLE_BYTES / (mean_size + 1))))
    return [entries[n] for n in evenly_spaced(len(entries), most)]


def _holds_its_track(entry: Entry) -> bool:
    with suppress(OSError), open_source(entry.file) as opened:
        return track_of(opened) == entry.track
    return False
