"""Writes report.html from what lies in a run folder. The page loads nothing and runs no script."""

from dataclasses import dataclass

from jinja2 import Environment, PackageLoader, StrictUndefined

from isletguard import gas_report, tables
from isletguard.folder import RunFolder
from isletguard.report import ledger_charts, training_charts
from isletguard.report.drawing import Chart
from isletguard.summary import Summary
from isletguard.tables import Table
from ledger import ring_gas_record
from ledger.files import write_atomic


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Table | Chart]


def write_report(folder: RunFolder) -> None:
    summary = Summary.load(folder)
    rings = ring_gas_record.load()
    sections = [
        Section(
            "Quality",
            [
                tables.forecast_table(summary),
                tables.detection_table(summary),
                tables.confusion_table(summary),
            ],
        ),
        Section("Attacks and alerts", [training_charts.example_trace(folder.example)]),
        Section("Learning", [training_charts.learning_curves(summary)]),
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
    templates = Environment(
        loader=PackageLoader("isletguard.report"), autoescape=True, undefined=StrictUndefined
    )
    page = templates.get_template("report.html").render(summary=summary, sections=sections)
    write_atomic(folder.report, page.encode(), public=True)
