"""The system that a classic method solves: as the textbook poses it, or as the posterior does."""

import numpy as np
from scipy import sparse
from scipy.linalg import orth
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from unsmear.axes.grids import lethargy_axis
from unsmear.foundation.arrays import Floats, Indices
from unsmear.inference.belief import Belief
from unsmear.inference.lines import flat_contents
from unsmear.likelihood.lost_events import measured_events
from unsmear.likelihood.noise import Noise
from unsmear.likelihood.problem import Problem
from unsmear.likelihood.whole import WholeModel
from unsmear.methods.classic.system import System
from unsmear.methods.shared_posterior import SharedPosterior
from unsmear.priors.hint import without_gaps

# In counts squared: a channel with this variance has no say.
IGNORED = 1e60
_ROUGH_ITERATIONS = 10


def known_shape(problem: Problem) -> Floats | None:
    """The caller's ``initial_spectrum``, or else the spectrum that was simulated."""
    if problem.start is not None:
        return problem.start.contents
    for detector in problem.detectors:
        if detector.origin is not None:
            return detector.origin.generated[problem.bins.columns]
    return None


def textbook_system(problem: Problem, model: WholeModel, signal: Floats | None = None) -> System:
    """The response as it was given, the backgrounds subtracted, and variances from the counts.

    It has the model's channels, so that the model's errors apply to it. With ``signal``, the
    variances come from that. Its weights leave out what a spectrum could imitate of a nuisance:
    the plain response's fixed shape inside each bin would seem to measure that.
    """
    plain, observation = problem.observation, model.observation
    rows, sizes = _plain_channels(problem, model)
    matrix = plain.response[rows][:, problem.seen] * (plain.exposure[rows] * sizes)[:, None]
    net = (plain.counts - plain.offset)[rows] * sizes
    known = known_shape(problem)
    shape = problem.seen.astype(float) if known is None else known
    contents = _rough_fit(model, shape)
    signal = np.maximum(model.net, 0) if signal is None else signal
    variances = model.noise(signal, contents, 1.0, np.where(rows < 0, IGNORED, 0)).variances
    noise = model.for_fits.noise(observation.signal(contents), contents, 1.0)
    noise = noise.with_variances(variances)
    correction = _free_backgrounds(problem, model, matrix, noise)
    return System(
        matrix=matrix,
        net=net,
        noise=noise,
        corrected=net if correction is None else correction @ net,
        correction=correction,
        variances=variances,
        count_size=observation.count_size,
        shape=shape[problem.seen] / shape[problem.seen].sum(),
        is_fitted=False,
        usual_chi2=None,
        expected=None,
        parts=model.parts,
        seen=problem.seen,
    )


def through_shares(problem: Problem, model: WholeModel, gain: Floats) -> Floats:
    """The ``gain`` by the counts as they were measured. The textbook takes the fakes and the events
    from outside the range as fixed shares of all counts, so each count adds to them."""
    rows, sizes = _plain_channels(problem, model)
    subtracted, observation = problem.observation.fakes[rows] * sizes, model.observation
    for run in model.runs:
        own = (observation.source == run.index) & (np.arange(len(rows)) < model.channels)
        if subtracted[own].any():
            shares = own * subtracted / measured_events(problem, run.index)
            gain = gain - np.outer(gain @ shares, own * observation.count_size)
    return gain


def _plain_channels(problem: Problem, model: WholeModel) -> tuple[Indices, Floats]:
    """For each of the model's channels: its row in the plain observation, or −1, and what one of
    that row's counts is worth."""
    plain, observation = problem.observation, model.observation
    place = {label: row for row, label in enumerate(plain.labels)}
    rows = np.array([place.get(label, -1) for label in observation.labels])
    return rows, (rows >= 0) * plain.count_size[rows] / observation.count_size


def fitted_system(posterior: SharedPosterior, belief: Belief, fitted_start: bool) -> System:
    """With the nuisances, each channel's weight and the shape inside each bin as fitted."""
    problem, contents = posterior.problem, belief.contents
    model = belief.adapt(posterior.model)
    observation, signal = model.over_bins(contents), model.observation.signal(contents)
    noise = model.noise(signal, contents, 1.0, belief.misfit)
    corrected = belief.counts - observation.offset
    variances = model.noise(np.maximum(model.net, 0), contents, 1.0, belief.misfit).variances
    freedom = model.test(signal, contents, belief.n_parameters).freedom
    shape = posterior.spectrum(belief) if fitted_start else _unfitted_shape(posterior)
    return System(
        matrix=observation.response[:, problem.seen] * observation.exposure[:, None],
        net=observation.counts - observation.offset,
        noise=noise,
        corrected=corrected,
        correction=None,
        variances=variances,
        # A channel that is noisier than its counts becomes fewer counts.
        count_size=np.maximum(signal + model.observation.offset, 1) / noise.variances,
        shape=shape[problem.seen] / (1 if fitted_start else shape[problem.seen].sum()),
        is_fitted=fitted_start,
        usual_chi2=max(freedom, noise.chi2(model.net - signal) + 1),
        expected=observation.signal(posterior.spectrum(belief)),
        parts=model.parts,
        seen=problem.seen,
    )


def _free_backgrounds(
    problem: Problem, model: WholeModel, matrix: Floats, noise: Noise
) -> LinearOperator | None:
    """Takes them out of the counts, at the scales that a fit with free bins gives them."""
    free = {
        run.name(name)
        for run in model.runs
        for name, _, given in problem.measurements[run.index].named_backgrounds()
        if given.scale_uncertainty == "free"
    }
    found = [each for each in model.uncertain_backgrounds if each.reported[0][0] in free]
    if not found:
        return None
    shifts = np.hstack([np.asarray(each.shifts(model.net)) for each in found])
    explained, whitened = orth(noise.whiten(matrix)), noise.whiten(shifts)
    scales = noise.weigh(whitened - explained @ (explained.T @ whitened)).T
    identity = aslinearoperator(sparse.eye_array(len(shifts)))
    return identity - aslinearoperator(shifts) @ aslinearoperator(scales)


def _rough_fit(model: WholeModel, shape: Floats) -> Floats:
    """Contents to take the size of the errors from. A shared error that is taken from the noisy
    counts themselves pulls a least-squares fit low."""
    observation = model.observation
    contents = flat_contents(model, model.contents_of(without_gaps(shape)))
    sensitivity = observation.exposure @ observation.response + 1e-100
    for _ in range(_ROUGH_ITERATIONS):
        ratios = (observation.counts.clip(0) + 1) / (
            observation.signal(contents) + observation.offset + 1
        )
        contents = contents * ((ratios * observation.exposure) @ observation.response + 1e-100)
        contents /= sensitivity
    return contents


def _unfitted_shape(posterior: SharedPosterior) -> Floats:
    """From a flat start, bins that spheres barely see would keep far too much."""
    problem, edges = posterior.problem, posterior.problem.bins.neutron_edges
    if (shape := known_shape(problem)) is not None:
        return shape
    if posterior.choice.families and edges is not None:
        rooms = posterior.choice.fields.fields_on(lethargy_axis(edges), "workplace")
        return np.asarray(rooms.mean(axis=0) + 1e-9)
    shape = np.zeros(problem.bins.size)
    shape[posterior.model.parts.bins] = posterior.model.parts.flat
    return shape
