"""A reproduction as one page."""

from isletguard.analyses.reproduce import charts, tables
from isletguard.analyses.reproduce.results import Experiments, Reproduction
from isletguard.display import page as layout
from isletguard.display.page import Section


def render(reproduction: Reproduction) -> str:
    game, experiments = reproduction.game, reproduction.experiments
    sections = _measured(experiments) if experiments else []
    sections.append(Section("How often to update", [tables.game_table(game), charts.convergence_cost(game)]))
    return layout.render("reproduction.html", sections, experiments=experiments)


def _measured(experiments: Experiments) -> list[Section]:
    classifiers = (tables.quality_table, tables.features_table, tables.footprint_table)
    by_devices = (charts.rmse_by_round, charts.accuracy_by_round, tables.devices_table)
    sections = [
        Section("Where we stand", [tables.targets_table(experiments)]),
        Section("Forecast", [tables.windows_table(experiments)]),
        Section("Classification", [part(experiments) for part in classifiers]),
        Section("Learning together", [part(experiments) for part in by_devices]),
    ]
    if experiments.sensitivity:
        sections.append(Section("What the paper's figures take", [tables.sensitivity_table(experiments)]))
    return sections
