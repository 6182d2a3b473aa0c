"""Text as the models see it: stems without stop words, numbered in a vocabulary."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Self

import regex
import Stemmer

from earmark_core.errors import UsageError
from earmark_core.text import porter
from earmark_core.text.function_words import FUNCTION_WORDS

MOST_WORDS = 8192  # that a model learns as sounds; the rest can still be searched as text
LABEL = "="  # starts the stem of a whole label
# Chinese and Japanese put no space between words, so each ideograph is one.
_WORD = regex.compile(
    r"\p{Han}|[\p{Katakana}\u30fc]+|\p{Hiragana}+"
    r"|(?P<run>[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Katakana}\p{Hiragana}]]+)(?:'(?&run))*",
    regex.VERSION1,
)
_PLAIN_WORD = re.compile("[a-z0-9]+")


def language_named(name: str) -> str:
    """The full name for a name or an ISO code."""
    name = name.strip().lower()
    known = sorted({*Stemmer.algorithms(), "none"} - {"porter", "dutch_porter"})
    codes = "ar arabic da danish de german el greek en english es spanish fi finnish fr french"
    codes += " hi hindi hu hungarian it italian nl dutch no norwegian pl polish pt portuguese"
    codes += " ro romanian ru russian sv swedish tr turkish ja none ko none zh none"
    name = dict(zip(codes.split()[::2], codes.split()[1::2], strict=True)).get(name, name)
    if name in ("chinese", "japanese", "korean"):
        return "none"
    if name not in known:
        raise UsageError(f"There is no language {name!r}. Choose from: {', '.join(known)}.")
    return name


@dataclass(frozen=True)
class Language:
    name: str = "english"
    smart: bool = False  # whether English loses the SMART stop list, or only its function words

    def words(self, text: str) -> list[str]:
        """The words and numbers of a text, in lower case, without a possessive ending."""
        if text.isascii() and "'" not in text:  # the same, several times as fast
            return _PLAIN_WORD.findall(text.lower())
        plain = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
        if self.name != "english":
            plain = plain.replace("'", " ")
        return [found[0].removesuffix("'s") for found in _WORD.finditer(plain)]

    def is_stop_word(self, word: str) -> bool:
        return word in _stop_words(self)

    def teaches(self, word: str) -> bool:
        """Not a stop word or a number, and outside the paper, not a letter or a code."""
        if self.is_stop_word(word) or word.isdigit():
            return False
        return self.smart or not word.isascii() or (len(word) > 1 and not _CODE.search(word))

    def content_words(self, text: str) -> list[str]:
        return list(filter(self.teaches, self.words(text)))

    def stem(self, word: str) -> str:
        return _stemmer(self.name)(word)

    def terms(self, text: str, labels: Sequence[str] = ()) -> list[tuple[str, str]]:
        """The stem and the spelling of each word that can teach, and of each whole label."""
        whole = [(" ".join(map(self.stem, self.words(label))), label) for label in labels]
        return [(self.stem(word), word) for word in self.content_words(text)] + [
            (LABEL + stems, label) for stems, label in whole if stems
        ]


_CODE = regex.compile(r"\d\d|^\d|^.\d")


@cache
def _stop_words(language: Language) -> frozenset[str]:
    if language == Language("english", smart=True):
        lines = Path(__file__).with_name("smart_stoplist.txt").read_text("utf-8").splitlines()
        return frozenset(line for line in lines if not line.startswith("#"))
    return frozenset(FUNCTION_WORDS.get(language.name, "").split())


@cache
def _stemmer(language: str) -> Callable[[str], str]:
    if language in ("english", "none"):
        return porter.stem if language == "english" else str
    # A Snowball stemmer must not be shared between threads, and costs little to make.
    return lru_cache(1 << 17)(lambda word: Stemmer.Stemmer(language, 0).stemWord(word))


@dataclass(frozen=True)
class Vocabulary:
    """Stems in order of first use, each with its commonest spelling as the word to show."""

    stems: list[str]
    words: list[str]

    @classmethod
    def of(cls, texts: Iterable[Sequence[tuple[str, str]]]) -> Self:
        """From each text's `Language.terms`."""
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for terms in texts:
            for stem, word in terms:
                spellings[stem][word] += 1
        kept = set(sorted(spellings, key=lambda stem: -spellings[stem].total())[:MOST_WORDS])
        stems = [stem for stem in spellings if stem in kept]
        return cls(stems, [spellings[stem].most_common(1)[0][0] for stem in stems])

    def __len__(self) -> int:
        return len(self.stems)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {known: number for number, known in enumerate(self.stems)}

    def bag(self, terms: Iterable[tuple[str, str]]) -> list[int]:
        """The number of each known stem, as often as it occurs, in ascending order."""
        return sorted(self.numbers[stem] for stem, _ in terms if stem in self.numbers)

    def meant_by(self, stem: str) -> list[int]:
        """The word with that stem, and the whole labels that have it."""
        own = [self.numbers[stem]] if stem in self.numbers else []
        return own + self._labels_with.get(stem, [])

    @cached_property
    def _labels_with(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for number, stem in enumerate(self.stems):
            if stem.startswith(LABEL):
                for part in dict.fromkeys(stem[1:].split()):
                    found[part].append(number)
        return found
