import csv
import gzip
import subprocess
import sys
from pathlib import PurePath

from hypothesis import given
from hypothesis import strategies as st
from nltk.stem.porter import PorterStemmer

from earmark_core.text.names import descriptions_from_names
from earmark_core.text.porter import stem
from earmark_core.text.words import Vocabulary, all_words, stems


@given(st.text("abceilnorstuyz", max_size=8), st.sampled_from(["", "ing", "ies", "ed", "ational"]))
def test_stems_are_nltks(root, ending):
    assert stem(root + ending) == PorterStemmer().stem(root + ending)


def test_stems_are_nltks_over_the_bbc_catalogue(data):
    with gzip.open(data / "sheets" / "bbc_full.csv.gz", "rt", encoding="utf-8") as sheet:
        words = sorted({w for row in csv.DictReader(sheet) for w in all_words(row["description"])})
    assert len(words) > 5000
    assert list(map(stem, words)) == list(map(PorterStemmer().stem, words))


def test_a_search_imports_nothing_slow(indexed):
    script = (
        f"import sys, earmark; earmark.Archive({indexed.store!r}).search('ringing');"
        "print(*{'nltk', 'numba', 'scipy', 'sklearn', 'librosa'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_stop_words_numbers_and_possessives_go():
    assert stems("The DOG\u2019s barking_loudly at 2 crying babies, isn't it?") == [
        *("dog", "bark", "loudli", "cri", "babi")
    ]


def test_a_stem_is_shown_in_its_commonest_spelling():
    vocabulary = Vocabulary.of(["dogs barking", "dog barks", "a dog, barking"])
    assert vocabulary.words == ["dog", "barking"]
    assert vocabulary.bag("barked cat dog barks") == [0, 1, 1]


def test_names_lose_numbers_and_what_all_share():
    paths = map(PurePath, ["SFX/DOGBark_Terrier yaps-02.wav", "SFX/Farm/cowMoo3.wav"])
    assert descriptions_from_names(list(paths)) == ["dog bark terrier yaps", "farm cow moo"]
