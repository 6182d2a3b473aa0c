"""A model's catalogue: every path with its text, in SQLite with full-text search."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark_core.storage.sources import SourceFile, within
from earmark_core.text.names import name_words
from earmark_core.text.porter import stem
from earmark_core.text.words import Vocabulary, all_words

_SCHEMA = """
CREATE TABLE entries (
    path BLOB NOT NULL, size INTEGER NOT NULL, stamp TEXT NOT NULL, upload TEXT, offset INTEGER,
    source BLOB NOT NULL,
    description TEXT NOT NULL, category TEXT NOT NULL, collection TEXT NOT NULL,
    from_sheet INTEGER NOT NULL, track TEXT, seconds REAL, error TEXT, number INTEGER
);
CREATE INDEX entries_by_number ON entries (number);
CREATE VIRTUAL TABLE text USING fts5 (stems, content='', tokenize="unicode61 tokenchars ''''");
CREATE TABLE spellings (word TEXT NOT NULL);
CREATE TABLE vocabulary (stem TEXT NOT NULL, word TEXT NOT NULL);
"""


@dataclass(frozen=True)
class Text:
    """What is said about a file."""

    description: str = ""
    category: str = ""
    collection: str = ""
    from_sheet: bool = False


@dataclass(frozen=True)
class Entry:
    """One path of an archive. Copies are several entries with one track."""

    file: SourceFile
    source: str
    text: Text = Text()
    track: str | None = None  # a hash of its bytes
    seconds: float | None = None
    error: str | None = None


def write_catalogue(
    path: Path, entries: Sequence[Entry], numbers: Mapping[str, int], vocabulary: Vocabulary
) -> None:
    """`numbers` gives each usable track's place in the model's arrays."""
    words = {row: _searchable(entry) for row, entry in enumerate(entries, 1) if entry.error is None}
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;" + _SCHEMA)
        database.executemany(
            f"INSERT INTO entries VALUES ({', '.join('?' * 14)})",
            ((*_columns(e), None if e.error else numbers[e.track or ""]) for e in entries),
        )
        database.executemany(
            "INSERT INTO text (rowid, stems) VALUES (?, ?)",
            ((row, " ".join(map(stem, found))) for row, found in words.items()),
        )
        spellings = {word for found in words.values() for word in found if word.isalpha()}
        database.executemany("INSERT INTO spellings VALUES (?)", zip(sorted(spellings)))
        database.executemany(
            "INSERT INTO vocabulary VALUES (?, ?)",
            zip(vocabulary.stems, vocabulary.words, strict=True),
        )


class Catalogue:
    def __init__(self, path: Callable[[], Path]) -> None:
        self._path = path  # asked for each time, since a local copy may have been cleared away

    def entries(self) -> Iterator[Entry]:
        """In order of path."""
        return map(_entry, self._query("SELECT * FROM entries ORDER BY rowid"))

    def entries_of(self, numbers: Iterable[int]) -> dict[int, list[Entry]]:
        """The paths of some tracks, described ones first."""
        found: dict[int, list[Entry]] = {number: [] for number in numbers}
        for row in self._query(
            "SELECT * FROM entries WHERE number IN (SELECT value FROM json_each(?)) "
            "ORDER BY description = '', rowid",
            str(list(found)),
        ):
            found[row[-1]].append(_entry(row))
        return found

    def tracks_with(self, word: str) -> dict[int, float]:
        """The tracks whose text or name has the word in any form, each with its BM25 weight."""
        return dict(
            self._query(
                "SELECT number, -rank FROM text JOIN entries ON entries.rowid = text.rowid "
                "WHERE text MATCH ? ORDER BY rank DESC",
                '"{}"'.format(stem(word).replace('"', '""')),
            )
        )

    def spellings(self) -> list[str]:
        return [word for (word,) in self._query("SELECT word FROM spellings")]

    def vocabulary(self) -> Vocabulary:
        rows = list(self._query("SELECT stem, word FROM vocabulary ORDER BY rowid"))
        return Vocabulary([row[0] for row in rows], [row[1] for row in rows])

    def _query(self, sql: str, *values: Any) -> Iterator[Any]:
        # A connection for each query costs microseconds, and lets threads share a model.
        with closing(sqlite3.connect(f"{self._path().as_uri()}?immutable=1", uri=True)) as database:
            yield from database.execute(sql, values)


def _searchable(entry: Entry) -> list[str]:
    name = within(entry.file.path, entry.source)
    said = all_words(f"{entry.text.description} {entry.text.category} {entry.text.collection}")
    return said + sorted({*name_words(name), *all_words(name.stem)}.difference(said))


def _columns(entry: Entry) -> tuple[Any, ...]:
    # Paths are bytes, because a file's name need not be valid Unicode.
    file, text = entry.file, entry.text
    return (
        *(os.fsencode(file.path), file.size, file.stamp, file.upload, file.offset),
        os.fsencode(entry.source),
        *(text.description, text.category, text.collection, text.from_sheet),
        *(entry.track, entry.seconds, entry.error),
    )


def _entry(row: tuple[Any, ...]) -> Entry:
    path, size, stamp, upload, offset, source, *rest = row
    description, category, collection, from_sheet, *found, _ = rest
    file = SourceFile(os.fsdecode(path), size, stamp, None, upload, offset)
    text = Text(description, category, collection, bool(from_sheet))
    return Entry(file, os.fsdecode(source), text, *found)
