"""Planning an entropy-MISE job."""

from unsmear.entropy.calibrated import CalibratedTask
from unsmear.entropy.models import EntropyRequest
from unsmear.entropy.published import PublishedTask
from unsmear.entropy.steps import EntropyTask
from unsmear.problem import pose


def plan(request: EntropyRequest) -> EntropyTask:
    request = request.model_copy(update={"options": request.options.seeded()})
    recipe = PublishedTask if request.options.recipe == "published" else CalibratedTask
    return recipe(request, pose(request, assume_uncertainty=False))


def warm_up() -> None:
    for recipe in ("calibrated", "published"):
        request = {
            "method": "entropy-mise",
            "detector": {"response": [[0.6, 0.2], [0.2, 0.6]], "edges": [0, 1, 2]},
            "measurement": {"counts": [100, 200]},
            "options": {"recipe": recipe, "n_bootstrap": 2, "random_state": 0},
        }
        plan(EntropyRequest.parse(request)).run()
