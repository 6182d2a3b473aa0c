"""`earmark similar` and `earmark duplicates`, on esc10 and berklee.

Run: python benchmarks/similar.py [--inner]
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

import yamnet
from collection import Collection, by_example
from earmark import Archive
from encoding import encode

COPIES = 100
WAYS = [  # codec, ending, rate, gain
    ("libmp3lame", "mp3", 44100, 1),
    ("aac", "m4a", 48000, 0.5),
    ("libopus", "opus", 48000, 1),
    ("pcm_s16le", "wav", 8000, 1),
    ("flac", "flac", 22050, 0.1),
    ("aac", "aac", 32000, 1),
]


def similarities(archive, paths, **settings):
    place, found = {path: n for n, path in enumerate(paths)}, np.zeros((len(paths), len(paths)))
    for row, path in zip(found, paths, strict=True):
        for hit in archive.similar(path, **{"top": 9999} | settings):
            if hit.path in place:
                row[place[hit.path]] = hit.score
    return found


def main(scratch):
    sounds, archive = Collection("esc10"), Archive(scratch, "esc10")
    archive.index(sounds.paths, describe_from="none")
    for method in ("default", "topics"):
        found = by_example(similarities(archive, sounds.paths, method=method), sounds.descriptions)
        print("esc10, no descriptions, {}: mAP {:.3f}, P@10 {:.3f}".format(method, *found))

    held = sounds.folds == sounds.folds.max()
    taught, paths = sounds.teach(Archive(scratch, "taught"), ~held), np.array(sounds.paths)[held]
    taught.index(paths.tolist(), describe_from="none")
    found = by_example(similarities(taught, paths.tolist()), sounds.descriptions[held])
    print(f"esc10, the last fold, with the others described: mAP {found[0]:.3f}")

    origin = {}
    for k, n in enumerate(np.random.default_rng(0).choice(len(sounds.paths), COPIES, False)):
        codec, ending, rate, gain = WAYS[k % len(WAYS)]
        samples, own = soundfile.read(sounds.paths[n], always_2d=True)
        origin[path := f"{scratch}/copy-{k}.{ending}"] = sounds.paths[n]
        encode(path, samples.mean(axis=1) * gain, own, codec, to_rate=rate)
    archive.index(list(origin), describe_from="none")
    groups = [group.paths for group in archive.duplicates()]
    found = sum(origin.get(path) in group for group in groups for path in group)
    mixed = [group for group in groups if len({origin.get(path, path) for path in group}) > 1]
    print(f"Copies found: {found} of {COPIES}. Groups that mix recordings: {mixed}")

    sounds, archive = Collection("berklee"), Archive(scratch, "berklee")
    archive.index(sounds.paths, describe_from="none")
    names = np.array([row["group"] for row in sounds.rows])
    takes = (names[:, None] == names) & ~np.eye(len(names), dtype=bool)
    vectors = np.array(yamnet.on_all_cores(yamnet.embed, sounds.paths))
    for name, scores in {
        "Earmark": similarities(archive, sounds.paths, top=10),
        "YAMNet": vectors @ vectors.T - 9 * np.eye(len(names)),
    }.items():
        first = np.take_along_axis(takes, np.argsort(-scores, axis=1)[:, :10], axis=1)
        share = first.any(axis=1)[takes.any(axis=1)].mean()
        print(f"berklee, another take in the top 10, {name}: {share:.1%}")
    uploaded = dict(zip(sounds.paths, (row["uploaded_as"] for row in sounds.rows), strict=True))
    print("berklee's duplicates:", [[uploaded[p] for p in g.paths] for g in archive.duplicates()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
