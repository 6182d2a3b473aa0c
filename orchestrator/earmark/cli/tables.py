"""Print for people, or JSON Lines for programs. Users' text stays text in both."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click

from earmark_core.store.codec import to_ascii_json
from earmark_core.store.sources import is_under

_WIDEST_TEXT = 60
# Control characters could drive the terminal, and a non-Unicode name cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def print_json(record: Any) -> None:
    click.echo(to_ascii_json(record).decode())


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "?", text)


def say(text: str = "", *, err: bool = False, bold: bool = False) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    line = printable(text).encode(encoding, "replace").decode(encoding)
    click.secho(line, err=err, bold=bold or None)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns that never wrap, so that a path can be copied and a line found by grep.

    A heading that starts with `>` aligns its column to the right.
    """
    from rich.cells import cell_len

    lines = [[heading.lstrip(">") for heading in headings], *([*map(printable, r)] for r in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for heading, width, cell in zip(headings, widths, line, strict=True):
            gap = " " * (width - cell_len(cell))
            cells.append(gap + cell if heading.startswith(">") else cell + gap)
        say("  ".join(cells).rstrip(), bold=line is lines[0])


def print_records(
    records: Sequence[Any],
    as_json: bool,
    headings: Sequence[str],
    rows: Iterable[Sequence[str]],
    *,
    if_none: str,
) -> None:
    """As JSON Lines, or else as a table of the `rows`."""
    if as_json:
        for record in records:
            print_json(record)
    elif records:
        print_table(headings, rows)
    else:
        say(if_none)


def short_path(path: str, folder: str | None = None) -> str:
    """From the folder, which by default is the current one, if the path is under it."""
    folder = folder or os.getcwd()
    inside = is_under(path, folder) and os.path.dirname(folder) != folder
    return os.path.relpath(path, folder) if inside else path


def short_text(text: str) -> str:
    return text if len(text) <= _WIDEST_TEXT else text[: _WIDEST_TEXT - 3] + "..."


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{start}:{tenths / 10:04.1f}"


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"
