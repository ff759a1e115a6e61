"""Files in: tables, UMG, analyser, ROOT, NumPy and JSON files, read into the input models."""

from unsmear.formats.curves import read_curves
from unsmear.formats.dispatch import read
from unsmear.formats.files import File
from unsmear.formats.forms import FORMS
from unsmear.formats.surveys import read_survey

__all__ = ["FORMS", "File", "read", "read_curves", "read_survey"]
