"""``/v1/surveys`` and ``/v1/weighting-curves``: files in, and out the fields that a job takes."""

from collections.abc import Callable

import orjson
from fastapi import APIRouter, Request, Response

from unsmear import formats
from unsmear.foundation.errors import InputError
from unsmear.inputs.options import WeightingCurve
from unsmear.inputs.survey import Survey
from unsmear_service.bodies import Body, read_form
from unsmear_service.helpers import HelperContext
from unsmear_service.routes import common
from unsmear_service.routes.access import Caller, Submitter
from unsmear_service.views import View

router = APIRouter(prefix="/v1")


class Curves(View):
    weighting_curves: dict[str, WeightingCurve]
    """As the option of that name takes them."""


@router.post(
    "/surveys", tags=["batches"], response_model=Survey, openapi_extra=common.body_of("survey")
)
async def read_survey(request: Request, caller: Submitter) -> Response:
    """Read a table of positions, or a folder's files under their relative paths. Nothing is stored:
    post the answer as a batch's `survey`."""
    return await _read(request, caller, _survey)


@router.post(
    "/weighting-curves",
    tags=["jobs"],
    response_model=Curves,
    openapi_extra=common.body_of("curves"),
)
async def read_weighting_curves(request: Request, caller: Submitter) -> Response:
    """Read a table of energies and coefficients. Nothing is stored: add the answer to `options`."""
    return await _read(request, caller, _curves)


async def _read(
    request: Request, caller: Caller, reader: Callable[[HelperContext, Body], bytes]
) -> Response:
    context = caller.context
    async with common.received(request, context.settings.max_body_bytes) as (body, file):
        if not body.is_form:
            raise InputError("body", "must be a multipart form with one or more 'file's")
        answer = await context.helpers.files.call(caller.project, file, reader, body)
    return common.json_response(answer)


def _survey(helper: HelperContext, body: Body) -> bytes:
    return _json(formats.read_survey(*read_form(helper, body)).model_dump(exclude_none=True))


def _curves(helper: HelperContext, body: Body) -> bytes:
    curves = formats.read_curves(*read_form(helper, body))
    return _json({"weighting_curves": {name: c.model_dump() for name, c in curves.items()}})


def _json(tree: object) -> bytes:
    return orjson.dumps(tree, option=orjson.OPT_SERIALIZE_NUMPY)
