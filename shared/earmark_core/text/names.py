"""Words from the names of files and folders."""

import unicodedata
from collections.abc import Sequence
from pathlib import PurePath

import regex

_CAMEL_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu}{2})(?=\p{Lu}\p{Ll}{2})")
_LETTERS = regex.compile(r"[\p{L}\p{M}]{2,}|\p{Han}")
# What recorders and programs count with, and runs in which letters and digits keep changing places.
_SERIAL = regex.compile(
    r"(?<![^\W_])(?:(?:zoom|ste|mono|tascam|dr|ls|rec|dsc|img|vid|mic|tr|trk|track|take|tk|scene|sr|"
    r"folder|file|audio|clip|untitled|recording|cd|dis[ck]|xc|ml|sm[am]?|vol)[ _-]?\d+[a-z]?"
    r"|\d+(?:k?hz|bits?|kbps|ch)|(?![a-f]+\d+\b)(?=[a-f]*\d)[\da-f]{6,}|[a-z\d]*\d[a-z]+\d+[a-z]+\d[a-z\d]*)"
    r"(?![^\W_])",
    regex.IGNORECASE,
)


def name_words(path: PurePath) -> list[str]:
    """`Farm/DOGBark_02.wav` gives farm, dog, bark."""
    text = _SERIAL.sub(" ", unicodedata.normalize("NFC", str(path).removesuffix(path.suffix)))
    return list(dict.fromkeys(_LETTERS.findall(_CAMEL_HUMP.sub(" ", text).lower())))


def telling_parts(names: Sequence[str]) -> list[str]:
    """Each name's words, less those that all the names share, which describe nothing."""
    words = [name.split() for name in names]
    shared = set.intersection(*map(set, words)) if len(words) > 1 else set()
    return [" ".join(word for word in name if word not in shared) for name in words]
