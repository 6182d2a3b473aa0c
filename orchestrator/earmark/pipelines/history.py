"""An archive's kept versions, and going back to one."""

from dataclasses import dataclass

from earmark.jobs.backend import Backend
from earmark.jobs.gc_lock import is_collecting
from earmark_core.errors import EarmarkError
from earmark_core.index import versions
from earmark_core.index.manifest import read_manifest
from earmark_core.index.model import open_model
from earmark_core.store import Store
from earmark_core.store.ids import new_id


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
    manifests = (read_manifest(store, archive, v) for v in versions.kept_versions(store, archive))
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
        for manifest in manifests
    ]


def roll_back(backend: Backend, archive: str, version: str | None) -> None:
    """Make a kept version current: by default the current one's parent."""
    store, lease = backend.store, backend.lease(f"archive-{archive}")
    current = backend.models.current(archive).manifest
    version = version or current.parent
    if not version or version not in versions.kept_versions(store, archive):
        wanted = f"version {version!r}" if version else "earlier version"
        raise EarmarkError(f"Archive {archive!r} keeps no {wanted}. `earmark models` lists them.")
    try:
        if not lease.acquire(wait=1) or is_collecting(store):
            raise EarmarkError("An index job or gc is running. Wait for it, or cancel it.")
        if not open_model(store, archive, version).is_intact():
            raise EarmarkError(f"Version {version} is damaged.")
        pointer = versions.read_pointer(store, archive)
        versions.make_current(store, archive, version, after=pointer, fence=new_id())
    finally:
        lease.release()
