"""Responses, readings, spectra and events from the histograms and trees of a ROOT file."""

import re
from dataclasses import replace

import numpy as np

from unsmear.axes.units import IN_MEV
from unsmear.formats import event_lists
from unsmear.formats.arrays.naming import Picks, background_picks, variation_picks
from unsmear.formats.arrays.root_file import TH1, TH2, TREES, Histogram, HistogramAxis, RootFile
from unsmear.formats.exposures import are_whole, with_uncertainties
from unsmear.formats.files import File, shown
from unsmear.formats.findings import Document, FoundDetector, FoundReading, FoundSpectrum, Notes
from unsmear.formats.forms import DetectorForm, Form, MeasurementForm, SpectrumForm
from unsmear.formats.headings import heading
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats, Indices
from unsmear.foundation.errors import InputError, listing
from unsmear.inputs.origin import STRETCH_PLACES, Origin

# "Events / 10 GeV" names the width of a bin, and is no density.
_DENSITY = re.compile(
    r"leth?argi?[yea]|^E\W*(times|cdot)?\W*Phi|(/|\}\{)\W*d[ELpum]|(/|per) ?\(?[kMGT]?eV|eV\W*-1",
    re.I,
)
_RATE = re.compile(r"rate|\bcp[sm]\b|Hz\b|(/|per) ?\(?(s|sec|second|min|h)\b|\bs\W*-1", re.I)
_HIGH_UNITS = {"GeV", "TeV"}
_VARIED = ("response", "generated")
_EXACT = 1e15  # events, for a simulation that does not tell its size


def read_response(file: File, form: DetectorForm, notes: Notes) -> FoundDetector:
    source = RootFile(file, notes)
    stored = source.histogram(source.choose(TH2, form.object))
    form = form.model_copy(update={"measured_axis": _measured_axis(file, stored, form, notes)})
    found = _response(source, stored, form, notes)

    def side_of(picks: Picks) -> Document:
        if "response" not in picks or max(map(len, picks.values())) > 1:
            raise InputError("variations", "needs one histogram for each varied response")
        other = source.histogram(source.choose(TH2, picks["response"][0], "variations"))
        _require_same_bins(file, other, stored, "variations")
        own = form
        if "generated" in picks:
            name = source.choose(TH1, picks["generated"][0], "variations")
            own = form.model_copy(update={"generated": name})
        return _difference(_response(source.unrecorded(), other, own, Notes()), found)

    names = source.names(TH1 + TH2)
    found.variations = {
        name: {**side_of(sides["up"]), "down": side_of(sides["down"]) if "down" in sides else None}
        for name, sides in variation_picks(file, form.variations, names, _VARIED).items()
    } or None
    return found


def _require_same_bins(file: File, other: Histogram, first: Histogram, field: str) -> None:
    if not all(map(_same_axis, other.axes, first.axes)):
        cause = f"{shown(other.name)} has other bins than {shown(first.name)}"
        raise file.error(cause, field=field)


def _same_axis(first: HistogramAxis, second: HistogramAxis) -> bool:
    same_size = first.edges.shape == second.edges.shape and first.labels == second.labels
    return same_size and np.allclose(first.edges, second.edges, atol=0)


def _difference(varied: FoundDetector, nominal: FoundDetector) -> Document:
    """Histograms do not tell which events they share, so the difference has no stated noise."""
    if nominal.origin is None:
        return {"response": varied.response}
    (channels, bins), shares = nominal.response.shape, nominal.origin.outside_shares
    origin = {
        "outside_shares": (0 if varied.origin is None else varied.origin.outside_shares) - shares,
        "fake_shares": np.zeros(channels),
        "noise": np.zeros((channels, bins + 2)),
    }
    return {"response": varied.response, "origin": origin}


def _response(
    source: RootFile, stored: Histogram, form: DetectorForm, notes: Notes
) -> FoundDetector:
    file, histogram = source.file, stored if form.measured_axis == "x" else _transposed(stored)
    measured, true = histogram.axes
    generated = _generated(source, histogram, form, notes)
    divisors = np.ones(len(true.edges) - 1) if generated is None else generated.values
    response = histogram.values / np.where(divisors > 0, divisors, np.inf)
    edges, unit = true.edges, _true_unit(file, true, notes)
    if unit in _HIGH_UNITS and form.energy_unit:
        edges, unit = edges * IN_MEV[unit] / IN_MEV[form.energy_unit], form.energy_unit
    found = FoundDetector(
        response=response,
        edges=edges,
        energy_unit=unit,
        origin=_origin(file, histogram, generated, notes),
    )
    if found.origin is None and histogram.squared_weights is not None:
        message = f"The errors of the single entries of {shown(histogram.name)} were not used."
        notes.assume("response_errors_unused", message)
    if not measured.labels:
        return replace(found, channel_edges=measured.edges, channel_unit=_unit_of(measured))
    rows, names = _labelled(file, histogram)
    if found.origin is not None and len(rows) < len(response):
        raise file.error(f"{shown(histogram.name)} needs a label for every measured bin")
    return replace(found, response=response[rows], channels=names)


def _measured_axis(file: File, found: Histogram, form: DetectorForm, notes: Notes) -> str:
    x, y = (heading(axis.title).side for axis in found.axes)
    if form.measured_axis is None and x == y:
        cause = f"{shown(found.name)} does not say which axis is measured; give 'measured_axis'"
        details = [
            f"{len(axis.edges) - 1} bins from {axis.edges[0]:g} to {axis.edges[-1]:g} {axis.title}"
            for axis in found.axes
        ]
        raise file.ask("measured_axis", f"{cause}: x or y", ["x", "y"], details)
    measured = form.measured_axis or ("x" if x == "measured" or y == "true" else "y")
    notes.record(file, "measured_axis", measured)
    return measured


def _transposed(found: Histogram) -> Histogram:
    squares = None if found.squared_weights is None else found.squared_weights.T
    return found._replace(
        with_flow=found.with_flow.T, squared_weights=squares, axes=found.axes[::-1]
    )


def _generated(
    source: RootFile, histogram: Histogram, form: DetectorForm, notes: Notes
) -> Histogram | None:
    """What each true bin's column is divided by. Events off the measured axis count as lost."""
    file, true, sums = source.file, histogram.axes[1], histogram.with_flow.sum(axis=0)
    if form.generated is None and form.response_unit is None and (sums[1:-1] > 1.01).any():
        cause = (
            f"a true bin sums to {sums[1:-1].max():g}, so the histogram holds events, not "
            "probabilities; give 'generated': the histogram of all generated events, sum if none "
            "were lost, or - to take it as it is"
        )
        details = ["no event was lost", "take it as it is", *source.details(source.names(TH1))]
        raise file.ask("generated", cause, ["sum", "-", *source.names(TH1)], details)
    if form.generated in {None, "-", "sum"}:
        notes.record(file, "generated", form.generated or "-")
        variances = None if histogram.variances is None else histogram.variances.sum(axis=0)
        return Histogram("sum", sums, variances, [true], "") if form.generated == "sum" else None
    generated = source.histogram(source.choose(TH1, form.generated, "generated"))
    edges = generated.axes[0].edges
    if edges.shape != true.edges.shape or not np.allclose(edges, true.edges, atol=0):
        cause = f"{shown(generated.name)} has other bins than the response's true axis"
        raise file.error(cause, field="generated")
    if ((generated.values <= 0) & (histogram.values > 0).any(axis=0)).any():
        cause = f"{shown(generated.name)} is empty in a true bin from which events were measured"
        raise file.error(cause, field="generated")
    return generated


def _origin(
    file: File, histogram: Histogram, generated: Histogram | None, notes: Notes
) -> Origin | None:
    """The simulation's statistics, and its true under- and overflow as measured events that came
    from outside the range."""
    outside, measured = np.maximum(histogram.with_flow[1:-1, [0, -1]], 0), histogram.with_flow[1:-1]
    counted = generated is not None and generated.variances is not None and measured.sum() > 0
    if not outside.any() and (not counted or histogram.axes[0].labels):
        return None
    if generated is None and not are_whole(histogram.with_flow):
        notes.assume(
            "true_flow_left_out",
            f"The true under- and overflow of {shown(histogram.name)} were left out: only the "
            "numbers of simulated events, with 'generated', tell their share.",
        )
        return None
    if generated is None:
        ones = np.ones(histogram.with_flow.shape[1])
        generated = Histogram("-", ones, 0 * ones, histogram.axes[1:], "")
    total, filled = float(measured.sum()), generated.values > 0
    if not total >= outside.sum():
        raise file.error(f"{shown(histogram.name)} has negative contents")
    lost = np.maximum(generated.with_flow[[0, -1]] - outside.sum(axis=0), 0)
    # A flow bin does not tell how far out its events lie. Most of the measured ones are close by.
    parts = np.zeros((len(outside) + 1, len(STRETCH_PLACES)))
    middle = len(STRETCH_PLACES) // 2
    parts[:, middle - 1 : middle + 1] = np.vstack([outside, lost]) / total
    own, theirs = histogram.variances, generated.variances
    if outside.any():
        notes.assume(
            "outside_range_subtracted",
            f"In the simulation, {outside.sum() / total:.3%} of the measured events come from "
            "outside the true range. They are not part of the spectrum.",
        )
    return Origin.parse(
        {
            "generated": np.where(filled, generated.values, limits.MIN_MAGNITUDE),
            "effective_events": _worth(generated.values, None if theirs is None else theirs[1:-1]),
            "effective_measured": float(_worth(total, None if own is None else own[1:-1].sum())),
            "fake_shares": np.zeros(len(outside)),
            "outside_shares": parts[:-1].sum(axis=1),
            "outside_lost_share": float(parts[-1].sum()),
            "outside_parts": parts if outside.any() else None,
            "channel_ranges": [histogram.axes[0].edges[[0, -1]].tolist()],
        }
    )


def _worth(sums: Floats | float, variances: Floats | None) -> Floats:
    """How many unweighted events the sums of weights stand for."""
    events = np.square(sums) / (0.0 if variances is None else variances)
    return np.where((events > 0) & (events < _EXACT), events, _EXACT)


def _true_unit(file: File, axis: HistogramAxis, notes: Notes) -> str | None:
    if axis.labels:
        labels = listing(map(shown, axis.labels.values()), 5)
        message = f"The true bins keep their edges, and not their labels: {labels}."
        notes.assume("true_labels_unused", message)
    notes.record(file, "true axis", axis.title or "no title")
    return (_unit_of(axis) or "").removesuffix("ee") or None


def _unit_of(axis: HistogramAxis) -> str | None:
    """The numbers on an axis such as ``log10(E/MeV)`` are in no unit."""
    title = heading(axis.title)
    return None if title.has("log|lg|ln") else title.energy_unit


def _labelled(file: File, histogram: Histogram) -> tuple[Indices, list[str]]:
    """The channels with labels. ROOT pads a growing axis with empty bins that have none."""
    labels, values = histogram.axes[0].labels, histogram.values
    filled = values.reshape(len(values), -1).any(axis=1)
    if bare := [index + 1 for index in np.flatnonzero(filled).tolist() if index not in labels]:
        cause = f"{shown(histogram.name)} has labels, but none for the bins {listing(bare, 5)}"
        raise file.error(cause)
    rows = sorted(index for index in labels if 0 <= index < len(values))
    return np.array(rows, dtype=np.intp), [labels[index] for index in rows]


def read_spectrum(file: File, form: SpectrumForm, notes: Notes) -> FoundSpectrum:
    source = RootFile(file, notes)
    histogram = source.histogram(source.choose(TH1, form.object))
    if form.per is None and _DENSITY.search(histogram.value_title):
        cause = f"the values of {shown(histogram.name)} are {shown(histogram.value_title)}"
        raise file.ask("per", f"{cause}; give 'per'", ["energy", "lethargy", "bin"])
    notes.record(file, "per", form.per or "bin")
    _note_flow(histogram, notes)
    axis, values, squares = histogram.axes[0], histogram.values, histogram.squared_weights
    if heading(axis.title).energy_unit in IN_MEV.keys() - _HIGH_UNITS and not _unit_of(axis):
        raise file.error(f"has the axis {shown(axis.title)}; give the plain energies as its edges")
    found = FoundSpectrum(
        values=values, edges=axis.edges, energy_unit=_true_unit(file, axis, notes)
    )
    if squares is not None:
        found.statistical_uncertainty = np.sqrt(squares[1:-1]) / np.where(
            values > 0, values, np.inf
        )
    return found


def read_measurement(file: File, form: MeasurementForm, notes: Notes) -> FoundReading:
    source = RootFile(file, notes)
    wants_tree = form.events or form.quantity == "events"
    # A TH2 is far more often a response, so it must be named.
    kinds = TREES if wants_tree else TH2 if form.object in source.names(TH2) else TH1 + TREES
    name = source.choose(kinds, form.object)
    if name in source.names(TREES):
        found = event_lists.measurement(file, source.branches(name), form, notes)
    else:
        found = _reading(file, source.histogram(name), form, notes)
    if form.backgrounds:
        found.further = {"backgrounds": _backgrounds(source, name, form, notes)}
    return found


def _backgrounds(source: RootFile, signal: str, form: MeasurementForm, notes: Notes) -> Document:
    """Each is what to expect in the measurement: a histogram, or a tree with its branches."""
    file, scales, found = source.file, form.scale_uncertainty, {}
    is_grid = signal in source.names(TH2)
    kinds = (TH2 if is_grid else TH1) + TREES
    picks = background_picks(file, form.backgrounds or (), source.names(kinds))
    for name in (name for name in scales if name not in picks) if isinstance(scales, dict) else ():
        cause = f"{shown(name)} is no background; they are {listing(map(shown, picks))}"
        raise InputError("scale_uncertainty", cause)
    if scales is not None:
        notes.record(file, "scale_uncertainty", scales)
    plain = form.model_copy(update={"quantity": None})
    for name, wanted in picks.items():
        if (chosen := source.choose(kinds, wanted, "backgrounds")) == signal:
            raise InputError("backgrounds", f"{shown(chosen)} is the measurement itself")
        if chosen in source.names(TREES):
            run = event_lists.measurement(file, source.branches(chosen), plain, notes)
        else:
            stored = source.histogram(chosen)
            if is_grid:
                _require_same_bins(file, stored, source.histogram(signal), "backgrounds")
            run = _reading(file, stored, plain, notes)
        run.live_time = form.live_time
        scale = scales.get(name) if isinstance(scales, dict) else scales
        found[name] = {**run.document(), "scale_uncertainty": scale}
    return found


def read_background(file: File, name: str, form: MeasurementForm, notes: Notes) -> FoundReading:
    source = RootFile(file, notes)
    return _reading(file, source.histogram(source.choose(TH1, name, "background")), form, notes)


def _reading(file: File, histogram: Histogram, form: MeasurementForm, notes: Notes) -> FoundReading:
    if len(histogram.axes) > 1:
        found = _reading(file, _in_a_row(file, histogram, notes), form, notes)
        return replace(found, channel_edges=None)
    axis, values, squares = histogram.axes[0], histogram.values, histogram.squared_weights
    stated = f"the values of {shown(histogram.name)} are {shown(histogram.value_title)}"
    is_scaled = not are_whole(values)
    if (
        is_scaled
        and _DENSITY.search(histogram.value_title)
        and not np.allclose(np.diff(axis.edges), 1)
    ):
        raise file.error(f"{stated}; multiply them by the widths of their bins")
    title = heading(histogram.value_title)
    if form.quantity is None and (title.likely == "rates" or _RATE.search(histogram.value_title)):
        kinds = ["rates", "net_counts", "counts"]
        raise file.ask("quantity", f"{stated}; give 'quantity': {listing(kinds)}", kinds)
    _note_flow(histogram, notes)
    rows, names = _labelled(file, histogram) if axis.labels else (np.arange(len(values)), None)
    errors = None if squares is None else np.sqrt(squares[1:-1][rows])
    if form.quantity == "rates" and title.likely == "rates":
        seconds = title.span or title.seconds or 1
        notes.record(file, "rates", f"per {seconds:g} s")
        values, errors = values / seconds, None if errors is None else errors / seconds
    # To ROOT, a histogram that keeps no squared weights has Poisson errors.
    quantity = form.quantity or ("counts" if errors is None else None)
    found = with_uncertainties(file, values[rows], errors, quantity, notes)
    if names:
        return replace(found, channels=names)
    return replace(found, channel_edges=axis.edges, channel_unit=_unit_of(axis))


def _in_a_row(file: File, grid: Histogram, notes: Notes) -> Histogram:
    """The cells of a TH2 in the order of rectangular bins, with all of its flow as the overflow."""
    if _DENSITY.search(grid.value_title) and not are_whole(grid.values):
        cause = f"the values of {shown(grid.name)} are {shown(grid.value_title)}"
        raise file.error(f"{cause}; multiply them by the areas of their bins")

    def row(with_flow: Floats) -> Floats:
        flow = with_flow[[0, -1]].sum() + with_flow[1:-1, [0, -1]].sum()
        return np.concatenate([[0], with_flow[1:-1, 1:-1].ravel(), [flow]])

    x, y = (",".join(f"{edge:.12g}" for edge in axis.edges) for axis in grid.axes)
    message = f"{shown(grid.name)} has two axes, so 'measured_edges' must be its own: {x};{y}."
    notes.assume("histogram_in_a_row", message)
    return grid._replace(
        with_flow=row(grid.with_flow),
        squared_weights=None if grid.squared_weights is None else row(grid.squared_weights),
        axes=[HistogramAxis(np.arange(grid.values.size + 1.0), "", {})],
    )


def _note_flow(histogram: Histogram, notes: Notes) -> None:
    under, over = histogram.with_flow[[0, -1]]
    if under or over:
        notes.assume(
            "overflow_left_out",
            f"The underflow ({under:g}) and overflow ({over:g}) of {shown(histogram.name)} were "
            "left out.",
        )


def read_lists(file: File, form: Form, notes: Notes) -> list[event_lists.EventList]:
    source = RootFile(file, notes)
    return source.branches(source.choose(TREES, form.object))
