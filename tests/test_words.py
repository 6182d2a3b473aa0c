import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark_core.labels.embedded import human_text
from earmark_core.labels.names import drop_shared_words, name_words
from earmark_core.text.tokenizer import Tokenizer, language_named
from earmark_core.text.vocabulary import Vocabulary


@pytest.mark.parametrize("forms", ["cry cries crying cried", "bark barks barking", "baby babies"])
def test_the_forms_of_a_word_share_a_stem(forms):
    assert len(set(Tokenizer().stems(forms))) == 1


def test_a_search_imports_nothing_slow(indexed):
    script = (
        f"import sys, earmark; earmark.Archive({indexed.store!r}).search('ringing');"
        "print(*{*'numba scipy sklearn librosa av soundfile celery'.split()} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def stems(text, *language, **settings):
    return [stem for stem, _ in Tokenizer(*language, **settings).terms(text)]


def test_the_paper_drops_the_smart_list_and_the_default_only_function_words():
    text = "The DOG\u2019s barking_loudly at 2 crying babies, with a saw and a can, isn't it?"
    assert stems(text, smart_stop_words=True) == ["dog", "bark", "loud", "cri", "babi"]
    assert stems(text) == ["dog", "bark", "loud", "cri", "babi", "saw", "can"]


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("fr", "L'aboiement des chiens", "aboiements d'un chien"),
        ("German", "Die bellenden Hunde", "bellender Hund"),
        ("ru", "лай собаки", "лай собак"),
        ("zh", "狗叫", "狗 叫"),
        ("hi", "कुत्ता भौंकता", "कुत्ते भौंकते"),
    ],
)
def test_other_languages_have_their_own_stems(language, one, other):
    assert stems(one, language_named(language)) == stems(other, language_named(language))
    assert len(stems(one, language_named(language))) == 2


def test_a_stem_is_shown_in_its_commonest_spelling():
    terms = Tokenizer().terms
    vocabulary = Vocabulary.of(map(terms, ["dogs barking", "dog barks", "a dog, barking"]))
    assert vocabulary.words == ["dog", "barking"]
    assert vocabulary.bag(terms("barked cat dog barks")) == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ZOOM0001_Tr1.WAV", ""),
        ("24E144055E080032_20240903_193130.WAV", ""),
        ("XC12345 - Turdus merula 48kHz 24bit.mp3", "turdus merula"),
        ("Tram take 3/Cafe\u0301Décor.flac", "tram café décor"),
        ("犬.wav", "犬"),
        ("bee001.wav", "bee"),
        ("cafe01_busy.wav", "cafe busy"),
    ],
)
def test_names_lose_serial_numbers(name, words):
    assert name_words(name) == words.split()


def test_embedded_text_keeps_only_a_persons_words():
    for text in (
        "2019年东京的雨声",
        "DogBark_Terrier_0001",
        "Made by a woodpecker",
        "Created by dropping a spoon",
    ):
        assert human_text([text, "ZOOM0001"]) == text
    texts = ["sSPEED=025.000\r\nsNOTE=Door sl", "Door slams", "Lavf58.2", "caf\udce9", "Track 01"]
    assert human_text([*texts, "Created with Sound Forge"]) == "Door slams; café"
    assert human_text(["Rain", "Rainforest birds"]) == "Rain; Rainforest birds"


def test_names_lose_numbers_and_what_all_share():
    paths = ["SFX/DOGBark_Terrier yaps-02.wav", "SFX/Farm/cowMoo3.wav"]
    assert drop_shared_words([" ".join(name_words(path)) for path in paths]) == [
        "dog bark terrier yaps",
        "farm cow moo",
    ]


@given(st.text(st.characters(max_codepoint=127, exclude_characters="'")))
def test_ascii_text_has_the_words_that_it_would_have_among_other_letters(text):
    assert [*Tokenizer().words(text), "é"] == Tokenizer().words(f"{text} é")
