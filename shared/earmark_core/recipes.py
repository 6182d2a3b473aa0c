"""Recipes: the settings that make one pipeline into one method."""

from dataclasses import dataclass

from earmark_core.errors import UsageError


@dataclass(frozen=True)
class Recipe:
    name: str
    front_end: str
    dims: int  # numbers a frame after the discriminant
    parts: int  # components in a mixture, at most
    floor: float  # the least variance of a component
    sample: int  # frames that a mixture is fitted on, at most
    sharpness: float  # how many frames' worth of evidence a window counts as
    text_cluster_sizes: tuple[int, ...]
    leaves: int  # clusters at the finest level, at most; this caps the number of experts


PAPER = Recipe(
    name="paper",
    front_end="mfcc",
    dims=10,
    parts=10,
    floor=0.01,
    sample=5000,
    sharpness=5.0,
    text_cluster_sizes=(32, 64, 128, 256),
    leaves=2048,
)

RECIPES = {"default": PAPER, "paper": PAPER}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise UsageError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]
