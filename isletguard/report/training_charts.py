"""Draws the learning curves, and the detector at work."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.dates import DateFormatter
from matplotlib.ticker import MaxNLocator

from isletguard.display.chart import BLUE, GREY, ORANGE, RED, Chart, drawing
from isletguard.fl.network import Tier
from isletguard.run.summary import Summary


def learning_curves(summary: Summary) -> Chart:
    """Draw each tier's validation loss, and the classifier's F1, by round."""
    chart = Chart("Each round's model, scored by the devices on their validation data.")
    first, second = ([each for each in summary.rounds if each.tier is tier] for tier in Tier)
    curves = {
        "Estimator: squared error, scaled": [each.validation_loss for each in first],
        "Classifier: cross-entropy": [each.validation_loss for each in second],
        "Classifier: F1": [each.validation_f1 for each in second],
    }
    with drawing(chart, 2.6) as figure:
        for axes, (title, values) in zip(figure.subplots(1, 3), curves.items(), strict=True):
            axes.plot(range(1, len(values) + 1), np.array(values, float), ".-", color=BLUE)
            axes.set(title=title, xlabel="Round")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return chart


def example_trace(path: Path) -> Chart:
    """Draw the glucose, attacks and alerts in a run's example CSV."""
    chart = Chart("The exported detector on a simulated person who took no part in training.")
    trace = pd.read_csv(path, parse_dates=["time"], index_col="time")
    attacked, alerts = trace[trace.attack.notna()], trace[trace.alert == 1]
    flagged = trace[trace.status == "suspicious"]
    with drawing(chart, 4.2) as figure:
        glucose, events = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        glucose.axhspan(70, 180, color="#eef4ee", label="Target range")
        glucose.plot(trace.true_glucose_mg_dl, color=GREY, label="Blood")
        glucose.plot(trace.glucose_mg_dl, ".", color=BLUE, markersize=3, label="Reading")
        glucose.set_ylabel("Glucose, mg/dL")
        figure.legend(loc="outside upper center", ncols=3)
        events.plot(alerts.index, ["alert"] * len(alerts), "v", color=RED, markersize=7)
        events.plot(flagged.index, ["suspicious"] * len(flagged), "|", color=RED)
        events.plot(attacked.index, attacked.attack, "s", color=ORANGE, markersize=4)
        events.margins(y=0.15)
        events.xaxis.set_major_formatter(DateFormatter("%H:%M"))
    return chart
