"""Find the tracks that sound most like some examples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import BinaryIO, Literal

import numpy as np
from msgspec.structs import replace as evolve

from earmark_core.arrays import Floats, Integers, dequantize, normalize
from earmark_core.encoders.extraction import FeatureConfig, extract
from earmark_core.encoders.windows import Windows
from earmark_core.errors import AudioError, EarmarkError
from earmark_core.index.hits import Found, best_hits
from earmark_core.index.model import Located, Model
from earmark_core.index.options import SearchOptions
from earmark_core.index.scan import dot_products
from earmark_core.index.search import Query
from earmark_core.index.shard import Scores, Shard
from earmark_core.store.sources import SourceFile, open_source, track_of, unreadable
from earmark_core.topics import model as topics

Method = Literal["default", "sound", "topics"]

SEMANTIC_WEIGHT = 0.7  # in the default method's score, where the classifier has semantic vectors
# Of an example, in seconds after any time expansion.
MAX_EXAMPLE_SECONDS = 600  # of sound: silence does not count
MAX_SCANNED_SECONDS = 6 * 3600  # with silence, of which a small file can hold days


@dataclass(frozen=True)
class _Comparison:
    """One kind of vector by which windows are compared."""

    weight: float
    stored: Callable[[Shard], Integers]
    transform: Callable[[Windows], Floats]


def similar(
    model: Model, *, examples: list[SourceFile], method: Method, words: str, options: SearchOptions
) -> Found:
    """An example may be a track of the archive, by its path or id, whose file is out of reach."""
    features, comparisons = _comparisons(model, method)
    itself: list[Located] = []
    sums: list[Floats | float] = [0.0] * len(comparisons)
    for example in examples:
        located, vectors = _example_vectors(model, example, features, comparisons)
        itself += located
        sums = [total + own for total, own in zip(sums, vectors, strict=True)]
    queries = [
        one.weight * normalize(np.asarray(s)) for one, s in zip(comparisons, sums, strict=True)
    ]
    audible = [shard for shard in model.shards if shard.has_live_windows]
    stored = [[one.stored(shard) for one in comparisons] for shard in audible]
    cosines = dict(zip(audible, dot_products(stored, queries), strict=True))
    by_words = Query(model, words, "both") if words else None

    def score(shard: Shard) -> Scores:
        windows = cosines.get(shard, np.zeros(shard.record.n_windows, np.float32)).clip(0, 1)
        scores = Scores(shard.pooling(windows), windows)
        if by_words:
            scores = _combine(shard, scores, by_words.score(shard))
        scores.tracks[[one.track for one in itself if one.shard is shard]] = -np.inf
        return scores

    if by_words:
        return by_words.found(best_hits(model, score, options, by_words.label))
    return Found(best_hits(model, score, options, "similar"))


def _comparisons(model: Model, method: Method) -> tuple[FeatureConfig, list[_Comparison]]:
    if method == "topics":
        if model.space.topics is None:
            raise EarmarkError(
                f"Archive {model.archive!r} has no topics. Add them with: "
                "earmark index SOURCE --topics"
            )
        topic_model = model.objects.record(model.space.topics, topics.TopicModel)
        features = replace(model.features, encoder_name=topics.ENCODER_NAME)
        return features, [_Comparison(1, lambda shard: shard.topics, topic_model.transform)]

    projection = model.projection
    acoustic = _Comparison(1, lambda s: s.vectors, lambda own: projection.transform(own.features))
    if method == "sound" or not model.has_classifier or not model.classifier.n_semantic_dims:
        return model.features, [acoustic]
    semantic = _Comparison(
        SEMANTIC_WEIGHT,
        lambda shard: model.classifier.cached_semantic_vectors(shard.score_cache),
        lambda windows: model.classifier.semantic_vectors(acoustic.transform(windows)),
    )
    return model.features, [replace(acoustic, weight=1 - SEMANTIC_WEIGHT), semantic]


def _combine(shard: Shard, sound: Scores, words: Scores) -> Scores:
    """The geometric mean of both scores. Within a long track, the place must fit the words too."""
    by_words = shard.best_of(words, shard.live_rows)
    in_text = np.repeat(by_words > words.tracks, np.diff(shard.layout.window_edges))
    windows = sound.windows * np.where(in_text, 1, words.windows.clip(min=0))
    tracks = np.sqrt(by_words.clip(0, 1) * sound.tracks.clip(min=0))
    tracks[np.minimum(by_words, sound.tracks) == -np.inf] = -np.inf
    return Scores(tracks, windows)


def _example_vectors(
    model: Model, example: SourceFile, features: FeatureConfig, comparisons: list[_Comparison]
) -> tuple[list[Located], list[Floats]]:
    """The archive's tracks that the example is, and its unit vector for each comparison."""
    itself = [one for one in model.find(path=example.path, track=example.path) if one.track >= 0]
    is_unchanged = any(one.entry.file.revision == example.revision for one in itself)
    is_whole = not example.start and example.end is None
    if itself and (example.error or (is_unchanged and is_whole)):
        shard, own = itself[0].shard, itself[0].shard.windows_of(itself[0].track)
        durations = np.diff(shard.spans[own].clip(example.start, example.end))[:, 0]
        vectors = (dequantize(one.stored(shard)[own]) for one in comparisons)
    else:
        track, windows = _decode(model, example, features)
        itself += [one for one in model.find(track=track) if one.track >= 0]
        durations = windows.durations
        vectors = (one.transform(windows) for one in comparisons)
    if not durations.any():
        part = "" if is_whole else " in that part, or ends before it"
        raise EarmarkError(f"{example.path} is silent{part}, so nothing sounds like it.")
    return itself, [normalize(durations @ rows) for rows in vectors]


def _decode(model: Model, example: SourceFile, features: FeatureConfig) -> tuple[str, Windows]:
    """Its track id, and its windows."""
    if example.error:
        raise EarmarkError(f"{example.path} is no example: {example.error}.")
    try:
        with open_source(example, model.store) as file:
            return track_of(file), _first_windows(file, example, features)
    except (AudioError, OSError) as error:
        reason = unreadable(error) if isinstance(error, OSError) else error
        raise EarmarkError(f"{example.path} is no example: {reason}.") from None


def _first_windows(file: BinaryIO, example: SourceFile, features: FeatureConfig) -> Windows:
    """Decode stretch after stretch, until enough sound has been heard or the example ends."""
    enough = MAX_EXAMPLE_SECONDS / features.time_expansion
    scan_end = example.start + MAX_SCANNED_SECONDS / features.time_expansion
    start, end = example.start, min(example.end or np.inf, scan_end)
    parts, heard = [], 0.0
    while start < end and heard < enough:
        stop = min(end, start + max(enough - heard, enough / 10))  # Each stretch costs a seek.
        stretch = extract(file, features, evolve(example, start=start, end=stop))
        example = evolve(example, joins=stretch.info.joins)
        parts.append(stretch.windows)
        heard += stretch.windows.durations.sum()
        if stretch.info.length is None:  # The file has ended.
            break
        start = stop
    if not heard and start == scan_end:
        raise EarmarkError(
            f"{example.path} is silent as far as it was read, which is {scan_end:g} s. "
            "Give a later --start."
        )
    return Windows.concatenate(parts)
