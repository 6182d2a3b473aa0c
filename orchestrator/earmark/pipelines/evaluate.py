"""The evaluate job: learn from some described tracks, and test on the others by sound alone."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from earmark.jobs.backend import Backend
from earmark.jobs.driver import Driver
from earmark.jobs.plan import Choices, Plan
from earmark.pipelines.backgrounds import Backgrounds, undescribed_sample
from earmark.pipelines.build import Inputs, build_model
from earmark.pipelines.examples import (
    Example,
    examples_of,
    n_classes,
    training_sample,
    unlabelled_sample,
)
from earmark.pipelines.ingest.listing import list_sources
from earmark.pipelines.ingest.merging import with_name_texts
from earmark.pipelines.ingest.reading import Corpus, read_tracks
from earmark.pipelines.metrics import (
    FoldResult,
    measure,
    measure_in_background,
    middle_rank,
    query_terms,
)
from earmark.pipelines.space import fit_space, split_evenly
from earmark_core.arrays import Floats
from earmark_core.errors import EarmarkError, UnknownWordsError
from earmark_core.index.manifest import Source
from earmark_core.index.model import Model
from earmark_core.index.recipes import Settings
from earmark_core.index.search import Query
from earmark_core.index.tagging import top_words
from earmark_core.labels.entry import Entry
from earmark_core.labels.log import LabelLog
from earmark_core.mpesar.word_models import smooth
from earmark_core.store.objects import ObjectCache
from earmark_core.store.sources import SourceFile
from earmark_core.text.tokenizer import Term
from earmark_core.text.vocabulary import Vocabulary
from earmark_workers.tasks.evaluation import predict_tracks
from earmark_workers.tasks.packs import Track

MAX_FOLDS = 20
HELD_OUT_SHARE = 0.2
MAX_HELD_OUT = 4000  # of a fold; the rank test grows with the square of it
_MIN_TRACKS = 4  # two to learn from, and two to rank
_TAGGED_WINDOWS, _TASK_TRACKS = 256, 32


def make_plan(sources: Sequence[Source], choices: Choices) -> Plan:
    listing = list_sources(sources)
    if (count := len(set(listing.folds.values()))) > MAX_FOLDS:
        raise EarmarkError(f"The fold column has {count:,} values, and the limit is {MAX_FOLDS}.")
    listed = with_name_texts(listing.entries)
    # Whether a file has text inside it is not known until it is read.
    entries = [e for e in listed if e.source_labels or e.metadata.embedded_describes]
    if choices.settings_after(None).augments:
        entries += undescribed_sample([e for e in listed if not e.metadata.embedded_describes])
    return Plan(
        entries, notes=listing.notes, sources=list(sources), choices=choices, folds=listing.folds
    )


def run(backend: Backend, driver: Driver, plan: Plan) -> None:
    settings = plan.choices.settings_after(None)
    corpus = read_tracks(driver, plan.entries, settings, retried=set(plan.retried), fits_space=True)
    for entry in corpus.entries:
        driver.note_file(entry.path, entry.error, entry.warning)
    examples = examples_of(driver, corpus, LabelLog(), settings.tokenizer)
    in_folds = (entry for entry in reversed(corpus.entries) if entry.path in plan.folds)
    folds = split(examples, {entry.track or "": plan.folds[entry.path] for entry in in_folds})
    tested = [example.present for fold in folds for example in fold[:MAX_HELD_OUT]]
    queries = query_terms(tested)

    backgrounds = Backgrounds.among(list(corpus.tracks.values()), examples)
    results, in_background = [], []
    for held_out in folds:
        away = {example.track.id for example in held_out}
        training = [example for example in examples if example.track.id not in away]
        model = _fit(
            driver, settings, corpus, training, backgrounds.trained_on, held_out[:MAX_HELD_OUT]
        )
        results.append(_test(driver, model, held_out[:MAX_HELD_OUT], queries))
        if settings.augments:
            in_background.append(backgrounds.test(driver, model, held_out))
    measures = measure(settings.recipe, queries, results)
    if in_background:
        measures = replace(measures, in_background=measure_in_background(in_background))
    driver.job.result = msgspec.to_builtins(measures)


def split(examples: Sequence[Example], fold_of_track: dict[str, str]) -> list[list[Example]]:
    """What to hold out in each turn. A track's copies and spans are never on both sides."""
    tracks = sorted({example.track.id for example in examples})
    if len(tracks) < _MIN_TRACKS:
        raise EarmarkError(
            f"Evaluating takes at least {_MIN_TRACKS} described sounds, not {len(tracks)}."
        )
    if not fold_of_track.keys() & set(tracks):
        count = max(2, round(len(tracks) * HELD_OUT_SHARE))
        fold_of_track = dict.fromkeys(np.random.default_rng(0).permutation(tracks)[:count], "")
    folds: dict[str, list[Example]] = {}
    for example in examples:
        if example.track.id in fold_of_track:
            folds.setdefault(fold_of_track[example.track.id], []).append(example)
    return [folds[name] for name in sorted(folds)]


def _fit(
    driver: Driver,
    settings: Settings,
    corpus: Corpus,
    training: list[Example],
    undescribed: list[Track],
    held_out: list[Example],
) -> Model:
    """A model of the held-out examples, each as an undescribed track, that learnt from the rest."""
    if n_classes(training) < 2:
        raise EarmarkError(
            f"With {len(held_out):,} sounds held out, the other {len(training):,} do not have two "
            "different descriptions to learn from. Describe more, or give more than one fold."
        )
    heard = [example.track for example in training] + undescribed
    seen = {track.id: replace(track, frame_runs=[]) for track in sorted(heard, key=lambda t: t.id)}
    space = fit_space(driver, corpus.entries, seen, settings)
    tracks = {
        example.id: replace(example.track, id=example.id, runs=example.sample(len(example.windows)))
        for example in held_out
    }
    inputs = Inputs(
        settings=settings,
        space=space,
        corpus=Corpus([Entry(SourceFile(id), track=id) for id in tracks], tracks),
        examples=training_sample(driver, training),
        unlabelled=unlabelled_sample(seen.values(), training),
    )
    return Model(ObjectCache(driver.store), "", build_model(driver, inputs, None))


def _test(driver: Driver, model: Model, held_out: list[Example], queries: list[Term]) -> FoldResult:
    """The model's shards hold the examples in their own order, since both are sorted by id."""
    tracks = [replace(example.track, runs=example.sample(_TAGGED_WINDOWS)) for example in held_out]
    manifest = driver.save_input(model.manifest)
    batches = split_evenly(tracks, _TASK_TRACKS)
    tasks = [predict_tracks(tracks=batch, manifest=manifest) for batch in batches]
    scores = np.vstack(driver.results("tag", tasks))
    vocabulary, best = model.classifier.vocabulary, top_words(model, scores)
    by_description = [_search(model, example.terms) for example in held_out]
    likelihoods = _description_likelihoods(scores, held_out, vocabulary)
    return FoldResult(
        terms=[example.present for example in held_out],
        top_tags=[Term(vocabulary.stems[word], vocabulary.words[word]) for word in best],
        top_scores=scores[np.arange(len(best)), best],
        audio_to_words=[middle_rank(row, n) for n, row in enumerate(likelihoods)],
        words_to_audio=[middle_rank(row, n) for n, row in enumerate(by_description)],
        search_scores=np.array([_search(model, [term]) for term in queries]),
    )


def _search(model: Model, terms: Sequence[Term]) -> Floats:
    """(n_tracks,) as `search --by sound` scores them. Words that were never taught find nothing."""
    spellings = (" ".join(model.tokenizer.words(term.spelling)) for term in terms)
    try:
        query = Query(model, " ".join(f'"{one}"' for one in spellings), "sound", use_synonyms=False)
    except UnknownWordsError:
        return np.full(model.manifest.counts["tracks"], -1.0)
    return np.concatenate([query.score(shard).tracks for shard in model.shards])


def _description_likelihoods(
    scores: Floats, examples: list[Example], vocabulary: Vocabulary
) -> Floats:
    """(n_sounds, n_descriptions) log-likelihood per word. Smoothing covers an untaught word."""
    shares = scores / scores.sum(axis=1, keepdims=True, dtype=np.float64)
    logs = np.log(smooth(np.pad(shares, ((0, 0), (0, 1))), len(vocabulary)))
    bags = [sorted(vocabulary.numbers.get(term.stem, -1) for term in e.terms) for e in examples]
    return np.column_stack([logs[:, bag].mean(axis=1) for bag in bags])
