"""The spectrum for the programs of the UMG package."""

from unsmear.axes.units import axis_factor
from unsmear.formats.instruments.umg import write_flu
from unsmear.results.presentation.spectrum import upper_limits
from unsmear.results.record import Record
from unsmear.results.result import Result

_WARNINGS = {"poor_fit": "POOR FIT:", "upper_limit": "UPPER LIMIT in column 3, nothing detected:"}


def write(result: Result, record: Record) -> bytes:
    assert result.edges is not None
    contents, uncertainties = result.spectrum, result.bootstrap_std
    if (limits := upper_limits(result)) is not None:
        # The format cannot mark a figure as a limit, so the contents' column must hold none.
        contents, uncertainties = 0 * contents, limits
    # The verdict leads, since the title is all the room there is, and readers cut it short.
    origin = f"Unsmear {result.provenance.version} {result.method}"
    title = " ".join(filter(None, [_WARNINGS.get(result.verdict), origin, record.job_id]))
    # The format knows no unit above MeV.
    unit = "MeV" if result.energy_unit in ("GeV", "TeV") else result.energy_unit
    edges = result.edges * axis_factor("energy_unit", result.energy_unit, unit)
    return write_flu(edges, contents, uncertainties, unit, title)
