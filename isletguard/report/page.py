"""Writes report.html from what lies in a run folder."""

from collections.abc import Iterator

from pydantic import ValidationError

from assurance.results import Evaluation
from fl.values import InputError
from isletguard import gas_report, tables
from isletguard.evaluation_tables import evaluation_tables
from isletguard.folder import RunFolder
from isletguard.report import ledger_charts, training_charts
from isletguard.report.evaluation_charts import evaluation_charts
from isletguard.report.layout import Section, render
from isletguard.summary import Summary
from ledger import ring_gas_record
from ledger.files import read_bytes, write_atomic

_EVALUATIONS = {
    "simulation": "Attacks on simulated patients outside the run",
    "records": "Attacks injected into real records",
    "traces": "Labelled traces",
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
        *_evaluations(folder),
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


def _evaluations(folder: RunFolder) -> Iterator[Section]:
    for source, title in _EVALUATIONS.items():
        if (path := folder.evaluations / f"{source}.json").exists():
            try:
                evaluation = Evaluation.model_validate_json(read_bytes(path))
            except ValidationError as error:
                raise InputError(f"{path} is damaged; delete it, and evaluate again") from error
            yield Section(title, [*evaluation_tables(evaluation), *evaluation_charts(evaluation)])
