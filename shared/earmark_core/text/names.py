"""Words from the names of files and folders."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePath

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_LETTERS = re.compile(r"[^\W\d_]{2,}")


def name_words(path: PurePath) -> list[str]:
    """`Farm/DOGBark_02.wav` gives farm, dog, bark."""
    text = unicodedata.normalize("NFC", str(path.parent / path.stem))
    return list(dict.fromkeys(_LETTERS.findall(_CAMEL_HUMP.sub(" ", text).lower())))


def descriptions_from_names(paths: Sequence[PurePath]) -> list[str]:
    """Each path's words, less those that all the paths share, which describe nothing."""
    words = [name_words(path) for path in paths]
    shared = set.intersection(*map(set, words)) if len(words) > 1 else set()
    return [" ".join(word for word in name if word not in shared) for name in words]
