"""Before any work: find the sources' files, and what is said about each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from msgspec.structs import replace as evolve

from earmark.pipelines.ingest.described import rows_by_path
from earmark_core.errors import UsageError
from earmark_core.index.manifest import Source
from earmark_core.labels.entry import Entry, Metadata
from earmark_core.labels.label import Label, join_texts
from earmark_core.labels.names import ParsedName, parse_name
from earmark_core.labels.sheets.columns import ColumnChoices
from earmark_core.labels.sheets.reader import Row
from earmark_core.store.sources import list_source, within

DESCRIBE_FROM = ("sheet", "embedded", "names", "none")


@dataclass
class Listing:
    entries: dict[str, Entry] = field(default_factory=dict)  # by path
    folds: dict[str, str] = field(default_factory=dict)  # by path, where the sheet gives one
    notes: list[str] = field(default_factory=list)


def list_sources(sources: Sequence[Source], unnamed: Collection[str] = ()) -> Listing:
    """Sources with the same settings are matched with their sheet together.

    It is an error if it names none of their files, unless it is known to be so: `unnamed`.
    """
    listing = Listing()
    for _, alike in groupby(sorted(sources, key=_settings), key=_settings):
        _add(listing, list(alike), unnamed)
    return listing


def _settings(source: Source) -> str:
    return repr((source.sheet, source.columns, source.describe_from))


def _add(listing: Listing, sources: list[Source], unnamed: Collection[str]) -> None:
    origins = _label_origins(sources[0])
    found = {file.path: (file, s.path) for s in sources for file in list_source(s.path)}
    relative = {path: within(path, source) for path, (_, source) in found.items()}
    rows: dict[str, list[Row]] = {}
    if "sheet" in origins:
        rows = rows_by_path(sources, relative, listing.notes, unnamed)
    for path, (file, source) in found.items():
        own, other = rows.get(path, []), listing.entries.get(path)
        if other and other.metadata.in_sheet and not own:
            continue  # Sources can nest.
        metadata = _metadata(own, parse_name(relative[path]), origins)
        listing.entries[path] = Entry(file, source, metadata)
        if fold := next((row.fold for row in own if row.fold), None):
            listing.folds[path] = fold


def _metadata(rows: list[Row], name: ParsedName, origins: Collection[str]) -> Metadata:
    of_name = Metadata(
        fields=name.fields,
        category=name.fields.get("category", ""),
        name_words=" ".join(name.words) if "names" in origins else None,
        embedded_describes="embedded" in origins,
    )
    return _with_rows(of_name, rows) if rows else of_name


def _with_rows(of_name: Metadata, rows: list[Row]) -> Metadata:
    """A sheet's column wins over the field of that name in the file's name."""
    labels = []
    for row in sorted(rows, key=lambda row: row.span or (-1, -1)):
        said = Label(row.description, span=row.span, present=row.present)
        labels += [evolve(said, text=text, is_phrase=True) for text in row.labels]
        labels += [said] if row.description else []

    # Of a file's spans, only what they all say is true of the file.
    fields = {k: v for k, v in rows[0].fields.items() if all(r.fields.get(k) == v for r in rows)}
    whole = [row for row in rows if row.span is None]
    for column in (column for row in whole for column in row.fields):
        fields[column] = join_texts(row.fields.get(column, "") for row in whole)
    columns = set(map(str.casefold, fields))
    return evolve(
        of_name,
        labels=tuple(dict.fromkeys(labels)),
        fields=fields | {k: v for k, v in of_name.fields.items() if k not in columns},
        category=next((row.category for row in rows if row.category), of_name.category),
        collection=join_texts(row.collection for row in rows),
        in_sheet=True,
    )


def _label_origins(source: Source) -> tuple[str, ...]:
    origins = source.describe_from or (("sheet",) if source.sheet else ("embedded", "names"))
    if set(origins) - set(DESCRIBE_FROM) or ("none" in origins and len(origins) > 1):
        raise UsageError(
            "--describe-from takes any of sheet,embedded,names or else none, "
            f"not {','.join(origins)}."
        )
    if not source.sheet and ("sheet" in origins or source.columns != ColumnChoices()):
        raise UsageError(f"{source.path} has no sheet. Give one with --descriptions SHEET.")
    return origins
