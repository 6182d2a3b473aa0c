"""An archive's kept versions, and going back to one."""

from collections.abc import Iterator
from dataclasses import dataclass

from earmark.jobs.backend import Backend
from earmark.jobs.gc_lock import is_collecting
from earmark_core.errors import DamageError, EarmarkError
from earmark_core.index import versions
from earmark_core.index.manifest import Manifest, read_manifest
from earmark_core.index.model import open_model
from earmark_core.store import Store
from earmark_core.store.ids import new_id
from earmark_core.store.records import warn_once


@dataclass(frozen=True)
class Version:
    version: str
    current: bool
    created: str
    parent: str | None
    job: str
    recipe: str
    expansion: float
    counts: dict[str, int]
    bytes: int  # of which versions share what did not change between them


def list_versions(store: Store, archive: str) -> list[Version]:
    current = versions.read_pointer(store, archive).version
    return [
        Version(
            version=manifest.version,
            current=manifest.version == current,
            created=manifest.created,
            parent=manifest.parent,
            job=manifest.job,
            recipe=manifest.settings.recipe,
            expansion=manifest.settings.time_expansion,
            counts=manifest.counts,
            bytes=sum(ref.size for ref in set(manifest.objects())),
        )
        for manifest in _readable_manifests(store, archive)
    ]


def _readable_manifests(store: Store, archive: str) -> Iterator[Manifest]:
    for version in versions.kept_versions(store, archive):
        try:
            yield read_manifest(store, archive, version)
        except DamageError as error:
            warn_once(str(error))


def roll_back(backend: Backend, archive: str, version: str | None) -> None:
    """Make a kept version current: by default the current one's parent."""
    store, lease = backend.store, backend.lease(f"archive-{archive}")
    version = version or _previous(backend, archive)
    if not version or version not in versions.kept_versions(store, archive):
        wanted = f"version {version!r}" if version else "earlier version"
        raise EarmarkError(f"Archive {archive!r} keeps no {wanted}. `earmark models` lists them.")
    try:
        if not lease.acquire(wait=1) or is_collecting(store):
            raise EarmarkError("An index job or gc is running. Wait for it, or cancel it.")
        model = open_model(store, archive, version)
        for ref in model.manifest.objects():
            model.objects.path(ref)  # which names it if it is damaged
        pointer = versions.read_pointer(store, archive)
        versions.make_current(store, archive, version, after=pointer, fence=new_id())
    finally:
        lease.release()


def _previous(backend: Backend, archive: str) -> str | None:
    try:
        return backend.models.current(archive).manifest.parent
    except DamageError:
        others = (manifest.version for manifest in _readable_manifests(backend.store, archive))
        return max(others, default=None)
