"""The likelihood behind every default interval.

    expected counts = exposure · R(η) · contents + backgrounds(η)

The nuisances η enter to first order, so they can be integrated out: they widen the noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self, cast

import numpy as np
from scipy.special import chdtrc

from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import InputError, input_errors
from unsmear.foundation.models import Assumption
from unsmear.inputs.detector import Detector
from unsmear.likelihood.line_shapes import LineShapes
from unsmear.likelihood.lost_events import lost_events, measured_events
from unsmear.likelihood.noise import Noise, Shifts
from unsmear.likelihood.nuisances import NUISANCES, Nuisance, Scatter, Shared, common_scale
from unsmear.likelihood.observation import Observation, observe
from unsmear.likelihood.parts import PartResponse, Parts, parts_of
from unsmear.likelihood.problem import Problem
from unsmear.likelihood.runs import Run
from unsmear.likelihood.threshold import channels_below_threshold
from unsmear.likelihood.variations import variations
from unsmear.likelihood.varied_channels import VariedChannels, varied_channels

# In counts. Without it, a channel that expects nothing would have infinite weight.
LEAST_VARIANCE = 0.01
# A light scale is calibrated on Compton edges, which fix these about so well.
_LIGHT_SCALE_DEFAULTS = {"gain_uncertainty": 0.01, "resolution_uncertainty": 0.1}
# An uncertainty that is only assumed has Student's tails, with four degrees of freedom. Its 95%
# range is that of a normal distribution this much wider.
_HEAVY_TAILS = 1.42


class Chi2(NamedTuple):
    value: float
    freedom: float
    p_value: float

    @property
    def excess(self) -> float:
        """By what share the variances fall short."""
        return self.value / max(self.freedom, 1) - 1


@dataclass(frozen=True)
class ForwardModel:
    observation: Observation
    """Its response has a column for each part. Lost events, if counted, are its last rows."""
    channels: int
    """The rows that are not lost events."""
    parts: Parts
    runs: list[Run]
    assumptions: list[Assumption]
    varied: list[Callable[[Observation], VariedChannels]]
    """For each input whose detector has variations. They are worked out only when needed."""
    constraint_chi2: float = 0.0
    """What it has cost to move the inputs' calibrations to where they now stand."""
    line_shapes: LineShapes | None = None
    """For lines that are too sharp for their bins' columns."""

    @cached_property
    def net(self) -> Floats:
        return self.observation.counts - self.observation.offset

    @cached_property
    def nuisances(self) -> list[Nuisance]:
        found = [each for find in NUISANCES for each in find(self.observation, self.runs)]
        if (shapes := self.line_shapes) is not None:
            found.append(Shared("response", lambda _: shapes.shifts))
        # How much of a variation the counts can measure depends on all the other errors.
        inputs = [each(self.observation) for each in self.varied]
        return [*found, *variations(inputs, found)] if inputs else found

    @cached_property
    def shared(self) -> list[Shared]:
        return [each for each in self.nuisances if isinstance(each, Shared)]

    @cached_property
    def uncertain_backgrounds(self) -> list[Shared]:
        return [each for each in self.shared if each.background_variance is not None]

    @property
    def has_fitted_factors(self) -> bool:
        """Whether the fit sees a monitor's or a correction's error that channels share."""
        factors = {"monitor", "corrections"}
        return any(each.source in factors and each.imitation is None for each in self.shared)

    @cached_property
    def scale_uncertainty(self) -> float:
        return common_scale(self.runs)

    def scatter(self, signal: Floats, contents: Floats) -> list[tuple[str, Floats]]:
        """The variances beside the Poisson one, by their source."""
        return [
            (each.source, each.variances(signal, contents))
            for each in self.nuisances
            if isinstance(each, Scatter)
        ]

    def noise(
        self, signal: Floats, contents: Floats, least: float, misfit: Floats | float = 0.0
    ) -> Noise:
        """No channel's Poisson variance is below ``least``; ``misfit`` is added to it."""
        observation = self.observation
        expected, others = signal + observation.offset, misfit
        for _, added in self.scatter(signal, contents):
            others = others + added
        shared = [self.shifts(each, signal, contents) for each in self.shared]
        noise = Noise(np.maximum(expected, least) * observation.independent + others, shared)
        if not self.uncertain_backgrounds:
            return noise
        # A background that turns out larger than stated is noisier too.
        expected = expected + self._refitted(signal, noise)[1]
        return Noise(np.maximum(expected, least) * observation.independent + others, shared)

    def fitted_backgrounds(self, signal: Floats, contents: Floats) -> tuple[Floats | float, Floats]:
        """The counts that the backgrounds' fitted scales add to the offset, and the variances by
        which each residual is then judged."""
        noise = self.noise(signal, contents, 1.0)
        if not self.uncertain_backgrounds:
            return 0.0, noise.marginal_variances()
        others = [each for each in self.shared if each.background_variance is None]
        left = Noise(noise.variances, [self.shifts(each, signal, contents) for each in others])
        return self._refitted(signal, noise)[0], left.marginal_variances()

    def _refitted(self, signal: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """What the backgrounds' fitted scales add to the counts, and to their variances."""
        pushes = noise.weigh(noise.whiten(self.net - signal))
        counts, variances = np.zeros((2, len(signal)))
        for each in self.uncertain_backgrounds:
            shift, size = np.asarray(each.shifts(signal))[:, 0], each.reported[0][1][0]
            pull = shift @ pushes
            counts += pull * shift
            scale = max(1 + pull * size, 0)
            variances += (scale - 1) * shift / size
            variances += (scale**2 - 1) * cast(Floats, each.background_variance)
        return counts, variances

    def shifts(self, nuisance: Shared, signal: Floats, contents: Floats) -> Shifts:
        """What is left of them for the fit to see."""
        shifts = nuisance.at(signal, contents)
        if nuisance.imitation is None:
            return shifts
        imitated = self.observation.signal(np.atleast_2d(nuisance.imitation(contents)))
        return cast(Floats, shifts) - imitated.T

    def test(
        self, signal: Floats, contents: Floats, n_parameters: float, misfit: Floats | float = 0.0
    ) -> Chi2:
        """A channel that expects under one count is judged as if it expected one, and is then worth
        only that much of a degree of freedom: its own χ² would be far from a squared normal."""
        noise = self.noise(signal, contents, 1.0, misfit)
        lacking = np.clip(1 - signal - self.observation.offset, 0, 1) / noise.variances
        freedom = max(len(signal) - float(lacking.sum()) - n_parameters, 0.0)
        chi2 = noise.chi2(self.net - signal) + self.constraint_chi2
        return Chi2(chi2, freedom, float(chdtrc(max(freedom, 1), chi2)))

    def recalibrated(self, factors: Floats) -> Self:
        """With each input's scale multiplied by a factor that is too far from 1 for first order."""
        if (factors == 1).all():
            return self
        observation = self.observation
        exposure = observation.exposure * factors[observation.source]
        stated = np.array([run.calibration_uncertainty or np.inf for run in self.runs])
        cost = float(((np.log(factors) / stated) ** 2).sum())
        return replace(
            self, observation=replace(observation, exposure=exposure), constraint_chi2=cost
        )

    def over_bins(self, contents: Floats) -> Observation:
        """With the shape inside each bin, and the events from outside, as in these contents."""
        observation, parts = self.observation, self.parts
        if len(parts.places) == parts.size == parts.inside:
            return observation
        totals = parts.collect(contents)
        response = parts.collect(observation.response * contents) / np.where(totals > 0, totals, 1)
        outside = observation.exposure * (
            observation.response[:, parts.inside :] @ contents[parts.inside :]
        )
        return replace(observation, response=response, offset=observation.offset + outside)


def forward_model(problem: Problem, fitted: Mask) -> ForwardModel:
    """Over the ``fitted`` bins."""
    parts, responses = parts_of(problem.bins, fitted, problem.detectors)
    observed: list[Observation] = []
    lost: list[Observation] = []
    runs: list[Run] = []
    assumptions: list[Assumption] = []
    for index, (path, _) in enumerate(problem.request.pairs()):
        detector = problem.detectors[index]
        part, table = problem.by_input[index], detector.response[:, problem.bins.columns]
        backgrounds: dict[str, Floats] = {}
        if responses is not None:
            table = responses[index].response
            part, backgrounds = _over_parts(problem, index, responses[index])
        elif not fitted.all():
            part = replace(part, response=part.response[:, fitted])
            table = table[:, fitted]
        if problem.conventions.finds_threshold and (cut := channels_below_threshold(part)):
            assumptions.append(_threshold_note(part, cut))
            kept = np.arange(len(part.counts)) >= cut
            part, backgrounds = part.select(kept), {k: v[kept] for k, v in backgrounds.items()}
        first = sum(len(each.counts) for each in observed)
        observed.append(part)
        with input_errors(path):
            in_parts = responses is not None and responses[index].has_outside
            lost += lost_events(problem, index, part, table, outside_in_response=in_parts)
            run = _run(problem, index, part, table, first, assumptions)
        if responses is not None and detector.origin is not None:
            each = measured_events(problem, index) / detector.origin.effective_measured
            run = replace(
                run,
                simulated=responses[index].simulated,
                backgrounds=backgrounds,
                background_variances=part.fakes * each / part.count_size,
            )
        runs.append(replace(run, ordered_parts=parts.inside * (parts.places.shape[1] == 1)))
    measured = Observation.join(observed)
    varied: list[Callable[[Observation], VariedChannels]] = [
        partial(varied_channels, problem, parts, index, part.labels)
        for index, part in enumerate(observed)
        if problem.detectors[index].variations
    ]
    whole = measured.extended(lost)
    return ForwardModel(whole, len(measured.counts), parts, runs, assumptions, varied)


def _over_parts(
    problem: Problem, index: int, found: PartResponse
) -> tuple[Observation, dict[str, Floats]]:
    """One input's channels, and what the simulation puts into them beside the parts."""
    detector = problem.detectors[index]
    origin, shares = detector.origin, {}
    if origin is not None:
        if found.has_outside:
            origin = origin.model_copy(update={"outside_shares": 0 * origin.outside_shares})
        shares = {"fakes": origin.fake_shares, "outside_range": origin.outside_shares}
        shares = {name: values for name, values in shares.items() if values.any()}
    # The shares ride along as further columns, to be brought onto the same channels.
    table = np.column_stack([found.response, *shares.values()])
    carrier = detector.model_copy(update={"response": table, "origin": origin})
    options, measurement = problem.request.options, problem.measurements[index]
    part = observe(carrier, measurement, options, problem.conventions, [], source=index)
    size = found.response.shape[1]
    part = part.select(part.response[:, :size].sum(axis=1) > 0)
    extra = part.response[:, size:]
    counts = extra.T * (part.fakes / np.maximum(extra.sum(axis=1), 1e-300))
    return replace(part, response=part.response[:, :size]), dict(zip(shares, counts, strict=True))


def _run(
    problem: Problem,
    index: int,
    part: Observation,
    response: Floats,
    first: int,
    assumptions: list[Assumption],
) -> Run:
    detector, options = problem.detectors[index], problem.request.options
    # A slope needs three channels.
    on_axis = part.low is not None and len(part.counts) > 2
    stated = {}
    for field, default in _LIGHT_SCALE_DEFAULTS.items():
        given = getattr(options, field)
        given = getattr(detector, field) if given is None else given
        if given and part.low is None and len(problem.detectors) == 1:
            raise InputError(field, "needs a measured axis, in the detector's 'channel_edges'")
        if given is None and on_axis and _measures_light(detector, problem, index):
            given = default * _HEAVY_TAILS
            message = f"The detector states no '{field}'; {default:.0%} with heavy tails was taken."
            assumptions.append(Assumption(code="default_axis_uncertainty", message=message))
        stated[field] = (given or 0.0) * on_axis
    calibration = options.calibration_uncertainty
    return Run(
        index,
        problem.request.pairs()[index][0],
        detector,
        response,
        slice(first, first + len(part.counts)),
        np.array([part.low, part.high]) if on_axis else None,
        calibration if isinstance(calibration, float) else detector.calibration_uncertainty,
        stated["gain_uncertainty"],
        stated["resolution_uncertainty"],
        options.fake_uncertainty,
    )


def _measures_light(detector: Detector, problem: Problem, index: int) -> bool:
    units = detector.channel_unit, problem.measurements[index].channel_unit
    return any(unit is not None and unit.lower().endswith("evee") for unit in units)


def _threshold_note(part: Observation, cut: int) -> Assumption:
    assert part.low is not None
    message = (
        f"The lowest channels hold fewer counts than any spectrum would give them, as behind a "
        f"threshold. The {cut} channels below {part.low[cut]:.4g} were left out."
    )
    return Assumption(code="threshold_found", message=message)
