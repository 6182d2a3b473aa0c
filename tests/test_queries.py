import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from earmark import EarmarkError, UnknownWordsError, UsageError
from earmark.demo.sounds import KINDS, RATE


def kind(path):
    return Path(path).stem.split("_")[0]


@pytest.mark.parametrize("word", KINDS)
def test_search_by_sound_finds_what_nobody_described(indexed, word):
    hits = indexed.search(f"the sound of a {word}", by="sound", top=5)
    assert [kind(hit.path) for hit in hits] == [word] * 5
    assert hits[0].description is None
    assert hits.unknown == ["sound"]


def test_search_by_words_finds_any_form_of_a_word_and_nothing_else(indexed):
    hits = indexed.search("Wailed", by="words", top=100)
    assert (
        sorted(hit.description for hit in hits)
        == ["A siren wailing"] * 2 + ["Police siren wails"] * 2
    )


def test_search_by_both_puts_all_the_words_first_and_then_undescribed_sounds(indexed):
    hits = indexed.search("wailing", top=6)
    assert [(hit.found_by, hit.description is None) for hit in hits] == [("words", False)] * 4 + [
        ("sound", True)
    ] * 2
    assert {kind(hit.path) for hit in hits} == {"siren"}
    assert "Police" in indexed.search("police siren")[0].description


@given(
    words=st.lists(st.text(max_size=8) | st.sampled_from(['"', "NEAR(", "*", "-", "'", "a'b"])),
    by=st.sampled_from(["both", "sound", "words"]),
    top=st.integers(1, 100),
)
def test_any_query_gives_distinct_tracks_best_first(indexed, words, by, top):
    hits = indexed.search(" ".join([*words, "rain"]), by=by, top=top)
    scores = [hit.score for hit in hits]
    assert 0 < len({hit.path for hit in hits}) == len(hits) <= top
    assert scores == sorted(scores, reverse=True)
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("by", ["both", "sound", "words"])
def test_a_query_with_no_known_word_suggests_near_spellings(indexed, by):
    with pytest.raises(UnknownWordsError, match=r"sirren\.\nDid you mean: siren") as caught:
        indexed.search("the sirren", by=by)
    assert caught.value.suggestions[0] == "siren"


def test_settings_that_make_no_sense_are_refused(indexed):
    for settings in ({"top": 0}, {"by": "smell"}):
        with pytest.raises(UsageError):
            indexed.search("rain", **settings)
    with pytest.raises(UnknownWordsError, match="no words"):
        indexed.search(" ?! ")


def test_an_empty_archive_says_what_to_do(archive):
    with pytest.raises(EarmarkError, match="earmark index"):
        archive.search("dog")


def test_sounds_that_were_never_indexed_get_the_right_tags(indexed, sounds):
    results = list(indexed.tag(sounds.unheard, top=3))
    assert len(results) == len(KINDS)
    for result in results:
        assert kind(result.path) in [tag.word for tag in result.tags]


def test_tagging_as_a_job_gives_the_same_answers_in_order(indexed, sounds):
    many = list(indexed.tag(sounds.library))
    assert [result.path for result in many] == sorted(map(str, sounds.library.rglob("*.wav")))
    assert indexed.jobs()[-1].kind == "tag"
    for ours, theirs in zip(many[::9], indexed.tag([r.path for r in many[::9]]), strict=True):
        assert ours.tags[0].word == theirs.tags[0].word
        assert [t.score for t in ours.tags] == pytest.approx(
            [t.score for t in theirs.tags], abs=1e-4
        )


def test_a_hit_says_where_in_a_long_recording_the_sound_is(archive, sounds, tmp_path):
    folder = shutil.copytree(
        sounds.library / "described", tmp_path / "library" / "described"
    ).parent
    wind, siren = (
        np.resize(soundfile.read(sounds.unheard / name)[0], 5 * RATE)
        for name in ("wind.wav", "siren.wav")
    )
    soundfile.write(folder / "long.flac", np.r_[np.tile(wind, 398), siren, wind], RATE)
    archive.index(folder, descriptions=sounds.sheet)
    [hit] = [h for h in archive.search("siren", by="sound", top=8) if h.description is None]
    assert (hit.start, hit.end) == (1990, 1995)
