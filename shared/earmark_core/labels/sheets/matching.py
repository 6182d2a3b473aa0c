"""Match what a sheet calls its files with the files that were found."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

_ABSOLUTE = re.compile(r"/|[a-z]:/", re.IGNORECASE)
# What programs add to a recording's name, one part at a time: rec.BirdNET.selection.table.txt
_ADDED = re.compile(
    r"(\.Table\.\d+|\.[a-z][\w-]*|[_ -](selections?|labels?|annotations?))$", re.IGNORECASE
)


class Reference(NamedTuple):
    """How a row names its file."""

    names: tuple[str, ...]  # the first that fits any file holds
    folder: str = ""  # that the file is likely under: from a column, or the table's own subfolder
    beside: str = ""  # a folder to look in before all others


@dataclass(frozen=True)
class Matches:
    paths: dict[Reference, str]  # the one file that each means
    ambiguous: list[Reference]
    missing: list[Reference]


def names_of_recording(table: str) -> tuple[str, ...]:
    """What the recording that a table is named for may be called, the longest first."""
    names = [posixpath.splitext(table)[0]]
    while (shorter := _ADDED.sub("", names[-1])) not in ("", names[-1]):
        names.append(shorter)
    return tuple(names)


def match_files(
    references: Iterable[Reference], files: Mapping[str, str], roots: Sequence[str]
) -> Matches:
    """Find each among `files`, which maps each path to its path within its source.

    A name is first taken as relative to each of `roots`. Failing that it may be the end of a path,
    in any letter case, with or without its extension, if only one file fits.
    """
    finder, fits, loose = _Finder(files), dict[Reference, list[str]](), []
    for reference in dict.fromkeys(references):
        fits[reference], is_placed = finder.files_of(reference, roots)
        loose += [] if is_placed else [reference]
    # south/a.txt is not about north/a.wav, if north/a.txt is.
    placed = {path for own in fits.keys() - loose if own.folder for path in fits[own]}
    for reference in loose:
        fits[reference] = [path for path in fits[reference] if path not in placed]
    if not any(fits.values()):
        fits |= _from_another_machine(fits, files)
    return Matches(
        {reference: found[0] for reference, found in fits.items() if len(found) == 1},
        [reference for reference, found in fits.items() if len(found) > 1],
        [reference for reference, found in fits.items() if not found],
    )


class _Finder:
    def __init__(self, files: Iterable[str]) -> None:
        self._exact = {_slashed(path).replace("//", "/"): path for path in files}

    def files_of(self, reference: Reference, roots: Sequence[str]) -> tuple[list[str], bool]:
        """And whether they are in the folder that it gives, if it gives one."""
        for name in reference.names:
            if reference.beside and (found := self._at(name, [reference.beside])):
                return found, True
            whole = posixpath.join(_slashed(reference.folder), _slashed(name))
            if found := self._at(whole, roots) or self._ending_in(whole):
                return found, True
            if reference.folder and (found := self._at(name, roots) or self._ending_in(name)):
                return found, False
        return [], True

    def _at(self, name: str, roots: Sequence[str]) -> list[str]:
        places = [posixpath.normpath(posixpath.join(_slashed(r), _slashed(name))) for r in roots]
        if found := {self._exact[place] for place in places if place in self._exact}:
            return sorted(found)
        return [path for place in set(map(_folded, places)) for path in self._forms.get(place, ())]

    def _ending_in(self, name: str) -> list[str]:
        ending = posixpath.join("/", posixpath.normpath(_folded(name)))
        namesakes = self._by_name.get(posixpath.basename(ending), [])
        forms = (form for form in namesakes if f"/{form}".endswith(ending))
        return [path for form in forms for path in self._forms[form]]

    @cached_property
    def _forms(self) -> dict[str, list[str]]:
        """The files, under their paths in lower case, with and without the extension."""
        forms = defaultdict(list)
        for slashed, path in self._exact.items():
            folded = posixpath.normpath(_folded(slashed))
            for form in {folded, posixpath.splitext(folded)[0]}:
                forms[form].append(path)
        return forms

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for form in self._forms:
            found[posixpath.basename(form)].append(form)
        return found


def _from_another_machine(
    references: Iterable[Reference], files: Mapping[str, str]
) -> dict[Reference, list[str]]:
    """Absolute names under a folder that is now a source, such as D:\\Sounds for /mnt/library.

    All must be under the same folder, or one disc's track01.wav would describe another's.
    """
    within = defaultdict(list)
    for path, relative in files.items():
        within[_folded(relative)].append(path)
    fits: defaultdict[str, dict[Reference, list[str]]] = defaultdict(dict)
    for reference in references:
        steps = (name := _folded(reference.names[0])).split("/")
        for cut in range(1, len(steps) if _ABSOLUTE.match(name) else 0):
            if found := within.get("/".join(steps[cut:])):
                fits["/".join(steps[:cut])][reference] = found
    counts = Counter({folder: len(found) for folder, found in fits.items()}).most_common(2)
    clear = len(counts) == 1 or (len(counts) == 2 and counts[0][1] > 2 * counts[1][1])
    return fits[counts[0][0]] if clear else {}


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", _slashed(path)).casefold()
