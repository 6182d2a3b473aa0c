"""Narrow a query to some of an archive: by length, by folder, or by a sheet's other columns."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark_core.arrays import Integers
from earmark_core.errors import UsageError
from earmark_core.storage.published import Model

Mask = NDArray[np.bool_]

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>|~)\s*(.*?)\s*", re.DOTALL)
_TESTS: dict[str, Callable[[Any, Any], object]] = {
    **{"=": operator.eq, "==": operator.eq, "!=": operator.ne, "~": operator.contains},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
}


@dataclass(frozen=True)
class Filters:
    min_seconds: float | None = None
    max_seconds: float | None = None
    folders: tuple[str, ...] = ()  # any of them
    where: tuple[str, ...] = ()  # all of them, such as "site=Marsh" or "date>=2024-05"


def rows_in(numbers: str) -> Integers:
    """The places in the catalogue's order of rows, given as SQLite lists them."""
    return np.fromstring(numbers, np.int64, sep=",") - 1


def allowed_entries(model: Model, filters: Filters) -> Mask | None:
    """Which entries pass, in the catalogue's order, or None if nothing is filtered."""
    if filters == Filters():
        return None
    owners, catalogue = model["entry_tracks"], model.catalogue
    allowed = np.ones(len(owners), bool)
    seconds = np.append(model["seconds"], np.nan)[owners]
    if filters.min_seconds is not None:
        allowed &= seconds >= filters.min_seconds
    if filters.max_seconds is not None:
        allowed &= seconds <= filters.max_seconds

    def keep_only(lists: list[str]) -> None:
        passed = np.zeros(len(owners), bool)
        passed[rows_in(",".join(filter(None, lists)))] = True
        np.logical_and(allowed, passed, out=allowed)

    if filters.folders:
        keep_only([catalogue.rows_under(folder) for folder in filters.folders])
    for condition in filters.where:
        if not (found := _CONDITION.fullmatch(condition)):
            raise UsageError(f"{condition!r} is no condition. Write one such as site=Marsh.")
        names = catalogue.field_names()
        if not (meant := [name for name in names if name.casefold() == found[1].casefold()]):
            known = f"Its columns: {', '.join(names)}." if names else "Its sheets have no others."
            raise UsageError(f"Archive {model.archive!r} has no column {found[1]!r}. {known}")
        values = (pair for name in meant for pair in catalogue.rows_by_value(name))
        keep_only([rows for value, rows in values if _holds(value, found[2], found[3])])
    return allowed


def _holds(value: str, sign: str, wanted: str) -> bool:
    """Numbers compare as numbers, and other text in any letter case."""
    try:
        sides = float(value.replace(",", ".")), float(wanted.replace(",", "."))
    except ValueError:
        sides = None
    if sides and sign != "~":
        return bool(_TESTS[sign](*sides))
    return bool(_TESTS[sign](value.casefold(), wanted.casefold()))
