"""Stored features are carried over, so that no audio is decoded again."""

import re
from dataclasses import replace

import numpy as np

from earmark.pipelines.ingest.reading import subject_of
from earmark_core.store import open_store
from earmark_core.store.objects import load
from earmark_core.store.records import read_each
from earmark_workers.tasks import files
from earmark_workers.tasks.packs import read_pack, read_windows
from migration.inspecting import assert_whole, corrections, descriptions, keys_of, opened
from migration.old_store import CORRECTIONS
from running import manifest, work_done


def test_no_audio_is_opened_even_if_it_is_there(unmigrated, audio_back, opened_files):
    assert opened(unmigrated).search("bell")
    assert opened_files == []


def test_a_model_keeps_its_encoder_until_it_is_indexed_with_its_audio(
    old, unmigrated, opened_files, request
):
    main = opened(unmigrated)
    assert_whole(unmigrated, old)
    assert manifest(main).settings.encoder == "texture"
    assert opened_files == []
    assert next(main.tag(old.away / "unheard" / "rain.wav")).tags[0].word == "rain"

    job = main.index(old.away / "unheard", describe_from="none")
    assert "keeps its older encoder" in " ".join(job.notes)
    assert manifest(main).settings.encoder == "texture"
    assert "siren" in main.search("klaxon", by="sound")[0].path

    request.getfixturevalue("audio_back")
    assert "moved to a new encoder" in " ".join(main.index(old.audio / "library").notes)
    assert manifest(main).settings.encoder == "wideband"
    assert descriptions(main)["siren_1.wav"] == "klaxon"


def test_migrated_features_are_those_that_decoding_gives(migrated, audio_back, same_encoder):
    """If this fails, an encoder has changed, and the old features must not pass for its own."""

    def encoded(address):
        store = open_store(str(address))
        kind = files.encode_files.hints["return"]
        found = dict(read_each(store, store.keys(files.encode_files.folder), kind)).values()
        return store, {o.name: o.value for own in found for o in own if o.value and o.value.run}

    fresh = migrated.with_name("fresh")
    opened(fresh).index(audio_back / "library")
    opened(fresh, "paper").index(audio_back / "slowed", recipe="paper", time_expansion=100)
    newcomer = next(file.track for file in opened(fresh).tracks() if "newcomer" in file.path)
    (store, ours), (fresh_store, theirs) = encoded(migrated), encoded(fresh)
    assert {subject_of(name) for name in theirs.keys() - ours.keys()} == {newcomer}
    assert any(name.endswith("-None") for name in theirs), "a file is in several pieces"
    assert not any(name.endswith(":15.0-20.0") for name in ours), "stretches have no more use"
    for name in theirs.keys() & ours.keys():
        one, other = ours[name], theirs[name]
        assert one.info == replace(other.info, sample_rate=0)  # which format 1 did not keep
        arrays = []
        for own_store, run in ((store, one.run), (fresh_store, other.run)):
            pack = read_pack(own_store, run.pack)
            arrays.append(vars(read_windows(own_store, [run])).copy())
            arrays[-1]["fingerprint"] = (
                pack.fingerprints[pack.first_windows.index(run.start)] / 1000
            )
        for field, array in arrays[0].items():
            np.testing.assert_allclose(array, arrays[1][field], 1e-3, 2e-3, err_msg=field)


def test_gc_clears_the_rest_and_indexing_then_decodes_only_what_is_new(
    old, migrated, audio_back, same_encoder
):
    main, paper = opened(migrated), opened(migrated, "paper")
    for name in ("queued index", "queued tag"):
        main.cancel(old.shown["jobs"][name])
    main.gc(keep=1)
    shared = set(keys_of(old.store)) & set(keys_of(migrated))
    kept_as_is = r"(jobs|plans|failures|results|requests|cancel)/.*|.*/(current/.*|manifest\.json)"
    left = [k for k in shared if (migrated / k).is_file() and not re.fullmatch(kept_as_is, k)]
    made_again = load(paper._backend.store, manifest(paper).classifier.work, list[str])
    made_again += load(main._backend.store, manifest(main).classifier.work, list[str])
    assert set(left) <= set(made_again)
    assert not {"units", "experts", "archives/main/corrections"} & shared

    # Every file is hashed once more, since format 1 kept no time of change.
    jobs = (
        main.index(audio_back / "library", refit=True),
        paper.index(audio_back / "slowed", refit=True),
    )
    assert [work_done(job).get("features") for job in jobs] == [1, None]
    assert (corrections(main), corrections(paper)) == tuple(CORRECTIONS.values())
    assert descriptions(main)["bell_1.wav"] == "carillon"
