"""A job waits for a service that is away, however long that takes."""

import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from earmark_core.errors import OutageError
from earmark_core.store import Store

T = TypeVar("T")
Waiting = Callable[[str | None], None]  # told why, and then None when the wait is over


def retry_outages(call: Callable[[], T], waiting: Waiting) -> T:
    waited = False
    while True:
        try:
            result = call()
        except OutageError as error:
            waited = True
            waiting(str(error))
            time.sleep(0.5)
        else:
            if waited:
                waiting(None)
            return result


def retrying(store: Store, waiting: Waiting) -> Store:
    """The same store, but no call raises OutageError. All its calls are safe to repeat."""

    class RetryingStore:
        def __getattr__(self, name: str) -> Any:
            found = getattr(store, name)
            if not callable(found):
                return found
            return lambda *args, **more: retry_outages(lambda: found(*args, **more), waiting)

    return cast(Store, RetryingStore())
