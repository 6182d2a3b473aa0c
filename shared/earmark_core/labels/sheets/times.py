"""A sheet's start and end times, as people write them."""

import math
import re
import unicodedata

from earmark_core.errors import SheetError

_POINT = 1.0  # seconds to each side that a label without a length describes
_NONE = re.compile(r"|-+|n/?a|nan|null|none|\(?(s|secs?|seconds)\)?", re.IGNORECASE)


def is_offset(cell: str) -> bool:
    return bool(re.fullmatch(r"\d[\dh:.,' ]*(e[+-]?\d+)? ?s?", cell, re.IGNORECASE))


def grouping_mark(cells: list[str], separator: str) -> str:
    """The mark of thousands in these times, if they show that it is not their decimal mark."""
    for decimal, grouping in (".,", ",."):
        if any(
            re.search(rf"\{decimal}(\d{{1,2}}|\d{{4,}})$|\{grouping}\d+\{decimal}", c)
            for c in cells
        ):
            return grouping
    return "," if separator == "," else ""


def span_of(
    cells: list[str], line: int, grouping: str, *, has_duration: bool
) -> tuple[float, float] | None:
    """From a start and an end, and in a Raven table of several files, the offset in the file.

    With `has_duration`, the second cell is that and not the end.
    """
    if all(map(_NONE.fullmatch, cells[: 1 if has_duration else 2])):
        return None
    try:
        start, end, *offset = (
            _seconds(cell, grouping) for cell in [*cells[:2], *filter(None, cells[2:])]
        )
    except ValueError:
        start, end, offset = math.nan, math.nan, []
    end += start if has_duration else 0
    if not (0 <= start <= end < math.inf and all(0 <= own < math.inf for own in offset)):
        second = "a duration" if has_duration else "an end"
        raise SheetError(
            f"has a start of {cells[0]!r} and {second} of {cells[1]!r} on line {line}. Give both "
            "in seconds or as minutes:seconds, from the start of the file, or add --ignore-times."
        )
    if offset:
        start, end = offset[0], offset[0] + end - start
    return (start, end) if start < end else (max(0, start - _POINT), end + _POINT)


def _seconds(cell: str, grouping: str) -> float:
    cell = unicodedata.normalize("NFKC", cell)  # such as full-width digits
    plain = re.sub(rf"(?<=\d)[ '{grouping}](?=\d{{3}}(?!\d))|\s*s$", "", cell)
    steps = plain.replace(",", ".").split(":", 2)
    return sum(float(step) * 60.0**power for power, step in enumerate(reversed(steps)))
