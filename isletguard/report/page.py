"""Writes report.html from what lies in a run folder."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from isletguard.analyses.classifiers import view as classifiers_parts
from isletguard.analyses.classifiers.results import ClassifierComparison
from isletguard.analyses.drift import view as drift_parts
from isletguard.analyses.drift.results import DriftExperiment
from isletguard.analyses.evaluate import view as evaluation_parts
from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.readiness import view as readiness_parts
from isletguard.analyses.readiness.results import Readiness
from isletguard.analyses.threats import view as threats_parts
from isletguard.analyses.threats.results import LoopThreats
from isletguard.core.errors import InputError
from isletguard.core.files import read_bytes, write_atomic
from isletguard.core.values import Value
from isletguard.display.chart import Chart
from isletguard.display.page import Section, render
from isletguard.display.table import Table
from isletguard.ledger import ring_gas_record
from isletguard.report import gas_tables as gas_report
from isletguard.report import ledger_charts, training_charts
from isletguard.report import run_tables as tables
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary


@dataclass(frozen=True)
class _Analysis:
    title: str
    command: str
    kind: type[Value]
    parts: Callable[[Any], list[Table | Chart]]


def _evaluation(source: str, command: str) -> _Analysis:
    return _Analysis(evaluation_parts.TITLES[source], command, Evaluation, evaluation_parts.parts)


# What later commands keep in a run, by the file's name.
_ANALYSES = {
    "simulation": _evaluation("simulation", "evaluate RUN"),
    "records": _evaluation("records", "evaluate RUN --records FILE..."),
    "traces": _evaluation("traces", "evaluate RUN --traces FILE..."),
    "threats": _Analysis(
        "The worst unnoticed attacks found", "threats RUN", LoopThreats, threats_parts.parts
    ),
    "readiness": _Analysis("Readiness", "readiness RUN", Readiness, readiness_parts.parts),
    "drift": _Analysis("Drift", "drift RUN", DriftExperiment, drift_parts.parts),
    "classifiers": _Analysis(
        "Other classifiers", "classifiers RUN", ClassifierComparison, classifiers_parts.parts
    ),
}


def write_report(folder: RunFolder) -> None:
    summary = Summary.load(folder)
    rings, analyses = ring_gas_record.load(), dict(_analyses(folder))
    sections = [
        Section(
            "Quality",
            [
                tables.forecast_table(summary),
                *tables.episode_tables(summary),
                tables.detection_table(summary),
                tables.confusion_table(summary),
            ],
        ),
        Section("Attacks and alerts", [training_charts.example_trace(folder.example)]),
        *analyses.values(),
        Section("Learning", [training_charts.learning_curves(summary), tables.conduct_table(summary)]),
        Section(
            "Ledger",
            [
                tables.gas_table(summary),
                ledger_charts.gas_by_operation(summary),
                gas_report.paper_table(),
                ledger_charts.gas_by_ring_size(rings),
            ],
        ),
        Section("Rewards", [tables.rewards_table(summary), tables.anonymity_table(summary)]),
        Section("Time", [tables.time_table(summary)]),
    ]
    absent = {each.command: each.title for name, each in _ANALYSES.items() if name not in analyses}
    page = render("report.html", sections, summary=summary, absent=absent)
    write_atomic(folder.report, page.encode(), public=True)


def keep_analysis(folder: RunFolder, name: str, result: Value) -> None:
    write_atomic(folder.evaluations / f"{name}.json", result.model_dump_json(indent=1).encode(), public=True)
    write_report(folder)


def _analyses(folder: RunFolder) -> Iterator[tuple[str, Section]]:
    for name, analysis in _ANALYSES.items():
        if (path := folder.evaluations / f"{name}.json").exists():
            try:
                result = analysis.kind.model_validate_json(read_bytes(path))
            except ValidationError as error:
                raise InputError(f"{path} is damaged; delete it, and run its command again") from error
            yield name, Section(analysis.title, analysis.parts(result))
