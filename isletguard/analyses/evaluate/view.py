"""Lays out an evaluation, and defines its `Analysis` for each source of cases."""

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.evaluate.charts import evaluation_charts
from isletguard.analyses.evaluate.results import CaseSource, Evaluation
from isletguard.analyses.evaluate.tables import evaluation_tables
from isletguard.display.chart import Chart
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table


def parts(evaluation: Evaluation) -> list[Table | Chart]:
    """Return the evaluation's tables, then its charts."""
    return [*evaluation_tables(evaluation), *evaluation_charts(evaluation)]


def page(evaluation: Evaluation) -> str:
    """Return the evaluation as an HTML page of its own."""
    sections = [Section(ANALYSES[evaluation.source].title, parts(evaluation))]
    return analysis_page("Evaluation", "A run's exported detector, beside its baselines.", sections)


def _analysis(source: CaseSource, title: str, command: str) -> Analysis[Evaluation, Evaluation]:
    return Analysis(source, title, command, Evaluation, evaluation_tables, parts, page)


# A run keeps one evaluation for each source of cases, each in its own file and its own section.
ANALYSES = {
    analysis.name: analysis
    for analysis in (
        _analysis("simulation", "Attacks on simulated patients outside the run", "evaluate RUN"),
        _analysis("records", "Attacks injected into real records", "evaluate RUN --records FILE..."),
        _analysis("traces", "Labelled traces", "evaluate RUN --traces FILE..."),
    )
}
