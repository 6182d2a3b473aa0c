"""What the held-out tracks of an evaluation scored, and the measures that are made of it."""

from collections import Counter
from dataclasses import dataclass, field

import msgspec
import numpy as np

from earmark.jobs.record import Failure, Job
from earmark_core.arrays import Floats
from earmark_core.models.measures import average_precision, calibration_error

_BARS, _CONFUSIONS, _WORDS = 20, 30, 2000


@dataclass(frozen=True)
class Ranks:
    """Where a held-out track's true partner comes among the candidates of its fold; 1 is best."""

    median_rank: float
    mean_rank: float
    candidates: int  # in a fold, on average
    histogram: list[int]  # tracks in each twentieth of the list


@dataclass(frozen=True)
class Word:
    word: str
    examples: int  # held-out tracks that have it
    average_precision: float  # of a search for it
    tagged: int  # tracks whose top tag it was
    tagged_rightly: int


@dataclass(frozen=True)
class Confusion:
    described: str
    tagged: str
    tracks: int


@dataclass(frozen=True)
class Measures:
    recipe: str
    top_tag_accuracy: float
    mean_average_precision: float
    calibration_error: float  # of the top tag
    audio_to_words: Ranks
    words_to_audio: Ranks
    folds: int
    held_out: int  # tracks, over all folds
    queries: int  # stems that the mean average precision is taken over
    words: list[Word]
    confusions: list[Confusion]


@dataclass(frozen=True)
class Evaluation(Measures):
    job: str
    notes: list[str]
    failed_count: int
    failed: list[Failure]


def evaluation_of(job: Job) -> Evaluation:
    return msgspec.convert(msgspec.to_builtins(job) | job.result | {"job": job.id}, Evaluation)


@dataclass
class Tally:
    """Tracks are in the order that they were tested."""

    queries: list[str]
    spellings: dict[str, str]
    stems: list[list[str]] = field(default_factory=list)
    tags: list[tuple[str, float]] = field(default_factory=list)  # the top one's stem and score
    to_words: list[list[float]] = field(default_factory=list)  # ranks, for each fold
    to_audio: list[list[float]] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)  # for each fold, (queries, tracks)

    def measures(self, recipe: str) -> Measures:
        pairs = [(tag, own) for (tag, _), own in zip(self.tags, self.stems, strict=True)]
        right = np.array([tag in own for tag, own in pairs])
        tagged, rightly = Counter(t for t, _ in pairs), Counter(t for t, own in pairs if t in own)
        words = []
        for stem, scores in zip(self.queries, np.hstack(self.scores), strict=True):
            has = np.array([stem in own for own in self.stems])
            precision = average_precision(has, scores)
            words.append(
                Word(self._spell([stem]), int(has.sum()), precision, tagged[stem], rightly[stem])
            )
        wrong = Counter(
            (self._spell(own[:4]), self._spell([t])) for t, own in pairs if t not in own
        )
        return Measures(
            recipe,
            float(right.mean()),
            float(np.mean([word.average_precision for word in words])),
            calibration_error(np.array([score for _, score in self.tags]), right),
            *(_ranks(self.to_words), _ranks(self.to_audio)),
            *(len(self.scores), len(right), len(words)),
            sorted(words, key=lambda word: -word.average_precision)[:_WORDS],
            [Confusion(*pair, count) for pair, count in wrong.most_common(_CONFUSIONS)],
        )

    def _spell(self, stems: list[str]) -> str:
        return " ".join(self.spellings.get(stem, stem) for stem in stems)


def _ranks(folds: list[list[float]]) -> Ranks:
    ranks = np.concatenate(folds)
    places = np.concatenate([(np.array(fold) - 1) / len(fold) for fold in folds])
    bars = np.histogram(places, _BARS, (0, 1))[0].tolist()
    return Ranks(float(np.median(ranks)), float(ranks.mean()), round(len(ranks) / len(folds)), bars)
