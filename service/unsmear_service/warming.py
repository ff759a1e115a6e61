"""What the supervisor loads once before it forks, so that no child and no request has to."""

import os
from importlib import import_module

from unsmear import exports
from unsmear.inputs.sphere_sets import sphere_set
from unsmear.methods import registry
from unsmear_worker.settings import Settings


def for_jobs(settings: Settings) -> None:
    # Numba needs a cache that it can write, and a service's account often has no home.
    if "NUMBA_CACHE_DIR" not in os.environ and not os.access(os.environ.get("HOME", ""), os.W_OK):
        settings.make_data_dir()
        os.environ["NUMBA_CACHE_DIR"] = str(settings.data_dir / "numba")
        os.environ.setdefault("MPLCONFIGDIR", str(settings.data_dir / "matplotlib"))
    load("celery.worker", "celery.worker.consumer", "celery.app.amqp")
    registry.warm_up()


def for_files() -> None:
    load("uproot", "python_calamine")


def for_exports() -> None:
    """Fonts are found and read by the first drawing."""
    readings = {"rates": sphere_set("gsf").response.sum(axis=1)}
    request = {"method": "mlem-bs", "detector": "gsf", "measurement": readings}
    result = registry.plan(registry.parse_request(request)).run()
    # Writing out a covariance matrix takes time, and loads nothing more.
    result = result.replace(covariance_factor=None)
    for format in exports.MEDIA_TYPES:
        exports.render(result, format, exports.Record())


def load(*modules: str) -> None:
    for module in modules:
        import_module(module)
