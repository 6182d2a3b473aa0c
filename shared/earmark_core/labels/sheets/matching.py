"""Match the names in a sheet with the files that were found."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

_ABSOLUTE = re.compile(r"/|[a-z]:/", re.IGNORECASE)


@dataclass(frozen=True)
class Matches:
    paths: dict[str, str]  # from a name in the sheet to the one file that it means
    ambiguous: list[str]
    missing: list[str]


def match_names(names: Iterable[str], files: Mapping[str, str], roots: Sequence[str]) -> Matches:
    """Find each name among `files`, which maps each path to its path within its source.

    A name is first taken as relative to each of `roots`. Failing that it may be the end of a path,
    in any letter case, with or without its extension, if only one file fits.
    """
    exact = {_slashed(path).replace("//", "/"): path for path in files}

    @cache
    def by_name() -> dict[str, list[tuple[str, str]]]:
        found = defaultdict(list)
        for path in files:
            folded = posixpath.normpath(_folded(path))
            for form in {folded, posixpath.splitext(folded)[0]}:
                found[posixpath.basename(form)].append((form, path))
        return found

    def fitting(name: str) -> list[str]:
        places = [posixpath.normpath(posixpath.join(_slashed(r), _slashed(name))) for r in roots]
        if found := {exact[place] for place in places if place in exact}:
            return sorted(found)
        ending = posixpath.join("/", posixpath.normpath(_folded(name)))
        namesakes = by_name().get(posixpath.basename(ending), [])
        folded_places = set(map(_folded, places))
        return [path for form, path in namesakes if form in folded_places] or [
            path for form, path in namesakes if f"/{form}".endswith(ending)
        ]

    fits = {name: fitting(name) for name in dict.fromkeys(names)}
    if not any(fits.values()):
        fits |= _from_another_machine(fits, files)
    return Matches(
        {name: found[0] for name, found in fits.items() if len(found) == 1},
        [name for name, found in fits.items() if len(found) > 1],
        [name for name, found in fits.items() if not found],
    )


def _from_another_machine(names: Iterable[str], files: Mapping[str, str]) -> dict[str, list[str]]:
    """Absolute names under a folder that is now a source, such as D:\\Sounds for /mnt/library.

    All must be under the same folder, or one disc's track01.wav would describe another's.
    """
    within = defaultdict(list)
    for path, relative in files.items():
        within[_folded(relative)].append(path)
    fits: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)
    for name in filter(lambda name: _ABSOLUTE.match(_slashed(name)), names):
        steps = _folded(name).split("/")
        for cut in range(1, len(steps)):
            if found := within.get("/".join(steps[cut:])):
                fits["/".join(steps[:cut])][name] = found
    counts = Counter({folder: len(found) for folder, found in fits.items()}).most_common(2)
    clear = len(counts) == 1 or (len(counts) == 2 and counts[0][1] > 2 * counts[1][1])
    return fits[counts[0][0]] if clear else {}


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", _slashed(path)).casefold()
