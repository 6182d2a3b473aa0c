"""Recipes: the settings that make one pipeline into one method."""

from dataclasses import dataclass, replace

from earmark_core.errors import UsageError
from earmark_core.features.listening import Hearing
from earmark_core.text.words import Language, language_named

MOST_EXPANSION = 100


@dataclass(frozen=True)
class Recipe:
    name: str
    front_end: str
    gated: bool  # whether a trained gate weighs the experts, or their likelihoods alone
    classes: int  # of descriptions, that the discriminant parts
    dims: int  # numbers a frame after the discriminant
    parts: int  # components in a mixture, at most
    floor: float  # the least variance of a component
    sample: int  # frames that a mixture is fitted on, at most
    sharpness: float  # how many frames' worth of evidence a window counts as
    text_cluster_sizes: tuple[int, ...] = ()
    leaves: int = 2048  # clusters at the finest level, at most; this caps the number of experts
    exact: int = 10_000  # described tracks among which all pairs are scored
    picked: int = 16  # experts that the gate lets speak for a window
    expert_share: float = 0.1  # of a word's score; the rest is the gate's own
    peak_share: float = 0.0  # of a track's score that its best window gives; the rest is the mean
    steadiness: float = 0.5  # how far the embedding ignores what a worse recorder changes
    left_out: tuple[str, ...] = ()  # groups of the summary, for ablations
    topics: int = 32
    topic_dims: int = 16
    topic_steps: int = 10
    # An archive's own settings:
    language: str = "english"
    expansion: float = 1

    @property
    def hearing(self) -> Hearing:
        return Hearing(self.front_end, self.expansion)

    @property
    def tongue(self) -> Language:
        return Language(self.language, smart=not self.gated)


PAPER = Recipe(
    name="paper",
    front_end="mfcc",
    gated=False,
    classes=11,
    dims=10,
    parts=10,
    floor=0.01,
    sample=5000,
    sharpness=5.0,
    text_cluster_sizes=(32, 64, 128, 256),
    steadiness=0.0,
)
DEFAULT = Recipe(
    name="default",
    front_end="texture",
    gated=True,
    classes=64,
    dims=12,
    parts=6,
    floor=0.3,
    sample=1000,
    sharpness=0.2,
    peak_share=0.85,
)

RECIPES = {"default": DEFAULT, "paper": PAPER}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise UsageError(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[name]


def with_settings(
    last: Recipe | None, name: str | None, language: str | None, expansion: float | None
) -> Recipe:
    """What is not given is as in the `last` model."""
    last = last or DEFAULT
    if expansion is not None and not 1 <= expansion <= MOST_EXPANSION:
        raise UsageError(f"The time expansion must be from 1 to {MOST_EXPANSION}, not {expansion}.")
    return replace(
        recipe_named(name or last.name),
        language=language_named(language or last.language),
        expansion=float(expansion or last.expansion),
    )
