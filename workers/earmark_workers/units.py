"""A unit is a call to a plain function. Its output's key is a hash of the call.

So a unit whose output exists is done, and running one twice is harmless.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, get_type_hints

import msgspec

from earmark_core.storage.formats import digest, to_json
from earmark_core.storage.store import Store

P = ParamSpec("P")

_MODULES = ("files", "learning", "scoring")
_KINDS: dict[str, "Kind[...]"] = {}


@dataclass(frozen=True)
class Unit:
    kind: str
    args: dict[str, Any] = field(hash=False)
    time_limit: float = 900  # seconds, after which it is taken to have hung

    @cached_property
    def key(self) -> str:
        return f"units/{self.kind}/{digest(to_json(self.args))}"


class UnitCrashedError(Exception):
    """The unit's process died or hung. It may be the unit's fault, or not."""


class UnitFailedError(Exception):
    """The unit raised an error, and would again."""


class Runner(Protocol):
    """Where units run."""

    @property
    def capacity(self) -> int:
        """How many units it can work on at once."""

    def submit(self, unit: Unit) -> Future[None]:
        """The future ends when the output is in the store, or with one of the errors above."""

    def close(self) -> None:
        """Stop at once, giving up any unfinished units."""


class Kind(Generic[P]):
    """A function whose calls are units. Calling this makes the unit, and does not run it."""

    def __init__(self, function: Callable[Concatenate[Store, P], bytes], version: int) -> None:
        self.function = function
        self.name = f"{function.__name__}-{version}"
        self.folder = f"units/{self.name}"
        _KINDS[self.name] = self

    def __call__(self, *_: P.args, **args: P.kwargs) -> Unit:
        return Unit(self.name, args)


def unit(*, version: int) -> Callable[[Callable[Concatenate[Store, P], bytes]], Kind[P]]:
    """Raise `version` whenever the same arguments would give another output."""
    return lambda function: Kind(function, version)


def execute(store: Store, job_unit: Unit) -> None:
    """Run a unit that arrived as JSON, and store its output."""
    for module in _MODULES:
        import_module(f"earmark_workers.{module}")
    function = _KINDS[job_unit.kind].function
    hints = get_type_hints(function)
    args = {name: msgspec.convert(value, hints[name]) for name, value in job_unit.args.items()}
    store.write(job_unit.key, function(store, **args))
