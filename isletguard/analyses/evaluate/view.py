"""Lays out an evaluation, and defines its `Analysis` for each source of cases."""

from typing import Any

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.evaluate.charts import evaluation_charts
from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.evaluate.tables import evaluation_tables
from isletguard.analyses.guard.tables import guard_tables
from isletguard.display.chart import Chart
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table
from isletguard.run.summary import Summary, are_too_few

# With fewer people, the ends of a bootstrap interval are the figures of the best and the worst person.
_FEWEST_FOR_INTERVALS = 6


def tables(evaluation: Evaluation) -> list[Table]:
    """Return the tables of detection, and then any of the harm averted."""
    return [*evaluation_tables(evaluation), *(guard_tables(evaluation.guard) if evaluation.guard else ())]


def parts(evaluation: Evaluation) -> list[Table | Chart]:
    """Return the evaluation's tables, then its charts."""
    return [*tables(evaluation), *evaluation_charts(evaluation)]


def page(evaluation: Evaluation) -> str:
    """Return the evaluation as an HTML page of its own."""
    sections = [Section(analysis_of(evaluation).title, parts(evaluation))]
    return analysis_page("Evaluation", "A run's exported detector, beside its baselines.", sections)


def for_anyone(evaluation: Evaluation, _: Summary) -> Evaluation | None:
    """Return as much of the evaluation as shows no figure of one or two real people."""
    people = evaluation.real_people
    if people is None:
        people = evaluation.people if evaluation.source == "records" else 0
    if are_too_few(people):
        return None
    if 0 < people < _FEWEST_FOR_INTERVALS:
        return Evaluation.model_validate(_without_intervals(evaluation.model_dump()))
    return evaluation


def _without_intervals(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    is_result = "episode_recall" in value and "intervals" in value
    return {
        key: {} if is_result and key == "intervals" else _without_intervals(each)
        for key, each in value.items()
    }


def analysis_of(evaluation: Evaluation) -> Analysis[Evaluation, Evaluation]:
    """Return where a run keeps this evaluation. The standard one is replaced only by its like."""
    if evaluation.chosen_attacks or evaluation.controller not in ("proportional", "oref0"):
        return ANALYSES["experiment"]
    return ANALYSES["oref0" if evaluation.controller == "oref0" else evaluation.source]


def _analysis(name: str, title: str, command: str) -> Analysis[Evaluation, Evaluation]:
    return Analysis(name, title, command, Evaluation, tables, parts, page, for_anyone)


# A run keeps one evaluation of each of these, in its own file and its own section.
ANALYSES = {
    analysis.name: analysis
    for analysis in (
        _analysis("simulation", "Attacks on simulated patients outside the run", "evaluate RUN"),
        _analysis("oref0", "Attacks under OpenAPS's controller", "evaluate RUN --controller oref0"),
        _analysis("experiment", "An attack or controller of your choice", "evaluate RUN --attack NAME"),
        _analysis("records", "Attacks injected into real records", "evaluate RUN --records FILE..."),
        _analysis("traces", "Labelled traces", "evaluate RUN --traces FILE..."),
    )
}
