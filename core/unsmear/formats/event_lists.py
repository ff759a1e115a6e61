"""Picking events out of named lists: columns, an archive's arrays or a tree's branches."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from unsmear.axes.units import IN_MEV
from unsmear.formats.arrays.naming import Picks, variation_picks
from unsmear.formats.files import File, shown
from unsmear.formats.findings import Document, FoundReading, FoundSimulation, Notes
from unsmear.formats.forms import EventsForm, MeasurementForm, SimulationForm
from unsmear.formats.headings import Heading, heading
from unsmear.formats.tables.stated_axis import pass_row_numbers
from unsmear.formats.tables.table import SKIP, Column, InputTable
from unsmear.foundation import limits
from unsmear.foundation.arrays import Floats, Mask
from unsmear.foundation.errors import InputError, listing
from unsmear.inputs.variations import compact

_MARKERS = (-1, -99, -999, -9999, -99999)
_WEIGHTS = ("weights", "measured_weights")
_VARIED = (*_WEIGHTS, "measured", "passed")
_OFFER = ("true", "measured", "measured energy (keV)", "weight", "passed")


class EventList(NamedTuple):
    name: str
    load: Callable[[bool], Floats]
    """Reads the list; its argument allows gaps."""
    place: tuple[InputTable, Column] | None = None

    @property
    def heading(self) -> Heading:
        return heading(self.name)

    @property
    def is_values(self) -> bool:
        return self.heading.role in {"energy", "events"} or self.heading.words == ("events",)


def table_lists(table: InputTable) -> list[EventList]:
    def load(column: Column, gaps: bool) -> Floats:
        flags = [text.casefold() for text in column.cells]
        if flags and set(flags) <= {"true", "false"}:
            return np.array([flag == "true" for flag in flags], dtype=np.float64)
        return table.numbers(column, gaps=gaps)

    table.offer = _OFFER
    pass_row_numbers(table)
    return [
        EventList(column.text or str(number), partial(load, column), (table, column))
        for number, column in enumerate(table.columns, 1)
        if column.reading is None and (not column.is_remarks or column.heading.likely == "detected")
    ]


def named_after(file: File, lists: list[EventList]) -> list[EventList]:
    """Lists with no name of their own take their file's, such as ``truth.npy``."""
    if not all(item.name.isdigit() for item in lists):
        return lists
    return [EventList(file.stem, lambda gaps: _stacked(file, lists, gaps))]


class _Picker:
    """Takes lists for their purposes, and sees to it that none is left unaccounted for."""

    def __init__(self, file: File, lists: list[EventList], notes: Notes) -> None:
        self._file, self._lists, self._notes = file, lists, notes
        self._names = [item.name for item in lists]
        self._taken: dict[EventList, str] = {}

    def _take(self, field: str, chosen: list[EventList]) -> list[EventList]:
        for item in chosen:
            self._taken[item] = field
            self._notes.record(self._file, field, item.name)
        return chosen

    def _named(self, field: str, name: str) -> EventList:
        return self._lists[self._notes.choose(self._file, field, name, self._names, "list")]

    def ask(self, field: str, cause: str = "does not say which list is meant") -> InputError:
        cause += f"; give '{field}': {listing(map(shown, self._names))}"
        return self._file.ask(field, cause, self._names)

    def values(
        self, field: str, wanted: Sequence[str] | None, likely: list[EventList]
    ) -> list[EventList]:
        if not wanted and not 1 <= len(likely) <= 3:
            raise self.ask(field)
        chosen = [self._named(field, name) for name in wanted or ()] or likely
        if len(chosen) > 1:
            side = "true" if field == "truth" else "measured"
            names = listing(shown(item.name) for item in chosen)
            message = f"The {side} dimensions are, in this order, {names}."
            self._notes.assume(f"{side}_dimensions", message)
        return self._take(field, chosen)

    def varied(self, picks: Picks) -> dict[str, list[EventList]]:
        found = {}
        for field, wanted in picks.items():
            found[field] = [self._named("variations", name) for name in wanted]
            if field != "measured" and len(wanted) > 1:
                raise InputError("variations", f"'{field}' is one list, not {listing(wanted)}")
            self._taken |= {item: "variations" for item in found[field] if item not in self._taken}
        return found

    def on_side(self, side: str) -> list[EventList]:
        return [item for item in self._lists if item.is_values and item.heading.side == side]

    def weights(self, form: EventsForm) -> Floats | None:
        free = [item for item in self._lists if item not in self._taken]
        likely = [item for item in free if item.heading.likely == "weights"]
        self._taken |= dict.fromkeys(likely, SKIP)
        if form.weights == SKIP or not (likely or form.weights):
            self._notes.record(self._file, "weights", SKIP)
            return None
        if form.weights is None and (len(likely) > 1 or likely[0].heading.role is None):
            names = [item.name for item in likely]
            cause = f"may hold weights; give 'weights': {listing(map(shown, names))}, or - for none"
            raise self._file.ask("weights", cause, [*names, SKIP])
        chosen = self._named("weights", form.weights) if form.weights else likely[0]
        if form.weights is None and not chosen.heading.has("weights?"):
            message = f"{shown(chosen.name)} was read as the events' weights."
            self._notes.assume("weights_assumed", message)
        return self._take("weights", [chosen])[0].load(False)

    def passed(self, side: str, length: int) -> Mask | None:
        """Which events a list of flags, such as ``passed``, says have a value on one side."""
        for item in self._lists:
            is_flag = item.heading.role == "detected" and self._taken.get(item) != "variations"
            fits = is_flag and (item.heading.side or "measured") == side
            if fits and (flags := _flags(item, length)) is not None:
                self._take("passed", [item])
                message = f"Where {shown(item.name)} is 0, there is no {side} value."
                self._notes.assume(f"{side}_flag", message)
                return flags
        return None

    def settle(self, open_fields: list[str]) -> None:
        """Other lists are passed over only if the caller has named those that are meant."""
        left = [item for item in self._lists if item not in self._taken]
        doubted = {item for item in left if open_fields and item.heading.role != "index"}
        if unread := listing(shown(item.name) for item in left if item.place is None):
            if any(item.place is None for item in doubted):
                raise self.ask(open_fields[0], f"also holds {unread}, which may matter")
            self._notes.record(self._file, "lists not read", unread)
        for item in self._lists:
            if item.place and item not in doubted:
                item.place[1].use(self._taken.get(item, SKIP))
        for table in dict.fromkeys(item.place[0] for item in self._lists if item.place):
            table.settle(self._notes)


def simulation(
    file: File, lists: list[EventList], form: SimulationForm, notes: Notes
) -> FoundSimulation:
    picker = _Picker(file, lists, notes)
    truth = picker.values("truth", form.truth, picker.on_side("true"))
    measured = picker.values("measured", form.measured, picker.on_side("measured"))
    names = [item.name for item in lists]
    varied = {
        name: {side: picker.varied(picks) for side, picks in sides.items()}
        for name, sides in variation_picks(file, form.variations, names, _VARIED).items()
    }
    weights, found = picker.weights(form), []
    for field, side, chosen in (("truth", "true", truth), ("measured", "measured", measured)):
        # Lists that do not pair up may be other quantities, not further dimensions.
        if len(truth) != len(measured) and len(chosen) > 1 and not getattr(form, field):
            raise picker.ask(field)
        events = _stacked(file, chosen, gaps=True)
        if (passed := picker.passed(side, len(events))) is not None:
            events = np.where(passed, events.T, np.nan).T
        found.append(_unmarked(file, events, form))
    picker.settle([field for field in ("truth", "measured") if not getattr(form, field)])
    _note_zeros(found[1], form, notes)
    notes.record(file, "missing_value", SKIP if form.missing_value is None else form.missing_value)

    def side_of(chosen: dict[str, list[EventList]]) -> Document:
        """Unless it has flags of its own, it loses the events that the nominal flags do."""
        fields = {name: compact(chosen[name][0].load(False)) for name in _WEIGHTS if name in chosen}
        if not chosen.keys() & {"measured", "passed"}:
            return fields
        events, kept = _stacked(file, chosen.get("measured", measured), gaps=True), passed
        if "passed" in chosen:
            kept = _flags(chosen["passed"][0], len(events))
            if kept is None:
                cause = f"{shown(chosen['passed'][0].name)} must hold 0 or 1 for each event"
                raise file.error(cause, field="variations")
        if kept is not None and len(kept) == len(events):
            events = np.where(kept, events.T, np.nan).T
        return fields | {"measured": compact(_unmarked(file, events, form))}

    variations = {
        name: {**side_of(sides["up"]), "down": side_of(sides["down"]) if "down" in sides else None}
        for name, sides in varied.items()
    }
    return FoundSimulation(
        truth=found[0],
        measured=found[1],
        weights=weights,
        channel_unit=_unit(measured),
        energy_unit=(unit if (unit := _unit(truth)) in IN_MEV and found[0].ndim == 1 else None),
        variations=variations or None,
    )


def measurement(
    file: File, lists: list[EventList], form: MeasurementForm, notes: Notes
) -> FoundReading:
    picker = _Picker(file, lists, notes)
    values = [item for item in lists if item.is_values and item.heading.side != "true"]
    unnamed = [item for item in lists if form.quantity or re.fullmatch(r"(arr_)?\d+", item.name)]
    alone = next((some for some in (values, unnamed) if len(some) == 1), [])
    chosen = picker.values("events", form.events, picker.on_side("measured") or alone)
    events, weights = _stacked(file, chosen, gaps=True), picker.weights(form)
    notes.record(file, "quantity", "events")
    kept = np.asarray(~np.isnan(events).all(axis=tuple(range(1, events.ndim))))
    if (passed := picker.passed("measured", len(events))) is not None:
        kept &= passed
    elif not kept.all():
        notes.assume(
            "events_without_value",
            f"{np.count_nonzero(~kept):,} events in {file.base_name} have no value and were left "
            "out; if they are all that went undetected, give their number as 'n_lost'.",
        )
    picker.settle([] if form.events else ["events"])
    if not kept.all():
        events = events[kept]
        weights = weights[kept] if weights is not None and len(weights) == len(kept) else weights
    unit = _unit(chosen)
    return FoundReading(quantity="events", values=events, weights=weights, channel_unit=unit)


def _flags(item: EventList, length: int) -> Mask | None:
    flags = item.load(False)
    return np.equal(flags, 1) if flags.shape == (length,) and np.isin(flags, (0, 1)).all() else None


def _unit(chosen: list[EventList]) -> str | None:
    units = {item.heading.energy_unit for item in chosen}
    return units.pop() if len(units) == 1 else None


def _stacked(file: File, lists: list[EventList], gaps: bool) -> Floats:
    file.check_size(len(lists), limits.MAX_DIMENSIONS, "dimensions")
    arrays = [item.load(gaps) for item in lists]
    if len(arrays) > 1 and len({array.shape[:1] for array in arrays}) > 1:
        raise file.error(f"{listing(shown(item.name) for item in lists)} differ in length")
    events = arrays[0] if len(arrays) == 1 else np.column_stack(arrays)
    events.flags.writeable = False  # Spares the model a copy.
    return events[:, 0] if events.ndim == 2 and events.shape[1] == 1 else events


def _unmarked(file: File, events: Floats, form: SimulationForm) -> Floats:
    """The events with NaN for the number that stands for a missing value."""
    if isinstance(form.missing_value, float):
        return np.where(events == form.missing_value, np.nan, events)
    lowest = np.fmin.reduce(events, axis=None) if events.size else 0
    if form.missing_value is None and lowest in _MARKERS:
        others = events[events > lowest]
        if others.size and others.min() >= (0 if lowest == -1 else lowest / 2):
            cause = (
                f"{lowest:g} lies apart from all other values, as if it marked lost events; give "
                f"'missing_value': {lowest:g}, or - if it is a real value"
            )
            raise file.ask("missing_value", cause, [f"{lowest:g}", SKIP])
    return events


def _note_zeros(measured: Floats, form: SimulationForm, notes: Notes) -> None:
    """Transport codes write a deposit of 0 for a particle that passed straight through."""
    zeros = np.count_nonzero(measured == 0)
    if form.missing_value is None and zeros > 1 + measured.size / 100:
        notes.assume(
            "zeros_are_measured",
            f"{zeros:,} measured values are exactly 0 and were taken as measured; give "
            "'missing_value': 0 if those events were lost.",
        )
