"""An entry: one path of an archive, with what its source says of it."""

import os

from msgspec import Struct

from earmark_core.labels.label import Label
from earmark_core.store.sources import SourceFile


class Metadata(Struct, frozen=True, omit_defaults=True, gc=False):
    """What is known of a file before it is opened."""

    labels: tuple[Label, ...] = ()  # from its sheet
    fields: dict[str, str] = {}  # the sheet's other columns, and the fields of its name
    category: str = ""
    collection: str = ""
    in_sheet: bool = False
    name_words: str | None = None  # the words of its path, if those describe it
    embedded_describes: bool = False  # whether the text inside the file does


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    """Copies of a file are several entries with one track."""

    file: SourceFile
    source: str = ""
    metadata: Metadata = Metadata()
    track: str | None = None  # a hash of its bytes
    seconds: float | None = None  # known once it has been decoded
    error: str | None = None
    warning: str | None = None
    embedded_text: str = ""
    embedded_fields: dict[str, str] = {}
    sample_rate: int = 0  # if it is known
    joins: tuple[int, ...] = ()  # offsets of other files within it
    name_text: str = ""  # `metadata.name_words`, less the words that all names share
    file_ids: tuple[str, ...] = ()  # what the label log knows it by: see `lineage`

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def fields(self) -> dict[str, str]:
        """A sheet's or a name's field wins over the file's own, unless that only adds a zone."""
        if not self.embedded_fields:
            return self.metadata.fields
        fields, given = dict(self.metadata.fields), set(map(str.casefold, self.metadata.fields))
        for name, value in self.embedded_fields.items():
            if name not in given or (name == "time" and value.startswith(fields.get(name, "?"))):
                fields[name] = value
        return fields

    @property
    def source_labels(self) -> tuple[Label, ...]:
        """From its sheet, its embedded text and its name. `LabelLog.labels_of` adds the rest."""
        labels = self.metadata.labels
        if self.embedded_text and self.metadata.embedded_describes and (text := self._own_text):
            labels += (Label(text, "embedded"),)
        if self.name_text:
            labels += (Label(self.name_text, "name"),)
        return labels

    @property
    def _own_text(self) -> str:
        """Its embedded text. A title that repeats its name would teach that name's fields."""
        if self.metadata.name_words is None or not self.metadata.fields:
            return self.embedded_text
        name = os.path.basename(self.path)
        repeats = name, os.path.splitext(name)[0]
        return "; ".join(text for text in self.embedded_text.split("; ") if text not in repeats)
