"""A migration that is stopped at any point resumes."""

import shutil

import numpy as np
import pytest

from earmark.api.service import Service
from earmark_core.store import FolderStore
from earmark_workers.local.pool import ThreadPool
from migration.inspecting import assert_whole, keys_of, opened
from migration.scenarios import ARCHIVES
from running import manifest


class Interrupted(BaseException):
    pass


def interrupt(store, at):
    """Open it, but let only `at` keys be written or deleted. Returns the keys that were."""
    changed, write, delete = [], FolderStore.write, FolderStore.delete

    def allow(key):
        if len(changed) == at:
            raise Interrupted
        changed.append(key)

    def delete_each(self, keys):
        for key in keys:
            allow(key)
            delete(self, [key])

    class InTurn(ThreadPool):
        capacity = 1

        def close(self):
            self._threads.shutdown(cancel_futures=True)

    archive = Service(store)
    archive._backend._open_runner = lambda: InTurn(archive._backend.store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FolderStore, "write", lambda s, key, data: allow(key) or write(s, key, data))
        patch.setattr(FolderStore, "delete", delete_each)
        if at is None:
            archive.check_services()
        else:
            with pytest.raises(Interrupted):
                archive.check_services()
    return changed


@pytest.fixture(scope="module")
def changes(old, tmp_path_factory):
    """Up to the mark of the new format, which ends the migration."""
    keys = interrupt(shutil.copytree(old.store, tmp_path_factory.mktemp("count") / "store"), None)
    return keys[: keys.index("format") + 1]


def assert_resumes(store, old, uninterrupted):
    assert not (store / "format").exists()
    assert_whole(store, old)
    assert keys_of(store) == keys_of(uninterrupted)
    for name in ARCHIVES:
        assert manifest(opened(store, name)) == manifest(opened(uninterrupted, name))


@pytest.mark.parametrize(
    "after",
    ["/labels/", "manifest.json", "plans/", "/corrections/", "units/features"],
)
def test_it_resumes_after_an_interruption_in_each_step(
    old, unmigrated, migrated_once, changes, after
):
    interrupt(unmigrated, next(n for n, key in enumerate(changes, 1) if after in key))
    assert_resumes(unmigrated, old, migrated_once)


@pytest.mark.slow
@pytest.mark.parametrize("share", np.linspace(0, 1, 41).round(3))
def test_it_resumes_after_two_interruptions_anywhere(
    old, unmigrated, migrated_once, changes, share
):
    at = round(share * (len(changes) - 1))
    interrupt(unmigrated, at)
    interrupt(unmigrated, min(7, len(changes) - 1 - at))
    assert_resumes(unmigrated, old, migrated_once)
