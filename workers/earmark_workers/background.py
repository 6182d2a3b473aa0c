"""Units that learn from sounds alone: the embedding, and Gaussian-LDA's topics."""

import operator
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from earmark_core.arrays import Floats, spread
from earmark_core.features.discriminant import Discriminant, Scatter, fit_discriminant
from earmark_core.features.front_end import FRONT_ENDS
from earmark_core.models.background import Background, topic_frames
from earmark_core.models.embedding import fit_embedding
from earmark_core.models.topics import Evidence, Topics, start_topics
from earmark_core.recipes import Recipe
from earmark_core.storage.formats import read_npz, to_npz
from earmark_core.storage.store import Store
from earmark_workers.learning import Samples
from earmark_workers.packs import Packed, marks_of, unpack
from earmark_workers.units import unit

_STARTING_FRAMES = 20_000


@dataclass(frozen=True)
class Sample:
    summaries: Floats
    clean: Floats  # those of them that have twins
    twins: Floats
    clips: Samples  # some frames of each window
    scatter: Scatter  # of those frames


@dataclass(frozen=True)
class Expected:
    gamma: Floats
    evidence: Evidence


@dataclass(frozen=True)
class Updated:
    topics: Topics


@unit(version=1)
def sample(store: Store, *, runs: list[Packed], front_end: str) -> bytes:
    summaries, clean, twins, clips = [], [], [], []
    for run in runs:
        windows = unpack(store, [run])
        summaries.append(windows.summaries)
        clips += [clip.astype(np.float16) for clip in topic_frames(windows, FRONT_ENDS[front_end])]
        if run.marks >= 0 and not np.isnan(twin := marks_of(store, run).twins).any():
            clean.append(windows.summaries[0])
            twins.append(twin)
    joined, size = Samples.of(clips), summaries[0].shape[1]
    scatter = Scatter.of([(0, joined.frames)], classes=1, width=joined.frames.shape[1])
    pairs = (np.reshape(rows, (-1, size)).astype(np.float32) for rows in (clean, twins))
    return to_npz(Sample(np.vstack(summaries), next(pairs), next(pairs), joined, scatter))


@unit(version=1)
def start(store: Store, *, samples: list[str], recipe: Recipe) -> bytes:
    """A Background whose topics have yet to be fitted."""
    found = [read_npz(store, key, Sample) for key in samples]
    groups = FRONT_ENDS[recipe.front_end].GROUPS
    embedding = fit_embedding(
        np.vstack([part.summaries for part in found]),
        np.vstack([part.clean for part in found]),
        np.vstack([part.twins for part in found]),
        [(size, float(name not in recipe.left_out)) for name, size in groups.items()],
        steadiness=recipe.steadiness,
    )
    scatter = reduce(operator.add, (part.scatter for part in found))
    components = fit_discriminant(scatter, dims=recipe.topic_dims)
    frames = np.vstack([part.clips.frames for part in found])
    frames = components.project(frames[spread(len(frames), _STARTING_FRAMES)].astype(np.float32))
    return to_npz(Background(embedding, components, start_topics(frames, recipe.topics)))


@unit(version=1)
def expect(store: Store, *, sample: str, start: str, topics: str, before: str | None) -> bytes:
    """The E step on one sample, from the gamma of the step `before`."""
    clips = _clips(store, sample, start)
    gamma = read_npz(store, before, np.ndarray, "gamma") if before else None
    found = read_npz(store, topics, Topics, "topics").expect(clips.frames, clips.edges, gamma)
    return to_npz(Expected(*found))


@unit(version=1)
def maximise(store: Store, *, topics: str, expected: list[str]) -> bytes:
    evidence = reduce(operator.add, (read_npz(store, k, Evidence, "evidence") for k in expected))
    return to_npz(Updated(read_npz(store, topics, Topics, "topics").maximise(evidence)))


@lru_cache(maxsize=4)
def _clips(store: Store, sample: str, start: str) -> Samples:
    clips = read_npz(store, sample, Samples, "clips")
    project = read_npz(store, start, Discriminant, "components").project
    return Samples(project(clips.frames.astype(np.float32)), clips.edges)
