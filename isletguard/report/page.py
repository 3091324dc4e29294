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
from isletguard.report import sections
from isletguard.report.answer import answers, introduction
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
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
    added = {
        each.name: Section(each.title, each.parts(kept))
        for each in ANALYSES
        if (kept := results.get(each.name))
    }
    shown = [
        sections.detection(summary, folder.example),
        *(section for name, section in added.items() if name in evaluate.ANALYSES),
        sections.ledger(summary),
        sections.rewards(summary),
        sections.training(summary),
        *(section for name, section in added.items() if name not in evaluate.ANALYSES),
        sections.further_analyses(
            {each.title: each.command for each in ANALYSES if each.name not in results}
        ),
        sections.record(summary),
    ]
    withheld = [each.title for each in ANALYSES if each.name in results and not results[each.name]]
    if not (summary.classifier or summary.differential_privacy):
        withheld.insert(0, "The run's own test")
    on_one_machine = folder.plan.is_file() and RunPlan.load(folder).command == "run"
    return render(
        "report.html",
        [section for section in shown if section.parts],
        summary=summary,
        introduction=introduction(summary),
        answers=answers(summary, results, on_one_machine),
        withheld=withheld,
    ).encode()
