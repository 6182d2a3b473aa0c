"""The peer for `earmark index`: the paper recipe, written plainly with librosa and scikit-learn.

It uses all cores, scores in batches, and fits each distinct cluster once. It does not hash files,
keep finished work or build a catalogue.

Run: python benchmarks/plain_recipe.py FOLDER SHEET OUTPUT.npz
"""

import csv
import re
import sys
from collections import Counter
from pathlib import Path

import librosa
import numpy as np
from joblib import Parallel, delayed
from scipy.cluster.hierarchy import linkage
from scipy.signal import lfilter
from scipy.spatial.distance import squareform
from scipy.special import log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.mixture import GaussianMixture

STOP_LIST = Path(__file__).parent.parent / "shared/earmark_core/text/smart_stoplist.txt"
BATCH = 8192  # frames: about the size at which scikit-learn scores fastest


def features(path):
    samples, _ = librosa.load(path, sr=16000)
    power = librosa.feature.melspectrogram(
        y=samples, sr=16000, n_fft=400, hop_length=160, n_mels=40
    )
    cepstra = librosa.feature.mfcc(S=librosa.power_to_db(power, top_db=50), n_mfcc=13).T
    rasta = lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.98], cepstra - cepstra[0], axis=0)
    padded = np.pad(rasta.astype(np.float32), ((3, 3), (0, 0)), mode="edge")
    return np.hstack([padded[n : n + len(rasta)] for n in range(7)])


def sample(frames):
    return frames[np.linspace(0, len(frames) - 1, min(len(frames), 5000)).astype(int)]


def fit(frames):
    parts = max(1, min(10, len(frames) // 8))
    return GaussianMixture(parts, covariance_type="diag", reg_covar=0.01, random_state=0).fit(
        frames
    )


def score(model, frames, edges):
    each = [model.score_samples(frames[n : n + BATCH]) for n in range(0, len(frames), BATCH)]
    return np.add.reduceat(np.concatenate(each), edges[:-1]) / np.diff(edges)


def text_labels(counts, size):
    seeds = np.random.default_rng(0).choice(counts.shape[0], size, replace=False)
    uses, priors, labels = counts[seeds].toarray(), np.ones(size), None
    for _ in range(30):
        models = uses / uses.sum(axis=1, keepdims=True) + 1 / counts.shape[1]
        shares = softmax(counts @ np.log(models).T + np.log(priors), axis=1)
        if np.array_equal(labels, labels := shares.argmax(axis=1)):
            break
        uses, priors = shares.T @ counts, shares.sum(axis=0)
    return labels


def main(folder, sheet, output):
    from nltk.stem.porter import PorterStemmer  # here, so that workers need not import it

    with open(sheet, encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    stop, stem = set(STOP_LIST.read_text().splitlines()), PorterStemmer().stem
    counts = CountVectorizer(
        analyzer=lambda text: [stem(w) for w in re.findall("[a-z]+", text.lower()) if w not in stop]
    ).fit_transform(row["description"] for row in rows)
    taught = np.flatnonzero(counts.sum(axis=1))
    counts = counts[taught]

    parallel = Parallel(n_jobs=-1)
    stacked = parallel(delayed(features)(Path(folder, row["path"])) for row in rows)
    samples = [sample(stacked[n]) for n in taught]
    classes = np.repeat(text_labels(counts, 11), [len(s) for s in samples])
    discriminant = LinearDiscriminantAnalysis(solver="eigen").fit(np.vstack(samples), classes)
    spread = discriminant.transform(np.vstack(samples)).std(axis=0)
    tracks = [(discriminant.transform(x) / spread).astype(np.float32) for x in stacked]
    samples = [sample(tracks[n]) for n in taught]

    def score_all(models, runs):
        frames, edges = np.vstack(runs), np.cumsum([0, *map(len, runs)])
        return np.array(parallel(delayed(score)(model, frames, edges) for model in models))

    models = {(n,): m for n, m in enumerate(parallel(delayed(fit)(x) for x in samples))}
    pairs = score_all(models.values(), samples)
    distances = squareform(-(pairs + pairs.T) / 2, checks=False)
    acoustic, textual = list(models), list(models)
    for left, right in linkage(distances - distances.min(), "complete")[:, :2].astype(int):
        acoustic.append(tuple(sorted(acoustic[left] + acoustic[right])))
    for size in (32, 64, 128, 256):
        labels = text_labels(counts, size)
        textual += [tuple(np.flatnonzero(labels == label).tolist()) for label in set(labels)]
    new = list(set(acoustic + textual) - set(models))
    fits = parallel(delayed(fit)(sample(np.vstack([samples[n] for n in c]))) for c in new)
    models |= zip(new, fits, strict=True)

    found = Counter(textual)
    priors = np.log([len(cluster) * times for cluster, times in found.items()])
    places = log_softmax(
        5 * score_all([models[c] for c in found], tracks) + priors[:, None], axis=0
    )
    np.savez(
        output,
        places=places,
        words=np.vstack([counts[list(cluster)].sum(axis=0) for cluster in models]),
        **{
            name: np.concatenate([getattr(model, name) for model in models.values()])
            for name in ("weights_", "means_", "covariances_")
        },
    )
    print(f"{len(acoustic)} acoustic and {len(found)} text clusters")


if __name__ == "__main__":
    main(*sys.argv[1:])
