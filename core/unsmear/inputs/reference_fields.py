"""The built-in reference fields of ISO 8529-1:2001, each with a fluence of 1."""

import re
from functools import cache
from importlib.resources import files

import numpy as np
import scipy

from unsmear.foundation.arrays import Floats
from unsmear.inputs.spectrum import Spectrum

_FISSION_TEMPERATURE_MEV = 1.42


def _californium() -> tuple[Floats, Floats]:
    """A Maxwellian, √E exp(−E/T). Under 10⁻⁵ of it lies outside these groups."""
    edges = np.geomspace(1e-5, 20, 316)
    return edges, np.diff(scipy.special.gammainc(1.5, edges / _FISSION_TEMPERATURE_MEV))


def _americium_beryllium() -> tuple[Floats, Floats]:
    rows = (files("unsmear") / "data" / "ambe_iso8529.csv").read_text("utf-8").splitlines()
    low, high, shares = np.loadtxt(rows[1:], delimiter=",").T
    return np.append(low[0], high), shares


_FIELDS = {"Cf-252": _californium, "Am-Be": _americium_beryllium}
REFERENCE_FIELDS = tuple(_FIELDS)
_SPELLINGS = {"cf252": "Cf-252", "252cf": "Cf-252", "ambe": "Am-Be", "241ambe": "Am-Be"}


def reference_field(name: str) -> Spectrum | None:
    """In any letter case, and with or without the hyphen. None if there is no such field."""
    known = _SPELLINGS.get(re.sub("[-_ ]", "", name.casefold()))
    return None if known is None else _spectrum(known)


@cache
def _spectrum(name: str) -> Spectrum:
    edges, shares = _FIELDS[name]()
    return Spectrum(
        name=name, edges=edges, values=shares / shares.sum(), energy_unit="MeV", particle="neutron"
    )
