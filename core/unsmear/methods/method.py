"""What a method declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast, get_args

from unsmear.foundation.models import Model
from unsmear.inputs.request import BaseRequest
from unsmear.methods.task import AnyTask
from unsmear.results.result import JobResult, Result

if TYPE_CHECKING:
    from unsmear.likelihood.problem import Problem


@dataclass(frozen=True)
class Method:
    """Every process imports a method's module for its models, so that module leaves slow imports,
    such as compiled kernels, to ``plan`` and ``warm_up``."""

    request: type[BaseRequest]
    """Its ``method`` field holds the name, and its docstring says what the method does."""
    result: type[JobResult]
    plan: Callable[[Any], AnyTask]
    """Takes such a request, with objects for inputs."""
    warm_up: Callable[[], None] = lambda: None
    """Imports and compiles what ``plan`` and its tasks need."""
    suits: "Callable[[Problem], bool] | None" = lambda problem: True
    """Whether it can cross-check another method on a problem. None if it estimates nothing."""

    @property
    def name(self) -> str:
        return str(get_args(self.request.model_fields["method"].annotation)[0])

    @property
    def title(self) -> str:
        return self.result.method_title

    @property
    def options(self) -> type[Model]:
        return cast(type[Model], self.request.model_fields["options"].annotation)

    @property
    def unfolds(self) -> bool:
        """Whether it gives a spectrum, and not a detector."""
        return issubclass(self.result, Result)
