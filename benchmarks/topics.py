"""Gaussian-LDA beside the baselines of Hu et al., on esc10, each track as the query.

Run: python benchmarks/topics.py [PLOT.svg]
"""

import sys
import time
import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA, LatentDirichletAllocation, TruncatedSVD
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from collection import Collection, by_example
from earmark.pipelines.space import TOPIC_STEPS
from earmark_core.arrays import edges_of
from earmark_core.encoders.extraction import FeatureConfig, extract
from earmark_core.store.sources import SourceFile
from earmark_core.topics.gaussian_lda import hellinger_vectors, initialize_topics
from earmark_core.topics.model import ENCODER_NAME, N_DIMS, sample_frames

SIZES, CODEWORDS, N_COMPONENTS, DRAWS = (8, 16, 32, 64, 128), 256, 4, 200


def clips_of(sounds):
    """The MFCC frames that `index` gives its topics."""
    clips = []
    for path in sounds.paths:
        with open(path, "rb") as file:
            windows = extract(file, FeatureConfig(ENCODER_NAME), SourceFile("")).windows
        clips.append(np.vstack(sample_frames(windows)))
    components = PCA(N_DIMS, whiten=True).fit(np.vstack(clips))
    return [components.transform(clip).astype("f") for clip in clips]


def gaussian_lda(clips, size):
    frames, edges = np.vstack(clips), edges_of([len(clip) for clip in clips])
    topics, gamma = initialize_topics(frames, size), None
    for _ in range(TOPIC_STEPS):
        gamma, statistics = topics.expect(frames, edges, gamma)
        topics = topics.maximise(statistics)
    return hellinger_vectors(topics.infer(frames, edges))


def histograms(clips, size):
    codes = KMeans(size, n_init=1, max_iter=TOPIC_STEPS, random_state=0).fit(np.vstack(clips))
    own = np.split(codes.labels_, edges_of([len(clip) for clip in clips])[1:-1])
    return np.array([np.bincount(labels, minlength=size) for labels in own])


def vq_lda(clips, size):
    model = LatentDirichletAllocation(size, max_iter=TOPIC_STEPS, random_state=0)
    return np.sqrt(model.fit_transform(histograms(clips, CODEWORDS)))


def vq(clips, size):
    return normalize(np.sqrt(histograms(clips, size)))


def lsi(clips, size):
    return normalize(TruncatedSVD(size, random_state=0).fit_transform(vq(clips, CODEWORDS)))


def mixture_baselines(clips):
    mixtures = [
        GaussianMixture(
            min(N_COMPONENTS, len(c)), covariance_type="diag", reg_covar=0.05, random_state=0
        ).fit(c)
        for c in (np.vstack([c, c]) if len(c) < 2 else c for c in clips)
    ]
    draws = np.vstack([mixture.sample(DRAWS)[0] for mixture in mixtures])
    fits = np.array([m.score_samples(draws).reshape(-1, DRAWS).mean(axis=1) for m in mixtures])
    divergence = fits.diagonal() - fits
    yield "GMM, Monte-Carlo KL", -(divergence + divergence.T)

    means, variances = (
        np.vstack([getattr(m, n) for m in mixtures]) for n in ("means_", "covariances_")
    )
    weights = np.zeros((len(mixtures), len(means)))
    owners = np.repeat(np.arange(len(mixtures)), [m.n_components for m in mixtures])
    weights[owners, np.arange(len(means))] = np.concatenate([m.weights_ for m in mixtures])
    overlaps = [
        np.exp(-((mean - means) ** 2 / (v + variances) + np.log(v + variances)).sum(axis=1) / 2)
        for mean, v in zip(means, variances, strict=True)
    ]
    products = weights @ overlaps @ weights.T
    yield "GMM, Euclidean", 2 * products - products.diagonal() - products.diagonal()[:, None]


def main():
    sounds, curves = Collection("esc10"), {}
    methods = {"Gaussian-LDA": gaussian_lda, "VQ with LDA": vq_lda, "VQ histogram": vq, "LSI": lsi}
    clips, seconds = clips_of(sounds), {}
    gaussian_lda(clips[:20], 2)  # to load its kernels
    for name, scores in mixture_baselines(clips):
        curves[name] = [by_example(scores, sounds.descriptions)] * len(SIZES)
    for name, method in methods.items():
        for size in SIZES:
            began = time.perf_counter()
            vectors = method(clips, size)
            seconds.setdefault(name, []).append(time.perf_counter() - began)
            curves.setdefault(name, []).append(by_example(vectors @ vectors.T, sounds.descriptions))
    ratios = np.divide(seconds["VQ with LDA"], seconds["Gaussian-LDA"]).round(1)
    print(f"Gaussian-LDA is {ratios} times as fast as VQ with LDA, for {SIZES}")
    for name, curve in curves.items():
        print(f"| {name} |", *(f"{mean_ap:.2f} / {at_ten:.2f} |" for mean_ap, at_ten in curve))
    for path in [argument for argument in sys.argv[1:] if argument.endswith((".svg", ".png"))]:
        plot(curves, path)


def plot(curves, path):
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
    for column, measure in enumerate(("Mean average precision", "Precision at 10")):
        for name, curve in curves.items():
            style = "--" if "GMM" in name else "o-"
            axes[column].plot(range(len(SIZES)), np.array(curve)[:, column], style, label=name)
        axes[column].set(title=measure, xticks=range(len(SIZES)), xticklabels=SIZES)
    figure.supxlabel("topics, codewords or dimensions")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
