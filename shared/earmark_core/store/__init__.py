"""The store, which holds bytes under keys, and users' audio files, which are only read."""

import os
from pathlib import Path

from earmark_core.errors import UsageError
from earmark_core.store.base import FolderStore, Store

__all__ = ["FolderStore", "Store", "open_store"]


def open_store(address: str) -> Store:
    if address.startswith("s3://"):
        from earmark_core.store.s3_store import S3Store  # a laptop never needs its imports

        return S3Store(address)
    if "://" in address:
        raise UsageError(f"A store is a folder or s3://, not {address.partition(':')[0]}://.")
    root = Path(os.path.expanduser(address)).absolute()
    if root.exists() and not root.is_dir():
        raise UsageError(f"The store must be a folder, but {root} is a file.")
    return FolderStore(root)
