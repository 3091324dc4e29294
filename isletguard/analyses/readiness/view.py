"""Draws and lays out the results of `isletguard readiness`, and defines its `Analysis`."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from isletguard.analyses.analysis import Analysis, unless_few_members
from isletguard.analyses.readiness import tables
from isletguard.analyses.readiness.results import ComplianceAssessment, Cycle, Readiness, ReadinessExperiment
from isletguard.display.chart import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Chart,
    drawing,
    drawings,
    legend_below,
)
from isletguard.display.page import Details, Part, Section, analysis_page

_COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE)
_METHOD = (
    "This analysis follows Al-Hamadi et al., On effectiveness of AI-based misbehavior detection in "
    "medical IoT."
)
_FORECAST = (
    "A detector is ready when its rate of misclassification has fallen to a **target**. The **logarithmic "
    "Poisson model** of reliability growth takes that rate to fall with time t as λ₀ / (1 + λ₀θt). The "
    "verdict is **ready** if the target is met, **go on** if further learning is worthwhile within the "
    "**budget** of time, and otherwise **halt**. Two baselines stand beside it. One compares the mean rate "
    "with the target, and the other stops at the first interval that brings no improvement."
)
_COMPLIANCE = (
    "A device's **compliance** is the share of its events that a monitor judges to be normal. An **ROC "
    "curve** plots the bad devices flagged against the good ones flagged, over all thresholds of "
    "compliance. The **AUC** is the area under it: 1 is perfect, and 0.5 is chance."
)
_EXPERIMENT = (
    "In each **cycle**, four classifiers get more training records: a random forest (RF), nearest neighbours "
    "(KNN), a neural network (ANN) and gradient boosting (GB). They then judge the events of a good pump "
    "and of a bad one. **p_fn** is the chance that the bad pump passes, and **p_fp** that the good one is "
    "flagged. **F1** is the harmonic mean of precision and recall."
)
_ATTACKERS = (
    "A **reckless** attacker strikes at every reading, and a **random** one at some. An **insidious** "
    "attacker waits for extreme glucose, and a **nocturnal** one does so only at night."
)


def parts(result: Readiness) -> list[Part]:
    """Return the verdict and the forecast's chart, with the tables behind them folded away."""
    *figures, verdict = tables.forecast_tables(result)
    rounds = [tables.rounds_table(result)] if result.rounds else []
    return [_FORECAST, verdict, _forecast(result), Details("The fit and its data", [*figures, *rounds])]


def page(result: Readiness | ComplianceAssessment) -> str:
    """Return the result as an HTML page of its own."""
    if isinstance(result, ComplianceAssessment):
        risks: list[Part] = [
            _COMPLIANCE,
            *tables.readiness_tables(result),
            _rocs("ROC curve", {"": {"": result}}),
        ]
        return analysis_page("Compliance", _METHOD, [Section("Risks of a wrong judgement", risks)])
    sections = [Section("Forecast", parts(result))]
    if experiment := result.experiment:
        sections += [
            Section(
                "Learning",
                [_EXPERIMENT, _COMPLIANCE, *_learning(experiment), *tables.learning_tables(experiment)],
            ),
            Section(
                "Attackers and noise", [_ATTACKERS, *_attacks(experiment), *tables.attack_tables(experiment)]
            ),
        ]
    return analysis_page("Readiness", _METHOD, sections)


def _forecast(result: Readiness) -> Chart:
    chart = Chart("Rate of misclassification over time", "The band is the 95% interval of the fitted rate.")
    times, rates, lows, highs = np.array([[value for _, value in point] for point in result.curve]).T
    for figure in drawings(chart, 3.2):
        axes = figure.subplots()
        edges = [result.observed[0].start, *(each.end for each in result.observed)]
        measured = [each.rate for each in result.observed]
        axes.stairs(measured, edges, baseline=None, color="black", label="Measured")
        axes.plot(times, rates, color=BLUE, label="Fitted model" if result.improving else "Constant rate")
        axes.fill_between(times, lows, highs, color=BLUE, alpha=0.2, lw=0)
        if result.target:
            axes.axhline(result.target, color=RED, ls="--", lw=1, label="Target")
        for label, time, colour in (
            ("Target met", result.target_time, RED),
            ("Levels off", result.level_off_time, GREEN),
        ):
            if time and time <= times[-1]:
                axes.axvline(time, color=colour, ls=":", label=label)
        axes.set(
            xlabel=f"{result.time_unit.capitalize()}s",
            ylabel=f"Errors for each {result.rate_unit}",
            xlim=0,
            ylim=0,
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: tables.number(value)))
        axes.locator_params("x", nbins=5)
        legend_below(figure)
    return chart


def _learning(experiment: ReadinessExperiment) -> list[Chart]:
    cycles = {name: learner.cycles for name, learner in experiment.classifiers.items()}
    by_cycle = {
        name: {f"Cycle {each[at].cycle}": each[at].compliance for at in (0, len(each) // 4, -1)}
        for name, each in cycles.items()
    }
    return [
        _by_cycle("Each classifier against the reckless attacker", cycles),
        _rocs("ROC curves of each classifier, by cycle", by_cycle),
    ]


def _attacks(experiment: ReadinessExperiment) -> list[Chart]:
    panels = {
        "Attackers": {name: cycles[-1].compliance for name, cycles in experiment.attackers.items()},
        "Chance of a random attack": {
            name: c.compliance for name, c in experiment.attack_probabilities.items()
        },
        "Noise": {str(name): each.compliance for name, each in experiment.noise_levels.items()},
    }
    return [
        _by_cycle("The random forest against each attacker", experiment.attackers),
        _rocs("The random forest's ROC curves after the last cycle", panels),
    ]


def _by_cycle(heading: str, series: Mapping[str, list[Cycle]]) -> Chart:
    chart = Chart(heading, "Bands are 95% intervals. All curves share one good pump.")
    with drawing(chart, 3.0) as figure:
        rate, *risks = figure.subplots(1, 3)
        for (label, cycles), colour in zip(series.items(), cycle(_COLOURS)):
            records = [each.training_records for each in cycles]
            rate.plot(records, [each.rate for each in cycles], ".-", color=colour, label=label)
            for axes, name in zip(risks, ("p_fn", "p_fp"), strict=True):
                axes.plot(records, [getattr(each.compliance, name) for each in cycles], ".-", color=colour)
                bounds = np.array([each.compliance.intervals[name] for each in cycles])
                axes.fill_between(records, *bounds.T, color=colour, alpha=0.15, lw=0)
        for axes, title in zip((rate, *risks), ("Misclassified events", "p_fn", "p_fp"), strict=True):
            axes.set(title=title, xlabel="Training records", ylim=0)
            axes.xaxis.set_major_locator(MaxNLocator(4))
        figure.legend(loc="outside upper center", ncols=len(series))
    return chart


def _rocs(heading: str, panels: Mapping[str, Mapping[str, ComplianceAssessment]]) -> Chart:
    chart = Chart(heading, "Bands are 95% intervals, and the dotted line is chance.")
    with drawing(chart, 3.7) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, curves) in zip(row, panels.items(), strict=True):
            _roc(axes, curves)
            axes.set(title=title, xlabel="Good devices flagged, p_fp")
        row[0].set_ylabel("Bad devices flagged, 1 − p_fn")
    return chart


def _roc(axes: Axes, curves: Mapping[str, ComplianceAssessment]) -> None:
    chance = np.linspace(0, 1, 50) ** 3
    axes.plot(chance, chance, color=GREY, ls=":", lw=0.8)
    axes.set_xscale("function", functions=(np.cbrt, lambda root: root**3))
    axes.set(xlim=(0, 1), xticks=(0, 0.01, 0.1, 0.5, 1), xticklabels=("0", "0.01", "0.1", "0.5", "1"))
    for (label, assessment), colour in zip(curves.items(), cycle(_COLOURS)):
        p_fp, detection, low, high = np.array([[value for _, value in point] for point in assessment.roc]).T
        axes.plot(p_fp, detection, color=colour, lw=1.2, label=f"{label} (AUC {assessment.auc:.3f})".strip())
        axes.fill_between(p_fp, low, high, color=colour, alpha=0.2, lw=0)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22))


ANALYSIS: Analysis[Readiness | ComplianceAssessment, Readiness] = Analysis(
    name="readiness",
    title="Readiness",
    command="readiness RUN",
    result_type=Readiness,
    tables=tables.readiness_tables,
    parts=parts,
    page=page,
    for_anyone=unless_few_members,
)
