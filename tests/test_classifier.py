"""The default recipe's mathematics, against plain refits and scikit-learn."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge

from earmark.pipelines import default
from earmark_core.arrays import dequantize, normalize, quantize
from earmark_core.classifier import experts, fitting, training
from earmark_core.classifier.experts import fit_expert, kernel
from earmark_core.classifier.mixture import N_ACTIVE, KernelMixture, gate
from earmark_core.classifier.residual import add_examples
from earmark_core.classifier.training import Source, TrainingSet, cluster_rows
from earmark_core.store import open_store
from earmark_core.store.objects import ObjectCache, save
from earmark_core.text.vocabulary import Vocabulary
from running import model_of, work_done


def planted(seed, n_examples=24, n_words=4):
    """One or two rows for each example, around a centre for each word."""
    rng = np.random.default_rng(seed)
    example_of_row = np.repeat(np.arange(n_examples), rng.integers(1, 3, n_examples))
    points = rng.normal(size=(n_words, 16))[example_of_row % n_words]
    return TrainingSet(
        vectors=quantize(normalize(points + rng.normal(size=points.shape))),
        example_of_row=example_of_row,
        sources=np.zeros(len(points), np.int8),
        sample_weight=1 / np.bincount(example_of_row)[example_of_row],
        is_core=np.ones(len(points), bool),
        present=[[n % n_words] for n in range(n_examples)],
        absent_only={},
        n_words=n_words,
    )


def refit(data, kept):
    """scikit-learn's predictions for every row, from a fit on some."""
    similarities = kernel(*[dequantize(data.vectors).astype("d")] * 2)
    model = KernelRidge(alpha=experts.ALPHA, kernel="precomputed")
    model.fit(similarities[np.ix_(kept, kept)], data.targets()[kept], data.sample_weight[kept])
    return model.predict(similarities[:, kept])


def scores_of(data):
    vectors = dequantize(data.vectors)
    return kernel(vectors, vectors) @ fit_expert(data, n_held_out=8).dual_coef


@given(st.integers(0, 999))
def test_an_expert_is_scikit_learns_kernel_ridge(seed):
    data = planted(seed)
    np.testing.assert_allclose(scores_of(data), refit(data, data.is_core), atol=1e-4)


@given(st.integers(0, 999))
def test_held_out_scores_equal_those_of_a_refit_without_the_group(seed):
    data = planted(seed)  # Its classes are too small to have takes.
    held = fit_expert(data, n_held_out=99).held_out
    assert (held.is_unseen.sum(), (~held.is_unseen).sum()) == (24, 24)
    for row, scores, is_unseen in zip(held.rows, held.scores, held.is_unseen, strict=True):
        groups = data.example_of_row % (4 if is_unseen else 99)
        np.testing.assert_allclose(scores, refit(data, groups != groups[row])[row], atol=1e-4)


@given(st.integers(0, 999))
def test_an_unlabelled_window_is_no_evidence_against_itself(seed):
    others = normalize(np.random.default_rng(seed).normal(size=(30, 16)))
    data = planted(seed).with_rows(quantize(others), Source.UNLABELLED, 0.2)
    fit, vectors = fit_expert(data, n_held_out=8), dequantize(data.vectors)
    scores = scores_of(data) * fit.leave_one_out.gains_for(vectors, vectors)[:, None]
    is_kept = np.abs(fit.dual_coef).max(axis=1) > 1e-6
    is_unlabelled = data.sources == Source.UNLABELLED
    np.testing.assert_array_equal(scores[~is_unlabelled], scores_of(data)[~is_unlabelled])
    for row in np.flatnonzero(is_unlabelled)[:5]:
        expected = refit(data, is_kept & (np.arange(len(vectors)) != row))[row]
        np.testing.assert_allclose(scores[row], expected, atol=1e-4)


@given(st.integers(0, 999))
def test_denying_a_word_teaches_that_word_and_no_other(seed):
    data = planted(seed)
    denied = {0: [1], 5: [1, 2]}
    data = replace(
        data,
        present=[[] if n in denied else words for n, words in enumerate(data.present)],
        absent_only=denied,
    )
    for word, scores in enumerate(scores_of(data).T):
        silent = [n for n in denied if word not in denied[n]]
        expected = refit(data, ~np.isin(data.example_of_row, silent))[:, word]
        np.testing.assert_allclose(scores, expected, atol=1e-4)


@given(seed=st.integers(0, 99), size=st.integers(20, 60))
def test_every_row_has_an_expert_and_a_few_experts_score_each_window(seed, size):
    vectors = planted(seed, n_examples=80).vectors
    clusters = cluster_rows(vectors, max_single=size, size=size)
    assert clusters.rows.size >= training.COVERAGE * len(vectors)
    assert set(clusters.rows[clusters.is_core]) == set(range(len(vectors)))
    gates = gate(dequantize(vectors), clusters.centres)
    assert ((gates > 0).sum(axis=1) == N_ACTIVE).all()
    assert gates.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_a_crowd_of_like_sounds_is_split_until_every_row_has_an_expert():
    rng = np.random.default_rng(0)
    points = np.vstack([1 + rng.normal(size=(300, 16)) / 20, rng.normal(size=(200, 16))])
    clusters = cluster_rows(quantize(normalize(points)), max_single=100, size=100)
    assert set(clusters.rows[clusters.is_core]) == set(range(500))


def test_denying_a_word_that_an_expert_lacks_teaches_that_expert_nothing():
    data = planted(0)
    data = replace(data, present=[[], *data.present[1:]], absent_only={0: [3]})
    rows = np.flatnonzero(data.example_of_row % 4 != 3)
    subset, words = data.subset(rows, np.ones(len(rows), bool))
    assert 3 not in words
    np.testing.assert_allclose(
        scores_of(subset), refit(subset, subset.example_of_row > 0), atol=1e-4
    )


def test_a_small_archive_has_one_expert(indexed):
    assert len(model_of(indexed).classifier.parameters.experts) == 1


@pytest.mark.usefixtures("only_labelled_rows")
def test_a_mixture_tags_rightly_and_a_label_refits_only_its_experts(archive, sounds, monkeypatch):
    monkeypatch.setattr(training, "MAX_SINGLE_EXPERT", 20)
    monkeypatch.setattr(training, "EXPERT_SIZE", 16)
    assert work_done(archive.index(sounds.library, descriptions=sounds.sheet))["experts"] == 12
    for tagged in archive.tag(sounds.unheard, top=3):
        assert any(tag.word in tagged.path for tag in tagged.tags)
    archive.label(sounds.library / "described" / "bell_01.wav", "tenor")
    assert 0 < work_done(archive.index(sounds.library))["experts"] < 9
    assert "bell" in archive.search("tenor", by="sound")[0].path


@pytest.mark.parametrize("seed", range(3))
def test_examples_added_to_one_expert_give_the_scores_of_a_refit(tmp_path, seed):
    store, data = open_store(str(tmp_path)), planted(seed)
    # The last two examples are added. One has a new word, and the other denies an old one.
    data = replace(data, present=[*data.present[:22], [2, 4], []], absent_only={23: [2]}, n_words=5)
    first, later = (
        np.flatnonzero(rows) for rows in (data.example_of_row < 22, data.example_of_row >= 22)
    )
    old, _ = data.subset(first, data.is_core[first])
    clusters = cluster_rows(old.vectors, max_single=99, size=99)
    fitted = [fitting.fit_and_save_expert(store, old, n_experts=1)]
    base = fitting.combine_experts(
        old, Vocabulary(*[[*"abcd"]] * 2), clusters, fitted, save(store, [])
    )
    added = replace(
        data,
        vectors=data.vectors[later],
        example_of_row=data.example_of_row[later],
        sample_weight=data.sample_weight[later],
    )
    objects = ObjectCache(store)
    extended = add_examples(objects, save(store, base), added, Vocabulary(*[[*"abcde"]] * 2))
    scores = KernelMixture(objects, save(store, extended)).decision_function(
        dequantize(data.vectors)
    )
    np.testing.assert_allclose(scores[:, 2], scores_of(data)[:, 2], atol=1e-3)
    assert scores[later[0], 4] > 0.5 > scores[first, 4].max()


@pytest.mark.usefixtures("only_labelled_rows")
def test_a_few_described_files_join_a_mixture_without_refitting_it(
    archive, sounds, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "MAX_SINGLE_EXPERT", 20)
    monkeypatch.setattr(training, "EXPERT_SIZE", 16)
    monkeypatch.setattr(default, "_MAX_ADDED", 0.05)
    archive.index(sounds.library, descriptions=sounds.sheet)
    before = model_of(archive)
    bells = sorted(path for path in sounds.unheard.iterdir() if "bell" in path.name)
    (tmp_path / "new").mkdir()
    shutil.copy(bells[0], tmp_path / "new" / "carillon.wav")
    assert work_done(archive.index(tmp_path / "new", describe_from="names"))["experts"] == 1

    after = model_of(archive)
    assert set(before.manifest.classifier.parts) < set(after.manifest.classifier.parts)
    assert set(before.shards[0].record.score_cache) < set(after.shards[0].record.score_cache)
    archive.gc(keep=1)
    assert "carillon" in [tag.word for tag in next(archive.tag(bells[0], min_score=0.2)).tags]
    # The other bells' descriptions lack the word, so they are its negatives.
    assert archive.search("carillon", by="sound")[0].path.endswith("carillon.wav")
    assert all("siren" in hit.path for hit in archive.search("siren", by="sound", top=3))

    for number, sound in enumerate(sorted(sounds.unheard.iterdir())[-2:]):
        shutil.copy(sound, tmp_path / "new" / f"gale {number}.wav")
    archive.index(tmp_path / "new")
    assert model_of(archive).classifier.parameters.residual is None
