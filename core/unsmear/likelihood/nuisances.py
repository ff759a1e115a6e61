"""The sources of error beside counting. Each says how it changes the expected counts.

A new one is a function here and an entry in ``NUISANCES``. It then reaches every interval, the
bounds and the budget.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy
from scipy import sparse

from unsmear.foundation.arrays import Floats
from unsmear.likelihood.noise import Shifts
from unsmear.likelihood.observation import Observation
from unsmear.likelihood.runs import Run
from unsmear.likelihood.stated_errors import StatedError

# These many of a response's columns put an edge near every channel.
_SAMPLED_COLUMNS = 100
# Readings that are known less well than this may be the error itself, and no signal that it scales.
_LARGEST_SCALE_ERROR = 1 / 3


@dataclass(frozen=True)
class Scatter:
    """Errors that are independent between channels."""

    source: str
    """Its entry in the budget."""
    variances: Callable[[Floats, Floats], Floats]
    """Of each channel, given the signal in the channels and the contents of the parts."""


@dataclass(frozen=True)
class Shared:
    """Errors that channels have in common: parameters with a normal constraint around zero."""

    source: str
    shifts: Callable[[Floats], Shifts]
    """What one standard deviation of each adds to the channels, given their signal."""
    reported: Sequence[tuple[str, Floats]] = ()
    """The names under which the result gives fitted values, each with its change per parameter."""
    imitation: Callable[[Floats], Floats] | None = None
    """The change in some contents that nearly makes the same ``shifts``. No data can tell the two
    apart, and a prior must not seem to: so it is left out of the fit, and added to the errors.
    With several parameters, it has a row for each."""
    measure: Callable[[Floats], tuple[Floats, Floats]] | None = None
    """For one that the counts can measure in spite of its ``imitation``: the parameters and their
    covariance, from the residuals of any fit and with no help from its prior."""
    of_contents: bool = False
    """Whether ``shifts`` takes the contents of the parts, and not the signal."""
    background_variance: Floats | None = None
    """If it scales a background: the statistical variance of that, which is scaled with it."""

    def at(self, signal: Floats, contents: Floats) -> Shifts:
        return self.shifts(contents if self.of_contents else signal)


Nuisance = Scatter | Shared


def response(observation: Observation, runs: Sequence[Run]) -> Iterator[Nuisance]:
    """Channels of one detector with the very same response are one counter, read again."""
    relative, table = observation.response_uncertainty, observation.response
    if not relative.any():
        return
    signatures = np.einsum("ij,j->i", table, np.sqrt(np.arange(2, table.shape[1] + 2)))
    digests = [run.detector.digest for run in runs]
    detectors = np.array([digests.index(digest) for digest in digests])[observation.source]
    distinct, counters = np.unique(signatures + 1j * detectors, return_inverse=True)
    if len(distinct) == len(counters):
        yield Scatter("response", lambda signal, _: (relative * signal) ** 2)
    else:
        entries = np.arange(len(counters)), counters
        yield Shared("response", lambda signal: sparse.csc_array((relative * signal, entries)))


def calibration(observation: Observation, runs: Sequence[Run]) -> Iterator[Nuisance]:
    """What the inputs' scales may differ by. ``common_scale`` has the rest."""
    stated = np.array([run.calibration_uncertainty for run in runs])
    if len(runs) == 1 or not stated.any():
        return
    variances, modes = np.linalg.eigh(np.diag(stated**2) - _combined(stated) ** 2)
    modes *= np.sqrt(np.maximum(variances, 0))
    names = [(run.name("calibration"), row) for run, row in zip(runs, modes, strict=True)]
    yield Shared("calibration", lambda signal: signal[:, None] * modes[observation.source], names)


def common_scale(runs: Sequence[Run]) -> float:
    """The relative error that no fit can detect, since it scales the whole spectrum exactly."""
    distinct = {run.detector.digest: run.calibration_uncertainty for run in runs}
    return _combined(np.array(list(distinct.values())))


def gain(observation: Observation, runs: Sequence[Run]) -> Iterator[Nuisance]:
    """A higher gain carries counts up the axis, each in proportion to its pulse height."""
    for run in runs:
        if size := run.gain_uncertainty:
            edges, _ = _axis(run)
            shifts = partial(_transport, observation, run, size * edges, False)
            alone = len(runs) == 1 and run.ordered_parts > 2
            imitation = _displacement(observation, run, size) if alone else None
            yield Shared("gain", shifts, [(run.name("gain"), np.array([size]))], imitation)


def resolution(observation: Observation, runs: Sequence[Run]) -> Iterator[Nuisance]:
    """A wider blur lets counts diffuse along the axis."""
    for run in runs:
        if size := run.resolution_uncertainty:
            edges, centres = _axis(run)
            squares = _squared_blur(observation.response[run.rows], np.diff(edges, axis=0))
            spread = -size * np.interp(edges, centres, squares)
            shifts = partial(_transport, observation, run, spread, True)
            yield Shared("blur", shifts, [(run.name("resolution"), np.array([size]))])


def measurement(observation: Observation, runs: Sequence[Run]) -> Iterator[Nuisance]:
    """Monitors, corrections, the scales of backgrounds, repeats and a stated covariance."""
    for error in observation.errors:
        run = runs[error.input]
        if not error.shared:
            yield Scatter(error.source, partial(_stated_variances, error))
            continue
        of_signal = error.of_signal[run.rows]
        reported = [(run.name(error.name), np.array([error.size]))] if error.name else []
        if of_signal.any() and not np.ptp(of_signal):
            # It scales the whole input, and so its lost events too.
            size = float(of_signal[0, 0])
            error = replace(error, of_signal=size * (observation.source == run.index)[:, None])
            if len(runs) == 1 and not error.fixed.any():
                shifts, imitation = partial(_scaled, observation, size), partial(np.multiply, size)
                yield Shared(error.source, shifts, reported, imitation, of_contents=True)
                continue
        if error.holds_scale and len(runs) == 1:
            yield from _correlations(observation, run, error)
            continue
        noise = error.background_variance
        yield Shared(error.source, error.shifts, reported, background_variance=noise)


def _correlations(observation: Observation, run: Run, error: StatedError) -> Iterator[Shared]:
    """What a covariance holds of a common scale is left out of the fit, as a calibration's error
    is. The fit would turn it down, since a weaker field has smaller errors of every other kind."""
    net = np.zeros(len(observation.counts))
    net[run.rows] = (observation.counts - observation.offset)[run.rows]
    own = np.maximum(observation.counts, observation.offset) * observation.independent
    weights = net / np.maximum(own + (observation.response_uncertainty * net) ** 2, 1e-100)
    weights /= max(float(weights @ net), 1e-100)
    in_shares, in_amounts = (weights * net) @ error.of_signal, weights @ error.fixed
    scales = in_shares + in_amounts
    if not 0 < (size := float(np.linalg.norm(scales))) < _LARGEST_SCALE_ERROR:
        yield Shared(error.source, error.shifts)
        return
    shares, amounts = error.of_signal - in_shares, error.fixed - np.outer(net, in_amounts)
    # The one combination of the modes that changes the scale, and the others, which do not.
    along = (scales / size)[:, None]
    scaling = replace(error, of_signal=shares @ along + size, fixed=amounts @ along)
    others = replace(
        error,
        of_signal=shares - shares @ along @ along.T,
        fixed=amounts - amounts @ along @ along.T,
    )

    def shifts(contents: Floats) -> Floats:
        return scaling.shifts(observation.signal(contents))

    yield Shared(error.source, shifts, imitation=partial(np.multiply, size), of_contents=True)
    yield Shared(error.source, others.shifts)


def simulation(observation: Observation, runs: Sequence[Run]) -> Iterator[Nuisance]:
    """The simulation's own statistics, and the scale of what it puts down to other causes."""
    for run in runs:
        if run.simulated is not None:
            yield Scatter("simulation", partial(_simulation_variances, observation, run))
        for name, counts in run.backgrounds.items():
            shifts = np.zeros((len(observation.counts), 1))
            shifts[run.rows, 0] = run.fake_uncertainty * counts
            reported = [(run.name(name), np.array([run.fake_uncertainty]))]
            # More fakes than were simulated are noisier too.
            variances = np.zeros(len(shifts))
            variances[run.rows] = run.background_variances * (name == "fakes")
            yield Shared(
                "fakes", partial(_constant, shifts), reported, background_variance=variances
            )


NUISANCES = (response, calibration, gain, resolution, measurement, simulation)


def _combined(uncertainties: Floats) -> float:
    return float((uncertainties**-2).sum() ** -0.5) if uncertainties.all() else 0.0


def _constant(shifts: Floats, signal: Floats) -> Floats:
    return shifts


def _scaled(observation: Observation, size: float, contents: Floats) -> Floats:
    return size * observation.signal(contents)[:, None]


def _stated_variances(error: StatedError, signal: Floats, contents: Floats) -> Floats:
    return np.asarray((error.shifts(signal) ** 2).sum(axis=1))


def _axis(run: Run) -> tuple[Floats, Floats]:
    """A row of lower and one of upper edges, and the centres."""
    assert run.edges is not None
    return run.edges, run.edges.mean(axis=0)


def _transport(
    observation: Observation, run: Run, speeds: Floats, diffusive: bool, signal: Floats
) -> Floats:
    """Counts cross each edge at its speed times their density there, or times its slope."""
    edges, centres = _axis(run)
    sizes = observation.exposure[run.rows]
    carried = signal[run.rows] / sizes / (edges[1] - edges[0])
    if diffusive:
        carried = np.gradient(carried, centres)
    flows = speeds * np.interp(edges, centres, carried)
    shifts = np.zeros((len(signal), 1))
    shifts[run.rows, 0] = (flows[0] - flows[1]) * sizes
    return shifts


def _displacement(observation: Observation, run: Run, size: float) -> Callable[[Floats], Floats]:
    """At a higher gain, each part responds as a multiple of one a little further up the axis."""
    edges, centres = _axis(run)
    count, table = run.ordered_parts, observation.response[run.rows]
    some = np.unique(np.linspace(1, count - 2, _SAMPLED_COLUMNS).astype(int))
    above = np.cumsum(table[::-1, some], axis=0)[::-1]
    onward = np.cumsum((table[:, some + 1] - table[:, some - 1])[::-1], axis=0)[::-1] / 2
    # In the counts above each channel's centre, which stay smooth where the channels do not.
    gained = size * (centres / (edges[1] - edges[0]))[:, None] * table[:, some]
    basis = np.stack([above - table[:, some] / 2, onward]).T
    growth, steps = (np.linalg.pinv(basis) @ gained.T[:, :, None])[:, :, 0].T
    growth, steps = (np.interp(np.arange(count), some, each) for each in (growth, steps))
    blur = np.median(np.abs(steps)) / 2 + 0.01

    def imitate(contents: Floats) -> Floats:
        moved = np.gradient(
            scipy.ndimage.gaussian_filter1d(steps * contents[:count], blur, mode="nearest")
        )
        return np.append(growth * contents[:count] - moved, np.zeros(len(contents) - count))

    return imitate


def _squared_blur(table: Floats, widths: Floats) -> Floats:
    """σ² along the axis. Over a peak or an edge that a Gaussian has blurred, the ratio of ∫f‴² to
    ∫f″² exceeds that of ∫f″² to ∫f′² by 1 / σ²."""
    derivative, squares = table[:, :: 1 + table.shape[1] // _SAMPLED_COLUMNS] / widths.T, []
    for _ in range(3):
        derivative = np.diff(derivative, axis=0, append=derivative[-1:])
        sums = (derivative**2).sum(axis=1) + 1e-300
        squares.append(scipy.ndimage.gaussian_filter1d(sums, len(table) / 20, mode="constant"))
    sharpness = squares[2] / squares[1] - squares[1] / squares[0]
    # A detector that blurs by more than a tenth of its axis has no edges to measure it on.
    return np.asarray(widths[0] ** 2 / np.maximum(sharpness, (10 / len(table)) ** 2))


def _simulation_variances(
    observation: Observation, run: Run, signal: Floats, contents: Floats
) -> Floats:
    """Each entry of the response is a binomial share of the events simulated in its part."""
    assert run.simulated is not None
    rows = observation.source == run.index
    chances = observation.response[rows]
    variances = np.zeros(len(signal))
    spreads = (chances * np.maximum(1 - chances, 0)) @ (contents**2 / run.simulated)
    variances[rows] = observation.exposure[rows] ** 2 * spreads
    variances[run.rows] += run.background_variances
    return variances
