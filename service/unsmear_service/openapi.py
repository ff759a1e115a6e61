"""The OpenAPI document, with the bodies that helpers parse and the problems that calls may meet."""

import json
import re
from itertools import chain
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from unsmear.formats import FORMS
from unsmear.formats.forms import CurveForm, SurveyForm
from unsmear.inputs.request import INPUT_MODELS
from unsmear_service import api_errors, submissions
from unsmear_service.accounts import NewKey, NewProject, ProjectSettings
from unsmear_service.examples import EXAMPLES

_BODIES: dict[str, list[type[BaseModel]]] = {
    "job": list(submissions.JOB_SUBMISSIONS.values()),
    "batch": list(submissions.BATCH_SUBMISSIONS.values()),
    "project": [NewProject],
    "limits": [ProjectSettings],
    "key": [NewKey],
    **{kind: [model] for kind, model in INPUT_MODELS.items()},
}
_FORMS: dict[str, type[BaseModel]] = {
    **{kind: FORMS[kind] for kind in FORMS},
    "survey": SurveyForm,
    "curves": CurveForm,
}
_FILES = {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}
_REFERENCE = "#/components/schemas/{model}"
# Generated clients name their classes after these. In the code, the words mean other things.
_PUBLIC_NAMES = {
    "ProblemDocument": "Problem",
    "ProjectSettings": "Limits",
    "JobProgress": "Progress",
}


def document(app: FastAPI) -> str:
    spec = get_openapi(
        title=app.title,
        version=app.version,
        description=app.description,
        routes=app.routes,
        separate_input_output_schemas=False,
    )
    models: list[Any] = [api_errors.ProblemDocument, *_FORMS.values(), *chain(*_BODIES.values())]
    _, declared = models_json_schema(
        [(model, "validation") for model in models], ref_template=_REFERENCE
    )
    schemas = spec["components"]["schemas"] = declared["$defs"] | spec["components"]["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for path, operations in spec["paths"].items():
        for operation in operations.values():
            _fill_in(operation, schemas)
            if "security" in operation:
                operation["responses"] |= _problems(path, operation)
    return re.sub("|".join(_PUBLIC_NAMES), lambda name: _PUBLIC_NAMES[name[0]], json.dumps(spec))


def served_below(root_path: str, document: str) -> str:
    """Behind a proxy, the document says where its paths begin."""
    if not root_path:
        return document
    return f'{{"servers": {json.dumps([{"url": root_path}])}, {document[1:]}'


def _fill_in(operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    if name := operation["responses"].get("200", {}).pop("x-body", None):
        operation["responses"]["200"]["content"] = {"application/json": {"schema": _schema(name)}}
    if name := operation.get("requestBody", {}).get("x-body"):
        content = {}
        if name in _BODIES:
            examples = {title: {"value": value} for title, value in EXAMPLES[name].items()}
            content["application/json"] = {"schema": _schema(name), "examples": examples}
        if name in _FORMS:
            form = schemas[_FORMS[name].__name__]
            with_files = form | {
                "properties": {"file": _FILES, **form["properties"]},
                "required": ["file", *form.get("required", [])],
            }
            content["multipart/form-data"] = {"schema": with_files}
        operation["requestBody"] = {"required": True, "content": content}


def _schema(name: str) -> dict[str, Any]:
    options = [_reference(model) for model in _BODIES[name]]
    return {"oneOf": options} if len(options) > 1 else options[0]


def _reference(model: type[BaseModel]) -> dict[str, Any]:
    return {"$ref": _REFERENCE.format(model=model.__name__)}


def _problems(path: str, operation: dict[str, Any]) -> dict[str, Any]:
    statuses = {401, 403, 422, 429, 503}
    statuses |= {404, 409} if "{" in path else set()
    statuses |= {408, 409, 413, 415} if "requestBody" in operation else set()
    return {
        str(status): {
            "description": "; ".join(
                f"`{code}`: {title}"
                for code, (its_status, title) in api_errors.PROBLEM_TYPES.items()
                if its_status == status
            ),
            "content": {api_errors.MEDIA_TYPE: {"schema": _reference(api_errors.ProblemDocument)}},
        }
        for status in sorted(statuses)
    }
