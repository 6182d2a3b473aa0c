"""What people say is never lost or misplaced, and what is shown is what matches and teaches."""

import csv
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile

from earmark import Archive, EarmarkError, NotFoundError, UnknownWordsError, UsageError, connect
from earmark.demo.sounds import RATE
from earmark_core.labels.resolution import windows_in
from running import earmark, model_of, stored, work_done


@pytest.fixture
def taught(archive, few):
    archive.index(few, descriptions=few / "sheet.csv")
    return archive


@pytest.fixture
def copies(archive, few):
    """a.wav and its copy e.wav, each with a correction of its own."""
    shutil.copy(few / "a.wav", few / "e.wav")
    archive.index(few, descriptions=few / "sheet.csv")
    archive.describe(few / "a.wav", "gong")
    archive.describe(few / "e.wav", "chime")
    return archive


@pytest.fixture
def long(archive, few, sounds):
    """Ten seconds each of wind, drum and rain, undescribed in the archive."""
    parts = (soundfile.read(sounds.unheard / f"{kind}.wav")[0] for kind in ("wind", "drum", "rain"))
    soundfile.write(few / "long.wav", np.hstack([np.resize(x, 10 * RATE) for x in parts]), RATE)
    archive.index(few, descriptions=few / "sheet.csv")
    return few / "long.wav"


def said(archive, top=None):
    def name(path):
        return Path(path).relative_to(top).as_posix() if top else Path(path).name

    return {name(track.path): track.description for track in archive.tracks()}


def found(archive, words, by="words"):
    try:
        return [Path(hit.path).name for hit in archive.search(words, by=by)]
    except UnknownWordsError:
        return []


def learnt(archive):
    return set(model_of(archive).classifier.vocabulary.words)


def edit_metadata(path):
    with path.open("ab") as file:
        file.write(b"JUNK\0\0\0\0")


@pytest.mark.parametrize("how", ["relocate", "index"])
def test_identical_files_keep_their_own_corrections_when_their_folder_moves(copies, few, how):
    moved = few.rename(few.with_name("moved"))
    if how == "relocate":
        copies.relocate(few, moved)
    else:
        copies.index(moved, descriptions=moved / "sheet.csv")
        copies.remove(few)
    assert (said(copies)["a.wav"], said(copies)["e.wav"]) == ("gong", "chime")


@pytest.mark.parametrize(("gone", "left", "words"), [("a", "e", "chime"), ("e", "a", "gong")])
def test_the_survivor_of_two_copies_keeps_its_own_correction(copies, few, gone, left, words):
    (few / f"{gone}.wav").unlink()
    copies.index(few)
    assert said(copies)[f"{left}.wav"] == words


def test_a_copy_with_no_correction_takes_that_of_its_deleted_original(taught, few):
    taught.describe(few / "a.wav", "gong")
    shutil.copy(few / "a.wav", few / "e.wav")
    taught.index(few)
    assert said(taught)["e.wav"] is None
    (few / "a.wav").unlink()
    taught.index(few)
    assert said(taught)["e.wav"] == "gong"


def test_corrections_made_while_an_index_follows_moved_files_always_show(taught, few):
    names = ["a.wav", "b.wav", "c.wav", "d.wav"]
    (few / "sub").mkdir()
    for name in names:
        taught.describe(few / name, f"old {name[0]}")
        (few / name).rename(few / "sub" / name)
    other, latest = Archive(taught.store), {name: f"old {name[0]}" for name in names}

    def correct_again(job):
        assert said(other) == latest
        for track in other.tracks():
            name = Path(track.path).name
            latest[name] = f"{job.stages[-1].name if job.stages else 'start'} {name[0]}"
            other.describe(track.path, latest[name])

    taught.index(few, progress=correct_again)
    assert said(taught, few) == {f"sub/{name}": words for name, words in latest.items()}
    assert latest["a.wav"] == "publish a"


def test_a_file_that_was_edited_on_the_new_drive_keeps_its_correction(taught, few):
    taught.describe(few / "b.wav", "gong")
    moved = few.rename(few.with_name("moved"))
    edit_metadata(moved / "b.wav")
    taught.relocate(few, moved)
    assert said(taught, moved)["b.wav"] == "gong"


@pytest.mark.parametrize("edit", ["metadata", "gain", "trim"])
def test_a_correction_stays_with_its_path_when_the_file_is_backed_up_and_edited(taught, few, edit):
    taught.describe(few / "c.wav", "air raid")
    (few / "backup").mkdir()
    shutil.copy2(few / "c.wav", few / "backup")
    samples = soundfile.read(few / "c.wav")[0]
    if edit == "metadata":
        edit_metadata(few / "c.wav")
    else:
        soundfile.write(few / "c.wav", samples / 3 if edit == "gain" else samples[3000:-3000], RATE)
    taught.index(few)
    assert (said(taught, few)["c.wav"], said(taught, few)["backup/c.wav"]) == ("air raid", None)


def test_another_sound_does_not_inherit_a_deleted_files_name(taught, few, sounds, tmp_path):
    taught.describe(few / "b.wav", "gong")
    edit_metadata(few / "b.wav")
    taught.index(few)
    (few / "b.wav").rename(tmp_path / "b.wav")
    taught.index(few)
    shutil.copy(sounds.unheard / "rain.wav", few / "b.wav")
    taught.index(few)
    assert said(taught)["b.wav"] == "bell"
    (tmp_path / "b.wav").rename(few / "back.wav")
    taught.gc(keep=1)
    taught.index(few)
    assert said(taught)["back.wav"] == "gong"


def test_a_correction_matches_at_once_and_taking_it_back_does_too(taught, few):
    taught.describe(few / "a.wav", "spaniel")
    assert (found(taught, "spaniel", "both"), found(taught, "bell")) == (["a.wav"], ["b.wav"])
    assert taught.words("spa") == ["spaniel"]
    taught.index(few)
    assert "spaniel" in learnt(taught)
    taught.describe(few / "a.wav", "")
    assert said(taught)["a.wav"] == "bell"
    assert (found(taught, "spaniel"), sorted(found(taught, "bell"))) == ([], ["a.wav", "b.wav"])


def test_what_a_correction_hides_neither_matches_nor_teaches(archive, few):
    rows = "a.wav,bell,,\nc.wav,siren,,\nd.wav,klaxon,0.2,1\nd.wav,hooter,1,1.5\n"
    (few / "sheet.csv").write_text("path,description,start,end\n" + rows)
    archive.index(few, descriptions=few / "sheet.csv")
    archive.describe(few / "d.wav", "alarm")
    assert (said(archive)["d.wav"], found(archive, "klaxon")) == ("alarm", [])
    archive.index(few)
    assert learnt(archive) == {"bell", "siren", "alarm"}


def test_each_copy_is_found_by_the_words_that_it_shows(copies, few):
    for words, name in (("gong", "a.wav"), ("chime", "e.wav")):
        [hit] = copies.search(words, by="words")
        assert (Path(hit.path).name, hit.description) == (name, words)
    assert found(copies, "bell") == ["b.wav"]


@pytest.mark.parametrize("how", ["label", "Canis familiaris, puppy", "puppy Canis familiaris"])
def test_a_label_stays_whole_when_a_word_is_added(archive, few, how):
    (few / "sheet.csv").write_text("path,species\na.wav,Canis familiaris\nc.wav,Felis catus\n")
    archive.index(few, descriptions=few / "sheet.csv", label_columns=["species"])
    archive.label(few / "a.wav", "puppy") if how == "label" else archive.describe(
        few / "a.wav", how
    )
    archive.index(few)
    assert learnt(archive) == {"Canis familiaris", "Felis catus", "puppy"}


def test_a_verdict_is_one_tag_unless_the_archive_has_all_its_words(archive, few):
    (few / "sheet.csv").write_text("path,description\na.wav,church bell\nc.wav,siren\n")
    archive.index(few, descriptions=few / "sheet.csv")
    archive.label(few / "b.wav", "church bell")
    archive.label(few / "d.wav", "air raid, siren")
    archive.index(few)
    assert learnt(archive) == {"church", "bell", "siren", "air raid"}


def test_two_clients_add_to_a_description_and_neither_erases_the_other(server, sounds):
    one, other = connect(server), connect(server)
    path = sounds.library / "described" / "bell_01.wav"

    def shown():
        return next(track.description for track in one.tracks() if track.path == str(path))

    first = shown()
    added = [one.label(path, "tenor"), other.label(path, "distant")]
    assert shown() == f"{first}; tenor; distant"
    with pytest.raises(EarmarkError, match="meanwhile"):
        other.describe(path, "a gong", replaces=first)
    other.describe(path, "a gong", replaces=shown())
    assert shown() == "a gong"
    for label in (one.labels()[-1], *added):
        assert one.undo_label(label.id).undone
    assert (shown(), [label.undone for label in other.labels()]) == (first, [True] * 3)


def test_of_many_who_replace_one_text_at_once_only_one_is_saved(taught, few):
    def attempt(n):
        try:
            Archive(taught.store).describe(few / "a.wav", f"take {n}", replaces="bell")
        except EarmarkError:
            return None
        return f"take {n}"

    with ThreadPoolExecutor(8) as threads:
        assert list(filter(None, threads.map(attempt, range(8)))) == [said(taught)["a.wav"]]
        list(threads.map(lambda n: Archive(taught.store).label(few / "c.wav", f"w{n}"), range(24)))
    assert len(said(taught)["c.wav"].split("; ")) == 25


def test_examples_of_one_kind_teach_that_word(archive, sounds):
    archive.index(sounds.library, describe_from="none")
    for take in (1, 2, 3):
        archive.label(sounds.library / "described" / f"siren_0{take}.wav", "siren")
    assert archive.index(sounds.library).result["words"] == 1
    hits = archive.search("siren", by="sound", top=8)
    assert {Path(hit.path).name[:5] for hit in hits} == {"siren"}
    sure = [tagged.path for tagged in archive.tag(sounds.unheard, min_score=0.5) if tagged.tags]
    assert sure == [str(sounds.unheard / "siren.wav")]


def test_a_label_and_a_word_of_one_spelling_are_one_tag(archive, few, sounds):
    rows = "a.wav,bell,\nb.wav,,bell\nc.wav,siren,\nd.wav,,alarm\n"
    (few / "sheet.csv").write_text("path,description,kind\n" + rows)
    archive.index(few, descriptions=few / "sheet.csv", label_columns=["kind"])
    two, thirty = (next(archive.tag(sounds.unheard / "bell.wav", top=n)).tags for n in (2, 30))
    assert (two[0], [tag.word for tag in thirty].count("bell")) == (thirty[0], 1)
    assert (two[0].word, learnt(archive)) == ("bell", {"bell", "siren", "alarm"})


def test_a_verdict_on_a_span_teaches_its_stored_windows(archive, long, few, sounds):
    archive.label(long, "drum", start=11, end=19)
    [hit] = archive.search("drum", by="words")
    assert (hit.start, hit.end, hit.description) == (11, 19, "drum")
    assert "features" not in work_done(archive.index(few))
    files = [sounds.unheard / "drum.wav", sounds.unheard / "rain.wav"]
    drum, rain = archive.tag(files, top=9, min_score=0)
    scores = [{tag.word: tag.score for tag in one.tags}["drum"] for one in (drum, rain)]
    assert (drum.tags[0].word, scores[0] > 2 * scores[1]) == ("drum", True)


def test_what_is_said_to_be_absent_is_not_found(archive, long, few):
    [hit] = (hit for hit in archive.search("bell", by="sound") if hit.path == str(long))
    archive.label(long, "bell", start=hit.start, end=hit.end, absent=True)
    [other] = (hit for hit in archive.search("bell", by="sound") if hit.path == str(long))
    assert not hit.start < (other.start + other.end) / 2 < hit.end
    archive.label(few / "b.wav", "bell", absent=True)
    assert "b.wav" not in found(archive, "bell", "both") + found(archive, "bells", "sound")
    archive.label(few / "b.wav", "bell")
    assert "b.wav" in found(archive, "bell", "both")


def test_a_span_lapses_when_the_file_changes_length_and_stays_in_the_history(archive, long, few):
    archive.label(long, "drum", start=11, end=19)
    archive.label(long, "storm")
    soundfile.write(long, soundfile.read(long)[0][10 * RATE :], RATE)
    archive.index(few)
    assert (said(archive)["long.wav"], len(archive.labels())) == ("storm", 2)


def test_no_job_and_no_gc_touches_the_log(copies, few):
    def log():
        return {path: at for path, at in stored(copies).items() if path.parent.name == "labels"}

    before = log()
    copies.index(few, refit=True)
    copies.roll_back()
    copies.remove(few)
    copies.gc(keep=1, job_days=0)
    assert (log(), len(before), len(copies.labels())) == (before, 4, 2)  # Each has a spare.


def test_the_commands(taught, few, tmp_path):
    def run(*args):
        return earmark(*args, "--store", taught.store, cwd=few)

    assert "Nobody has" in run("labels").out
    [saved] = run("label", "a.wav", "=cmd", "gong", "--start", 1, "--absent", "--json").lines
    assert saved.keys() >= {"id", "path", "start", "end", "words", "present", "at"}
    assert (saved["start"], saved["words"], saved["present"]) == (1, "=cmd gong", False)
    assert "Saved as 2-" in run("label", "b.wav", "tenor").out
    assert run("labels", "--json").lines[1]["start"] is None
    assert "(undone)" in run("labels", "--undo", saved["id"]).out
    assert [line.split()[-1] for line in run("labels").out.splitlines()[1:]] == [
        "(undone)",
        "tenor",
    ]
    run("labels", "--output", tmp_path / "said.csv")
    with (tmp_path / "said.csv").open(encoding="utf-8-sig") as file:
        assert [row["words"] for row in csv.DictReader(file)] == ["'=cmd gong", "tenor"]


def test_labels_that_make_no_sense_are_refused(taught, few):
    for kind, words, options in [
        (UsageError, " ; ", {}),
        (UsageError, "!!", {}),
        (UsageError, "bell", {"start": 2, "end": 1}),
        (UsageError, "bell", {"start": 60}),
    ]:
        with pytest.raises(kind):
            taught.label(few / "a.wav", words, **options)
    with pytest.raises(NotFoundError, match="Index it first"):
        taught.label(few / "z.wav", "bell")
    with pytest.raises(NotFoundError, match="no label"):
        taught.undo_label("7")
    assert taught.labels() == []


@pytest.mark.parametrize(
    ("span", "windows"),
    [((1, 2), [0]), ((4.9, 10.1), [1]), ((4, 6), [0, 1]), ((11, 19), []), ((9.9, 20.5), [2])],
)
def test_a_span_resolves_to_the_windows_that_hold_most_of_it(span, windows):
    assert windows_in(span, np.array([[0, 5], [5, 10], [20, 25]])).tolist() == windows
