"""Writes report.html from what lies in a run folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.classifiers import view as classifiers
from isletguard.analyses.drift import view as drift
from isletguard.analyses.evaluate import view as evaluate
from isletguard.analyses.readiness import view as readiness
from isletguard.analyses.threats import view as threats
from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.values import Value
from isletguard.display.page import Section, render
from isletguard.ledger import ring_gas_record
from isletguard.report import gas_tables, ledger_charts, run_tables, training_charts
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary

# The analyses that a run can keep, in the order of their sections.
ANALYSES: tuple[Analysis[Any, Any], ...] = (
    *evaluate.ANALYSES.values(),
    threats.ANALYSIS,
    readiness.ANALYSIS,
    drift.ANALYSIS,
    classifiers.ANALYSIS,
)


def write_report(folder: RunFolder) -> None:
    """Write the run's report from its summary and the analyses that it keeps, replacing any old one."""
    summary = Summary.load(folder)
    rings, analyses = ring_gas_record.load(), dict(_analysis_sections(folder))
    sections = [
        Section(
            "Quality",
            [
                run_tables.forecast_table(summary),
                *run_tables.episode_tables(summary),
                run_tables.detection_table(summary),
                run_tables.confusion_table(summary),
            ],
        ),
        Section("Attacks and alerts", [training_charts.example_trace(folder.example)]),
        *analyses.values(),
        Section("Learning", [training_charts.learning_curves(summary), run_tables.conduct_table(summary)]),
        Section(
            "Ledger",
            [
                run_tables.gas_table(summary),
                ledger_charts.gas_by_operation(summary),
                gas_tables.paper_table(),
                ledger_charts.gas_by_ring_size(rings),
            ],
        ),
        Section("Rewards", [run_tables.rewards_table(summary), run_tables.anonymity_table(summary)]),
        Section("Time", [run_tables.time_table(summary)]),
    ]
    absent = {each.command: each.title for each in ANALYSES if each.name not in analyses}
    page = render("report.html", sections, summary=summary, absent=absent)
    write_atomic(folder.report, page.encode(), public=True)


def keep_analysis(folder: RunFolder, analysis: Analysis[Any, Any], result: Value) -> None:
    """Store an analysis's result in the run, replacing any earlier one, and write the report again."""
    write_atomic(_result_file(folder, analysis), result.model_dump_json(indent=1).encode(), public=True)
    write_report(folder)


def _result_file(folder: RunFolder, analysis: Analysis[Any, Any]) -> Path:
    return folder.evaluations / f"{analysis.name}.json"


def _analysis_sections(folder: RunFolder) -> Iterator[tuple[str, Section]]:
    """Yield the name and the section of each analysis that the run keeps."""
    for analysis in ANALYSES:
        if (path := _result_file(folder, analysis)).exists():
            try:
                result = analysis.result_type.model_validate_json(read_bytes(path))
            except ValidationError as error:
                raise InputError(f"{path} is damaged; delete it, and run its command again") from error
            yield analysis.name, Section(analysis.title, analysis.parts(result))
