"""A unit is a call to a plain function. Its output's key is a hash of the call.

So a unit whose output exists is done, and running one twice is harmless.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Protocol, get_type_hints

import msgspec

from earmark_core.errors import OutageError
from earmark_core.storage.formats import digest, from_json, to_json
from earmark_core.storage.store import Store

P = ParamSpec("P")

_UNITS = [f"earmark_workers.{name}" for name in ("background", "files", "learning", "scoring")]
# What a worker loads before its first unit.
MODULES = (*_UNITS, "earmark_core.audio.decode", "earmark_core.models.kernel")
_KINDS: dict[str, "Kind[...]"] = {}


@dataclass(frozen=True)
class Unit:
    kind: str
    args: dict[str, Any] = field(hash=False)
    time_limit: float  # seconds, after which it is taken to have hung

    @cached_property
    def key(self) -> str:
        return f"units/{self.kind}/{digest(to_json(self.args))}"


@dataclass(frozen=True)
class Reply:
    """How a call ended, as one process tells another.

    failed   it raised an error, and would again
    crashed  its process died or hung, which may be its fault or not
    lost     a service failed, which is never its fault
    """

    state: Literal["done", "failed", "crashed", "lost"]
    value: Any = None


@dataclass(frozen=True)
class Worker:
    name: str
    host: str
    role: str
    concurrency: int
    busy: int
    version: str


class Runner(Protocol):
    """Where units run."""

    @property
    def capacity(self) -> int:
        """How many units it can work on at once."""

    @property
    def waiting(self) -> str | None:
        """Why no unit can run just now, if none can."""

    def prepare(self, units: int) -> None:
        """So many are about to come."""

    def submit(self, unit: Unit) -> Future[Reply]:
        """The output is in the store once the reply is `done`. Cancelling the future drops it."""

    def close(self) -> None:
        """Stop at once, giving up any unfinished units."""


class Kind(Generic[P]):
    """A function whose calls are units. Calling this makes the unit, and does not run it."""

    def __init__(
        self, function: Callable[Concatenate[Store, P], bytes], version: int, time_limit: float
    ) -> None:
        self.function, self.time_limit = function, time_limit
        self.name = f"{function.__name__}-{version}"
        self.folder = f"units/{self.name}"
        _KINDS[self.name] = self

    def __call__(self, *_: P.args, **args: P.kwargs) -> Unit:
        return Unit(self.name, args, self.time_limit)


def unit(
    *, version: int, time_limit: float = 900
) -> Callable[[Callable[Concatenate[Store, P], bytes]], Kind[P]]:
    """Raise `version` whenever the same arguments would give another output."""
    return lambda function: Kind(function, version, time_limit)


def call_with(function: Callable[..., Any], first: Any, args: dict[str, Any]) -> Any:
    """Call a function with arguments that arrived as JSON, as the types that it declares."""
    hints = get_type_hints(function)
    return function(first, **{name: msgspec.convert(args[name], hints[name]) for name in args})


def execute(store: Store, message: str | bytes) -> Reply:
    """Run a unit that arrived as JSON, and store its output."""
    for module in _UNITS:
        import_module(module)
    try:
        job_unit = from_json(message, Unit)
        store.write(job_unit.key, call_with(_KINDS[job_unit.kind].function, store, job_unit.args))
    except OutageError as error:
        return Reply("lost", str(error))
    except Exception as error:  # MemoryError too, which would end a whole Celery worker
        return Reply("failed", f"{type(error).__name__}: {error}")
    return Reply("done")
