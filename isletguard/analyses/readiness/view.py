"""Draws and lays out the results of `isletguard readiness`, and defines its `Analysis`."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from isletguard.analyses.analysis import Analysis, unless_few_members
from isletguard.analyses.readiness import tables
from isletguard.analyses.readiness.results import ComplianceAssessment, Cycle, Readiness, ReadinessExperiment
from isletguard.display.chart import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, Chart, drawing
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table

_COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE)
_METHOD = (
    "By the method of Al-Hamadi et al., On effectiveness of AI-based misbehavior detection in medical IoT."
)


def parts(result: Readiness) -> list[Table | Chart]:
    """Return the verdict, the forecast's chart and the tables behind them."""
    *figures, verdict = tables.forecast_tables(result)
    rounds = [tables.rounds_table(result)] if result.rounds else []
    return [verdict, _forecast(result), *figures, *rounds]


def page(result: Readiness | ComplianceAssessment) -> str:
    """Return the result as an HTML page of its own."""
    if isinstance(result, ComplianceAssessment):
        chart = _rocs(
            "Bad devices flagged against good ones flagged, over all thresholds.", {"": {"": result}}
        )
        return analysis_page(
            "Compliance", _METHOD, [Section("Risks", [*tables.readiness_tables(result), chart])]
        )
    sections = [Section("Forecast", parts(result))]
    if experiment := result.experiment:
        sections += [
            Section("Learning", [*_learning(experiment), *tables.learning_tables(experiment)]),
            Section("Attackers and noise", [*_attacks(experiment), *tables.attack_tables(experiment)]),
        ]
    return analysis_page("Readiness", _METHOD, sections)


def _forecast(result: Readiness) -> Chart:
    chart = Chart("The rate of misclassification: measured in each interval, and fitted with its 95% band.")
    times, rates, lows, highs = np.array([[value for _, value in point] for point in result.curve]).T
    with drawing(chart, 3.4) as figure:
        axes = figure.subplots()
        edges = [result.observed[0].start, *(each.end for each in result.observed)]
        measured = [each.rate for each in result.observed]
        axes.stairs(measured, edges, baseline=None, color="black", label="Measured")
        axes.plot(times, rates, color=BLUE, label="Model" if result.improving else "Constant rate")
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
            xlabel=f"{result.time_unit.capitalize()}s", ylabel=f"For each {result.rate_unit}", xlim=0, ylim=0
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: tables.number(value)))
        figure.legend(loc="outside right center")
    return chart


def _learning(experiment: ReadinessExperiment) -> list[Chart]:
    cycles = {name: learner.cycles for name, learner in experiment.classifiers.items()}
    by_cycle = {
        name: {f"Cycle {each[at].cycle}": each[at].compliance for at in (0, len(each) // 4, -1)}
        for name, each in cycles.items()
    }
    return [
        _by_cycle("Each classifier against the reckless attacker, with 95% bands.", cycles),
        _rocs("ROC curves over all thresholds of compliance, with 95% bands.", by_cycle),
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
        _by_cycle("The random forest against each attacker. All share one good pump.", experiment.attackers),
        _rocs("The random forest's ROC curves after the last cycle, with 95% bands.", panels),
    ]


def _by_cycle(caption: str, series: Mapping[str, list[Cycle]]) -> Chart:
    chart = Chart(caption)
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


def _rocs(caption: str, panels: Mapping[str, Mapping[str, ComplianceAssessment]]) -> Chart:
    chart = Chart(f"{caption} The dotted line is chance.")
    with drawing(chart, 3.7) as figure:
        row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, (title, curves) in zip(row, panels.items(), strict=True):
            _roc(axes, curves)
            axes.set(title=title, xlabel="p_fp")
        row[0].set_ylabel("1 − p_fn")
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
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), fontsize=8)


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
