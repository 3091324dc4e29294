"""Draws and lays out the results of `isletguard drift`, and defines its `Analysis`."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.drift.config import DriftConfig
from isletguard.analyses.drift.results import DriftExperiment, Monitoring, PredictionDrift, RateSeries
from isletguard.analyses.drift.tables import NAMES, drift_tables, experiment_tables, prediction_tables
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.display.chart import BLUE, GREEN, GREY, ORANGE, RED, Chart, drawing
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table

_COLOURS = {"on_signal": BLUE, "never": ORANGE, "weekly": GREEN, "always_normal": GREY}
_INTRODUCTION = (
    "A lasting rise in the share of rows on which two classifiers disagree is taken for drift, after Mahdi "
    "et al. The test needs no true labels, and is blind to a change that misleads both in the same way."
)


def parts(result: DriftExperiment | PredictionDrift) -> list[Table | Chart]:
    """Return the result's tables, with the charts among them."""
    if isinstance(result, PredictionDrift):
        whole, *details = prediction_tables(result)
        return [whole, _predictions(result), *details]
    stream, *details = experiment_tables(result)
    monitor = [_monitor(result.plan, result.monitor)] if result.monitor else []
    return [stream, _experiment(result), *details, *monitor]


def page(result: DriftExperiment | PredictionDrift) -> str:
    """Return the result as an HTML page of its own."""
    title = "Your predictions" if isinstance(result, PredictionDrift) else "A simulated stream"
    return analysis_page("Model drift", _INTRODUCTION, [Section(title, parts(result))])


def _experiment(found: DriftExperiment) -> Chart:
    chart = Chart("Day by day: the disagreement that the test sees, and the accuracy that it does not.")
    with drawing(chart, 5) as figure:
        above, below = figure.subplots(2, sharex=True)
        for policy, series in found.disagreement.items():
            _daily(above, series, _COLOURS[policy])
        for policy, outcome in found.policies.items():
            _daily(below, outcome.accuracy, _COLOURS[policy], NAMES[policy])
        _events(above, found.plan, found.drifts, named=True)
        _events(below, found.plan, found.drifts, named=False)
        above.set(ylabel="Disagreement", ylim=(0, None))
        below.set(ylabel="Accuracy", xlabel="Day")
        figure.legend(loc="outside lower center", ncols=5)
    return chart


def _monitor(config: DriftConfig, monitor: Monitoring) -> Chart:
    chart = Chart("The run's monitor on days without an attack.")
    with drawing(chart, 2.8) as figure:
        axes = figure.subplots()
        _daily(axes, monitor.recalibrated, BLUE, "New baseline on each signal")
        _daily(axes, monitor.disagreement, ORANGE, "First baseline")
        _events(axes, config.without_attacks(), monitor.drifts, named=True)
        axes.set(ylabel="Disagreement", xlabel="Day", ylim=(0, None))
        figure.legend(loc="outside lower center", ncols=3)
    return chart


def _predictions(found: PredictionDrift) -> Chart:
    chart = Chart("The share of rows on which the two classifiers disagree.")
    with drawing(chart, 2.8) as figure:
        axes = figure.subplots()
        edges = [0, *(each.last_row + 1 for each in found.course)]
        axes.stairs([each.disagreement for each in found.course], edges, baseline=None, color=BLUE)
        _signals(axes, found.drifts, named=True)
        axes.set(ylabel="Disagreement", xlabel="Row", ylim=(0, None))
        if found.drifts:
            figure.legend(loc="outside lower center")
    return chart


def _daily(axes: Axes, series: RateSeries, colour: str, label: str | None = None) -> None:
    axes.stairs(series.by_day, baseline=None, color=colour, label=label, linewidth=1.4)


def _events(axes: Axes, config: DriftConfig, drifts: Sequence[int], named: bool) -> None:
    for change, rows in config.changes.items():
        day = rows.start / STEPS_PER_DAY
        axes.axvline(day, color="black", linewidth=0.8)
        if named:
            axes.text(day, 1.02, NAMES[change], transform=axes.get_xaxis_transform())
    _signals(axes, [(row + 1) / STEPS_PER_DAY for row in drifts], named)


def _signals(axes: Axes, positions: Sequence[float], named: bool) -> None:
    label = "Drift signal" if named and positions else None
    axes.vlines(positions, 0, 1, RED, "dashed", transform=axes.get_xaxis_transform()).set_label(label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))


ANALYSIS: Analysis[DriftExperiment | PredictionDrift, DriftExperiment] = Analysis(
    name="drift",
    title="Drift",
    command="drift RUN",
    result_type=DriftExperiment,
    tables=drift_tables,
    parts=parts,
    page=page,
)
