"""Find the tracks that sound most like some examples."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.errors import AudioError, EarmarkError
from earmark_core.features.front_end import FRONT_ENDS
from earmark_core.features.listening import Listener
from earmark_core.models.embedding import from_bytes, unit
from earmark_core.models.scan import dot_products
from earmark_core.queries.hits import Found, Wanted, best_hits
from earmark_core.queries.search import match
from earmark_core.storage.published import Model
from earmark_core.storage.sources import SourceFile, open_source, track_of, unreadable

Method = Literal["default", "sound", "topics"]
Vectors = dict[str, Floats]  # by the name of the model's array that they are compared with

MEANING_SHARE = 0.7  # of the default method's score, where descriptions were learnt
LONGEST_EXAMPLE = 600  # seconds that are heard


def similar(
    model: Model,
    *,
    examples: list[SourceFile],
    method: Method,
    words: str,
    wanted: Wanted,
) -> Found:
    """An example may be a track of the archive, by its path or id, whose file is out of reach."""
    shares = {"topics": 1.0} if method == "topics" else {"vectors": 1.0}
    if method == "default" and model.has_experts and model.manifest.recipe.gated:
        shares = {"vectors": 1 - MEANING_SHARE, "meanings": MEANING_SHARE}
    own, heard = zip(*(_hear(model, example, list(shares)) for example in examples), strict=True)
    windows = dot_products(
        [
            (model[name], share * unit(np.sum([h[name] for h in heard], 0)))
            for name, share in shares.items()
        ]
    )
    windows.clip(0, 1, out=windows)

    found, scores = Found([]), model.pooling.best(windows)
    if words:
        fits = match(model, words, "both")
        found, fit = Found([], fits.unknown, fits.substituted), np.minimum(fits.tracks, 0)
        if len(fits.windows):  # Within a long track, the place must fit the words too.
            windows = windows * np.where(
                np.repeat(fits.by_words, np.diff(model["edges"])), 1, np.exp(fits.windows)
            )
        scores = np.where(
            np.minimum(fit, scores) > -np.inf, np.sqrt(np.exp(fit) * scores.clip(0)), -np.inf
        )
    scores[[number for numbers in own for number in numbers]] = -np.inf
    found.hits.extend(best_hits(model, scores, windows, wanted))
    return found


def _hear(model: Model, example: SourceFile, names: list[str]) -> tuple[list[int], Vectors]:
    """The numbers of the tracks that the example is, and its unit vectors."""
    listed = model.catalogue.find(path=example.path, track=example.path)
    numbers = [number for number, _ in listed if number is not None]
    unchanged = any(e.file.identity == example.identity for _, e in listed)
    whole = not example.start and example.end is None
    if numbers and (example.error or (unchanged and whole)):
        spans, vectors = _stored(model, numbers[0], example, names)
    else:
        track, spans, vectors = _decoded(model, example, names)
        numbers += [number for number, _ in model.catalogue.find(track=track) if number is not None]
    if not len(spans):
        part = "" if whole else " in that part, or ends before it"
        raise EarmarkError(f"{example.path} is silent{part}, so nothing sounds like it.")
    lengths = spans[:, 1] - spans[:, 0]
    return numbers, {name: unit(lengths @ rows) for name, rows in vectors.items()}


def _stored(
    model: Model, number: int, part: SourceFile, names: list[str]
) -> tuple[Floats, Vectors]:
    own = slice(*model["edges"][number : number + 2])
    spans = model["spans"][own].clip(part.start, part.end)
    inside = spans[:, 1] > spans[:, 0]
    return spans[inside], {name: from_bytes(model[name][own][inside]) for name in names}


def _decoded(
    model: Model, example: SourceFile, names: Sequence[str]
) -> tuple[str, Floats, Vectors]:
    recipe = model.manifest.recipe
    if example.error:
        raise EarmarkError(f"{example.path} is no example: {example.error}.")
    end = min(example.end or np.inf, example.start + LONGEST_EXAMPLE / recipe.expansion)
    try:
        with open_source(example, model.store) as file:
            track = track_of(file)
            file.seek(0)
            windows = Listener(file, recipe.hearing, example.start, end).features()
    except (AudioError, OSError) as error:
        reason = unreadable(error) if isinstance(error, OSError) else error
        raise EarmarkError(f"{example.path} is no example: {reason}.") from None
    if not len(windows):
        return track, windows.spans, {}
    makers = {
        "vectors": lambda: model.background.embedding.vectors(windows.summaries),
        "topics": lambda: model.background.topic_vectors(windows, FRONT_ENDS[recipe.front_end]),
        "meanings": lambda: from_bytes(model.scorer.scored(windows).meanings),
    }
    return track, windows.spans, {name: makers[name]() for name in names}
