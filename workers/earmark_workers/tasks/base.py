"""A task is a call to a plain function. Its result's key in the store is a hash of the call.

So a task whose result exists is done, and running one twice is harmless.
"""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Protocol, TypeVar, get_type_hints

import msgspec

from earmark_core.errors import OutageError
from earmark_core.store import Store
from earmark_core.store.codec import digest, encode, from_json, to_json
from earmark_core.store.disks import naming_full_disk
from earmark_core.store.objects import Ref

P = ParamSpec("P")
R = TypeVar("R")

TASK_MODULES = tuple(
    f"earmark_workers.tasks.{name}"
    for name in ("files", "augmentation", "space", "shards", "default", "paper", "evaluation")
)
PRELOADED = (*TASK_MODULES, "earmark_core.audio.decode")  # by a worker, before its first task
DEFINITIONS: dict[str, "TaskDefinition[..., Any]"] = {}


@dataclass(frozen=True)
class Task(Generic[R]):
    """As it is sent to a worker. R is the type of its result."""

    name: str
    args: dict[str, Any]
    key: str
    time_limit: float  # seconds, after which it is taken to have hung

    @property
    def folder(self) -> str:
        return DEFINITIONS[self.name].folder

    @property
    def result(self) -> Ref[R]:
        return Ref(self.key)

    @property
    def result_type(self) -> type[R]:
        kind: type[R] = DEFINITIONS[self.name].hints["return"]
        return kind


class TaskDefinition(Generic[P, R]):
    """Calling this makes a Task, and does not run it."""

    def __init__(
        self,
        function: Callable[Concatenate[Store, P], R],
        version: int,
        time_limit: float,
        saves_objects: bool,
    ) -> None:
        self.function, self.time_limit, self.saves_objects = function, time_limit, saves_objects
        self.name = f"{function.__name__}-{version}"
        self.folder = f"tasks/{self.name}"
        DEFINITIONS[self.name] = self

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    def __call__(self, *_: P.args, **args: P.kwargs) -> Task[R]:
        return Task(self.name, args, f"{self.folder}/{digest(to_json(args))}", self.time_limit)


def task(
    *, version: int, time_limit: float = 900, saves_objects: bool = False
) -> Callable[[Callable[Concatenate[Store, P], R]], TaskDefinition[P, R]]:
    """Raise `version` whenever the same arguments would give another result.

    With `saves_objects`, it writes parts of a model, and its result refers to them.
    """
    return lambda function: TaskDefinition(function, version, time_limit, saves_objects)


@dataclass(frozen=True)
class Reply:
    """How a call ended, as one process tells another.

    failed   it raised an error, and would again. The value begins with its name and message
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
    """Where tasks run."""

    @property
    def capacity(self) -> int:
        """How many tasks it can work on at once."""

    @property
    def waiting(self) -> str | None:
        """Why no task can run just now, if none can."""

    def prepare(self, n_tasks: int) -> None:
        """So many are about to come."""

    def submit(self, task: Task[Any]) -> Future[Reply]:
        """The result is in the store once the reply is `done`. Cancelling the future drops it."""

    def close(self) -> None:
        """Stop at once, giving up any unfinished tasks."""


def call_with(function: Callable[..., R], first: Any, args: dict[str, Any]) -> R:
    """Call a function with arguments that arrived as JSON, as the types that it declares."""
    hints = get_type_hints(function)
    return function(first, **{name: msgspec.convert(args[name], hints[name]) for name in args})


def load_definitions() -> None:
    """Fill DEFINITIONS."""
    for module in TASK_MODULES:
        import_module(module)


def execute(store: Store, message: str | bytes) -> Reply:
    """Run a task that arrived as JSON, and store its result."""
    load_definitions()
    try:
        received = from_json(message, Task[Any])
        with naming_full_disk("a worker's compiled code (NUMBA_CACHE_DIR)"):
            result = call_with(DEFINITIONS[received.name].function, store, received.args)
        store.write(received.key, encode(result))
    except OutageError as error:
        return Reply("lost", str(error))
    except Exception as error:  # MemoryError too, which would end a whole Celery worker
        return Reply("failed", [type(error).__name__, str(error)])
    return Reply("done")
