"""Users' audio files: finding them and opening them. They are only ever read."""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from msgspec import Struct

from earmark_core.errors import EarmarkError, UsageError
from earmark_core.store.base import Store
from earmark_core.store.ranges import open_ranges

if TYPE_CHECKING:
    from earmark_core.store.s3 import Bucket

BUNDLE = 32 << 20  # bytes of small files that are uploaded, and worked on, together

_AUDIO_NAME = re.compile(
    r"[^.].*\.(3gp|aac|ac3|aif[cf]?|alac|amr|ape|au|bw64|bwf|caf|flac|m4[abrv]|mpc|mpe?g|avi|spx|tta|weba|wmv|mk[av]|mov|mp[234]|og[ag]"
    r"|opus|rf64|snd|w64|wave?|webm|wma|wv)",
    re.IGNORECASE | re.DOTALL,
)
# A file of any other name is judged by its first bytes.
_OTHER_NAME = re.compile(
    r"\..*|.*\.(asd|bak|csv|jpe?g|json|md|part|pdf|pkf?|png|reapeaks|sfk|tmp|tsv|txt|xlsx?|xml|zip)",
    re.IGNORECASE | re.DOTALL,
)
_AUDIO_START = re.compile(
    rb"(RIFF|[RB][FW]64)....WAVE|FORM....AIF|OggS|fLaC|ID3[\2-\4]|caff|wvpk|....ftypM4A", re.DOTALL
)
_JUNK_FOLDERS = frozenset(
    {"$recycle.bin", "recycler", "#recycle", "@eadir", "__macosx", "system volume information"}
)


class SourceFile(Struct, frozen=True, omit_defaults=True, gc=False):
    path: str
    size: int = 0
    stamp: str = ""  # its time of modification, or its ETag
    error: str | None = None  # why it could not even be listed
    upload: str | None = None  # the key of a copy, for workers that cannot see the path
    offset: int = 0  # where under that key the copy starts
    start: float = 0.0  # seconds: the stretch of it that is wanted
    end: float | None = None
    joins: tuple[int, ...] | None = None  # offsets of other files within it, once they are known
    touched: str = ""  # the system's own time of its last change, which no program can set back

    @property
    def identity(self) -> str:
        return f"{self.size}:{self.stamp}:{self.path}"

    @property
    def revision(self) -> str:
        """It changes whenever the bytes may have, but also with such things as permissions."""
        return f"{self.identity}:{self.touched}"


def is_remote(path: str) -> bool:
    return path.startswith("s3://")


def has_audio_name(path: str) -> bool:
    return bool(_AUDIO_NAME.fullmatch(os.path.basename(path)))


def absolute(path: str | os.PathLike[str]) -> str:
    """Links stay as the user named them."""
    if is_remote(name := os.fspath(path)):
        return name.rstrip("/")
    if re.match(r"\w{2,}://", name):
        raise UsageError(f"Give a file, a folder or s3://, not {name.partition(':')[0]}://.")
    return os.path.abspath(os.path.expanduser(path))


def within(path: str, source: str) -> str:
    """A file's path from its source."""
    return os.path.basename(path) if path == source else path[len(source) :].lstrip("/\\")


def is_under(path: str, source: str) -> bool:
    slash = "/" if is_remote(source) else os.sep
    return path == source or path.startswith(source.rstrip(slash) + slash)


def under_any(sources: Iterable[str]) -> Callable[[str], bool]:
    """`is_under` for many paths and many sources."""
    known = set(sources)
    starts = tuple(s.rstrip(slash := "/" if is_remote(s) else os.sep) + slash for s in known)
    return lambda path: path in known or path.startswith(starts)


def list_source(source: str) -> list[SourceFile]:
    """A file, or the audio files anywhere under a folder, sorted by path."""
    if is_remote(source):
        files = list(_walk_bucket(source))
    elif not os.path.lexists(source):
        raise EarmarkError(f"{source} does not exist. Check its name, and that its drive is on.")
    else:
        files = list(_walk(source)) if Path(source).is_dir() else [stat_file(source)]
    if not files:
        raise EarmarkError(f"{source} holds no audio files (such as .wav, .flac, .mp3 or .ogg).")
    return sorted(files, key=lambda file: file.path)


@contextmanager
def open_source(file: SourceFile, store: Store | None = None) -> Iterator[BinaryIO]:
    """Raises OSError, on leaving, if the file is no longer the one that was listed."""
    if (upload := file.upload) and store:

        def fetch(start: int, count: int) -> bytes:
            if file.size > BUNDLE:
                return store.read(upload, start, count)
            with store.open(upload) as bundle:  # fetched once for all the files in it
                bundle.seek(file.offset + start)
                data = bundle.read(count)
            if count and not start and not data.strip(b"\0"):  # `gc` blanks what was removed.
                raise OSError("its uploaded copy is gone. Index it again")
            return data

        with open_ranges(fetch, file.size) as copy:
            yield copy
    elif is_remote(file.path):
        bucket, key = _in_bucket(file.path)
        with open_ranges(lambda at, n: bucket.get(key, at, n, file.stamp), file.size) as remote:
            yield remote
    else:
        with Path(file.path).open("rb") as opened:
            try:
                yield opened
            finally:
                if stat_file(file.path).identity != file.identity:
                    raise OSError("it changed while it was being read")


def track_of(opened: Any) -> str:
    """A track's id is a hash of its bytes."""
    return hashlib.file_digest(opened, "sha256").hexdigest()[:32]


def unreadable(error: OSError) -> str:
    return f"it cannot be read ({error.strerror or error})"


def stat_file(path: str) -> SourceFile:
    try:
        if is_remote(path):
            return _stat_object(path)
        status = os.stat(path)
    except OSError as error:
        return SourceFile(path, error=unreadable(error))
    if not stat.S_ISREG(status.st_mode):
        return SourceFile(path, error="it is a pipe or a device, not a file")
    return SourceFile(
        path, status.st_size, str(status.st_mtime_ns), touched=str(status.st_ctime_ns)
    )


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
            if not _is_junk(name) and worth_entering(os.path.join(folder, name))
        ]
        for name in names:
            path = os.path.join(folder, name)
            if _AUDIO_NAME.fullmatch(name) or (
                not _OTHER_NAME.fullmatch(name) and _starts_as_audio(path)
            ):
                yield stat_file(path)
    for error in closed:
        yield SourceFile(error.filename, error=unreadable(error))


def _starts_as_audio(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):
            with Path(path).open("rb", buffering=0) as file:
                return bool(_AUDIO_START.match(file.read(12)))
    return False


def _is_junk(folder: str) -> bool:
    return folder.startswith(".") or folder.lower() in _JUNK_FOLDERS


def _in_bucket(path: str) -> tuple["Bucket", str]:
    from earmark_core.store import s3  # a laptop never needs its imports

    return s3.parse_address(path, os.environ.get("EARMARK_SOURCES_PROFILE") or None)


def _stat_object(path: str) -> SourceFile:
    bucket, key = _in_bucket(path)
    found = bucket.stat(key or "/")
    return SourceFile(path, found.size, found.etag)


def _walk_bucket(source: str) -> Iterator[SourceFile]:
    bucket, key = _in_bucket(source)
    if key and not (file := stat_file(source)).error:
        yield file
        return
    prefix = f"{key}/" if key else ""
    try:
        for found in bucket.objects(prefix, recursive=True):
            *folders, last = found.key.removeprefix(prefix).split("/")
            if _AUDIO_NAME.fullmatch(last) and not any(map(_is_junk, folders)):
                yield SourceFile(f"s3://{bucket.name}/{found.key}", found.size, found.etag)
    except FileNotFoundError:
        raise EarmarkError(f"There is no bucket {bucket.name!r} at {bucket.endpoint}.") from None
