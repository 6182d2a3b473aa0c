"""This machine's disks: where Earmark may keep copies, and what to say when one is full."""

import atexit
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from earmark_core.errors import DiskFullError


def is_disk_full(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def full_disk(place: object) -> DiskFullError:
    return DiskFullError(f"The disk that holds {place} is full. {DiskFullError.REMEDY}")


@contextmanager
def naming_full_disk(place: object) -> Iterator[None]:
    """`place` is the folder that the block writes to."""
    try:
        yield
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise full_disk(place) from None


def cache_folder() -> Path:
    """The user's, or if that cannot be written, one that lasts as long as this process."""
    folder = user_cache_path("earmark", False)
    with suppress(OSError), naming_full_disk(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return _temporary_folder()


@cache
def _temporary_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="earmark-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
