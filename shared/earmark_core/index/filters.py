"""Narrow a query to some of an archive: by length, by folder, or by a track's fields."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from earmark_core.arrays import Integers, Mask
from earmark_core.errors import UsageError
from earmark_core.index.model import Model
from earmark_core.index.options import Filters
from earmark_core.index.shard import RowFilter, Shard

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>|~)\s*(.*?)\s*", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+((?!{0})[.,]\d+)?"
_DATE = re.compile(r"\d{4}-\d\d")
_OPERATORS: dict[str, Callable[[Any, Any], object]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "~": operator.contains,
}


@dataclass(frozen=True)
class _Condition:
    columns: list[str]  # every spelling of one column's name
    sign: str
    operand: str

    def holds(self, value: str) -> bool:
        """Numbers compare as numbers, and other text in any letter case."""
        if (operand := _number(self.operand)) is not None and self.sign != "~":
            if (number := _number(value)) is not None:
                return bool(_OPERATORS[self.sign](number, operand))
            if self.sign[0] in "<>" and not _DATE.match(value):  # "n/a" is not more than 5.
                return False
        return bool(_OPERATORS[self.sign](value.casefold(), self.operand.casefold()))


def _number(text: str) -> float | None:
    """A comma parts thousands if it can, as in 1,200, and is else a decimal mark."""
    for grouping in " ',.":
        if found := re.fullmatch(_GROUPED.format(re.escape(grouping)), text):
            is_decimal = grouping == "." and text.count(".") == 1 and not found[1]
            text = text if is_decimal else text.replace(grouping, "")
            break
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def row_filter(model: Model, filters: Filters) -> RowFilter:
    conditions = [_parse(model, condition) for condition in filters.where]

    def allowed_rows(shard: Shard) -> Mask:
        def any_of(lists: list[Integers]) -> Mask:
            return np.bincount(np.concatenate(lists), minlength=len(shard.live_rows)) > 0

        allowed, catalogue = shard.live_rows, shard.catalogue
        if filters.min_seconds is not None:
            allowed = allowed & (shard.row_seconds >= filters.min_seconds)
        if filters.max_seconds is not None:
            allowed = allowed & (shard.row_seconds <= filters.max_seconds)
        if filters.folders:
            allowed = allowed & any_of([catalogue.rows_under(top) for top in filters.folders])
        for one in conditions:
            allowed = allowed & any_of([catalogue.rows_where(c, one.holds) for c in one.columns])
        return allowed

    return allowed_rows


def _parse(model: Model, condition: str) -> _Condition:
    if not (found := _CONDITION.fullmatch(condition)):
        raise UsageError(f"{condition!r} is no condition. Write one such as site=Marsh.")
    names = sorted({name for shard in model.shards for name in shard.catalogue.field_names()})
    if not (columns := [name for name in names if name.casefold() == found[1].casefold()]):
        known = f"Its columns: {', '.join(names)}." if names else "Its sheets have no others."
        raise UsageError(f"Archive {model.archive!r} has no column {found[1]!r}. {known}")
    return _Condition(columns, found[2], found[3])
