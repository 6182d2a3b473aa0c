"""A label: what a person said of a file, or of a span of it."""

import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Origin = Literal["sheet", "name", "embedded", "correction", "verdict"]

_SEPARATOR = re.compile(r"[;|\n]|,(?!\s*\d)")  # not the comma of "Linnaeus, 1758"


class Label(Struct, frozen=True, omit_defaults=True, gc=False):
    text: str
    origin: Origin = "sheet"
    span: tuple[float, float] | None = None  # seconds; None for the whole file
    present: bool = True  # false if the person said that it is not heard there
    is_phrase: bool = False  # one tag however many words it has, such as "Turdus merula"


def split_labels(text: str) -> list[str]:
    """The items of a list as people type one."""
    return [item for part in _SEPARATOR.split(text) if (item := part.strip())]


def join_texts(texts: Iterable[str]) -> str:
    """Several rows, columns or labels add up, each distinct text once."""
    return "; ".join(dict.fromkeys(filter(None, texts)))


def description_of(labels: Iterable[Label]) -> str:
    """What is shown of a file: all that is said to be present in it."""
    return join_texts(item for label in labels if label.present for item in label.text.split("; "))
