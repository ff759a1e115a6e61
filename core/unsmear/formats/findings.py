"""What a reader hands back: the fields that it found, and its notes on how it read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from unsmear.axes.channels import channel_key
from unsmear.formats.files import File, printable, shown
from unsmear.foundation import limits
from unsmear.foundation.arrays import ChannelValues, Floats
from unsmear.foundation.errors import InputError, listing
from unsmear.foundation.models import Assumption, Choice
from unsmear.inputs.measurement import Kind
from unsmear.inputs.origin import Origin

if TYPE_CHECKING:
    from unsmear.formats.tables.table import InputTable

PER_CHANNEL = (
    *("counts", "net_counts", "rates"),
    *("uncertainties", "live_time", "real_time", "monitor", "monitor_uncertainty"),
    *("dead_time", "corrections", "correction_uncertainty"),
)
Document = Mapping[str, object]
"""An input as the API takes it, which only its model can check."""


@dataclass(kw_only=True)
class Found:
    """An input as far as its files state it. Null is what they leave open."""

    name: str | None = None

    def document(self) -> Document:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(kw_only=True)
class FoundDetector(Found):
    response: Floats
    edges: Floats | None = None
    energies: Floats | None = None
    energy_unit: str | None = None
    channels: list[str] | None = None
    channel_edges: Floats | None = None
    channel_unit: str | None = None
    particle: str | None = None
    response_unit: str | None = None
    origin: Origin | None = None
    variations: Document | None = None


@dataclass(kw_only=True)
class FoundSimulation(Found):
    truth: Floats
    measured: Floats
    weights: Floats | None = None
    channel_unit: str | None = None
    energy_unit: str | None = None
    variations: Document | None = None


@dataclass(kw_only=True)
class FoundSpectrum(Found):
    values: Floats
    edges: Floats | None = None
    per: str | None = None
    particle: str | None = None
    energy_unit: str | None = None
    uncertainty: Floats | None = None
    covariance: Floats | None = None
    statistical_uncertainty: Floats | None = None


@dataclass(kw_only=True)
class FoundReading(Found):
    quantity: Kind
    values: Floats
    channels: list[str] | None = None
    """The names that go with each list, in its order."""
    uncertainties: Floats | None = None
    weights: Floats | None = None
    live_time: ChannelValues | None = None
    real_time: ChannelValues | None = None
    monitor: ChannelValues | None = None
    monitor_uncertainty: ChannelValues | None = None
    dead_time: ChannelValues | None = None
    corrections: ChannelValues | None = None
    correction_uncertainty: ChannelValues | None = None
    covariance: Floats | None = None
    repeats: "list[FoundReading] | None" = None
    order: slice | None = None
    """What was done to the file's rows, to put them in rising order."""
    channel_edges: Floats | None = None
    channel_unit: str | None = None
    measured_at: datetime | None = None
    background: "FoundReading | None" = None
    further: Document = field(default_factory=dict)
    """Other fields that the file holds under the API's names."""

    def document(self) -> Document:
        if self.channels is not None:
            distinct_channels(self.channels)
        fields = {**super().document(), self.quantity: self.values, **self.further}
        if self.background:
            fields["background"] = self.background.document()
        if self.repeats:
            fields["repeats"] = [repeat.document() for repeat in self.repeats]
        internal = {"quantity", "values", "channels", "further", "order"}
        return self.by_channel({k: v for k, v in fields.items() if k not in internal}, "file")

    def by_channel(self, fields: Document, source: str | None = None) -> Document:
        """The fields with each per-channel list as a map, if the channels have names."""
        named = dict(fields)
        for name in PER_CHANNEL:
            values = fields.get(name)
            if not isinstance(values, np.ndarray) or self.quantity == "events":
                continue
            if values.shape != (len(self.values),):
                cause = f"'{name}' has {values.size} values for {len(self.values)} readings"
                raise InputError(source or name, cause)
            if self.channels is not None:
                named[name] = dict(zip(self.channels, values.tolist(), strict=True))
        return named


def distinct_channels(names: Sequence[str], field: str = "file") -> list[str]:
    """The names, if each can stand for a channel of its own."""
    seen: set[str] = set()
    for name in names:
        if len(name) > limits.MAX_NAME_LENGTH:
            raise InputError(field, f"{shown(name)} is too long for a channel's name")
        if channel_key(name) in seen:
            raise InputError(field, f"the channel {shown(name)} is there twice")
        seen.add(channel_key(name))
    return list(names)


@dataclass
class Notes:
    """The assumptions and choices are stored with the input, and every result repeats them."""

    assumptions: list[Assumption] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    answered: set[str] = field(default_factory=set)
    """The keys that the form's ``columns`` may use, as far as the files have them."""
    headings: list[str] = field(default_factory=list)
    """The names of the columns, arrays or fields met so far, which tell what a file looks like."""
    tables: dict[str, "InputTable"] = field(default_factory=dict)
    """Each file's table as it was last laid out, for a preview."""

    def assume(self, code: str, message: str) -> None:
        """Tell the caller of something that was taken for granted, or left out."""
        if (note := Assumption(code=code, message=message)) not in self.assumptions:
            self.assumptions.append(note)

    def record(self, file: File, subject: str, value: object) -> None:
        """Keep how a file was read, whether the file, the form or a default decided it.

        A reader that uses a form field records it with the field's name as the ``subject``:
        a field that is neither recorded nor one of the input's own is refused as unused.
        """
        text = printable(str(value))[: limits.MAX_TEXT_LENGTH]
        choice = Choice(file=file.base_name, subject=subject, value=text)
        if not any(vars(other) == vars(choice) for other in self.choices[-limits.MAX_LABELS :]):
            self.choices.append(choice)

    def choose(
        self,
        file: File,
        field: str,
        wanted: str | None,
        names: Sequence[str],
        what: str,
        details: Sequence[str] = (),
    ) -> int:
        """The place of the name that the form's ``field`` gives, or of the only one.

        That choice is recorded. Failing it, the question offers each name with its detail.
        """
        if not names:
            raise file.error(f"holds no {what}")
        matches = [0] if wanted is None and len(names) == 1 else []
        for spell in (str, str.casefold) if wanted is not None else ():
            matches = matches or [i for i, n in enumerate(names) if spell(n) == spell(str(wanted))]
        if len(matches) == 1:
            self.record(file, field, names[matches[0]])
            return matches[0]
        offer = listing(shown(name) for name in names)
        cause = (
            f"holds more than one {what}; give '{field}': {offer}"
            if wanted is None
            else f"has no single {what} named {shown(wanted)}; it has {offer}"
        )
        raise file.ask(field, cause, names, details)
