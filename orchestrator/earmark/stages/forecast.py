"""What an index job would change, and a rough estimate of its cost from a few of the files."""

import time
from contextlib import suppress
from dataclasses import dataclass

from earmark.jobs.plan import Plan
from earmark.stages.background import SAMPLE_WINDOWS
from earmark.stages.merging import is_sudden
from earmark.stages.planning import known_entries
from earmark_core.arrays import spread
from earmark_core.errors import AudioError
from earmark_core.features.front_end import FRONT_ENDS
from earmark_core.features.listening import Listener, silence
from earmark_core.recipes import Recipe
from earmark_core.storage.published import Model
from earmark_core.storage.sources import SourceFile, is_under, open_source

_TRIED, _TRIED_SECONDS, _SHOWN = 12, 30, 100
_STARTING, _LATER_STAGES, _PAIR, _LESSON = 5, 1.5, 1e-6, 5e-3  # seconds, or a ratio to features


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


def forecast(
    model: Model | None, plan: Plan, recipe: Recipe, cores: int, *, uploads: bool
) -> Forecast:
    known, listed = known_entries(model), {entry.file.path: entry for entry in plan.entries}
    own = [path for path in known if any(is_under(path, top) for top in plan.scope)]
    kept = [entry for entry in plan.entries if entry.track]
    changes = {
        "new": [path for path in listed if path not in known],
        "changed": [path for path, entry in listed.items() if path in known and not entry.track],
        "missing": [path for path in own if path not in listed],
        "redescribed": [e.file.path for e in kept if e.text != known[e.file.path].text],
    }
    reheard = model is not None and model.manifest.recipe.hearing != recipe.hearing
    unread = [entry.file for entry in plan.entries if reheard or not entry.track]
    audio, cost, size = _extrapolate(unread, recipe)
    described = [entry for entry in plan.entries if entry.said or entry.text.name]
    relearns = reheard or changes["redescribed"] or any(not entry.track for entry in described)
    lessons = len(described) if relearns else 0
    cost = cost * _LATER_STAGES + lessons * (_LESSON + _PAIR * min(lessons, recipe.exact))
    notes = list(plan.notes)
    if is_sudden(len(changes["missing"]), len(own)) and not plan.choices.allow_removal:
        notes.append("So many missing files stay, unless they moved or --allow-removal is given.")
    return Forecast(
        **{kind: len(paths) for kind, paths in changes.items()},
        unchanged=len(kept) - len(changes["redescribed"]),
        audio_seconds=round(audio, 1),
        estimated_seconds=round(cost / cores + _STARTING * bool(cost), 1),
        estimated_bytes=round(size * _LATER_STAGES + uploads * sum(file.size for file in unread)),
        changes=[(kind, path) for kind, paths in changes.items() for path in paths][:_SHOWN],
        notes=notes,
    )


def _extrapolate(files: list[SourceFile], recipe: Recipe) -> tuple[float, float, float]:
    """Seconds of audio, seconds of one core, and bytes of features, scaled up by size on disk."""
    tried = audio = cost = size = 0.0
    for n in spread(len(files), _TRIED):
        silence(FRONT_ENDS[recipe.front_end])  # so that loading the kernels is not timed
        with suppress(AudioError, OSError), open_source(files[n]) as opened:
            began = time.perf_counter()
            listener = Listener(opened, recipe.hearing, 0, _TRIED_SECONDS)
            features, reading = listener.features(), listener.reading
            marks = listener.marks(twinned=recipe.steadiness > 0 and len(files) <= SAMPLE_WINDOWS)
            times = max(1, (reading.length or 0) / _TRIED_SECONDS)
            tried, audio = tried + files[n].size, audio + reading.reached * times
            cost += (time.perf_counter() - began) * times
            size += (features.frames.nbytes + features.summaries.nbytes) * times
            size += marks.twins.nbytes + marks.prints.nbytes
    scale = sum(file.size for file in files) / tried if tried else 0
    return audio * scale, cost * scale, size * scale
