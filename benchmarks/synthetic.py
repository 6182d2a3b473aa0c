"""Large archives of short synthesised sounds, described with the BBC catalogue's text."""

import csv
import gzip
import zlib
from multiprocessing import get_context

import numpy as np
import soundfile

from earmark_core.text.tokenizer import Tokenizer
from measuring import data, kept

RATE, DESCRIBED = 16_000, 0.16


def catalogue():
    with gzip.open(data() / "sheets" / "bbc_full.csv.gz", "rt", encoding="utf-8") as file:
        return [row["description"] for row in csv.DictReader(file)]


def sound(text, take):
    """One second, with a voice for each of the first two words, so there is much to learn."""
    chance, time = np.random.default_rng(take), np.arange(RATE, dtype="f") / RATE
    samples = 0.003 * chance.standard_normal(RATE, "f")
    for _, word in Tokenizer().terms(text)[:2]:
        own = np.random.default_rng(zlib.crc32(word.encode())).random(5) + chance.normal(0, 0.01, 5)
        own = own.tolist()  # or the arithmetic would be in float64, and slow
        sway = 1 + 0.2 * own[1] * np.sin(2 * np.pi * 12 * own[2] * time)
        phase = 2 * np.pi * np.cumsum(100 * 30 ** own[0] * sway) / RATE
        beats = np.exp(-8 * own[3] * ((time * (1 + 12 * own[4]) + chance.random()) % 1))
        samples += 0.2 * beats * np.sin(phase + own[2] * np.sin(2 * phase))
    return samples


def write_sound(path, text, take):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound(text, take), RATE)


def write_archive(folder, count, *, first=0, described=DESCRIBED):
    """Tracks first:count. Returns the sheet, which describes that share of them."""
    texts = catalogue()
    texts = [texts[n] for n in np.random.default_rng(0).permutation(len(texts))]
    taught = round(count * described)
    jobs = [
        (folder / f"{n // 1000:03}" / f"{n:06}.wav", texts[n % taught], n) for n in range(count)
    ]
    with get_context("spawn").Pool() as pool:
        pool.starmap(write_sound, jobs[first:], chunksize=200)
    with (sheet := folder / "sheet.csv").open("w", newline="", encoding="utf-8") as file:
        rows = ((path.relative_to(folder), text) for path, text, _ in jobs[:taught])
        csv.writer(file).writerows([("path", "description"), *rows])
    return sheet


def archive_of(count):
    return kept(f"synthetic-{count}", lambda folder: write_archive(folder, count))
