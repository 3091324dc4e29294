"""Lays out the findings of `isletguard threats`, and defines its `Analysis`."""

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.threats import charts, tables
from isletguard.analyses.threats.results import LoopThreats, Threats
from isletguard.display.chart import Chart
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table


def parts(result: LoopThreats) -> list[Table | Chart]:
    """Return the tables and the chart of a search in the closed loop."""
    return [*tables.loop_tables(result), charts.loop_chart(result)]


def page(result: Threats | LoopThreats) -> str:
    """Return either kind of result as an HTML page of its own."""
    return _loop_page(result) if isinstance(result, LoopThreats) else _formal_page(result)


def _loop_page(result: LoopThreats) -> str:
    return analysis_page(
        "The worst attacks found",
        "Sensor manipulations that a run's detector does not flag, or that a guard does not stop.",
        [Section("In the closed loop", parts(result))],
    )


def _formal_page(result: Threats) -> str:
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


ANALYSIS: Analysis[Threats | LoopThreats, LoopThreats] = Analysis(
    name="threats",
    title="The worst attacks found",
    command="threats RUN",
    result_type=LoopThreats,
    tables=tables.threat_tables,
    parts=parts,
    page=page,
)
