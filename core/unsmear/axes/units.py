"""Units of energy, on the true axis and on the measured one."""

from typing import Literal

from unsmear.foundation.errors import InputError

EnergyUnit = Literal["eV", "keV", "MeV", "GeV", "TeV"]

IN_MEV = {"eV": 1e-6, "keV": 1e-3, "MeV": 1.0, "GeV": 1e3, "TeV": 1e6}


def axis_factor(field: str, source: str | None, target: str | None) -> float:
    """What to multiply by to go from one unit of an axis to another.

    An axis without a unit is taken to be in the other's. Light output (``keVee``) is the energy of
    an electron that gives the same pulse, which is what an analyser's gamma calibration calls keV.
    """
    if source is None or target is None or source == target:
        return 1.0
    sizes = {name.lower(): size for name, size in IN_MEV.items()}
    source_size, target_size = (sizes.get(u.lower().removesuffix("ee")) for u in (source, target))
    if source_size is None or target_size is None:
        raise InputError(field, f"'{source}' cannot be converted to the detector's '{target}'")
    return source_size / target_size
