"""An indexed track's audio, from wherever it can be reached."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from msgspec.structs import replace

from earmark_core.arrays import Floats
from earmark_core.errors import NotFoundError, UsageError
from earmark_core.index.model import Model
from earmark_core.index.tagging import MAX_QUERY_SECONDS
from earmark_core.labels.entry import Entry
from earmark_core.store import Store
from earmark_core.store.sources import SourceFile, open_source, stat_file


def entries_of(model: Model, track: str) -> list[Entry]:
    """Described ones first."""
    if not (entries := [found.entry for found in model.find(track=track) if found.track >= 0]):
        raise NotFoundError(f"Archive {model.archive!r} has no track {track!r}.")
    return entries


@dataclass(frozen=True)
class Playable:
    store: Store
    file: SourceFile
    seconds: float
    expansion: float

    @classmethod
    def of(cls, model: Model, track: str) -> "Playable":
        """Only a file that is still the one that was indexed: a path may now lead anywhere."""
        entries = entries_of(model, track)
        for entry in entries:
            if entry.file.upload or stat_file(entry.path).identity == entry.file.identity:
                expansion = model.settings.time_expansion
                file = replace(entry.file, joins=entry.joins)
                return cls(model.store, file, entry.seconds or 0, expansion)
        raise NotFoundError(f"{entries[0].path} has changed or is out of reach. Index it again.")

    def open(self) -> AbstractContextManager[BinaryIO]:
        return open_source(self.file, self.store)

    def part(self, start: float, end: float | None) -> SourceFile:
        """As much of that stretch as can be worked on at once."""
        end = min(end or self.seconds, self.seconds, start + MAX_QUERY_SECONDS / self.expansion)
        if not 0 <= start < end:
            raise UsageError(f"Give a stretch within its {self.seconds:g} seconds.")
        return replace(self.file, start=start, end=end)

    def samples(self, part: SourceFile) -> Floats:
        from earmark_core.audio.decode import Decoder  # a search never needs the decoders

        with self.open() as file:
            blocks = Decoder(file, part.start, part.end, expansion=self.expansion, joins=part.joins)
            return np.concatenate([np.empty(0, np.float32), *blocks])
