"""Lays out the findings of `isletguard threats`: as part of a run's report, or as a page of their own."""

from isletguard.analyses.threats import charts, tables
from isletguard.analyses.threats.results import LoopThreats, Threats
from isletguard.display.chart import Chart
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table

TITLE = "Harm that goes unnoticed"


def parts(result: LoopThreats) -> list[Table | Chart]:
    return [*tables.loop_tables(result), charts.loop_chart(result)]


def loop_page(result: LoopThreats) -> str:
    return analysis_page(
        TITLE,
        "Sensor manipulations that a run's exported detector does not flag.",
        [Section("In the closed loop", parts(result))],
    )


def table_page(result: Threats) -> str:
    about = f"False readings that pass unnoticed, for {result.rows:,} rows of {len(result.sensors)} sensors."
    sections = [Section("Models", [tables.models_table(result)])]
    if result.verdicts:
        sections.append(Section("Verdicts", [tables.verdicts_table(result)]))
    if result.attacks:
        protection = [tables.protection_table(result), tables.sensors_table(result)]
        sections += [
            Section("Attacks", [tables.attacks_table(result), charts.hulls_chart(result)]),
            Section("Means", [tables.grid_table(result), charts.grid_chart(result)]),
            Section("What to protect", [*protection, charts.sensors_chart(result)]),
        ]
    if result.resiliency:
        sections.append(
            Section("Pairs of labels", [tables.resiliency_table(result), charts.resiliency_chart(result)])
        )
    if result.comparison:
        sections.append(
            Section("Other models", [tables.comparison_table(result), charts.comparison_chart(result)])
        )
    return analysis_page("Formal threat analysis", " ".join([about, *result.notes]), sections)
