"""A model's catalogue: every path with its text, in SQLite with full-text search."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark_core.storage.entries import Entry
from earmark_core.storage.formats import from_json, to_json
from earmark_core.storage.sources import is_remote, within
from earmark_core.text.names import name_words
from earmark_core.text.words import Language, Vocabulary

# Paths are bytes, because a file's name need not be valid Unicode. `number` is the track's place in
# the model's arrays, or null if the file failed.
_SCHEMA = """
CREATE TABLE entries (path BLOB NOT NULL, track TEXT, number INTEGER, entry BLOB NOT NULL);
CREATE TABLE fields (name TEXT NOT NULL, value TEXT NOT NULL, entry INTEGER NOT NULL);
CREATE VIRTUAL TABLE text USING fts5 (stems, content='', tokenize="unicode61 tokenchars ''''");
CREATE TABLE spellings (word TEXT PRIMARY KEY, uses INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE vocabulary (stem TEXT NOT NULL, word TEXT NOT NULL);
"""
_INDEXES = """
CREATE INDEX entries_by_number ON entries (number);
CREATE INDEX entries_by_path ON entries (path);
CREATE INDEX entries_by_track ON entries (track);
CREATE INDEX fields_by_value ON fields (name, value, entry);
"""
_BETWEEN = " 0x0 "  # a token that no query has, so that no phrase spans two texts


def write_catalogue(
    path: Path,
    entries: Sequence[Entry],
    numbers: Mapping[str, int],
    vocabulary: Vocabulary,
    language: Language,
) -> None:
    """An entry's row is its place in `entries`, from 1."""
    spellings: dict[str, int] = {}

    def stems(entry: Entry) -> str:
        texts = _searchable(entry, language)
        for word in set(filter(str.isalpha, chain(*texts))):
            spellings[word] = spellings.get(word, 0) + 1
        return _BETWEEN.join([" ".join(map(language.stem, words)) for words in texts])

    rows = list(enumerate(entries, 1))
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF;" + _SCHEMA)
        insert = database.executemany
        insert(
            "INSERT INTO entries VALUES (?, ?, ?, ?)",
            (
                (os.fsencode(e.file.path), e.track, numbers.get(e.track or ""), to_json(e))
                for e in entries
            ),
        )
        insert(
            "INSERT INTO fields VALUES (?, ?, ?)",
            ((name, value, row) for row, e in rows for name, value in e.text.fields.items()),
        )
        insert(
            "INSERT INTO text (rowid, stems) VALUES (?, ?)",
            ((row, stems(entry)) for row, entry in rows if entry.error is None),
        )
        insert("INSERT INTO spellings VALUES (?, ?)", sorted(spellings.items()))
        insert(
            "INSERT INTO vocabulary VALUES (?, ?)",
            zip(vocabulary.stems, vocabulary.words, strict=True),
        )
        database.executescript(_INDEXES)


class Catalogue:
    def __init__(self, path: Callable[[], Path]) -> None:
        self._path = path  # asked for each time, since a local copy may have been cleared away

    def entries(self, after: str = "", allowed: NDArray[np.bool_] | None = None) -> Iterator[Entry]:
        """In order of path."""
        sql = "SELECT rowid, entry FROM entries WHERE path > ? ORDER BY path"
        found = self._query(sql, os.fsencode(after))
        return (from_json(e, Entry) for row, e in found if allowed is None or allowed[row - 1])

    def entries_of(self, numbers: Iterable[int]) -> dict[int, dict[int, Entry]]:
        """The entries of some tracks, by row."""
        found: dict[int, dict[int, Entry]] = {number: {} for number in numbers}
        for number, row, entry in self._query(
            "SELECT number, rowid, entry FROM entries "
            "WHERE number IN (SELECT value FROM json_each(?)) ORDER BY rowid",
            str(list(found)),
        ):
            found[number][row] = from_json(entry, Entry)
        return found

    def find(self, *, path: str = "", track: str = "") -> list[tuple[int | None, Entry]]:
        """The entries at a path or of a track, each with its track's number."""
        sql = "SELECT number, entry FROM entries WHERE path = ? OR track = ? ORDER BY rowid"
        return [(n, from_json(e, Entry)) for n, e in self._query(sql, os.fsencode(path), track)]

    def rows_with(self, stems: Sequence[str]) -> str:
        """The rows whose text or name has these stems in a run, as numbers between commas."""
        phrase = '"{}"'.format(" ".join(stems).replace('"', '""'))
        return self._rows("text WHERE text MATCH ?", phrase)

    def rows_under(self, folder: str) -> str:
        slash = "/" if is_remote(folder) else os.sep
        start = os.fsencode(folder.rstrip(slash) + slash)
        stop = start[:-1] + bytes([start[-1] + 1])
        return self._rows("entries WHERE path > ? AND path < ?", start, stop)

    def field_names(self) -> list[str]:
        return [name for (name,) in self._query("SELECT DISTINCT name FROM fields")]

    def rows_by_value(self, name: str) -> Iterator[tuple[str, str]]:
        sql = "SELECT value, group_concat(entry) FROM fields WHERE name = ? GROUP BY value"
        return self._query(sql, name)

    def spellings(self, start: str = "", limit: int = -1) -> list[str]:
        """The words of all the text that begin so, commonest first."""
        sql = "SELECT word FROM spellings WHERE word >= ? AND word < ? ORDER BY uses DESC LIMIT ?"
        return [word for (word,) in self._query(sql, start, start + "\U0010ffff", limit)]

    def vocabulary(self) -> Vocabulary:
        rows = list(self._query("SELECT stem, word FROM vocabulary ORDER BY rowid"))
        return Vocabulary([row[0] for row in rows], [row[1] for row in rows])

    def _rows(self, source: str, *values: Any) -> str:
        # One string crosses into Python far faster than a hundred thousand tuples.
        [(rows,)] = self._query(f"SELECT group_concat(rowid) FROM {source}", *values)
        return rows or ""

    def _query(self, sql: str, *values: Any) -> Iterator[Any]:
        # A connection for each query costs microseconds, and lets threads share a model.
        address = f"{self._path().as_uri()}?immutable=1"
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
            yield from database.execute(sql, values)


def _searchable(entry: Entry, language: Language) -> list[list[str]]:
    text, (name, ending) = entry.text, os.path.splitext(within(entry.file.path, entry.source))
    texts = dict.fromkeys([entry.said, entry.embedded, text.category, text.collection])
    found = [language.words(text) for text in texts if text] + [name_words(name + ending)]
    known = set(chain(*found))
    return [*found, [word for word in language.words(os.path.basename(name)) if word not in known]]
