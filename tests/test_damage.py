"""Every kind of file in a real store is damaged in turn, in a folder and in MinIO."""

import re
import shutil

import pytest

from earmark import DamageError
from earmark.api.service import Service
from earmark_core.store import open_store
from earmark_workers.local.pool import ThreadPool
from running import earmark, model_of

FOLDERS = [
    "archives",
    "objects",
    "packs",
    "tasks",
    "inputs",
    "uploads",
    "jobs",
    "plans",
    "failures",
    "results",
]
HARMS = {
    "emptied": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "deleted": lambda data: None,
}
SHARD_FILES = [
    "catalogue",
    "layout",
    "spans",
    "vectors",
    "clusters",
    "fingerprints",
    "outlines",
    "contents",
]
QUICK = ["vectors", "catalogue", "manifest", "label", "packs", "tasks", "jobs", "results"]
OTHERS = [
    *SHARD_FILES,
    "cache",
    "classifier",
    "projection",
    "last-seen",
    "format",
    "inputs",
    "plans",
]
CASES = [
    pytest.param(
        kind, harm, marks=() if kind in QUICK and n == QUICK.index(kind) % 3 else pytest.mark.slow
    )
    for kind in dict.fromkeys(QUICK + OTHERS)
    for n, harm in enumerate(HARMS)
    if harm != "deleted" or kind not in ("tasks", "inputs", "jobs", "plans")  # Nothing needs those.
]


def in_threads(address):
    archive = Service(address)
    archive._backend._open_runner = lambda: ThreadPool(archive._backend.store)
    return archive


def fill(archive, folder):
    """Two versions, a correction, and a tagging job."""
    archive.index(folder, descriptions=folder / "sheet.csv")
    archive.describe(folder / "a.wav", "tenor bell")
    archive.index(folder)
    job = archive.submit_tagging(folder)
    archive.cancel(job.id)
    return archive.retry(job.id).id


@pytest.fixture(scope="module")
def original(sounds, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    for name, take in zip("abcd", ("bell_01", "bell_02", "siren_01", "siren_02"), strict=True):
        shutil.copy(sounds.library / "described" / f"{take}.wav", folder / f"{name}.wav")
    (folder / "sheet.csv").write_text("path,description\na.wav,bell\nb.wav,bell\nc.wav,siren\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("EARMARK_BROKER", raising=False)
        archive = in_threads(tmp_path_factory.mktemp("store"))
    return archive, folder, fill(archive, folder)


@pytest.fixture
def copy(original, tmp_path, monkeypatch):
    monkeypatch.delenv("EARMARK_BROKER", raising=False)
    return in_threads(shutil.copytree(original[0].store, tmp_path / "store"))


def key_of(kind, archive, job):
    store, manifest = open_store(archive.store), model_of(archive).manifest
    if kind in SHARD_FILES:
        return getattr(manifest.shards[0].files, kind).key
    named = {
        "cache": manifest.shards[0].score_cache[0].key,
        "classifier": manifest.classifier.parameters.key,
        "projection": manifest.space.projection.key,
        "manifest": f"archives/main/models/{manifest.version}/manifest.json",
        "label": store.keys("archives/main/labels")[0],
        "last-seen": "archives/main/last-seen",
        "format": "format",
        "tasks": store.keys("tasks/encode_files-1")[0],
        "jobs": store.keys("jobs")[0],
    }
    return named.get(kind) or min(store.sizes(f"results/{job}" if kind == "results" else kind))


def harm(archive, key, how):
    store = open_store(archive.store)
    data = HARMS[how](store.read(key))
    store.delete([key]) if data is None else store.write(key, data)


def questions(folder):
    return [
        lambda archive: [(hit.path, round(hit.score, 3)) for hit in archive.search("bell")],
        lambda archive: [hit.path for hit in archive.similar(folder / "c.wav")],
        lambda archive: [line.tags[0].word for line in archive.tag(folder / "d.wav")],
        lambda archive: [(track.path, track.description) for track in archive.tracks()],
        lambda archive: (archive.duplicates(), len(archive.clusters()), archive.labels()),
    ]


def check_and_repair(archive, original, kind, how):
    whole, folder, job = original
    harm(archive, key := key_of(kind, archive, job), how)
    for ask in questions(folder):
        try:
            assert ask(in_threads(archive.store)) == ask(whole)
        except DamageError as error:
            assert key in str(error)
    archive.jobs(), archive.models(), archive.gc(dry_run=True)
    assert (key, False) in [(problem.key, problem.repaired) for problem in archive.check()]

    repaired = archive.check(repair=True)
    assert key in [problem.key for problem in repaired]
    assert all(problem.repaired for problem in repaired)
    assert archive.check() == []
    for ask in questions(folder):
        assert ask(in_threads(archive.store)) == ask(whole)
    if kind == "results":
        archive.retry(job)
    assert list(archive.results(job)) == list(whole.results(job))


@pytest.mark.parametrize(("kind", "how"), CASES)
def test_damage_is_named_and_repaired(original, copy, kind, how):
    check_and_repair(copy, original, kind, how)


@pytest.mark.parametrize("kind", ["catalogue", "packs", "tasks", "projection"])
def test_an_index_job_mends_what_it_meets(original, copy, kind):
    _, folder, job = original
    copy.label(folder / "d.wav", "siren")
    harm(copy, key_of(kind, copy, job), "zeroed")
    copy.index(folder)
    assert copy.search("tenor")[0].path == str(folder / "a.wav")
    assert next(copy.tag(folder / "d.wav")).tags[0].word == "siren"


def test_a_lost_manifest_blocks_neither_gc_nor_a_roll_back(original, copy):
    key = key_of("manifest", copy, "")
    for own in (key, f"{key}.spare"):
        harm(copy, own, "cut")
    ran = earmark("search", "bell", "--store", copy.store)
    assert (ran.status, key in ran.err) == (1, True)
    assert key in copy.gc(keep=1).notes[0]
    copy.roll_back()
    assert copy.search("tenor")[0].path == str(original[1] / "a.wav")
    assert all(problem.repaired for problem in copy.check(repair=True))
    assert copy.check() == []


def test_words_whose_copies_are_both_damaged_are_set_aside_and_kept(copy):
    store, key = open_store(copy.store), key_of("label", copy, "")
    data = store.read(key)[:-9]
    for own in (key, f"{key}.spare"):
        store.write(own, data)
    ran = earmark("search", "bell", "--store", copy.store)
    assert (ran.status, key in ran.err) == (0, True)
    assert earmark("check", "--store", copy.store).status == 1
    ran = earmark("check", "--repair", "--store", copy.store)
    assert (ran.status, "Repaired" in ran.out) == (0, True)
    copy.gc(job_days=0)
    assert [store.read(own) for own in store.sizes("damaged")] == [data, data]


def test_stray_files_and_marks_harm_nothing(original, copy):
    store = open_store(copy.store)
    folders = "archives/main/current", "archives/main/labels", "pending"
    strays = [f"{folder}/desktop.ini" for folder in folders] + ["pending/20240501-040000-000abcdef"]
    for key in [*strays, *(f"{folder}/desktop.ini" for folder in FOLDERS), "collecting"]:
        store.write(key, b"[.ShellClassInfo]")
    copy.index(original[1]), copy.jobs(), copy.gc(), copy.roll_back()
    assert copy.search("tenor")
    assert sorted(problem.key for problem in copy.check(repair=True)) == sorted(strays)
    assert copy.check() == []


def test_features_that_cannot_be_made_again_are_not_called_repaired(archive, few):
    archive.index(few, descriptions=few / "sheet.csv")
    harm(archive, min(open_store(archive.store).sizes("packs")), "cut")
    few.rename(few.with_name("away"))
    [problem] = archive.check(repair=True)
    assert not problem.repaired
    assert re.search("cannot be read.*drive", problem.problem)
    assert len(archive.search("bell", by="words")) == 2


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        pytest.param(kind, "zeroed", marks=() if kind == "catalogue" else pytest.mark.slow)
        for kind in dict.fromkeys(QUICK + OTHERS)
        if kind != "format"
    ],
)
def test_the_same_in_minio(services, original, monkeypatch, kind, how):
    monkeypatch.delenv("EARMARK_BROKER")
    source, bucket = open_store(original[0].store), open_store(f"s3://earmark/{kind}")
    for key in ["format", "format.spare", *(key for own in FOLDERS for key in source.sizes(own))]:
        bucket.write(key, source.read(key))
    check_and_repair(in_threads(bucket.address), original, kind, how)


def test_a_damaged_copy_on_this_machine_is_fetched_again(cluster, few, monkeypatch):
    monkeypatch.delenv("EARMARK_BROKER")
    (archive := in_threads(None)).index(few, descriptions=few / "sheet.csv")
    expected = archive.search("bell")
    for path in (copies := list((cluster.store.scratch / "objects").iterdir())):
        path.write_bytes(bytes(path.stat().st_size))
    assert len(archive.check()) == len(copies) > 0
    assert in_threads(None).search("bell") == expected
    archive.check(repair=True)
    assert archive.check() == []


def test_a_removed_files_audio_leaves_the_store_and_a_damaged_upload_is_sent_again(cluster, few):
    (archive := Service()).index(few, descriptions=few / "sheet.csv")
    archive.remove(few / "b.wav")
    archive.gc()
    [bundle] = cluster.store.sizes("uploads")
    held = [
        name for name in "abcd" if (few / f"{name}.wav").read_bytes() in cluster.store.read(bundle)
    ]
    assert (held, archive.check()) == (["a", "c", "d"], [])

    (archive := Service()).roll_back()
    [removed] = (track for track in archive.tracks() if track.path.endswith("b.wav"))
    with pytest.raises(OSError, match="copy is gone"):
        archive.playable(removed.track).open().__enter__()
    assert [(problem.key, problem.repaired) for problem in archive.check(repair=True)] == [
        (bundle, True)
    ]
    with archive.playable(removed.track).open() as file:
        assert file.read() == (few / "b.wav").read_bytes()
