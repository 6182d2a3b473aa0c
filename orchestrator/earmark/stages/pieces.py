"""Cut a long file into pieces for several workers.

A file's length is not known until it is opened, so its first piece is read first, and tells it.
"""

import math
from dataclasses import replace

from earmark_core.recipes import Recipe
from earmark_core.storage.sources import SourceFile

PIECE = 600  # seconds, as heard
MOST_PIECES = 32  # because some formats are read from their start to find a place in them


def piece_seconds(recipe: Recipe) -> float:
    return PIECE / recipe.expansion


def first_piece(file: SourceFile, recipe: Recipe) -> SourceFile:
    return SourceFile(**{**vars(file), "end": piece_seconds(recipe)})


def later_pieces(file: SourceFile, length: float, recipe: Recipe) -> list[SourceFile]:
    """The last runs to the true end, so a wrong or unknown `length` loses nothing."""
    first = piece_seconds(recipe)
    step = first * max(1, math.ceil(length / first / MOST_PIECES))
    starts = [first + n * step for n in range(max(1, round((length - first) / step)))]
    return [replace(file, start=a, end=b) for a, b in zip(starts, [*starts[1:], None], strict=True)]
