"""Writes report.html from what lies in a run folder."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from assurance.classifiers.results import Comparison
from assurance.drift.results import Experiment
from assurance.readiness.results import Readiness
from assurance.results import Evaluation
from assurance.threats.results import LoopThreats
from fl.values import InputError, Value
from isletguard.folder import RunFolder
from isletguard.report import (
    classifiers_parts,
    drift_parts,
    ledger_charts,
    readiness_parts,
    threats_parts,
    training_charts,
)
from isletguard.report.drawing import Chart
from isletguard.report.evaluation_charts import evaluation_charts
from isletguard.report.layout import Section, render
from isletguard.summary import Summary
from isletguard.tables import gas as gas_report
from isletguard.tables import run as tables
from isletguard.tables.evaluation import evaluation_tables
from isletguard.tables.table import Table
from ledger import ring_gas_record
from ledger.files import read_bytes, write_atomic


def _evaluation_parts(evaluation: Evaluation) -> list[Table | Chart]:
    return [*evaluation_tables(evaluation), *evaluation_charts(evaluation)]


# What later commands keep in a run, by the file's name: its section's title, its format, and how it is shown.
_ANALYSES: dict[str, tuple[str, type[Value], Callable[[Any], list[Table | Chart]]]] = {
    "simulation": ("Attacks on simulated patients outside the run", Evaluation, _evaluation_parts),
    "records": ("Attacks injected into real records", Evaluation, _evaluation_parts),
    "traces": ("Labelled traces", Evaluation, _evaluation_parts),
    "threats": ("The worst unnoticed attacks found", LoopThreats, threats_parts.parts),
    "readiness": ("Readiness", Readiness, readiness_parts.parts),
    "drift": ("Drift", Experiment, drift_parts.parts),
    "classifiers": ("Other classifiers", Comparison, classifiers_parts.parts),
}


def write_report(folder: RunFolder) -> None:
    summary = Summary.load(folder)
    rings = ring_gas_record.load()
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
        *_analyses(folder),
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
    ]
    write_atomic(folder.report, render("report.html", sections, summary=summary).encode(), public=True)


def keep_analysis(folder: RunFolder, name: str, result: Value) -> None:
    write_atomic(folder.evaluations / f"{name}.json", result.model_dump_json(indent=1).encode(), public=True)
    write_report(folder)


def _analyses(folder: RunFolder) -> Iterator[Section]:
    for name, (title, kind, parts) in _ANALYSES.items():
        if (path := folder.evaluations / f"{name}.json").exists():
            try:
                result = kind.model_validate_json(read_bytes(path))
            except ValidationError as error:
                raise InputError(f"{path} is damaged; delete it, and run its command again") from error
            yield Section(title, parts(result))
