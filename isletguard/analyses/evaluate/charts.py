"""Draws the charts of an evaluation."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from isletguard.analyses.evaluate.forecasting import BINS_MG_DL, ZONES, clarke_zones
from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, Evaluation, ForecastQuality
from isletguard.analyses.evaluate.tables import NAMES, by_detector
from isletguard.display.chart import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, Chart, drawing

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
_TITLES = {
    "episode_recall": "Episodes caught",
    "before_hazard": "Alerted before the hazard",
    "median_delay_min": "Median delay, min",
    "false_alerts_per_day": "False alerts a day",
}


def evaluation_charts(evaluation: Evaluation) -> list[Chart]:
    """Return the charts for which the evaluation has data."""
    charts = [_detectors(evaluation)]
    if evaluation.episodes:
        charts += [_kinds(evaluation), _trade_offs(evaluation)]
    return [*charts, clarke_grid(evaluation.forecasts)] if evaluation.forecasts else charts


def clarke_grid(forecasts: Mapping[int, ForecastQuality]) -> Chart:
    """Draw the forecasts against the readings on Clarke's error grid, one panel for each horizon."""
    chart = Chart(
        "Forecasts against the readings that followed, on Clarke's error grid. Darker is more often."
    )
    fine = np.arange(0.5, BINS_MG_DL[-1])
    zones = clarke_zones(*np.meshgrid(fine, fine))
    with drawing(chart, 4.4) as figure:
        for axes, (minutes, forecast) in zip(
            figure.subplots(1, len(forecasts), squeeze=False)[0], forecasts.items(), strict=True
        ):
            extent = (0, BINS_MG_DL[-1]) * 2
            axes.imshow(
                np.log1p(forecast.histogram).T, "Blues", origin="lower", extent=extent, interpolation="none"
            )
            for zone in range(len(ZONES)):
                axes.contour(fine, fine, zones == zone, [0.5], colors=GREY, linewidths=0.6)
            for reading, expected in _ZONE_LABELS:
                axes.text(reading, expected, ZONES[zones[expected, reading]], ha="center", va="center")
            axes.set(title=f"{minutes} minutes ahead", xlabel="Reading, mg/dL", ylabel="Forecast, mg/dL")
    return chart


def _dots(
    axes: Axes, results: list[AttackResult | None], figure: str, shift: float = 0, **style: Any
) -> None:
    """Plot one figure of each result with its interval, from the top down."""
    known = {
        row: each for row, each in enumerate(results) if each and getattr(each, figure, None) is not None
    }
    values = np.array([getattr(each, figure) for each in known.values()])
    ends = [each.intervals.get(figure, (at, at)) for each, at in zip(known.values(), values, strict=True)]
    bounds = np.reshape(ends, (-1, 2)).T
    axes.errorbar(
        values, np.array(list(known)) + shift, xerr=np.abs(bounds - values), fmt="o", ms=4, lw=1, **style
    )
    axes.set(title=_TITLES[figure], ylim=(len(results) - 0.5, -0.5))
    axes.grid(color="#eeeeee")
    if figure in ("episode_recall", "before_hazard"):
        axes.set_xlim(-0.03, 1.03)
        axes.xaxis.set_major_formatter(PercentFormatter(1))


def _detectors(evaluation: Evaluation) -> Chart:
    chart = Chart("The detector beside its baselines and in harder settings, with 95% intervals.")
    rows = {
        **by_detector(evaluation),
        "At half size": evaluation.half_size,
        "Without device signals": evaluation.without_device_signals,
    }
    if evaluation.left_out:
        rows[f"Trained without {evaluation.left_out.kind}"] = evaluation.left_out.result
    shown = {name: result for name, result in rows.items() if result}
    with drawing(chart, 0.9 + 0.24 * len(shown)) as figure:
        for axes, name in zip(figure.subplots(1, len(_TITLES), sharey=True), _TITLES, strict=True):
            _dots(axes, list(shown.values()), name, color=BLUE)
            axes.set_yticks(range(len(shown)), list(shown))
    return chart


def _kinds(evaluation: Evaluation) -> Chart:
    chart = Chart("By kind of attack, then by group.")

    def by_attack(result: DetectorResult) -> Mapping[str, AttackResult]:
        return result.attacks | {f"all {name}": each for name, each in result.groups.items()}

    series = {"This detector": (evaluation, BLUE), "At half size": (evaluation.half_size, SKY)}
    for name in ("paper", "thresholds", "three_rules", "yours"):
        series[NAMES[name]] = evaluation.baselines.get(name), _COLOURS[name]
    shown = {label: (by_attack(result), colour) for label, (result, colour) in series.items() if result}
    kinds = list(by_attack(evaluation))[:_MAX_KINDS]
    with drawing(chart, 1.2 + 0.3 * len(kinds)) as figure:
        for axes, name in zip(figure.subplots(1, 3, sharey=True), _TITLES, strict=False):
            for shift, (label, (by_kind, colour)) in zip(
                np.linspace(-0.25, 0.25, len(shown)), shown.items(), strict=True
            ):
                _dots(axes, [by_kind.get(kind) for kind in kinds], name, shift, color=colour, label=label)
            axes.set_yticks(range(len(kinds)), [kind[:30] for kind in kinds])
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(shown))
    return chart


def _trade_offs(evaluation: Evaluation) -> Chart:
    chart = Chart(
        "What other thresholds would give. The star is the threshold that the run chose beforehand."
    )
    with drawing(chart, 3.2) as figure:
        axes = figure.subplots()
        for name, points in evaluation.trade_offs.items():
            rates = [each.false_alerts_per_day for each in points]
            recalls = [each.episode_recall for each in points]
            axes.plot(rates, recalls, ".-", color=_COLOURS[name], label=NAMES[name])
        axes.plot(
            evaluation.false_alerts_per_day or 0, evaluation.episode_recall or 0, "*", color=BLUE, ms=13
        )
        axes.set(xlabel=_TITLES["false_alerts_per_day"], ylabel=_TITLES["episode_recall"], ylim=(0, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside right center")
    return chart
