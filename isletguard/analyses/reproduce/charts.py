"""Draws our counterparts of Figures 3, 7 and 8 of Rahmadika et al."""

from collections.abc import Callable, Sequence
from itertools import cycle
from statistics import mean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from isletguard.analyses.reproduce import published
from isletguard.analyses.reproduce.game import Solution
from isletguard.analyses.reproduce.results import Experiments, LearningCurves
from isletguard.display.chart import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, Chart, drawing
from isletguard.display.table import counted

_SHOWN_COST_DECADES = 4


def rmse_by_round(experiments: Experiments) -> Chart:
    """Draw the forecast's error by round, for each number of devices (Figure 7)."""
    chart = Chart(
        "Forecast error by round",
        "This corresponds to the paper's Figure 7, and is measured on validation data. Lines are means over "
        "the seeds, and bands their range. The baselines are those of Table VI, on test data.",
    )
    with drawing(chart, 3.4) as figure:
        axes = figure.subplots()
        _draw_curves(axes, experiments, lambda curves: curves.rmse_mg_dl)
        for name, label, style in (("last_value", "Last value", "-."), ("linear", "Linear", ":")):
            level = mean([each.squared_errors[name].root for each in experiments.scores])
            axes.axhline(level, color=GREY, linestyle=style, label=label)
        axes.axhline(published.TARGET_RMSE_MG_DL, color=RED, linestyle="--", label="Paper, Table VI")
        axes.set_ylabel("RMSE, mg/dL")
        figure.legend(loc="outside right upper")
    return chart


def accuracy_by_round(experiments: Experiments) -> Chart:
    """Draw the classifier's accuracy by round, for each number of devices (Figure 8)."""
    chart = Chart(
        "Classifier's accuracy by round",
        "This corresponds to the paper's Figure 8, and is measured on validation data before a threshold is "
        "chosen. The baseline is that of Table VII, on test data.",
    )
    with drawing(chart, 3.4) as figure:
        axes = figure.subplots()
        _draw_curves(axes, experiments, lambda curves: [100 * share for share in curves.accuracy])
        level = mean([each.confusions["threshold"].accuracy for each in experiments.scores])
        axes.axhline(100 * level, color=GREY, linestyle=":", label="Thresholds")
        axes.axhline(100 * published.TARGET_ACCURACY, color=RED, linestyle="--", label="Paper, Table VII")
        axes.set_ylabel("Accuracy, %")
        figure.legend(loc="outside right upper")
    return chart


def _draw_curves(
    axes: Axes, experiments: Experiments, measure: Callable[[LearningCurves], Sequence[float]]
) -> None:
    rounds = range(1, experiments.plan.rounds + 1)
    for count, colour in zip(
        range(1, experiments.plan.devices + 1), cycle((ORANGE, PURPLE, GREEN, SKY, BLUE))
    ):
        values = np.array([measure(trial.by_devices[count]) for trial in experiments.trials])
        axes.fill_between(rounds, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.15, lw=0)
        label = counted(count, "device")
        axes.plot(rounds, values.mean(axis=0), marker=".", color=colour, label=label)
    axes.set_xlabel("Round")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def convergence_cost(solution: Solution) -> Chart:
    """Draw the convergence cost and the game's value against the update rate (Figure 3)."""
    chart = Chart(
        "Convergence cost and the game's value",
        "This corresponds to the paper's Figure 3. The left panel shows the convergence cost, which grows "
        "when updates are rarer or more frequent than the states' changes. The right one shows the two "
        "sides of eq. 2 when the adversaries reply as best they can.",
    )
    moves = solution.moves
    cheap = [move for move in moves if move.log10_cost <= _SHOWN_COST_DECADES]
    updates = [move.updates for move in moves]
    with drawing(chart, 3.2) as figure:
        cost, gains = figure.subplots(1, 2)
        cost.semilogy(
            [move.updates for move in cheap], [10**move.log10_cost for move in cheap], ".-", color=BLUE
        )
        cost.axvline(solution.cheapest_updates, color=RED, linestyle="--", label="Least cost")
        cost.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
        cost.set_title("Convergence cost")
        gains.plot(updates, [move.honest_gain for move in moves], color=GREEN, label="Devices, ΣH")
        gains.plot(updates, [move.adversary_gain for move in moves], color=ORANGE, label="Adversaries, ΣA")
        gains.plot(updates, [move.advantage for move in moves], ".-", color=BLUE, label="Difference, L")
        gains.axvline(solution.best_updates, color=RED, linestyle="--", label="Best rate")
        gains.set_title("The game's value")
        for axes in (cost, gains):
            axes.set_xlabel("Updates in an interval, U")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.legend()
    return chart
