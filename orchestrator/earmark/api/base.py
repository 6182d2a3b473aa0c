"""The methods that a local archive and a remote one share: one for each request."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar, cast

from earmark.api import requests
from earmark.api.requests import Request
from earmark_core.index.options import options_of

P = ParamSpec("P")
T = TypeVar("T")


def _method(kind: Callable[P, Request[T]]) -> Callable[Concatenate["BaseArchive", P], T]:
    """A method that takes the request's fields, and shows them in `help`."""

    def method(self: "BaseArchive", /, *args: P.args, **options: P.kwargs) -> T:
        return self.send(kind(*args, **options))

    request = cast(type[Request[T]], kind)
    options = options_of(request)
    parameters = [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
    lines = [inspect.cleandoc(request.__doc__ or ""), ""]
    for name, parameter in inspect.signature(request).parameters.items():
        parameters.append(parameter.replace(annotation=options[name][0]))
        lines += [f"{name}: {options[name][1].help}"] if options[name][1].help else []
    method.__doc__ = "\n".join(lines).strip()
    signature = inspect.Signature(parameters, return_annotation=request.result_type())
    method.__signature__ = signature  # type: ignore[attr-defined]
    return method


class BaseArchive(ABC):
    name: str

    @property
    @abstractmethod
    def store(self) -> str:
        """Its address, or the server's."""

    @abstractmethod
    def send(self, request: Request[T]) -> T:
        """Carry out a request. Each of the other methods makes one and calls this."""

    index = _method(requests.Index)
    preview = _method(requests.Preview)
    remove = _method(requests.Remove)
    relocate = _method(requests.Relocate)
    evaluate = _method(requests.Evaluate)
    submit_evaluation = _method(requests.SubmitEvaluation)

    describe = _method(requests.Describe)
    label = _method(requests.AddLabel)
    labels = _method(requests.Labels)
    undo_label = _method(requests.UndoLabel)

    search = _method(requests.Search)
    similar = _method(requests.Similar)
    duplicates = _method(requests.Duplicates)
    clusters = _method(requests.Clusters)
    browse = _method(requests.Browse)
    words = _method(requests.Words)
    tracks = _method(requests.Tracks)
    track = _method(requests.Track)

    tag = _method(requests.Tag)
    submit_tagging = _method(requests.SubmitTagging)
    tag_track = _method(requests.TagTrack)
    results = _method(requests.Results)

    jobs = _method(requests.Jobs)
    status = _method(requests.Status)
    cancel = _method(requests.Cancel)
    retry = _method(requests.Retry)
    workers = _method(requests.Workers)
    models = _method(requests.Models)
    roll_back = _method(requests.RollBack)
    gc = _method(requests.Gc)
    check = _method(requests.Check)


for _name, _value in vars(BaseArchive).items():
    if hasattr(_value, "__signature__"):
        _value.__name__, _value.__qualname__ = _name, f"Archive.{_name}"
