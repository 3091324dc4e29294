"""Lays out a reproduction, and defines its `Analysis`. A reproduction belongs to no run's report."""

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.reproduce import charts, tables
from isletguard.analyses.reproduce.results import Experiments, Reproduction
from isletguard.display.page import Part, Section, render


def parts(reproduction: Reproduction) -> list[Part]:
    """Return the page's tables and charts, without their headings."""
    return [part for section in _sections(reproduction) for part in section.parts]


def page(reproduction: Reproduction) -> str:
    """Return the reproduction as an HTML page."""
    return render("reproduction.html", _sections(reproduction), experiments=reproduction.experiments)


def _sections(reproduction: Reproduction) -> list[Section]:
    game, experiments = reproduction.game, reproduction.experiments
    sections = _measured(experiments) if experiments else []
    sections.append(Section("How often to update", [tables.game_table(game), charts.convergence_cost(game)]))
    return sections


def _measured(experiments: Experiments) -> list[Section]:
    classifiers = (tables.quality_table, tables.features_table, tables.footprint_table)
    by_devices = (charts.rmse_by_round, charts.accuracy_by_round, tables.devices_table)
    sections = [
        Section("Main figures", [tables.targets_table(experiments)]),
        Section("Forecast", [tables.windows_table(experiments)]),
        Section("Classification", [part(experiments) for part in classifiers]),
        Section("More devices and more rounds", [part(experiments) for part in by_devices]),
    ]
    if experiments.sensitivity:
        sections.append(Section("Other sensors and message delays", [tables.sensitivity_table(experiments)]))
    return sections


ANALYSIS: Analysis[Reproduction, Reproduction] = Analysis(
    name="reproduction",
    title="IsletGuard beside the paper",
    command="reproduce",
    result_type=Reproduction,
    tables=tables.reproduction_tables,
    parts=parts,
    page=page,
)
