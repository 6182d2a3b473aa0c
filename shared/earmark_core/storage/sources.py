"""Users' audio files: finding them and opening them. They are only ever read."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import BinaryIO

from earmark_core.errors import EarmarkError

_AUDIO_NAME = re.compile(
    r"[^.].*\.(3gp|aac|ac3|aif[cf]?|alac|amr|ape|au|bwf|caf|flac|m4[ab]|mk[av]|mov|mp[234]|og[ag]"
    r"|opus|rf64|snd|w64|wave?|webm|wma|wv)",
    re.IGNORECASE | re.DOTALL,
)
_JUNK_FOLDERS = frozenset(
    {"$recycle.bin", "recycler", "#recycle", "@eadir", "__macosx", "system volume information"}
)


@dataclass(frozen=True)
class SourceFile:
    path: str
    size: int = 0
    stamp: str = ""  # changes whenever the bytes may have
    error: str | None = None  # why it could not even be listed

    @property
    def identity(self) -> str:
        return f"{self.size}:{self.stamp}:{self.path}"


def absolute(path: str | os.PathLike[str]) -> str:
    """Links stay as the user named them."""
    return os.path.abspath(Path(path).expanduser())


def within(path: str, source: str) -> PurePath:
    """A file's path from its source."""
    return PurePath(PurePath(path).name if path == source else path[len(source) :].lstrip("/\\"))


def is_under(path: str, source: str) -> bool:
    return path == source or path.startswith(source.rstrip(os.sep) + os.sep)


def list_source(source: str) -> list[SourceFile]:
    """A file, or the audio files anywhere under a folder, sorted by path."""
    if not os.path.lexists(source):
        raise EarmarkError(f"{source} does not exist. Check its name, and that its drive is on.")
    if not Path(source).is_dir():
        return [_look_at(source)]
    if files := sorted(_walk(source), key=lambda file: file.path):
        return files
    raise EarmarkError(f"{source} holds no audio files (such as .wav, .flac, .mp3 or .ogg).")


@contextmanager
def open_source(file: SourceFile) -> Iterator[BinaryIO]:
    """Raises OSError, on leaving, if the file is no longer the one that was listed."""
    with Path(file.path).open("rb") as opened:
        try:
            yield opened
        finally:
            if _look_at(file.path).identity != file.identity:
                raise OSError("it changed while it was being read")


def unreadable(error: OSError) -> str:
    return f"it cannot be read ({error.strerror or error})"


def _look_at(path: str) -> SourceFile:
    try:
        status = os.stat(path)
    except OSError as error:
        return SourceFile(path, error=unreadable(error))
    if not stat.S_ISREG(status.st_mode):
        return SourceFile(path, error="it is a pipe or a device, not a file")
    return SourceFile(path, status.st_size, str(status.st_mtime_ns))


def _walk(top: str) -> Iterator[SourceFile]:
    closed: list[OSError] = []
    real_top = os.path.realpath(top)
    seen = {real_top}

    def worth_entering(path: str) -> bool:
        """A link is followed once, and only if it leads to neither the source nor its parents."""
        if not os.path.islink(path):
            return True
        real = os.path.realpath(path)
        new = not (is_under(real_top, real) or any(is_under(real, other) for other in seen))
        if new:
            seen.add(real)
        return new

    for folder, folders, names in os.walk(top, onerror=closed.append, followlinks=True):
        folders[:] = [
            name
            for name in sorted(folders)
            if name[0] != "." and name.lower() not in _JUNK_FOLDERS
            if worth_entering(os.path.join(folder, name))
        ]
        for name in filter(_AUDIO_NAME.fullmatch, names):
            yield _look_at(os.path.join(folder, name))
    for error in closed:
        yield SourceFile(error.filename, error=unreadable(error))
