"""Lays out an evaluation: as part of a run's report, or as a page of its own."""

from isletguard.analyses.evaluate.charts import evaluation_charts
from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.evaluate.tables import evaluation_tables
from isletguard.display.chart import Chart
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table

TITLES = {
    "simulation": "Attacks on simulated patients outside the run",
    "records": "Attacks injected into real records",
    "traces": "Labelled traces",
}


def parts(evaluation: Evaluation) -> list[Table | Chart]:
    return [*evaluation_tables(evaluation), *evaluation_charts(evaluation)]


def page(evaluation: Evaluation) -> str:
    sections = [Section(TITLES[evaluation.source], parts(evaluation))]
    return analysis_page("Evaluation", "A run's exported detector, beside its baselines.", sections)
