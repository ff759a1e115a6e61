"""Fluence and dose in the caller's energy groups."""

from unsmear.results.blocks import Section, Table
from unsmear.results.presentation.integrals import figures_table, integral_row, main_quantities
from unsmear.results.result import Result


def groups_section(result: Result) -> Section:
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
    return Section("Energy groups", [Table("Energy groups", headings, cells, note)])
