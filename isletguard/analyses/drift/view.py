"""Draws and lays out the results of `isletguard drift`, and defines its `Analysis`."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from isletguard.analyses.analysis import Analysis
from isletguard.analyses.drift.config import DriftConfig
from isletguard.analyses.drift.results import DriftExperiment, Monitoring, PredictionDrift, RateSeries
from isletguard.analyses.drift.tables import NAMES, drift_tables, experiment_tables, prediction_tables
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.display.chart import BLUE, GREEN, GREY, ORANGE, RED, Chart, drawings, legend_below
from isletguard.display.page import Details, Part, Section, analysis_page

_COLOURS = {"on_signal": BLUE, "never": ORANGE, "weekly": GREEN, "always_normal": GREY}
_INTRODUCTION = (
    "This analysis follows Mahdi et al., Diversity Measure to Tackle the Multiclass Problem in IoT Intrusion "
    "Detection Systems."
)
_METHOD = (
    "A model has **drifted** when the data have changed since it was trained. The drift test counts the rows "
    "on which two classifiers give different labels, which is their **disagreement**, and gives a **signal** "
    "when that share rises and stays high. It needs no true labels, and it misses a change that misleads "
    "both classifiers in the same way."
)
_EXPERIMENT = (
    "In this experiment, a simulated patient goes through three phases, and the classifiers name the attack "
    "that is under way in each row."
)
_OTHER_TESTS = "Page-Hinkley, ADWIN and DDM are standard drift tests, which are given the same disagreements."


def parts(result: DriftExperiment | PredictionDrift) -> list[Part]:
    """Return the result's explanation, tables and charts."""
    if isinstance(result, PredictionDrift):
        whole, *details = prediction_tables(result)
        return [_METHOD, whole, _predictions(result), *details]
    stream, signals, accuracy, tests, *monitored = experiment_tables(result)
    chart = [_monitor(result.plan, result.monitor)] if result.monitor else []
    return [
        _METHOD,
        _EXPERIMENT,
        stream,
        _experiment(result),
        accuracy,
        Details("The signals, beside those of other tests", [signals, _OTHER_TESTS, tests]),
        Details("Drift of the run's own detector", [*monitored, *chart]),
    ]


def page(result: DriftExperiment | PredictionDrift) -> str:
    """Return the result as an HTML page of its own."""
    title = "Your predictions" if isinstance(result, PredictionDrift) else "A simulated stream"
    return analysis_page("Model drift", _INTRODUCTION, [Section(title, parts(result))])


def _experiment(found: DriftExperiment) -> Chart:
    chart = Chart(
        "Disagreement and accuracy by day",
        "The drift test sees only the disagreement. The accuracy is that of the first classifier, and needs "
        "true labels. Black lines mark the changes.",
    )
    for figure in drawings(chart, 4.6):
        above, below = figure.subplots(2, sharex=True)
        for policy, series in found.disagreement.items():
            _daily(above, series, _COLOURS[policy])
        for policy, outcome in found.policies.items():
            _daily(below, outcome.accuracy, _COLOURS[policy], NAMES[policy])
        _events(above, found.plan, found.drifts, named=True)
        _events(below, found.plan, found.drifts, named=False)
        above.set(ylabel="Disagreement", ylim=(0, None))
        below.set(ylabel="Accuracy", xlabel="Day")
        legend_below(figure)
    return chart


def _monitor(config: DriftConfig, monitor: Monitoring) -> Chart:
    chart = Chart("The run's detector on days without an attack")
    for figure in drawings(chart, 2.9):
        axes = figure.subplots()
        _daily(axes, monitor.recalibrated, BLUE, "Recalibrated on signals")
        _daily(axes, monitor.disagreement, ORANGE, "Calibrated once")
        _events(axes, config.without_attacks(), monitor.drifts, named=True)
        axes.set(ylabel="Disagreement", xlabel="Day", ylim=(0, None))
        legend_below(figure)
    return chart


def _predictions(found: PredictionDrift) -> Chart:
    chart = Chart("Disagreement of the two classifiers")
    for figure in drawings(chart, 2.9):
        axes = figure.subplots()
        edges = [0, *(each.last_row + 1 for each in found.course)]
        axes.stairs([each.disagreement for each in found.course], edges, baseline=None, color=BLUE)
        _signals(axes, found.drifts, named=True)
        axes.locator_params("x", nbins=4)
        axes.set(ylabel="Disagreement", xlabel="Row", ylim=(0, None))
        if found.drifts:
            legend_below(figure)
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
