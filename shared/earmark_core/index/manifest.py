"""A manifest: one version of an archive's model, as references to immutable objects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earmark_core.arrays import Array, Floats, Integers, Mask
from earmark_core.classifier.projection import Projection
from earmark_core.encoders.outlines import Outlines
from earmark_core.index.recipes import Settings
from earmark_core.labels.sheets.columns import ColumnChoices
from earmark_core.store import Store
from earmark_core.store.objects import Ref
from earmark_core.store.records import MISSING, damage, read_with_spare, write_with_spare
from earmark_core.topics.model import TopicModel

FORMAT = 2
FORMAT_KEY = "format"  # which holds the format of the whole store


@dataclass(frozen=True)
class Source:
    """A file or folder of an archive, with the settings that the next run will reuse."""

    path: str
    sheet: str | None = None
    columns: ColumnChoices = field(default_factory=ColumnChoices)
    describe_from: tuple[str, ...] = ()


@dataclass(frozen=True)
class VectorSpace:
    """What is learnt from sound alone. Every shard is made under one, so it changes seldom."""

    projection: Ref[Projection]
    cluster_centres: Ref[Array]  # (n_clusters, n_dims): the map that `clusters` shows
    topics: Ref[TopicModel] | None


@dataclass(frozen=True)
class ShardLayout:
    """Rows are a shard's paths, in order. Tracks are numbered within the shard."""

    window_edges: Integers  # track i has the windows window_edges[i]:window_edges[i + 1]
    seconds: Floats  # (n_tracks,)
    track_of_row: Integers  # (n_rows,), or -1 for a file that failed
    text_lengths: Integers  # (n_rows,) words
    is_described: Mask  # (n_rows,)


@dataclass(frozen=True)
class WindowClusters:
    clusters: Integers  # (n_windows,): the nearest centre
    cosines: Floats  # (n_windows,): to that centre


@dataclass(frozen=True)
class ShardFiles:
    catalogue: Ref[Path]
    layout: Ref[ShardLayout]
    spans: Ref[Array]  # (n_windows, 2) seconds
    vectors: Ref[Array]  # (n_windows, n_dims) int8
    topics: Ref[Array]  # (n_windows, n_topics) int8, with no width if there are no topics
    clusters: Ref[WindowClusters]
    fingerprints: Ref[Array]  # one for each track
    outlines: Ref[Outlines]
    contents: Ref[Any]  # the entries that it was built from, in case the catalogue is damaged


@dataclass(frozen=True)
class ShardRecord:
    files: ShardFiles
    n_windows: int
    tombstones: tuple[int, ...] = ()  # rows that have since been removed, or replaced elsewhere
    score_cache: tuple[Ref[Array], ...] = ()  # for the manifest's classifier


@dataclass(frozen=True)
class ClassifierRecord:
    parameters: Ref[Any]  # of the type that the recipe loads
    parts: tuple[Ref[Any], ...]  # the other objects that the parameters refer to
    n_words: int
    inputs: str  # a hash of all that it was fitted on
    work: Ref[list[str]]  # the keys of the work behind it, which the next fit may reuse
    archive_windows: int  # how many the archive had when it was last fitted from scratch


@dataclass(frozen=True)
class Manifest:
    settings: Settings
    encoder_id: str
    counts: dict[str, int]  # of tracks, described tracks and so on, for users
    space: VectorSpace | None  # None until the archive holds a sound
    classifier: ClassifierRecord | None
    shards: list[ShardRecord]

    # What only a published model has:
    version: str = ""
    parent: str | None = None
    created: str = ""
    job: str = ""
    sources: list[Source] = field(default_factory=list)
    inputs: str = ""  # a hash of all that it was made from
    tracks_until_refit: int = 0  # more new ones than this, and the space is learnt again
    format: int = FORMAT

    def objects(self) -> Iterator[Ref[Any]]:
        """All that it refers to."""
        if self.space:
            yield from filter(None, vars(self.space).values())
        if self.classifier:
            yield from (self.classifier.parameters, *self.classifier.parts, self.classifier.work)
        for shard in self.shards:
            yield from (*vars(shard.files).values(), *shard.score_cache)


def manifest_key(archive: str, version: str) -> str:
    return f"archives/{archive}/models/{version}/manifest.json"


def mark_format(store: Store) -> None:
    write_with_spare(store, FORMAT_KEY, FORMAT)


def write_manifest(store: Store, archive: str, manifest: Manifest) -> None:
    """Nothing sees the version until it is made current."""
    write_with_spare(store, manifest_key(archive, manifest.version), manifest)


def read_manifest(store: Store, archive: str, version: str) -> Manifest:
    key = manifest_key(archive, version)
    try:
        return read_with_spare(store, key, Manifest)
    except FileNotFoundError:
        raise damage(store, key, MISSING) from None
