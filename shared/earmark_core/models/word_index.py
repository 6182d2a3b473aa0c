"""What a search by sound reads: for each word, how well each window fits it.

The default recipe keeps lists of windows for each word. The paper's keeps each window's posterior
over text clusters. Either is a few named arrays, which a published model maps into memory.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from earmark_core.arrays import Floats, Integers
from earmark_core.models import mpesar
from earmark_core.models.gated import MEANING_DIMS, chances
from earmark_core.models.scan import dot_products
from earmark_core.models.word_models import WordModels

Terms = Sequence[Sequence[int]]  # a query: for each of its words, the known words that will do
New = Callable[[str, tuple[int, ...], DTypeLike], NDArray[Any]]  # makes a named array
UNLISTED = 1e-6  # the chance of a word that is not among a window's best
_LEAST = np.finfo(np.float64).tiny  # in place of 0, whose log would mean a track is left out

# Up to so many windows, a word's list may be shorter than what is asked for, so the unlisted
# windows are put in order too, by a linear form of the gate.
ORDERED_TAIL = 50_000


class Named(Protocol):
    def __getitem__(self, name: str, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Scored:
    """Some windows under the experts."""

    words: Integers  # (windows, kept); for the paper's recipe (windows, 0)
    values: Floats  # float16: those words' log odds, or the log posterior of every text cluster
    meanings: Integers  # (windows, dims) int8

    @classmethod
    def of_places(cls, places: Floats) -> "Scored":
        nothing = np.zeros((len(places), 0), np.int8)
        return cls(nothing, places, nothing)


def write_lists(
    parts: Iterable[tuple[Integers, Scored]], windows: int, size: int, new: New
) -> None:
    """`parts` pairs scores with the numbers of their windows, and is read twice."""
    counts, meanings = np.zeros(size, np.int64), new("meanings", (windows, MEANING_DIMS), np.int8)
    for numbers, part in parts:
        meanings[numbers] = part.meanings
        counts += np.bincount(part.words.ravel(), minlength=size)
    edges = new("word_edges", (size + 1,), np.int64)
    edges[0], edges[1:] = 0, counts.cumsum()
    listed = new("word_windows", (int(edges[-1]),), np.int32)
    odds = new("word_odds", listed.shape, np.float16)
    filled = np.array(edges[:-1])
    for numbers, part in parts:
        words = part.words.ravel()
        order, here = np.argsort(words, kind="stable"), np.bincount(words, minlength=size)
        places = np.repeat(filled - (here.cumsum() - here), here) + np.arange(len(words))
        listed[places] = numbers.astype(np.int32).repeat(part.words.shape[1]).take(order)
        odds[places] = part.values.take(order)
        filled += here
    for word in np.flatnonzero(counts > 1):  # so that how the windows were packed leaves no trace
        own = slice(*edges[word : word + 2])
        order = np.argsort(listed[own], kind="stable")
        listed[own], odds[own] = listed[own][order], odds[own][order]


def write_places(
    parts: Iterable[tuple[Integers, Scored]], windows: int, words: WordModels, new: New
) -> None:
    for name, array in vars(words).items():
        new(f"text_{name}", array.shape, array.dtype)[:] = array
    places = new("places", (int(words.clusters.max()) + 1, windows), np.float16)
    for numbers, part in parts:
        places[:, numbers] = part.values.T


def find(arrays: Named, terms: Terms, windows: int, *, gated: bool) -> Floats:
    """The log of a score from 0 to 1 for each window. Those that fit all the terms come first."""
    if not terms:
        return np.full(windows, np.log(_LEAST))
    if not gated:
        words = WordModels(*(arrays[f"text_{name}"] for name in ("clusters", "words", "shares")))
        bag = sorted(word for term in terms for word in term)
        return np.log(mpesar.find(bag, words, arrays["places"]) + _LEAST)

    # The mean of the log chances.
    total, gains = np.full(windows, np.log(UNLISTED), np.float32), _GAINS / np.float32(len(terms))

    def listed(word: int) -> tuple[Integers, Floats]:
        own = slice(*arrays["word_edges"][word : word + 2])
        return arrays["word_windows"][own], gains.take(arrays["word_odds"][own].view(np.uint16))

    for term in terms:
        if len(term) == 1:
            np.add.at(total, *listed(term[0]))
            continue
        best = np.zeros(windows, np.float32)
        for word in term:
            np.maximum.at(best, *listed(word))
        total += best
    if windows <= ORDERED_TAIL:
        centre = arrays["word_centres"][[word for term in terms for word in term]].mean(axis=0)
        total += dot_products([(arrays["vectors"], centre / 1000)])
    return total.clip(-np.inf, 0, out=total)


# For every float16 log odds, how much its log chance exceeds an unlisted word's.
_EVERY_ODDS = np.arange(1 << 16, dtype=np.uint16)
_EVERY_ODDS[(_EVERY_ODDS & 0x7C00) == 0x7C00] = 0  # not numbers
_GAINS = np.log1p(chances(_EVERY_ODDS.view(np.float16).astype(np.float32)) * (1 / UNLISTED - 1))
