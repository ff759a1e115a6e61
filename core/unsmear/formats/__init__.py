"""Files in: tables, UMG, analyser, ROOT, NumPy and JSON files, read into the input models."""

from unsmear.formats.files import File
from unsmear.formats.forms import FORMS
from unsmear.formats.reading import read

__all__ = ["FORMS", "File", "read"]
