"""Archives whose files, folders and descriptions change."""

import os
import shutil
from pathlib import Path

import pytest
import soundfile

from earmark import Archive, EarmarkError, NotFoundError
from earmark_core.store import sources
from earmark_workers.tasks import files
from running import arrays, earmark, manifest, stored, work_done


@pytest.fixture
def library(archive, sounds, tmp_path):
    """Sixteen sounds in two folders, described by their names, and indexed."""
    for n, path in enumerate(sorted((sounds.library / "undescribed").iterdir())):
        folder = tmp_path / "library" / ("2019" if n < 12 else "2020")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    archive.index(tmp_path / "library")
    return tmp_path / "library"


@pytest.fixture
def opened(monkeypatch):
    """The files that tasks open from here on."""
    paths = []
    monkeypatch.setattr(
        files, "open_source", lambda f, s: paths.append(f.path) or sources.open_source(f, s)
    )
    return paths


def said(archive):
    return {Path(track.path).name: track.description for track in archive.tracks()}


def test_unchanged_silent_and_failed_files_are_not_opened_again(archive, library, opened):
    (library / "broken.wav").write_text("no sound")
    soundfile.write(library / "hush.wav", [0.0] * 999, 16000)
    for junk in ("._bell.wav", ".DS_Store", "notes.txt", "$RECYCLE.BIN/old.wav"):
        (library / junk).parent.mkdir(exist_ok=True)
        (library / junk).write_text("junk")
    assert archive.index(library).failed_count == 1
    assert {Path(path).name for path in opened} == {"broken.wav", "hush.wav"}
    opened.clear()
    again = archive.index(library)
    assert (opened, again.failed_count, len(archive.models())) == ([], 1, 2)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_editing_a_description_decodes_nothing_and_rewrites_no_shard(
    archive, sounds, tmp_path, recipe, opened
):
    sheet = Path(shutil.copy(sounds.sheet, tmp_path))
    archive.index(sounds.library, descriptions=sheet, recipe=recipe)
    [first], before = manifest(archive).shards, stored(archive)
    opened.clear()
    sheet.write_text(sheet.read_text().replace("Police", "Squad car"))
    done = work_done(archive.index(sounds.library))
    assert not {"projection", "discriminant", "track mixtures", "pairs"} & done.keys()
    old, new = manifest(archive).shards
    assert (old.files, len(old.tombstones), new.n_windows) == (first.files, 2, 2)
    assert all(stored(archive)[path] == before[path] for path in files_of(archive, first))
    assert len(archive.search("squad", by="words")) == 2
    assert "projection" in [s.name for s in archive.index(sounds.library, refit=True).stages]
    assert opened == []


def files_of(archive, shard):
    return [Path(archive.store, ref.key) for ref in vars(shard.files).values()]


def test_the_space_is_learnt_again_once_the_archive_has_doubled(archive, few, sounds):
    archive.index(few, descriptions=few / "sheet.csv")
    assert "projection" in work_done(archive.index(sounds.unheard, describe_from="none"))


def test_embedded_text_teaches_without_a_sheet_and_is_searchable_with_one(archive, few):
    with soundfile.SoundFile(few / "ZOOM0001.wav", "w", 16000, 1) as file:
        file.comment, file.software = "Carillon at noon", "Lavf58"
        file.write(soundfile.read(few / "a.wav")[0])
    archive.index(few)
    assert said(archive)["ZOOM0001.wav"] == "Carillon at noon"
    archive.index(few, descriptions=few / "sheet.csv")
    assert [hit.description for hit in archive.search("carillon", by="words")] == [None]


@pytest.mark.parametrize(("folder", "keep_folder"), [("2019", False), ("2020", True)])
def test_a_sudden_disappearance_removes_nothing_until_confirmed(
    archive, library, folder, keep_folder
):
    count = len(list((library / folder).iterdir()))
    shutil.rmtree(library / folder)
    if keep_folder:  # as a mount point stays
        (library / folder).mkdir()
    assert "--allow-removal" in archive.index(library).notes[0]
    assert len(said(archive)) == 16
    archive.index(library, allow_removal=True)
    assert len(said(archive)) == 16 - count


def test_renaming_a_whole_folder_is_no_disappearance(archive, library):
    (library / "2019").rename(library / "1999")
    assert "features" not in work_done(archive.index(library))
    assert len(list(archive.tracks())) == 16


def test_relocating_reads_nothing_and_removing_forgets(archive, few, tmp_path, opened):
    archive.index(few, descriptions=few / "sheet.csv")
    archive.describe(few / "b.wav", "gong")
    archive.index(few)
    before, moved = (said(archive), arrays(archive)), tmp_path / "mounted again"
    shutil.copytree(few, moved, copy_function=shutil.copy)  # with new times
    shutil.rmtree(few)
    with pytest.raises(EarmarkError, match="Only 0 of the 4"):
        archive.relocate(few, tmp_path)
    opened.clear()
    archive.relocate(few, moved)
    assert work_done(archive.index(moved)) == {}
    assert (opened, (said(archive), arrays(archive))) == ([], before)
    assert archive.search("gong")[0].path == str(moved / "b.wav")

    with pytest.raises(EarmarkError, match="has nothing at"):
        archive.remove(few)
    assert archive.remove(moved).result["tracks"] == 0
    assert (said(archive), archive.duplicates(), len(os.listdir(moved))) == ({}, [], 5)


def test_a_correction_outlives_rescans_edits_and_moves_and_teaches(archive, few):
    archive.index(few, descriptions=few / "sheet.csv")
    assert earmark("describe", few / "c.wav", "air raid", "--store", archive.store).status == 0
    assert said(archive)["c.wav"] == "air raid"
    with (few / "c.wav").open("ab") as file:  # as an editor of metadata does
        file.write(b"JUNK\0\0\0\0")
    archive.index(few)
    (few / "c.wav").rename(few / "e.wav")
    archive.index(few)
    assert Path(archive.search("raid", by="sound")[0].path).name == "e.wav"
    archive.describe(few / "e.wav", "")
    archive.index(few)
    assert said(archive)["e.wav"] is None
    with pytest.raises(NotFoundError):
        archive.describe(few / "c.wav", "gone")


def test_a_dry_run_shows_the_changes_and_makes_none(archive, library, sounds):
    shutil.copy(sounds.unheard / "bell.wav", library)
    (library / "2019" / "bell_01.wav").unlink()
    os.utime(library / "2019" / "bell_02.wav", (1, 1))
    [found] = earmark("index", library, "--dry-run", "--json", "--store", archive.store).lines
    assert [found[kind] for kind in ("new", "changed", "missing", "unchanged")] == [1, 1, 1, 14]
    assert 4 < found["audio_seconds"] < 10
    assert found["estimated_bytes"] > 0
    assert len(archive.jobs()) == 1


def test_an_unreadable_folder_is_reported_and_keeps_its_tracks(archive, library, monkeypatch):
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith("2020"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)  # Permissions would not stop root.
    job = archive.index(library)
    assert ([Path(f.path).name for f in job.failed], job.result["tracks"]) == (["2020"], 16)


def test_a_rescan_keeps_the_sheet_of_a_job_that_is_still_queued(archive, few):
    archive.index(few, descriptions=few / "sheet.csv", detach=True)
    archive.index(few)
    assert said(archive)["a.wav"] == "bell"


def test_names_teach_alike_whether_sources_come_together_or_apart(archive, sounds):
    for kind in ("bell", "siren"):
        archive.index(sorted((sounds.library / "undescribed").glob(f"{kind}*")))
    assert set(said(archive).values()) == {"bell", "siren"}


def test_a_part_of_a_source_keeps_its_settings_and_a_retry_undoes_nothing(archive, few, sounds):
    (few / "bad.wav").touch()
    first = archive.index(few, descriptions=few / "sheet.csv")
    (few / "new").mkdir()
    shutil.copy(sounds.unheard / "rain.wav", few / "new" / "rough edit")  # known by its content
    archive.index(few / "new")
    archive.remove(few / "b.wav")
    assert archive.retry(first.id).failed_count == 1
    assert said(archive) == {
        "a.wav": "bell",
        "bad.wav": None,
        "c.wav": "siren",
        "d.wav": "siren",
        "rough edit": None,
    }


def test_a_drive_that_is_away_loses_nothing_behind_a_link_or_to_new_settings(archive, few, library):
    (library / "usb").symlink_to(few)
    archive.index(library)
    few.rename(few.with_name("away"))
    assert archive.index(library).result["tracks"] == 20
    with pytest.raises(EarmarkError, match="4 files that this job was not given"):
        archive.index(library, time_expansion=2)


def test_a_correction_follows_its_sound_when_another_takes_its_name(archive, few, sounds):
    archive.index(few, descriptions=few / "sheet.csv")
    archive.describe(few / "a.wav", "gong")
    (few / "a.wav").rename(few / "z.wav")
    shutil.copy(sounds.unheard / "rain.wav", few / "a.wav")
    archive.index(few)
    assert (said(archive)["a.wav"], said(archive)["z.wav"]) == ("bell", "gong")


def test_retrying_a_tagging_job_finds_a_folder_that_has_come_back(archive, few, sounds, tmp_path):
    archive.index(few, descriptions=few / "sheet.csv")
    list(archive.tag([sounds.library / "undescribed", tmp_path / "later"]))
    shutil.copytree(sounds.unheard, tmp_path / "later")
    job = archive.retry(archive.jobs()[-1].id)
    assert (job.failed_count, len(list(archive.results(job.id)))) == (0, 24)


def test_a_name_may_begin_with_a_tilde_that_is_nobodys_home(few, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    few.rename("~old takes")
    archive = Archive("~old store")
    archive.index("~old takes")
    assert [Path(track.path).parent for track in archive.tracks()] == [tmp_path / "~old takes"] * 4
