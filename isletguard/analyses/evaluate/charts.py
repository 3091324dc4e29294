"""Draws the charts of an evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from isletguard.analyses.attack_labels import attack_label, group_label
from isletguard.analyses.evaluate.forecasting import BINS_MG_DL, ZONES, clarke_zones
from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, Evaluation, ForecastQuality
from isletguard.analyses.evaluate.tables import NAMES, by_detector
from isletguard.display.chart import (
    BLUE,
    GREEN,
    GREY,
    HALF_IN,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    Chart,
    drawing,
    drawings,
    legend_below,
)
from isletguard.display.terminal import printable

_COLOURS = {
    "detector": BLUE,
    "yours": "black",
    "paper": RED,
    "thresholds": ORANGE,
    "three_rules": GREEN,
    "behaviour_rules": SKY,
    "cusum": GREEN,
    "pooled": PURPLE,
    "random": GREY,
}
_ZONE_LABELS = (
    (25, 25),
    (270, 370),
    (370, 240),
    (160, 370),
    (160, 15),
    (25, 130),
    (370, 125),
    (25, 370),
    (370, 25),
)
_MAX_KINDS = 40
_INTERVALS = "Lines are 95% confidence intervals, where the result has them."


def clarke_grid(forecasts: Mapping[int, ForecastQuality]) -> Chart:
    """Draw the forecasts against the readings on Clarke's error grid, one panel for each horizon."""
    chart = Chart("Clarke's error grid", "Darker squares hold more forecasts.")
    fine, extent = np.arange(0.5, BINS_MG_DL[-1]), (0, BINS_MG_DL[-1]) * 2
    zones = clarke_zones(*np.meshgrid(fine, fine))
    with drawing(chart, 3.9, HALF_IN * len(forecasts)) as figure:
        panels = figure.subplots(1, len(forecasts), squeeze=False)[0]
        for axes, (minutes, forecast) in zip(panels, forecasts.items(), strict=True):
            axes.imshow(
                np.log1p(forecast.histogram).T, "Blues", origin="lower", extent=extent, interpolation="none"
            )
            for zone in range(len(ZONES)):
                axes.contour(fine, fine, zones == zone, [0.5], colors=GREY, linewidths=0.6)
            for reading, expected in _ZONE_LABELS:
                axes.text(reading, expected, ZONES[zones[expected, reading]], ha="center", va="center")
            axes.set(
                title=f"{minutes} minutes ahead", xlabel="Later reading, mg/dL", ylabel="Forecast, mg/dL"
            )
            axes.locator_params(nbins=4)
    return chart


def _dots(axes: Axes, results: Sequence[AttackResult | None], shift: float = 0, **style: Any) -> None:
    """Plot each result's share of attacks caught with its interval, from the top down."""
    known = {row: each for row, each in enumerate(results) if each and each.episode_recall is not None}
    values = np.array([each.episode_recall for each in known.values()])
    ends = [
        each.intervals.get("episode_recall", (at, at))
        for each, at in zip(known.values(), values, strict=True)
    ]
    bounds = np.reshape(ends, (-1, 2)).T
    axes.errorbar(
        values, np.array(list(known)) + shift, xerr=np.abs(bounds - values), fmt="o", ms=4, lw=1, **style
    )
    axes.set(xlabel="Attacks caught", xlim=(-0.04, 1.04), xticks=(0, 0.5, 1), ylim=(len(results) - 0.5, -0.5))
    axes.grid(color="#eeeeee")
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def detectors(evaluation: Evaluation) -> Chart:
    """Draw the share of attacks that the detector and each baseline caught."""
    chart, results = Chart("Attacks caught, by detector", _INTERVALS), by_detector(evaluation)
    with drawing(chart, 0.6 + 0.28 * len(results), HALF_IN) as figure:
        axes = figure.subplots()
        _dots(axes, list(results.values()), color=BLUE)
        axes.set_yticks(range(len(results)), list(results))
    return chart


def by_kind(evaluation: Evaluation) -> Chart:
    """Draw the share caught of each kind of attack, beside that of some baselines."""

    def by_attack(result: DetectorResult) -> Mapping[str, AttackResult]:
        label = printable if evaluation.source == "traces" else attack_label
        kinds = {label(name): each for name, each in result.attacks.items()}
        return kinds | {group_label(name): each for name, each in result.groups.items()}

    series = {"This detector": (evaluation, BLUE), "Attacks at half size": (evaluation.half_size, SKY)}
    for name in ("paper", "thresholds", "three_rules", "yours"):
        series[NAMES[name]] = evaluation.baselines.get(name), _COLOURS[name]
    shown = {label: (by_attack(result), colour) for label, (result, colour) in series.items() if result}
    kinds, chart = list(by_attack(evaluation))[:_MAX_KINDS], Chart("Attacks caught, by kind", _INTERVALS)
    for figure in drawings(chart, 1.1 + 0.27 * len(kinds)):
        axes, shifts = figure.subplots(), np.linspace(-0.25, 0.25, len(shown))
        for shift, (label, (results, colour)) in zip(shifts, shown.items(), strict=True):
            _dots(axes, [results.get(kind) for kind in kinds], shift, color=colour, label=label)
        axes.set_yticks(range(len(kinds)), [kind[:30] for kind in kinds])
        legend_below(figure)
    return chart


def trade_offs(evaluation: Evaluation) -> Chart:
    """Draw the attacks caught against the false alerts, as each detector's threshold varies."""
    chart = Chart(
        "Attacks caught against false alerts",
        "A lower alert threshold catches more attacks and raises more false alerts. The star marks the "
        "threshold that the run chose before this test.",
    )
    with drawing(chart, 3.3, HALF_IN) as figure:
        axes = figure.subplots()
        for name, points in evaluation.trade_offs.items():
            rates = [each.false_alerts_per_day for each in points]
            recalls = [each.episode_recall for each in points]
            axes.plot(rates, recalls, ".-", color=_COLOURS[name], label=NAMES[name])
        axes.plot(
            evaluation.false_alerts_per_day or 0, evaluation.episode_recall or 0, "*", color=BLUE, ms=13
        )
        axes.set(xlabel="False alerts a day", ylabel="Attacks caught", ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        legend_below(figure)
    return chart
