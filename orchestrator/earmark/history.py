"""An archive's kept versions, and going back to one."""

from dataclasses import dataclass

from earmark.jobs.backend import Backend
from earmark.jobs.notice import is_collecting
from earmark_core.errors import EarmarkError
from earmark_core.storage import versions
from earmark_core.storage.published import Model
from earmark_core.storage.store import Store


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
    bytes: int


def list_versions(store: Store, archive: str) -> list[Version]:
    current = versions.read_pointer(store, archive).version
    return [
        Version(
            *(m.version, m.version == current, m.created, m.parent, m.job, m.recipe.name),
            *(m.recipe.expansion, m.counts),
            sum(file.size for file in m.files.values()),
        )
        for version in versions.versions_of(store, archive)
        if Model.is_kept(store, archive, version)
        for m in [Model(store, archive, version).manifest]
    ]


def roll_back(backend: Backend, archive: str, version: str | None) -> None:
    """Make a kept version current: by default the current one's parent."""
    store, lease = backend.store, backend.lease(f"archive-{archive}")
    current = backend.shelf.current(archive).manifest
    version = version or current.parent
    if version not in [kept.version for kept in list_versions(store, archive)]:
        wanted = f"version {version!r}" if version else "earlier version"
        raise EarmarkError(f"Archive {archive!r} keeps no {wanted}. `earmark models` lists them.")
    try:
        if not lease.acquire(wait=1) or is_collecting(store):
            raise EarmarkError("An index job or gc is running. Wait for it, or cancel it.")
        if not Model(store, archive, version).is_intact():
            raise EarmarkError(f"Version {version} is damaged.")
        pointer = versions.read_pointer(store, archive)
        versions.make_current(store, archive, version, after=pointer, turn=versions.new_id())
    finally:
        lease.release()
