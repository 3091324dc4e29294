"""Draws the learning curves."""

import numpy as np

from isletguard.display.chart import BLUE, HALF_IN, ORANGE, Chart, drawing
from isletguard.fl.network import Tier
from isletguard.run.summary import Summary


def learning_curves(summary: Summary) -> list[Chart]:
    """Draw each tier's validation loss by round, and the classifier's F1."""
    first, second = ([each for each in summary.rounds if each.tier is tier] for tier in Tier)
    estimator = Chart(
        "Estimator by round",
        "The devices score each round's model on validation data, which they do not train on. The loss is "
        "the scaled squared error of the forecast. Lower is better.",
    )
    classifier = Chart(
        "Classifier by round",
        "The loss is the cross-entropy, and lower is better. F1 runs from 0 to 1, and rises with the share "
        "of attacked steps that are flagged and with the share of flags that are right.",
    )
    return [
        _curves(estimator, {"Validation loss": [each.validation_loss for each in first]}),
        _curves(
            classifier,
            {
                "Validation loss": [each.validation_loss for each in second],
                "F1": [each.validation_f1 for each in second],
            },
        ),
    ]


def _curves(chart: Chart, curves: dict[str, list[float | None]]) -> Chart:
    with drawing(chart, 2.4, HALF_IN) as figure:
        axes = figure.subplots()
        for (label, values), colour in zip(curves.items(), (BLUE, ORANGE), strict=False):
            axes.plot(range(1, len(values) + 1), np.array(values, float), ".-", color=colour, label=label)
        axes.set_xlabel("Round")
        axes.locator_params("x", integer=True, min_n_ticks=1, nbins=5)
        figure.legend(loc="outside upper center", ncols=2)
    return chart
