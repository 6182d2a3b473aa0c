"""What HTTP requests may say, made from the API's requests."""

from typing import Annotated, Any, get_origin

import attrs
from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field, create_model

from earmark.api.service import Service
from earmark_core.index.options import MAX_HITS, options_of

MAX_FILTERS = 100


async def _archive(request: Request) -> Service:
    archive: Service = request.app.state.archive
    return archive


Served = Annotated[Service, Depends(_archive)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def form_of(kind: type, *, without: tuple[str, ...] = (), **more: Any) -> type[Form]:
    """The fields of some options that can cross HTTP. `more` are fields as Pydantic takes them."""
    fields: dict[str, Any] = {}
    for name, (annotation, option) in options_of(kind).items():
        if option.is_local or name in without:
            continue
        default = attrs.fields_dict(kind)[name].default
        is_filter = get_origin(annotation) is tuple and name in ("folders", "where")
        described = Field(
            ... if default is attrs.NOTHING else default,
            description=option.help,
            ge=option.minimum,
            le=MAX_HITS if name == "top" else option.maximum,
            max_length=MAX_FILTERS if is_filter else None,
        )
        fields[name] = annotation, described
    return create_model(f"{kind.__name__}Form", __base__=Form, **fields | more)
