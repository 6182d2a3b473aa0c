"""Text as the models see it: stems without stop words, numbered in a vocabulary."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

from earmark_core.text.porter import stem

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


@cache
def stop_words() -> frozenset[str]:
    lines = Path(__file__).with_name("smart_stoplist.txt").read_text("utf-8").splitlines()
    return frozenset(line for line in lines if not line.startswith("#"))


def all_words(text: str) -> list[str]:
    """The words and numbers of a text, in lower case, without a possessive ending."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("\u2019", "'")
    return [word.removesuffix("'s") for word in _WORD.findall(plain)]


def content_words(text: str) -> list[str]:
    """The words that can teach: neither stop words nor bare numbers."""
    return [word for word in all_words(text) if word not in stop_words() and not word.isdigit()]


def stems(text: str) -> list[str]:
    return [stem(word) for word in content_words(text)]


@dataclass(frozen=True)
class Vocabulary:
    """Stems in order of first use, each with its commonest spelling as the word to show."""

    stems: list[str]
    words: list[str]

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text in texts:
            for word in content_words(text):
                spellings[stem(word)][word] += 1
        return cls(list(spellings), [seen.most_common(1)[0][0] for seen in spellings.values()])

    def __len__(self) -> int:
        return len(self.stems)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {known: number for number, known in enumerate(self.stems)}

    def bag(self, text: str) -> list[int]:
        """The number of each known stem in the text, as often as it occurs, in ascending order."""
        return sorted(self.numbers[known] for known in stems(text) if known in self.numbers)
