"""The settings that all of Earmark's compiled loops share."""

from collections.abc import Callable
from typing import Any

from numba import njit


def compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator. Its functions release the GIL, so that a lease is renewed during a long call."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, error_model="numpy", **options)(function)
        except RuntimeError:  # No folder can be written, so each process compiles for itself.
            return njit(nogil=True, error_model="numpy", **options)(function)

    return decorate
