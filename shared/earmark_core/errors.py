"""Errors that are the user's to fix. Each message names the cause and the remedy."""


class EarmarkError(Exception):
    """Something that Earmark cannot do, and why."""


class UsageError(EarmarkError):
    """Settings that make no sense, whatever the data."""


class NotFoundError(EarmarkError):
    """A job, a track or a model that there is none of."""


class ForbiddenError(EarmarkError):
    """Something that a server's operator has not allowed."""


class TooLongError(EarmarkError):
    """An upload beyond a server's limit."""


class DamageError(EarmarkError):
    """A part of the store that is missing, or is not as it was written."""


class AudioError(EarmarkError):
    """A file whose bytes are not usable audio. Reading the same bytes again would not help."""


class SheetError(EarmarkError):
    """A sheet of descriptions that cannot be read, or that describes none of the files."""


class UnknownWordsError(EarmarkError):
    """A query with no word that the archive knows. `suggestions` holds near spellings."""

    def __init__(self, message: str, suggestions: list[str]) -> None:
        super().__init__(message)
        self.suggestions = suggestions


class ServiceError(EarmarkError):
    """Redis or the object store refused us, or has no worker to ask. No file is to blame."""


class OutageError(ServiceError):
    """A service that cannot be reached just now. A job waits for it."""


class DiskFullError(ServiceError):
    """A disk or a bucket with no room left."""

    REMEDY = "Make room, as with `earmark gc`, and try again. Finished work is kept."


class CrashError(ServiceError):
    """A query that ended or hung the process that was answering it."""
