"""An entry: one path of an archive, with all that is known and said of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from earmark_core.storage.sources import SourceFile


def join_texts(texts: Iterable[str]) -> str:
    """Several rows, columns or copies add up, each distinct text once."""
    return "; ".join(dict.fromkeys(filter(None, texts)))


@dataclass(frozen=True)
class Stretch:
    """A described part of a file, in seconds."""

    start: float
    end: float
    description: str
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Text:
    """What a sheet or a name says about a file."""

    description: str = ""
    name: str | None = None  # the words of its path, if those describe it too
    labels: tuple[str, ...] = ()  # each is one tag, however many words it has
    category: str = ""
    collection: str = ""
    from_sheet: bool = False
    with_embedded: bool = False  # whether the file's own text describes it too
    fields: dict[str, str] = field(default_factory=dict)  # the sheet's other columns
    stretches: tuple[Stretch, ...] = ()


@dataclass(frozen=True)
class Entry:
    """Copies are several entries with one track."""

    file: SourceFile
    source: str
    text: Text = field(default_factory=Text)
    track: str | None = None  # a hash of its bytes
    seconds: float | None = None
    error: str | None = None
    warning: str | None = None
    embedded: str = ""
    named: str = ""  # the words of `text.name` that not all the archive's names share
    correction: str = ""  # replaces the description and the labels

    @property
    def description(self) -> str:
        embedded = self.embedded if self.text.with_embedded else ""
        if not (embedded or self.named):  # as for most, and every run asks it of every file
            return self.correction or self.text.description
        return self.correction or join_texts([self.text.description, embedded, self.named])

    @property
    def labels(self) -> tuple[str, ...]:
        return () if self.correction else self.text.labels

    @property
    def said(self) -> str:
        """All its descriptions, to show."""
        if not (self.text.labels or self.text.stretches):
            return self.description
        parts = (text for s in self.text.stretches for text in (*s.labels, s.description))
        return join_texts([*self.labels, self.description, *parts])
