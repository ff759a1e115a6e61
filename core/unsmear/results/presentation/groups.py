"""Fluence and dose in the caller's energy groups."""

from collections.abc import Mapping

from unsmear.results.blocks import Section, Table
from unsmear.results.presentation.integrals import figures_table, integral_row, main_quantities
from unsmear.results.record import Record
from unsmear.results.result import Result
from unsmear.results.wording import settings, with_unit


def groups_section(result: Result, record: Record) -> Section:
    rows = []
    for name in main_quantities(result):
        for group, integrals in result.groups.items():
            if name in integrals:
                row = integral_row(result, name, integrals[name])
                rows.append(row._replace(title=f"{group}: {row.title}"))
    if not rows:
        return Section("Energy groups", [])
    headings, *cells = figures_table(result, rows)
    note = "The workbook and the CSV file have every quantity of each group."
    if isinstance(ranges := record.options.get("energy_groups"), Mapping):
        listed = "; ".join(f"{name}: {ends}" for name, ends in settings(ranges, lists=True))
        note = f"{with_unit('The groups', result.energy_unit)} are {listed}. {note}"
    return Section("Energy groups", [Table("Energy groups", headings, cells, note)])
