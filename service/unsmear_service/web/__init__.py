"""The web page: its static files, and the names that the server writes into it."""

from pathlib import Path
from string import Template
from typing import Any

import orjson
from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles

from unsmear.axes.units import IN_MEV
from unsmear.inputs.reference_fields import REFERENCE_FIELDS
from unsmear.methods.registry import METHODS
from unsmear.quantities.integrals import FAST_ABOVE_MEV, THERMAL_BELOW_MEV
from unsmear.results.blocks import COLOURS
from unsmear.results.presentation.verdict import VERDICTS
from unsmear_service.routes.uploads import PLURALS
from unsmear_service.web.meanings import MEANINGS
from unsmear_service.web.routes import router

_FOLDER = Path(__file__).parent
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "connect-src 'self'",
    "img-src 'self' data:",  # A heat map is a data URL.
    "style-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)
_PAGE_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


class _RevalidatedFiles(StaticFiles):
    """After an upgrade, no browser may mix old modules with new ones."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"
        return response


def mount(app: FastAPI) -> None:
    """Add ``/``, the files that it loads, and the calls that only it makes."""
    page = _page()
    app.add_route("/", lambda _: HTMLResponse(page, headers=_PAGE_HEADERS), include_in_schema=False)
    app.include_router(router)
    app.mount("/static", _RevalidatedFiles(directory=_FOLDER / "static"))


def _usual_groups(unit_in_mev: float) -> dict[str, tuple[float | None, float | None]]:
    """Those of a result's thermal, epithermal and fast fractions."""
    low, high = (float(f"{mev / unit_in_mev:.6g}") for mev in (THERMAL_BELOW_MEV, FAST_ABOVE_MEV))
    return {"thermal": (None, low), "epithermal": (low, high), "fast": (high, None)}


def _page() -> str:
    names = {
        "methods": {name: method.title for name, method in METHODS.items()},
        "verdicts": {verdict: words._asdict() for verdict, words in VERDICTS.items()},
        "plurals": PLURALS,
        "colours": COLOURS,
        "meanings": MEANINGS,
        "reference_fields": REFERENCE_FIELDS,
        "usual_groups": {unit: _usual_groups(size) for unit, size in IN_MEV.items()},
    }
    modules = sorted(path.relative_to(_FOLDER).as_posix() for path in _FOLDER.rglob("*.js"))
    return Template((_FOLDER / "index.html").read_text("utf-8")).substitute(
        names=orjson.dumps(names).decode(),
        preloads="".join(f'<link rel="modulepreload" href="{name}">' for name in modules),
    )
