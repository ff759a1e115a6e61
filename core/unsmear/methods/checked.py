"""What any unfolding may bring beside its spectrum: cross-checks, checks and its smearing."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from unsmear.foundation import limits
from unsmear.foundation.errors import InputError
from unsmear.foundation.packing import pack
from unsmear.inputs.options import UnfoldingOptions
from unsmear.inputs.request import BaseRequest
from unsmear.methods.method import Method
from unsmear.methods.task import AnyTask, Progress, Task
from unsmear.results.checks import Closure, Smearing
from unsmear.results.result import CrossCheck, Result

if TYPE_CHECKING:
    from unsmear.likelihood.problem import Problem

Planner = Callable[[BaseRequest], AnyTask]
_PLAIN = {"cross_check": False, "checks": False, "smearing": False}


class Extras(NamedTuple):
    cross_checks: dict[str, CrossCheck] | None
    closure: Closure | None
    smearing: Smearing | None


class Fitted(NamedTuple):
    packed: bytes
    """What the unfolding's own ``fit`` returned."""
    extras: Extras


class CheckedTask(Task[Fitted, Any, Result]):
    """An unfolding, whose ``fit`` also runs the further unfoldings. The chunks are its own."""

    def __init__(
        self,
        task: AnyTask,
        plan: Planner,
        others: dict[str, AnyTask] | None,
        checks: bool,
        smears: bool,
    ) -> None:
        self._task, self._others, self._checks, self._smears = task, others, checks, smears
        self.request, self.problem, self._plan = task.request, task.problem, plan
        self.n_chunks, self.chunk_seconds = task.n_chunks, task.chunk_seconds
        further = [each.seconds for each in (others or {}).values()]
        self._costs = [task.fit_seconds, *further, task.seconds * checks, task.fit_seconds * smears]
        self.fit_seconds = sum(self._costs)

    def fit(self, progress: Progress) -> Fitted:
        steps = iter(_shares(progress, self._costs))
        fitted = self._task.fit(next(steps))
        others = {
            name: _cross_check(task, next(steps)) for name, task in (self._others or {}).items()
        }
        closing, smearing = steps
        extras = Extras(
            None if self._others is None else others,
            self._closure(closing) if self._checks else None,
            self._task.smearing(fitted, smearing) if self._smears else None,
        )
        return Fitted(pack(fitted), extras)

    def replicate(self, fitted: Fitted, index: int, progress: Progress) -> Any:
        return self._task.replicate(self._task.unpack_fitted(fitted.packed), index, progress)

    def unpack_chunks(self, packed: bytes) -> list[Any]:
        return self._task.unpack_chunks(packed)

    def finish(self, fitted: Fitted, chunks: Sequence[Any]) -> Result:
        result = cast(Result, self._task.finish(self._task.unpack_fitted(fitted.packed), chunks))
        cross_checks, closure, smearing = fitted.extras
        if smearing is not None and result.normalized:
            smearing = smearing.replace(
                offset=smearing.offset / (result.integrals["total"].value or 1)
            )
        found: dict[str, object] = {"cross_checks": cross_checks, "smearing": smearing}
        if self._checks:
            from unsmear.methods.simulation_checks import checks_of

            found["checks"] = checks_of(cast("Problem", self.problem), result, closure)
        return result.model_copy(update=found)

    def _closure(self, progress: Progress) -> Closure | None:
        from unsmear.methods.simulation_checks import closure_of

        def unfold(request: BaseRequest) -> Result:
            return cast(Result, self._plan(request.with_options(**_PLAIN)).run(progress))

        with suppress(InputError):
            return closure_of(cast("Problem", self.problem), unfold)
        return None


def with_checks(task: AnyTask, method: Method, methods: Iterable[Method]) -> AnyTask:
    """The task itself, unless its options ask for more. ``methods`` are all that unfold."""
    if (problem := task.problem) is None:
        return task
    options, size = problem.request.options, problem.bins.size
    simulated = any(detector.origin is not None for detector in problem.detectors)
    estimates = method.suits is not None
    if options.checks and not (simulated and estimates):
        raise InputError("options.checks", "need an unfolding with a simulation")
    if options.smearing and not (size <= limits.MAX_DENSE_BINS and estimates):
        cause = f"needs an unfolding with at most {limits.MAX_DENSE_BINS:,} bins"
        raise InputError("options.smearing", cause)
    usual = estimates and simulated and options.recipe == "calibrated"
    checks = usual if options.checks is None else options.checks
    small = size <= limits.MAX_INLINE_CORRELATION
    smears = usual and small if options.smearing is None else options.smearing
    if not (checks or smears or options.cross_check):
        return task
    others = None
    if options.cross_check:
        others = _other_tasks(problem, (each for each in methods if each is not method))
    return CheckedTask(task, method.plan, others, checks, smears)


def _other_tasks(problem: "Problem", methods: Iterable[Method]) -> dict[str, AnyTask]:
    """Each in its calibrated recipe, from a start of its own where it can have one."""
    request, tasks = problem.request, {}
    shared = {name: getattr(request.options, name) for name in UnfoldingOptions.model_fields}
    shared |= {"recipe": "calibrated", **_PLAIN}
    for method in methods:
        if method.suits is not None and method.suits(problem):
            own = {"fitted_start": False} if "fitted_start" in method.options.model_fields else {}
            options = method.options.model_construct(None, **shared, **own)
            fields = dict(request) | {"method": method.name, "options": options}
            # A method that refuses the input does not suit it.
            with suppress(InputError):
                tasks[method.name] = method.plan(method.request.model_construct(None, **fields))
    return tasks


def _cross_check(task: AnyTask, progress: Progress) -> CrossCheck:
    result = cast(Result, task.run(lambda part, _: progress(part, "cross-checking")))
    return CrossCheck(
        title=result.method_title,
        verdict=result.verdict,
        spectrum=result.spectrum,
        integrals={name: each.replace(budget=None) for name, each in result.integrals.items()},
        chi2=result.fit.chi2,
        from_posterior=getattr(vars(task.request)["options"], "fitted_start", True),
    )


def _shares(progress: Progress, costs: Sequence[float]) -> list[Progress]:
    """One for each of some steps that follow one another."""

    def share(before: float, cost: float) -> Progress:
        return lambda part, stage: progress((before + part * cost) / sum(costs), stage)

    return [share(sum(costs[:index]), cost) for index, cost in enumerate(costs)]
