"""A route for each of the API's requests that names one."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Response

from earmark.api import requests
from earmark.api.requests import Request
from earmark.api.results import Hits
from earmark.api.service import Service
from earmark.jobs.record import Job
from earmark.server.forms import Form, Served, form_of
from earmark.server.replies import reply
from earmark_core.errors import NotFoundError
from earmark_core.index.hits import Found
from earmark_core.index.options import options_of
from earmark_core.store.codec import to_json

_Key = Annotated[
    str | None,
    Header(alias="Idempotency-Key", description="A repeat of the request gives the same job."),
]
router = APIRouter(prefix="/api")


def own_job(archive: Service, job_id: str) -> Job:
    """A server shows nothing of its store's other archives."""
    if (job := archive.status(job_id)).archive != archive.name:
        raise NotFoundError(f"There is no job {job_id!r}. `earmark jobs` lists them.")
    return job


def hits_reply(hits: Hits) -> Response:
    return reply(Found(list(hits), hits.unknown, hits.substituted, hits.did_you_mean))


def _starts_job(kind: type[Request[Any]]) -> bool:
    return kind.result_type() is Job and kind not in (requests.Status, requests.Cancel)


def _endpoint(kind: type[Request[Any]]) -> Callable[..., Response]:
    def endpoint(
        archive: Service, form: Form | None = None, key: str | None = None, **in_path: Any
    ) -> Response:
        values = dict(form or {}) | in_path
        if "job" in in_path:
            own_job(archive, in_path["job"])
        request = kind(**values | ({"detach": True} if "detach" in options_of(kind) else {}))
        if _starts_job(kind):
            body = to_json([kind.__name__, values])
            job = (
                archive.once(key, body, lambda: archive.send(request))
                if key
                else archive.send(request)
            )
            return reply(job, 202, Location=f"/api/jobs/{job.id}")
        result = archive.send(request)
        if result is None:
            return Response(status_code=204)
        return hits_reply(result) if isinstance(result, Hits) else reply(result)

    endpoint.__signature__ = _signature(kind)  # type: ignore[attr-defined]
    return endpoint


def _signature(kind: type[Request[Any]]) -> inspect.Signature:
    """FastAPI reads from it where each value is in the request."""
    in_path = tuple(re.findall(r"\{(\w+)\}", kind.route))
    annotations = {"archive": Served} | {name: options_of(kind)[name][0] for name in in_path}
    if (form := form_of(kind, without=in_path)).model_fields:
        annotations["form"] = Annotated[form, Query()] if kind.route.startswith("GET") else form
    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation)
        for name, annotation in annotations.items()
    ]
    if _starts_job(kind) and not in_path:
        parameters.append(parameters[0].replace(name="key", annotation=_Key, default=None))
    return inspect.Signature(parameters)


for _kind in Request.__subclasses__():
    if _kind.route:
        _method, _path = _kind.route.split()
        _result = _kind.result_type()
        router.add_api_route(
            _path,
            _endpoint(_kind),
            methods=[_method],
            name=_kind.__name__,
            description=inspect.getdoc(_kind),
            response_model={Hits: Found, type(None): None}.get(_result, _result),
            status_code=202 if _starts_job(_kind) else 204 if _result is type(None) else 200,
        )
