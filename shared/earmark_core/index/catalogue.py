"""A shard's catalogue: its paths and their text, in SQLite with full-text search."""

import os
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from earmark_core.arrays import Integers
from earmark_core.labels.entry import Entry
from earmark_core.labels.label import Label
from earmark_core.labels.names import has_joined_words, name_words, words_in
from earmark_core.store.codec import from_json, to_json
from earmark_core.store.sources import is_remote, within
from earmark_core.text.tokenizer import Tokenizer

# Only the `ascii` tokenizer keeps accents and vowel signs. Paths are bytes,
# because a file's name need not be valid Unicode.
_SCHEMA = """
CREATE TABLE entries (row INTEGER PRIMARY KEY, path BLOB, track TEXT, entry BLOB);
CREATE TABLE file_ids (id TEXT PRIMARY KEY, row INTEGER) WITHOUT ROWID;
CREATE TABLE fields (name TEXT, value TEXT, row INTEGER, PRIMARY KEY (name, value, row))
    WITHOUT ROWID;
CREATE TABLE spellings (word TEXT PRIMARY KEY, uses INTEGER) WITHOUT ROWID;
CREATE VIRTUAL TABLE text USING fts5 (stems, content='', tokenize="ascii tokenchars ''''");
"""
_INDEXES = "CREATE INDEX by_path ON entries (path); CREATE INDEX by_track ON entries (track);"
_BETWEEN_TEXTS = " 0x0 "  # a token that no query has, so that no phrase spans two texts


def negated(stem: str) -> str:
    """The token that marks a text which has the stem only to deny it, as "no rain" does."""
    return f"0x1{stem}"


class SearchableText:
    """All that a search by words finds a file by."""

    def __init__(self, entry: Entry, labels: Sequence[Label], tokenizer: Tokenizer) -> None:
        texts = [label.text for label in labels if label.present]
        if not any(label.origin == "correction" for label in labels):
            texts.append(entry.embedded_text)
        # So that `scream` finds Scream1 and LoudScream.
        joined = (word for text in texts for word in text.split() if has_joined_words(word))
        texts += [" ".join(words_in(word)) for word in joined]
        texts += [entry.metadata.category, entry.metadata.collection]
        path = within(entry.path, entry.source)
        texts += [" ".join(name_words(path)), os.path.basename(os.path.splitext(path)[0])]
        runs = dict.fromkeys(tuple(tokenizer.words(text)) for text in texts if text)
        stems = [[tokenizer.stem(word) for word in run] for run in runs]
        if not tokenizer.grammar.negators.isdisjoint(chain(*runs)):
            affirmed = {tokenizer.stem(w) for text in texts for w in tokenizer.affirmed_words(text)}
            stems.append([negated(stem) for stem in sorted(set(chain(*stems)) - affirmed)])
        self.stems = _BETWEEN_TEXTS.join(map(" ".join, stems))
        self.spellings = set(filter(str.isalpha, chain(*runs)))

    def has(self, stems: Sequence[str]) -> bool:
        return f" {' '.join(stems)} " in f" {self.stems} "


def catalogue_of(entries: Sequence[Entry], tokenizer: Tokenizer) -> bytes:
    """The database's file. An entry's row is its place in `entries`."""
    rows = list(enumerate(entries))
    texts = {row: SearchableText(e, e.source_labels, tokenizer) for row, e in rows if not e.error}
    spellings = Counter(word for text in texts.values() for word in text.spellings)
    tables: dict[str, Iterable[Any]] = {
        "entries VALUES (?, ?, ?, ?)": (
            (row, os.fsencode(entry.path), entry.track, to_json(entry)) for row, entry in rows
        ),
        "file_ids VALUES (?, ?)": sorted((id, row) for row, e in rows for id in e.file_ids),
        "fields VALUES (?, ?, ?)": sorted(
            (name, value, row) for row, e in rows for name, value in e.fields.items()
        ),
        "spellings VALUES (?, ?)": sorted(spellings.items()),
        "text (rowid, stems) VALUES (?, ?)": ((row, text.stems) for row, text in texts.items()),
    }
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA temp_store=MEMORY;" + _SCHEMA)
        for table, values in tables.items():
            database.executemany(f"INSERT INTO {table}", values)
        database.executescript(_INDEXES)
        return database.serialize()


class Catalogue:
    """It knows nothing of tombstones or of the label log. `Shard` lays those over it."""

    def __init__(self, path: Callable[[], Path]) -> None:
        self._path = path  # asked for each time, since a local copy may have been cleared away
        self._lock = threading.Lock()

    def entries(self, after: str = "") -> Iterator[tuple[int, Entry]]:
        """In order of path, each after its row. They stream, over a connection of their own."""
        sql = "SELECT row, entry FROM entries WHERE path > ? ORDER BY path"
        with closing(self._connect()) as database:
            for row, entry in database.execute(sql, [os.fsencode(after)]):
                yield row, from_json(entry, Entry)

    def entries_at(self, rows: Iterable[int]) -> Iterator[tuple[int, Entry]]:
        return self._entries("row IN (SELECT value FROM json_each(?))", to_json([*rows]).decode())

    def entries_with_ids(self, file_ids: Iterable[str]) -> Iterator[tuple[int, Entry]]:
        rows = "SELECT row FROM file_ids WHERE id IN (SELECT value FROM json_each(?))"
        return self._entries(f"row IN ({rows})", to_json([*file_ids]).decode())

    def find(self, path: str, track: str) -> Iterator[tuple[int, Entry]]:
        return self._entries("path = ? OR track = ? ORDER BY row", os.fsencode(path), track)

    def rows_with(self, stems: Sequence[str]) -> Integers:
        """Those whose `SearchableText` has these stems in a run."""
        phrase = '"{}"'.format(" ".join(stems).replace('"', '""'))
        return self._rows("text WHERE text MATCH ?", phrase)

    def rows_under(self, folder: str) -> Integers:
        slash = "/" if is_remote(folder) else os.sep
        start = os.fsencode(folder.rstrip(slash) + slash)
        stop = start[:-1] + bytes([start[-1] + 1])
        return self._rows("entries WHERE path > ? AND path < ?", start, stop)

    def field_names(self) -> list[str]:
        return [name for (name,) in self._query("SELECT DISTINCT name FROM fields")]

    def rows_where(self, name: str, test: Callable[[str], bool]) -> Integers:
        """Those whose field of that name passes the test."""
        sql = "SELECT value, group_concat(row) FROM fields WHERE name = ? GROUP BY value"
        return _parse_rows(",".join(rows for value, rows in self._query(sql, name) if test(value)))

    def spellings(self, start: str, limit: int) -> dict[str, int]:
        """The commonest words that begin so, each with its number of rows."""
        sql = "SELECT * FROM spellings WHERE word >= ? AND word < ? ORDER BY uses DESC LIMIT ?"
        return dict(self._query(sql, start, start + "\U0010ffff", limit))

    def _entries(self, condition: str, *values: Any) -> Iterator[tuple[int, Entry]]:
        found = self._query(f"SELECT row, entry FROM entries WHERE {condition}", *values)
        return ((row, from_json(entry, Entry)) for row, entry in found)

    def _rows(self, source: str, *values: Any) -> Integers:
        # One string crosses into Python far faster than many thousand tuples.
        [(rows,)] = self._query(f"SELECT group_concat(rowid) FROM {source}", *values)
        return _parse_rows(rows or "")

    def _query(self, sql: str, *values: Any) -> list[Any]:
        with self._lock:
            with suppress(sqlite3.DatabaseError):
                return self._shared_connection.execute(sql, values).fetchall()
            del self._shared_connection  # Opening the file again shows whether it is damaged.
            return self._shared_connection.execute(sql, values).fetchall()

    @cached_property
    def _shared_connection(self) -> sqlite3.Connection:
        database = self._connect()
        weakref.finalize(self, database.close)
        return database

    def _connect(self) -> sqlite3.Connection:
        address = f"{self._path().as_uri()}?immutable=1"
        return sqlite3.connect(address, uri=True, check_same_thread=False)


def _parse_rows(numbers: str) -> Integers:
    return np.fromstring(numbers, np.int64, sep=",")
