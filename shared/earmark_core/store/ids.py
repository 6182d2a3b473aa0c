"""Ids and times for jobs and versions."""

import secrets
from datetime import UTC, datetime

ID_PATTERN = r"\d{8}-\d{6}-[0-9a-f]{9}"


def new_id() -> str:
    """Ids sort by time, to the millisecond."""
    moment = datetime.now(UTC)
    return f"{moment:%Y%m%d-%H%M%S}-{moment.microsecond // 1000:03}{secrets.token_hex(3)}"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
