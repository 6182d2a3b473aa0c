"""Words and fields from the names of files and folders."""

import os
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from earmark_core.labels.recorder_names import parse_recorder_name
from earmark_core.labels.ucs_names import parse_ucs_name

_CAMEL_HUMP = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu}{2})(?=\p{Lu}\p{Ll}{2})")
_JOINED = regex.compile(r"\p{Ll}\p{Lu}|\p{L}{2}\d|\d\p{L}{3}")
_LETTERS = regex.compile(r"[\p{L}\p{M}]{2,}|\p{Han}")
# What recorders and programs count with, and runs in which letters and digits keep changing places.
_SERIAL = regex.compile(
    r"""(?<![^\W_]) (?:
        (?: zoom|ste|mono|tascam|dr|ls|rec|dsc|img|vid|mic|tr|trk|track|take|tk|scene|sr|folder|file
          | audio|clip|untitled|recording|cd|dis[ck]|xc|ml|sm[am]?|vol|no\.? ) [ _-]? \d+ [a-z]?
      | \d+ (?: k?hz|bits?|kbps|ch )                                   # 48kHz
      | (?! [a-f]+ \d+ (?![^\W_]) ) (?= [a-f]* \d ) [\da-f]{6,}         # 24E14405, but not bee001
      | [a-z\d]* \d [a-z]+ \d+ [a-z]+ \d [a-z\d]*                      # x7k29q4
    ) (?![^\W_])""",
    regex.IGNORECASE | regex.VERBOSE,
)


class ParsedName(NamedTuple):
    words: list[str]  # those of `name_words` that may describe the sound
    fields: dict[str, str]


def parse_name(path: str) -> ParsedName:
    """`Owls/OAK/OAK_20240501_040000.WAV` gives the word owls, a site and a time."""
    folder, name = os.path.split(path)
    stem = os.path.splitext(name)[0]
    text, fields = parse_ucs_name(stem) or parse_recorder_name(stem) or (stem, {})
    # Folders are often named for the site or the project too. A Song Meter writes into Data.
    origins = [fields[key] for key in ("site", "creator", "source") if key in fields]
    incidental = words_in(" ".join(origins)) + (["data"] if "time" in fields else [])
    words = [word for word in words_in(folder) if word not in incidental] + words_in(text)
    return ParsedName(list(dict.fromkeys(words)), fields)


def name_words(path: str) -> list[str]:
    """`Farm/DOGBark_02.wav` gives farm, dog, bark."""
    folder, name = os.path.split(path)
    return list(dict.fromkeys(words_in(folder) + words_in(os.path.splitext(name)[0])))


@lru_cache(maxsize=1024)  # since a folder's files come together
def words_in(name: str) -> list[str]:
    if not _LETTERS.search(name):
        return []
    text = _SERIAL.sub(" ", unicodedata.normalize("NFC", name))
    return list(_LETTERS.findall(_CAMEL_HUMP.sub(" ", text).lower()))


def has_joined_words(text: str) -> bool:
    return bool(_JOINED.search(text))


def drop_shared_words(names: Sequence[str]) -> list[str]:
    """Each name's words, less those that all the names share, which describe nothing."""
    words = [name.split() for name in names]
    shared = set.intersection(*map(set, words)) if len(words) > 1 else set()
    return [" ".join(word for word in name if word not in shared) for name in words]
