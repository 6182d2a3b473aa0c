"""A task or an encoder whose output changes must change its version, or stale results are reused.

Small pipelines run every task. What each one stored is reduced to a few numbers for each field,
and compared with golden.json. To record that file: python tests/test_golden.py
"""

import io
import json
import pkgutil
import re
import sqlite3
import sys
import zlib
from collections import defaultdict
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
import soundfile
from threadpoolctl import threadpool_limits

from earmark import Archive
from earmark.jobs.backend import Backend
from earmark.pipelines.training_sets import TrainingSets
from earmark_core import encoders
from earmark_core.classifier import training
from earmark_core.store import open_store
from earmark_workers.local.pool import ThreadPool
from earmark_workers.tasks.base import DEFINITIONS
from running import labelled_only

GOLDEN = Path(__file__).with_name("golden.json")
# Relative, and several times what CPUs and BLAS kernels differ by. Tasks round vectors to int8.
TASK_TOLERANCE, ENCODER_TOLERANCE = 1e-2, 1e-4
K_MEANS_TOLERANCE = 0.3  # Rounding can change its first centres.
LEAST_PROBABILITY = 5e-3  # A sum of smaller ones has few sure digits.
RATE = 16_000
WORDS = ("hum", "buzz", "whine", "rattle", "hiss", "beep")
ADJECTIVES = ("loud", "distant", "ringing", "soft", "harsh")
# These fields say where and when the pipelines ran.
IGNORED = {"name", "path", "source", "stamp", "touched", "file_ids", "size"}
ADVICE = """Raise the version of the task or encoder whose code changed. Tasks that only consume its
output keep theirs. Then record: python tests/test_golden.py
If only a task's arguments changed, in a pipeline or in this test, delete its entry from
tests/golden.json instead, and record."""


def signal(kind, take, n_samples):
    """A gated sawtooth in noise. It is made of integers, so its bytes are the same everywhere."""
    random, time = np.random.RandomState([kind, take]), np.arange(n_samples)
    step, period = (300 << kind) + random.randint(300), 900 * (kind + 1) + random.randint(900)
    tone = (time * step % 65536 - 32768) // 4 * (period - time % period) // period
    noise = random.randint(-200, 200, n_samples) * random.randint(1, 8)
    return (tone + noise).astype(np.int16)


def write_library(folder, n_takes, n_samples):
    """Returns its sheet. It also has undescribed takes, long files, a silent and a bad one."""
    folder.mkdir()
    rows, random = ["path,description,site"], np.random.RandomState(0)
    for kind, word in enumerate(WORDS):
        for take in range(n_takes):
            soundfile.write(folder / f"{word}{take}.wav", signal(kind, take, n_samples), RATE)
            # Regular descriptions would tie between clusters, and rounding would then decide.
            adjectives = " ".join(random.choice(ADJECTIVES, random.randint(1, 5)))
            rows += [f"{word}{take}.wav,A {adjectives} {word},Oban"] if take else []
    soundfile.write(folder / "long.wav", signal(0, n_takes, 12 * RATE), RATE)
    soundfile.write(folder / "told.wav", signal(0, n_takes + 1, 20 * RATE), RATE)
    soundfile.write(folder / "silent.wav", np.zeros(RATE), RATE)
    (folder / "empty.wav").touch()
    (folder / "sheet.csv").write_text("\n".join(rows) + "\ntold.wav,hum,Oban")
    return folder / "sheet.csv"


def run_pipelines(folder):
    def archive(name):
        opened = Archive(folder / "store", name)
        opened._backend = Backend(opened._backend.store)  # whatever broker the environment names
        opened._backend._open_runner = lambda: ThreadPool(opened._backend.store)
        return opened

    # With fewer windows than the projection has components, rounding would choose the rest.
    many, few = folder / "many", folder / "few"
    many_sheet, few_sheet = write_library(many, 32, RATE // 2), write_library(few, 8, 2 * RATE)
    default, paper = archive("default"), archive("paper")
    with pytest.MonkeyPatch.context() as patch:
        default.evaluate(many, descriptions=many_sheet)
        default.evaluate(sorted(many.glob("*[1-9].wav")), descriptions=many_sheet)  # over noise
        # Several experts. Among the invented rows, rounding would decide their clusters.
        patch.setattr(training, "MAX_SINGLE_EXPERT", 160)
        patch.setattr(training, "EXPERT_SIZE", 128)
        patch.setattr(TrainingSets, "whole", labelled_only)
        default.index(many, descriptions=many_sheet)
        soundfile.write(folder / "drone.wav", signal(0, 99, RATE // 2), RATE)
        default.index(folder / "drone.wav")
        default._backend.uploads = True
        list(default.tag(few, segments=True))
        paper.index(few, descriptions=few_sheet, recipe="paper")
    return open_store(default.store)


def read(store, key):
    """Whatever is stored under a key, as dictionaries, lists, arrays and scalars."""
    data = store.read(key)
    if key.startswith("uploads/"):
        return zlib.crc32(data).to_bytes(4).hex()
    if data.startswith(b"\x93NUMPY"):
        return np.load(io.BytesIO(data))
    if data.startswith(b"PK"):
        arrays = dict(np.load(io.BytesIO(data)))
        return {"json": json.loads(arrays.pop("json").tobytes())} | arrays
    if data.startswith(b"SQLite"):
        with closing(sqlite3.connect(store.local(key))) as database:
            query = database.execute
            query("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, text, instance)")
            tables = {t: repr(list(query(f"SELECT * FROM {t}"))) for t in ("terms", "spellings")}
            return tables | {"rows": [json.loads(e) for (e,) in query("SELECT entry FROM entries")]}
    return json.loads(data)


def leaves(value, field=""):
    """Each array and string with the name of its field."""
    if isinstance(value, dict):
        for name in value.keys() - IGNORED:
            yield from leaves(value[name], f"{field}.{name}".lstrip("."))
    elif isinstance(value, list) and not all(isinstance(item, int | float) for item in value):
        for item in value:
            yield from leaves(item, field)
    elif value is not None:
        yield field, value if isinstance(value, str) else np.asarray(value, np.float64)


def measures(array):
    """Its size and three norms, none of which depends on the signs or the basis of its columns."""
    rows = np.atleast_1d(array).reshape(len(np.atleast_1d(array)), -1) if array.size else np.eye(0)
    energies = (rows**2).sum(axis=1)
    ordered = energies @ np.linspace(0, 1, len(rows))
    return np.array([array.size, energies.sum(), ordered, np.linalg.norm(rows.T @ rows)])


def signature(store, results):
    """By field: the sum of its arrays' measures or its strings' checksums. Keys are followed."""
    numbers, texts, followed = defaultdict(float), defaultdict(int), set()
    found = list(leaves(results))
    for field, value in found:
        if isinstance(value, np.ndarray):
            numbers[field] += measures(value)
        elif not re.fullmatch(r"[\w/-]+/[0-9a-f]{32}", value):
            texts[f"{field} (text)"] += zlib.crc32(value.encode())
        elif value not in followed:
            followed.add(value)
            found += leaves(read(store, value), field)
    rounded = {field: [float(f"{x:.6g}") for x in sums] for field, sums in numbers.items()}
    return dict(sorted((rounded | texts).items()))


def encoder_signatures():
    """On windows of many lengths, each steady and fading by 100 dB."""
    for module in pkgutil.iter_modules(encoders.__path__, f"{encoders.__name__}."):
        if encoder := getattr(import_module(module.name), "ENCODER", None):
            full = round(encoder.window_seconds * encoder.sample_rate)
            lengths = (full, full, full * 3 // 2, full // 2, full // 10, full // 50)
            windows = [signal(kind, 0, n) / np.float32(32768) for kind, n in enumerate(lengths)]
            windows += [own * np.geomspace(1, 1e-5, len(own), dtype=np.float32) for own in windows]
            features, frames = encoder.encode_with_frames(windows)
            columns = np.split(features, np.cumsum([*encoder.feature_groups.values()])[:-1], axis=1)
            groups = {
                name: own.T for name, own in zip(encoder.feature_groups, columns, strict=True)
            }
            name = f"{module.name.rpartition('.')[2]}-{encoder.id}"
            yield name, signature(None, {"features": groups, "frames": frames})


def current_signatures():
    with TemporaryDirectory() as folder, threadpool_limits(1):
        store = run_pipelines(Path(folder))
        tasks = {name: signature(store, store.keys(d.folder)) for name, d in DEFINITIONS.items()}
        return dict(sorted(tasks.items())) | dict(encoder_signatures())


def changes(golden, current):
    """A line for each field that differs, in the entries that both have."""

    def agree(name, field):
        old, new = golden[name].get(field), current[name].get(field)
        if isinstance(old, list) and isinstance(new, list):
            if name not in DEFINITIONS:
                return np.allclose(old, new, rtol=ENCODER_TOLERANCE, atol=1e-9)
            tolerance = K_MEANS_TOLERANCE if field.startswith("cluster") else TASK_TOLERANCE
            return np.allclose(old, new, rtol=tolerance, atol=LEAST_PROBABILITY)
        return old == new

    return [
        f"{name} {field}: {golden[name].get(field)} -> {current[name].get(field)}"
        for name in sorted(golden.keys() & current.keys())
        for field in sorted(golden[name].keys() | current[name].keys())
        if not agree(name, field)
    ]


def updated(golden, current):
    """Entries that still agree are kept as they are, so that a diff shows only what changed."""
    if (changed := changes(golden, current)) and not has_new_version(golden, current):
        sys.exit("\n".join(["Nothing was recorded, since no version changed.", *changed, ADVICE]))
    kept = {n: golden[n] for n in golden if n in current and not changes({n: golden[n]}, current)}
    return current | kept


def has_new_version(golden, current):
    """Of a task or an encoder. A new encoder counts too, since a recipe may have moved to it."""
    tasks = {name.rpartition("-")[0] for name in golden}
    new = current.keys() - golden.keys()
    return any(name.rpartition("-")[0] in tasks or name not in DEFINITIONS for name in new)


def write_golden(entries):
    text = json.dumps(entries, indent=2)
    GOLDEN.write_text(re.sub(r"\[[^]]*]", lambda one: json.dumps(json.loads(one[0])), text) + "\n")


@pytest.fixture(scope="module")
def current():
    return current_signatures()


def test_every_task_is_run(current):
    idle = [name for name in DEFINITIONS if not current[name]]
    assert not idle, "Make `run_pipelines` run these tasks."


def test_every_version_is_recorded(current):
    assert json.loads(GOLDEN.read_text()).keys() == current.keys(), (
        "Run: python tests/test_golden.py"
    )


def test_no_output_changes_without_its_version(current):
    changed = changes(json.loads(GOLDEN.read_text()), current)
    assert not changed, "\n".join(["These outputs have changed.", *changed, ADVICE])


def test_a_change_is_recorded_only_with_a_new_version():
    golden = {"fit-1": {"x": [1.0]}, "score-1": {"x": [2.0]}}
    with pytest.raises(SystemExit, match="score-1 x"):
        updated(golden, golden | {"score-1": {"x": [2.1]}, min(DEFINITIONS): {}})
    raised = {"fit-2": {"x": [1.1]}, "score-1": {"x": [2.1]}}
    assert updated(golden, raised) == raised


if __name__ == "__main__":
    write_golden(updated(json.loads(GOLDEN.read_text()), current_signatures()))
