"""An indexed track's audio, from wherever it can be reached."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from earmark_core.arrays import Floats
from earmark_core.errors import NotFoundError, UsageError
from earmark_core.queries.tags import BRIEF
from earmark_core.storage.entries import Entry
from earmark_core.storage.published import Model
from earmark_core.storage.sources import SourceFile, look_at, open_source
from earmark_core.storage.store import Store


def entries_of(model: Model, track: str) -> list[Entry]:
    found = [entry for number, entry in model.catalogue.find(track=track) if number is not None]
    if not found:
        raise NotFoundError(f"Archive {model.archive!r} has no track {track!r}.")
    return sorted(found, key=lambda entry: not entry.said)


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
            if entry.file.upload or look_at(entry.file.path).identity == entry.file.identity:
                return cls(
                    model.store, entry.file, entry.seconds or 0, model.manifest.recipe.expansion
                )
        raise NotFoundError(
            f"{entries[0].file.path} has changed or is out of reach. Index it again."
        )

    def open(self) -> AbstractContextManager[BinaryIO]:
        return open_source(self.file, self.store)

    def part(self, start: float, end: float | None) -> SourceFile:
        """As much of that stretch as can be worked on at once."""
        end = min(end or self.seconds, self.seconds, start + BRIEF / self.expansion)
        if not 0 <= start < end:
            raise UsageError(f"Give a stretch within its {self.seconds:g} seconds.")
        return replace(self.file, start=start, end=end)

    def samples(self, part: SourceFile) -> Floats:
        from earmark_core.audio.decode import Decoding  # a search never needs the decoders

        with self.open() as file:
            blocks = Decoding(file, part.start, part.end, self.expansion)
            return np.concatenate([np.empty(0, np.float32), *blocks])
