"""Writes report.html from what lies in a run folder."""

import os
from collections.abc import Mapping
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
    """Write the run's report from its summary and the analyses that it keeps, replacing any old one.

    That report is for anyone. If it leaves out figures of few real people, the provider gets a whole one.
    """
    summary = Summary.load(folder)
    kept = {each.name: result for each in ANALYSES if (result := _kept(folder, each))}
    shared = {each.name: each.for_anyone(kept[each.name], summary) for each in ANALYSES if each.name in kept}
    for each in ANALYSES:
        # 0.2.0 kept every result in the file for anyone.
        if shared.get(each.name) != kept.get(each.name):
            _store(folder, each, kept[each.name], summary)
    public_summary = summary.for_anyone()
    if shared != kept or public_summary != summary:
        write_atomic(folder.confidential.report, _page(folder, summary, kept))
    elif os.access(folder.confidential.report, os.R_OK):
        folder.confidential.report.unlink()
    write_atomic(folder.report, _page(folder, public_summary, shared), public=True)


def whole_report(folder: RunFolder) -> Path:
    """Return the path of the report that leaves nothing out."""
    return folder.confidential.report if os.access(folder.confidential.report, os.R_OK) else folder.report


def keep_analysis(folder: RunFolder, analysis: Analysis[Any, Any], result: Value) -> None:
    """Store an analysis's result in the run, replacing any earlier one, and write the report again."""
    _store(folder, analysis, result, Summary.load(folder))
    write_report(folder)


def _store(folder: RunFolder, analysis: Analysis[Any, Any], result: Value, summary: Summary) -> None:
    """Store the part of a result that is for anyone. If that is not all, the provider keeps the whole."""
    shared: Value | None = analysis.for_anyone(result, summary)
    public, confidential = _result_file(folder, analysis), _result_file(folder.confidential, analysis)
    for path, content in ((confidential, None if shared == result else result), (public, shared)):
        if content:
            write_atomic(path, content.model_dump_json(indent=1).encode(), public=path == public)
        elif os.access(path, os.R_OK):
            path.unlink()


def _result_file(folder: RunFolder, analysis: Analysis[Any, Any]) -> Path:
    return folder.evaluations / f"{analysis.name}.json"


def _kept(folder: RunFolder, analysis: Analysis[Any, Any]) -> Value | None:
    """Return the run's result of an analysis, whole if the provider's copy can be read."""
    for path in (_result_file(folder.confidential, analysis), _result_file(folder, analysis)):
        if os.access(path, os.R_OK):
            try:
                result: Value = analysis.result_type.model_validate_json(read_bytes(path))
            except ValidationError as error:
                raise InputError(f"{path} is damaged; delete it, and run its command again") from error
            return result
    return None


def _page(folder: RunFolder, summary: Summary, results: Mapping[str, Value | None]) -> bytes:
    """Render a report. A result is None if its analysis was done, but is not for this reader."""
    rings, quality = ring_gas_record.load(), run_tables.quality_tables(summary)
    example = [training_charts.example_trace(folder.example)] if folder.example.exists() else []
    curves = [training_charts.learning_curves(summary)] if quality else []
    sections = [
        Section("Quality", [*quality, *run_tables.privacy_tables(summary)]),
        Section("Attacks and alerts", [*example]),
        *(Section(each.title, each.parts(results[each.name])) for each in ANALYSES if results.get(each.name)),
        Section("Learning", [*curves, run_tables.conduct_table(summary)]),
        Section(
            "Ledger",
            [
                run_tables.gas_table(summary),
                ledger_charts.gas_by_operation(summary),
                gas_tables.paper_table(),
                ledger_charts.gas_by_ring_size(rings),
            ],
        ),
        Section(
            "Rewards",
            [
                run_tables.rewards_table(summary),
                *run_tables.device_tables(summary),
                run_tables.anonymity_table(summary),
            ],
        ),
        Section("Time", [run_tables.time_table(summary)]),
    ]
    absent = {each.command: each.title for each in ANALYSES if each.name not in results}
    withheld = [each.title for each in ANALYSES if each.name in results and not results[each.name]]
    withheld = withheld if quality or summary.differential_privacy else ["Quality", *withheld]
    shown = [section for section in sections if section.parts]
    return render("report.html", shown, summary=summary, absent=absent, withheld=withheld).encode()
