"""What an index job would change, and a rough estimate of its cost from a few of the files."""

import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from earmark.jobs.plan import Plan
from earmark.pipelines.ingest.merging import is_sudden
from earmark.pipelines.ingest.planning import known_entries, whole_listing
from earmark.pipelines.space import SPECTROGRAM_TRACKS
from earmark_core.arrays import evenly_spaced
from earmark_core.encoders.extraction import FeatureConfig, extract
from earmark_core.errors import AudioError
from earmark_core.index.model import Model
from earmark_core.store.sources import SourceFile, open_source

_FILES_TRIED, _SECONDS_TRIED, _CHANGES_SHOWN = 12, 30, 100
_STARTING_SECONDS, _SECONDS_PER_EXAMPLE = 5, 5e-3
_LATER_STAGES = 2  # all the work, in times that of the features
_BYTES_PER_TRACK = 3500  # of catalogue and fingerprint
_SPECTROGRAM_BYTES = 9600  # for each second of a track's first window


@dataclass(frozen=True)
class Forecast:
    new: int  # files
    changed: int
    missing: int
    redescribed: int
    unchanged: int
    audio_seconds: float  # to be decoded
    estimated_seconds: float
    estimated_bytes: int
    changes: list[tuple[str, str]]  # the first 100 kinds of change, each with its path
    notes: list[str]


def forecast(model: Model | None, plan: Plan, cores: int, *, uploads: bool) -> Forecast:
    known, settings = known_entries(model), plan.choices.settings_after(model)
    config = settings.features
    listing = whole_listing(plan, known)
    kept = [entry for entry in listing if entry.track]
    new = [entry.path for entry in listing if entry.path not in known]
    changed = [entry.path for entry in listing if entry.path in known and not entry.track]
    redescribed = [entry.path for entry in kept if entry.metadata != known[entry.path].metadata]
    changes = {"new": new, "changed": changed, "missing": plan.missing, "redescribed": redescribed}

    is_reencoded = model is not None and (
        model.settings.features != config or model.manifest.encoder_id != config.encoder.id
    )
    unread = [entry.file for entry in listing if is_reencoded or not entry.track]
    audio_seconds, cpu_seconds, size = _extrapolate(unread, config)
    cpu_seconds *= _LATER_STAGES
    described = [entry for entry in listing if entry.metadata.labels or entry.metadata.name_words]
    if is_reencoded or redescribed or any(not entry.track for entry in described):
        cpu_seconds += len(described) * _SECONDS_PER_EXAMPLE
    size += _BYTES_PER_TRACK * len(unread) + uploads * sum(file.size for file in unread)
    if unread and settings.augments:
        first_window = min(audio_seconds / len(unread), config.encoder.window_seconds)
        n_sampled = len(unread) * min(SPECTROGRAM_TRACKS / len(listing), 1)
        size += _SPECTROGRAM_BYTES * first_window * n_sampled

    notes, n_held = list(plan.notes), len(listing) - len(new) + len(plan.missing)
    if is_sudden(len(plan.missing), n_held) and not plan.choices.allow_removal:
        notes.append("So many missing files stay, unless they moved or --allow-removal is given.")
    return Forecast(
        **{kind: len(paths) for kind, paths in changes.items()},
        unchanged=len(kept) - len(redescribed),
        audio_seconds=round(audio_seconds, 1),
        estimated_seconds=round(cpu_seconds / cores + _STARTING_SECONDS * bool(cpu_seconds), 1),
        estimated_bytes=round(size),
        changes=[(kind, path) for kind in changes for path in changes[kind]][:_CHANGES_SHOWN],
        notes=notes,
    )


def _extrapolate(files: list[SourceFile], config: FeatureConfig) -> tuple[float, float, float]:
    """Seconds of audio, seconds of one core, and bytes of features, scaled up by size on disk."""
    bytes_tried = audio_seconds = cpu_seconds = size = 0.0
    for file in (files[n] for n in evenly_spaced(len(files), _FILES_TRIED)):
        config.encoder.encode([np.zeros(1, np.float32)])  # so that loading it is not timed
        with suppress(AudioError, OSError), open_source(file) as opened:
            began = time.perf_counter()
            found = extract(opened, config, replace(file, end=_SECONDS_TRIED))
            times = max(1, (found.info.length or 0) / _SECONDS_TRIED)
            cpu_seconds += (time.perf_counter() - began) * times
            audio_seconds += found.info.reached * times
            size += (found.windows.frames.nbytes + found.windows.features.nbytes) * times
            bytes_tried += file.size
    scale = sum(file.size for file in files) / bytes_tried if bytes_tried else 0
    return audio_seconds * scale, cpu_seconds * scale, size * scale
