"""The form fields beside an upload, for what its files do not say. Each arrives as text."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

import orjson
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, WithJsonSchema

from unsmear.axes.units import IN_MEV, EnergyUnit
from unsmear.foundation import limits
from unsmear.foundation.arrays import PerChannel, PerChannelWithGaps, Vector
from unsmear.foundation.models import Model, Name, NonNegative, Positive, Real, Text
from unsmear.inputs.detector import RelativeUncertainty, plain_area
from unsmear.inputs.request import InputKind
from unsmear.inputs.spectrum import PerBin

_DECIMAL_COMMAS = re.compile(
    r"(?=.*\d,\d)(?=.*[; ])(?:-?\d++(?:,\d++)?(?:[eE]-?\d++)?(?:, |; ?| |$))++"
)


def _items(text: Any) -> Any:
    """JSON, or ``a, b`` as a list, or ``a=1, b=2`` as a map."""
    if not isinstance(text, str):
        return text
    if text.startswith(("[", "{")):
        return orjson.loads(text)
    items = [item.strip() for item in re.split(r"[,;\n]", text)]
    if not all("=" in item for item in items):
        return items
    pairs = {key.strip(): value.strip() for key, _, value in (i.rpartition("=") for i in items)}
    if len(pairs) < len(items):
        raise ValueError("gives a name twice")
    return pairs


def _headings(text: Any) -> Any:
    """As ``_items``, but a heading may hold an equals sign, as ``uncertainty (k=2)`` does."""
    if not isinstance(text, str) or re.match(r'[\[{]\s*"', text):
        return _items(text)
    items = [item.strip() for item in re.split(r"[,;\n]", text)]
    pairs = [re.split(r"\s*(?<!\(k)=\s*", item, maxsplit=1) for item in items]
    return dict(pairs) if all(len(pair) == 2 for pair in pairs) else items


def _numerals(text: Any) -> Any:
    """As ``_items``, unless it is a list such as ``0,5; 2,93``, whose commas part nothing."""
    if isinstance(text, str) and "," in text and _DECIMAL_COMMAS.fullmatch(text):
        raise ValueError("seems to have decimal commas; write decimal points")
    return _items(text)


def _numbers(text: Any) -> Any:
    items = _numerals(text)
    if not isinstance(text, str) or text.startswith(("[", "{")):
        return items
    try:
        if isinstance(items, dict):
            return {name: float(value) for name, value in items.items()}
        numbers = [float(word) for item in items for word in item.split() or [item]]
    except ValueError:
        raise ValueError("must be numbers with a decimal point, separated by commas") from None
    return numbers[0] if len(numbers) == 1 else numbers


def _named(text: Any) -> Any:
    if not isinstance(items := _items(text), dict):
        raise ValueError("must be NAME=OBJECT, with commas between several, or a JSON object")
    return items


def _one_or_named(text: Any) -> Any:
    return _named(text) if isinstance(text, str) and re.search("[={]", text) else text


def _region(text: Any) -> Any:
    return re.findall(r"\d+(?:\.\d+)?", text) if isinstance(text, str) else text


def _energy_unit(text: Any) -> Any:
    # "meV" is a thousandth of an electronvolt, so it is not put right.
    spellings = {unit.lower(): unit for unit in IN_MEV}
    return text if text == "meV" else spellings.get(str(text).lower(), text)


_TEXT = WithJsonSchema({"type": "string"})
_NUMBERS = BeforeValidator(_numbers)
_Names = Annotated[
    list[Text], Field(max_length=limits.MAX_CHANNELS), BeforeValidator(_items), _TEXT
]
_Headings = Annotated[
    dict[Text, Text] | list[Text],
    Field(max_length=limits.MAX_CHANNELS),
    BeforeValidator(_headings),
    _TEXT,
]
_Files = Annotated[dict[Text, Name] | list[Text], BeforeValidator(_items), _TEXT]
_Variations = Annotated[dict[Text, JsonValue], BeforeValidator(_named), _TEXT]
_Scale = Annotated[float, Field(ge=0, le=1)] | Literal["free"]
_Scales = Annotated[_Scale | dict[Text, _Scale], BeforeValidator(_one_or_named), _TEXT]
_Vector = Annotated[Vector, _NUMBERS, _TEXT]
_PerChannel = Annotated[PerChannel, _NUMBERS, _TEXT]
_Region = Annotated[tuple[int, int], BeforeValidator(_region), _TEXT]
_EnergyUnit = Annotated[EnergyUnit, BeforeValidator(_energy_unit)]
Radiation = Literal["gamma", "neutron"]
AxisKind = Literal["centres", "lower_edges", "upper_edges"]


class Form(Model):
    """The fields of every upload."""

    name: Name | None = None
    """What to call it in lists and reports; by default the file's name."""
    decimal: Literal["point", "comma"] | None = None
    """A table's decimal mark, where a number such as `1,234` leaves it open."""
    sheet: Text | None = None
    """The sheet of a workbook that has several."""
    columns: _Headings | None = None
    """Headings in place of a table's own: `Czas=live time (min), #4=-` by heading or number, or
    `sphere, -, counts` from the left. `-` skips a column."""
    object: Text | None = None
    """The ROOT histogram or tree, an analyser file's spectrum, a tally, or a spectrum's column."""


class BinnedForm(Form):
    energies_are: AxisKind | None = None
    """What one energy for each bin stands for, where its heading does not say; else centres."""


class EventsForm(Form):
    weights: Text | None = None
    """The column, array or branch with each event's weight; `-` for none."""


class DetectorForm(BinnedForm):
    """The fields beside a response."""

    orientation: Literal["channel_rows", "channel_columns"] | None = None
    """Whether a table has a row or a column for each channel, where that cannot be told."""
    measured_axis: Literal["x", "y"] | None = None
    """Which axis of a ROOT histogram is the measured one."""
    generated: Text | None = None
    """For a ROOT histogram of event counts: the histogram of all generated events to divide by,
    `sum` if none were lost, or `-` to take it as it is."""
    variations: _Variations | None = None
    """Other ROOT histograms for the response at ±1σ: `scale=h_up, scale.down=h_down`, or
    `*=h_*_up`. `scale.generated=…` names generated events that differ too."""
    energies: _Vector | None = None
    """Bin centres, if no file has them."""
    edges: _Vector | None = None
    """Bin edges, if no file has them."""
    channels: _Names | None = None
    """Channel names, in the file's order."""
    channel_edges: _Vector | None = None
    """The measured axis."""
    particle: Name | None = None
    """`neutron` allows the neutron prior and dose."""
    energy_unit: _EnergyUnit | None = None
    """The unit of the energies."""
    channel_unit: Name | None = None
    """The unit of the measured axis."""
    response_unit: Annotated[Name, AfterValidator(plain_area)] | None = None
    """`cm2` makes the spectrum a fluence, which dose needs."""
    response_uncertainty: Annotated[RelativeUncertainty, _NUMBERS, _TEXT] | None = None
    """Relative: one number, or one for each channel."""
    calibration_factor: Positive | None = None
    """A scale on the response, common to all channels."""
    calibration_uncertainty: Annotated[float, Field(ge=0, le=1)] | None = None
    """The relative error of that scale."""


class MeasurementForm(BinnedForm, EventsForm):
    """The fields beside a measurement."""

    quantity: Literal["counts", "net_counts", "rates", "events"] | None = None
    """What the numbers are, where the file does not say."""
    events: _Names | None = None
    """The column, array or branch with the events; several for several dimensions."""
    channels: _Names | None = None
    """Channel names for a plain list of readings."""
    signal: _Files | None = None
    """Each analyser file's sphere: `a.Spe=3in, b.Spe=5in`, or `run_*.Spe` with `*` for the name."""
    background: _Files | None = None
    """The background's file or ROOT histogram; for analyser files of spheres, as `signal`."""
    backgrounds: _Files | None = None
    """Several histograms or trees of the same ROOT file: `top=h_top, qcd=h_qcd`, or `bkg_*`."""
    scale_uncertainty: _Scales | None = None
    """The relative error of each of those, or `free`: one for all, or `top=0.1, qcd=free`."""
    roi: _Region | None = None
    """The first and last analyser channel to sum for a sphere, such as `600-854`."""
    radiation: Radiation | None = None
    """Which counts are meant, if an analyser's file holds both."""
    energy_calibration: Annotated[_Names, BeforeValidator(_numerals)] | None = None
    """An analyser's offset in keV, its keV per channel and any higher terms; `-` for none."""
    uncertainties: Annotated[PerChannelWithGaps, _NUMBERS, _TEXT] | None = None
    """Standard uncertainties of net counts or rates."""
    live_time: _PerChannel | None = None
    """Seconds: one number, or one for each channel."""
    real_time: _PerChannel | None = None
    """Seconds on the clock, from which the dead time is reported."""
    background_live_time: _PerChannel | None = None
    """Seconds of the background run."""
    monitor: _PerChannel | None = None
    """A monitor's reading during each exposure."""
    monitor_unit: Name | None = None
    """What the monitor counts."""
    monitor_uncertainty: _PerChannel | None = None
    """Relative: one number, or one for each channel."""
    background_monitor: _PerChannel | None = None
    """The monitor's reading during the background run, as with a shadow cone."""
    dead_time: _PerChannel | None = None
    """Seconds per count, non-paralysable."""
    corrections: _PerChannel | None = None
    """A factor on each net reading: one number, or one for each channel."""
    correction_uncertainty: _PerChannel | None = None
    """The relative error of those factors."""
    covariance: Text | None = None
    """The file or sheet with the covariance or correlations of net counts or rates, unless its
    name says so; `-` for none."""
    n_lost: NonNegative | None = None
    """How many events went undetected, if that is known."""
    channel_edges: _Vector | None = None
    """The measured axis."""
    channel_unit: Name | None = None
    """The unit of the measured axis or the events."""
    measured_at: datetime | None = None
    """When the exposure began."""


class SurveyForm(MeasurementForm):
    """The fields beside a survey, which hold for every position. In `columns`, the heading
    `position` names the positions, and `label` keeps a column as a label."""


class CurveForm(Form):
    """The fields beside a table of weighting curves."""

    energy_unit: Annotated[Literal[EnergyUnit, "-"], BeforeValidator(_energy_unit)] | None = None
    """The unit of the energies; `-` if it is the detector's."""
    unit: Name | None = None
    """The unit of the integral, such as `pSv` for coefficients in pSv cm²."""


class SimulationForm(EventsForm):
    """The fields beside a simulation."""

    truth: _Names | None = None
    """The column, array or branch with the true values; several for several dimensions."""
    measured: _Names | None = None
    """The same for the measured values."""
    missing_value: Real | Literal["-"] | None = None
    """A number such as -999 that marks a lost event or a fake; `-` if there is none."""
    variations: _Variations | None = None
    """The lists that differ at ±1σ: `scale.measured=pt_up, scale.down.measured=pt_down`, or
    `*.weights=w_*`. Join several dimensions with `+`."""
    energy_unit: _EnergyUnit | None = None
    """The unit of the true values."""
    channel_unit: Name | None = None
    """The unit of the measured values."""


class SpectrumForm(BinnedForm):
    """The fields beside a start spectrum."""

    per: Literal["bin", "energy", "lethargy"] | None = None
    """Whether the values are bin contents or densities, where the file does not say; else `bin`."""
    edges: _Vector | None = None
    """Bin edges, if no file has them."""
    energy_unit: _EnergyUnit | None = None
    """The unit of the energies."""
    uncertainty: Annotated[PerBin, _NUMBERS, _TEXT] | None = None
    """How far the real field may differ, relative: one number, or one for each bin."""
    covariance: Text | None = None
    """The file or sheet with the values' covariance or correlations, unless its name says so;
    `-` for none."""


FORMS: dict[InputKind, type[Model]] = {
    "detector": DetectorForm,
    "measurement": MeasurementForm,
    "simulation": SimulationForm,
    "spectrum": SpectrumForm,
}
