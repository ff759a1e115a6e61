"""What a result says in words, rounded figures and plots. Renderers only draw it."""

from unsmear.results.blocks import Block, Chart, Facts, Note, Presentation, Section
from unsmear.results.presentation.bins import correlations, spectrum_section
from unsmear.results.presentation.checks import checks_section
from unsmear.results.presentation.cross_checks import cross_checks_section
from unsmear.results.presentation.detector import calibration_banners, detector_section
from unsmear.results.presentation.fit import fit_section
from unsmear.results.presentation.groups import groups_section
from unsmear.results.presentation.integrals import integrals_section, key_figures
from unsmear.results.presentation.readings import backgrounds, measured, readings_section
from unsmear.results.presentation.uncertainty import bounds_section, budget_section
from unsmear.results.presentation.verdict import verdict_banner
from unsmear.results.record import Record
from unsmear.results.result import JobResult, Provenance, Result
from unsmear.results.wording import settings, titled, utc_time


def present(result: JobResult, record: Record, in_full: str | None = None) -> Presentation:
    """Large tables and matrices are cut to an excerpt, except in the section ``in_full``."""
    provenance = result.provenance
    assumptions = [(titled(note.code), note.message) for note in result.assumptions]
    options = list(settings(record.options, lists=True))
    assumed = Section(
        "Assumptions", [Facts("Assumptions", assumptions) if assumptions else Note("None.")]
    )
    banners, figures = [], []
    if isinstance(result, Result):
        banners, figures = [verdict_banner(result)], key_figures(result)
        sections = {
            "integrals": integrals_section(result),
            "spectrum": spectrum_section(result, in_full == "spectrum"),
            "groups": groups_section(result, record),
            "budget": budget_section(result),
            "bounds": bounds_section(result),
            "readings": readings_section(result),
            "fit": fit_section(result, in_full == "fit"),
            "cross_checks": cross_checks_section(result),
            "checks": checks_section(result),
            "assumptions": assumed,
            "diagnostics": _diagnostics(result, in_full == "diagnostics"),
        }
    else:
        banners = calibration_banners(result)
        sections = {
            "detector": detector_section(result),
            "readings": readings_section(result),
            "assumptions": assumed,
        }
    inputs: list[Block] = [_hashes(provenance), *_choices(provenance)]
    if options:
        inputs.append(Facts("Options", options, "settings", placement="folded"))
    sections["inputs"] = Section("Inputs and their SHA-256 hashes", inputs)
    filled = {name: section for name, section in sections.items() if section.blocks}
    return Presentation(origin(result), _filing(result, record), banners, figures, filled)


def origin(result: JobResult) -> str:
    recipe = f", {result.recipe} recipe" if isinstance(result, Result) else ""
    version, seed = result.provenance.version, result.provenance.seed
    seeded = "" if seed is None else f" · seed {seed}"
    return f"{result.method_title}{recipe} · Unsmear {version}{seeded}"


def _filing(result: JobResult, record: Record) -> list[tuple[str, str]]:
    job = {
        "Project": record.project,
        "Job": record.job_id,
        "Measured": measured(result),
        "Background": backgrounds(result),
        "Submitted": utc_time(record.created_at),
        "Completed": utc_time(record.ended_at),
    }
    names = {_input_title(path): name for path, name in result.provenance.input_names.items()}
    return [(title, text) for title, text in (job | names).items() if text]


def _diagnostics(result: Result, in_full: bool) -> Section:
    """Plots come first, so that they stand side by side."""
    panels = result.panels()
    charts = [panel for panel in panels if isinstance(panel, Chart)]
    others = [panel for panel in panels if not isinstance(panel, Chart)]
    return Section("Diagnostics", [*charts, *correlations(result, in_full), *others])


def _hashes(provenance: Provenance) -> Facts:
    rows = []
    for path, digest in provenance.input_hashes.items():
        name = provenance.input_names.get(path)
        rows.append((_input_title(path) + (f": {name}" if name else ""), digest))
        rows += [(f"└ {file.name}", file.sha256) for file in provenance.input_files.get(path, ())]
    return Facts("Hashes", rows, "hashes")


def _choices(provenance: Provenance) -> list[Facts]:
    rows = [
        (f"{choice.file}: {choice.subject.replace('_', ' ')}", choice.value)
        for choices in (provenance.input_choices or {}).values()
        for choice in choices
    ]
    return [Facts("How the files were read", rows, placement="folded")] if rows else []


def _input_title(path: str) -> str:
    return titled(path.removeprefix("options."))
