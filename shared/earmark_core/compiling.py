"""Compile a function with Numba, and keep it on disk in a way that is quick to load."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

_INLINED = ("models/lanes.py", "models/kernel.py")


class _Cache(FunctionCache):
    """This reaches into Numba, which is why pyproject.toml holds it to one release."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all that it needs to compile, SciPy included: half a second.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba watches only a function's own file, and stale code here would write out of bounds.
        return (*super()._index_key(signature, codegen), _stamp())


@cache
def _stamp() -> str:
    sources = b"".join((Path(__file__).parent / name).read_bytes() for name in _INLINED)
    return hashlib.sha256(sources).hexdigest()


def compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator. Its functions release the GIL, so that a lease is renewed during a long call."""

    def compiled(function: Callable[..., Any]) -> Any:
        made = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        made._cache = _Cache(function)
        return made

    return compiled
