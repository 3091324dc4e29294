"""Draws a run's results by kind of attack, and its detector at work on an example."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes

from isletguard.analyses.attack_labels import attack_label
from isletguard.core.signals import STEP_MIN, STEPS_PER_HOUR
from isletguard.display.chart import BLUE, GREY, HALF_IN, ORANGE, RED, Chart, drawings, legend_below
from isletguard.run.summary import Summary

_ATTACK_SHADE, _RANGE_SHADE = "#fbe7c6", "#e6f2ea"


def recall_by_attack(recalls: Mapping[str, float], lasting: bool) -> Chart:
    """Draw the share of attacked steps that were flagged, for each kind of attack, lasting or not."""
    chart = Chart(
        "Results by attack",
        "Each bar is the share of the attacked steps that the detector flagged in the run's own test.",
    )
    if lasting:
        chart.caption += " One flag raises an alert, so an attack can be caught with few steps flagged."
    kinds = sorted(recalls, key=recalls.__getitem__)
    for figure in drawings(chart, 0.5 + 0.21 * len(kinds)):
        axes = figure.subplots()
        bars = axes.barh(range(len(kinds)), [recalls[kind] for kind in kinds], 0.7, color=BLUE)
        axes.bar_label(bars, fmt="{:.1%}", padding=3)
        axes.set_yticks(range(len(kinds)), [attack_label(kind) for kind in kinds])
        axes.set(
            xlim=(0, 1.1 if figure.get_figwidth() > HALF_IN else 1.3),
            ylim=(-0.6, len(kinds) - 0.4),
            xticks=[],
        )
        axes.set_xlabel("Attacked steps flagged", loc="left")
        axes.tick_params(length=0)
        axes.spines.bottom.set_visible(False)
    return chart


def example_trace(path: Path, summary: Summary) -> Chart:
    """Draw the glucose, the attacks and the detector's answers in a run's example CSV."""
    lasting = summary.config.detector.requirements.attacks == "episodes"
    chart = Chart(
        "The detector at work",
        "This simulated patient took no part in training. "
        + (
            "In the first attack, the sensor reads too high. In the second, it stays at one level. In the "
            "third, the pump stops but reports normal doses. Nobody responds to the alerts here, and the "
            "sensor reads at most 400 mg/dL."
            if lasting
            else "An altered value can be a reading, a dose, the pump's reservoir level or a message's delay."
        ),
    )
    trace = pd.read_csv(path)
    trace.index = trace.index / STEPS_PER_HOUR
    for figure in drawings(chart, 3.7):
        axes, is_wide = figure.subplots(), figure.get_figwidth() > HALF_IN
        axes.axhspan(70, 180, color=_RANGE_SHADE, lw=0, label="Target range", zorder=0)
        axes.plot(trace.true_glucose_mg_dl, color=GREY, label="True blood glucose")
        axes.plot(trace.glucose_mg_dl, ".", color=BLUE, ms=3 if is_wide else 2, label="Sensor reading")
        axes.set(ylabel="Glucose, mg/dL", xlabel="Hours", xlim=(0, len(trace) / STEPS_PER_HOUR))
        axes.set_ylim(top=1.15 * axes.get_ylim()[1])
        axes.locator_params("x", steps=[1, 2, 3, 6], nbins=8)
        if lasting:
            _mark_episodes(axes, trace, 30 if is_wide else 10)
        else:
            _mark(axes, trace[trace.attack.notna()], 0.98, "|", ORANGE, "Altered value")
            _mark(axes, trace[trace.status == "suspicious"], 0.92, "|", RED, "Flagged by the detector")
        if is_wide:
            answers = "alerts (nobody responds to them)" if lasting else "flags"
            figure.suptitle(f"Attacks on a simulated sensor and insulin pump, and the detector's {answers}")
        legend_below(figure)
    return chart


def _mark(axes: Axes, steps: pd.DataFrame, height: float, marker: str, colour: str, label: str) -> None:
    """Mark these steps in a row, at a share of the axes' height."""
    heights, place = [height] * len(steps), axes.get_xaxis_transform()
    axes.plot(steps.index, heights, marker, color=colour, ms=7, label=label, transform=place)


def _mark_episodes(axes: Axes, trace: pd.DataFrame, letters: int) -> None:
    """Shade each attack, and write above it its name and whether it raised an alert."""
    for number, (kind, steps) in enumerate(trace.groupby("attack")):
        start, end = steps.index[0], steps.index[-1]
        axes.axvspan(start, end, color=_ATTACK_SHADE, lw=0, zorder=0.5, label=None if number else "Attack")
        alerts = steps.alert.to_numpy().nonzero()[0]
        outcome = "missed"
        if alerts.size:
            outcome = (
                f"alert after {STEP_MIN * alerts[0]}\N{NO-BREAK SPACE}min" if alerts[0] else "alert at once"
            )
        lines = (textwrap.fill(each, letters + 1) for each in (f"{attack_label(str(kind))}:", outcome))
        place = axes.get_xaxis_transform()
        axes.text((start + end) / 2, 1.02, "\n".join(lines), ha="center", va="bottom", transform=place)
    _mark(axes, trace[trace.alert == 1], 0.96, "v", RED, "Alert, repeated every 4 h")
