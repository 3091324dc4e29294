"""Draws and lays out a comparison of classifiers, and defines its `Analysis`."""

import math

import numpy as np
from matplotlib.ticker import PercentFormatter

from isletguard.analyses.analysis import Analysis, unless_few_members
from isletguard.analyses.classifiers import published
from isletguard.analyses.classifiers.names import OF_THE_PAPER
from isletguard.analyses.classifiers.results import ROC_FALSE_ALARM_SHARES, ClassifierComparison
from isletguard.analyses.classifiers.tables import comparison_tables
from isletguard.display.chart import BLUE, GREY, ORANGE, SKY, Chart, drawing
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table
from isletguard.display.terminal import printable

_PANELS_IN_A_ROW = 6
_MAX_ATTACKS = 20
_LONGEST_LABEL = 24


def parts(comparison: ClassifierComparison) -> list[Table | Chart]:
    """Return the comparison's tables, then its charts."""
    quality, *others = comparison_tables(comparison)
    charts = [_accuracy_and_time(comparison)]
    if all(each.roc for each in comparison.results.values()):
        charts.append(_curves(comparison))
    if len(comparison.test.attacks) > 1:
        charts.append(_by_attack(comparison))
    return [quality, *others, *charts]


def page(comparison: ClassifierComparison) -> str:
    """Return the comparison as an HTML page of its own."""
    introduction = (
        "The classifiers of Ahmad and Shah, Mitigating Malicious Insider Attacks in the Internet of Things, "
        "with that paper's settings, and an added hybrid."
    )
    return analysis_page("Classifiers compared", introduction, [Section("Results", parts(comparison))])


def _accuracy_and_time(comparison: ClassifierComparison) -> Chart:
    chart = Chart("Accuracy, and what it costs. The dashed line is that of always naming the commoner class.")
    results = dict(sorted(comparison.results.items(), key=lambda each: each[1].accuracy))
    names = list(results)
    with drawing(chart, 1.2 + 0.22 * len(names)) as figure:
        accuracy, cost = figure.subplots(1, 2, sharey=True)
        colours = [SKY if name in OF_THE_PAPER else BLUE for name in names]
        accuracy.barh(names, [each.accuracy for each in results.values()], color=colours)
        accuracy.axvline(comparison.majority_accuracy, color=GREY, linestyle="--")
        if comparison.repeats_the_paper and (listed := [name for name in names if name in OF_THE_PAPER]):
            theirs = [published.CONFUSIONS[name].accuracy for name in listed]
            accuracy.plot(theirs, listed, "|", color="black", markersize=9, label="The paper's accuracy")
        accuracy.set(xlim=(0, 1), xlabel="Accuracy")
        accuracy.xaxis.set_major_formatter(PercentFormatter(1))
        training = [each.training_cpu_s or np.nan for each in results.values()]
        cost.plot(training, names, "o", color=ORANGE, label="Training")
        cost.plot(
            [each.test_cpu_s or np.nan for each in results.values()], names, "x", color=GREY, label="Test"
        )
        cost.set(xscale="log", xlabel="CPU seconds")
        cost.xaxis.set_major_formatter("{x:g}")
        cost.tick_params(which="minor", labelbottom=False)
        cost.grid(axis="y", color="#eeeeee")
        figure.legend(loc="outside upper right", ncols=3)
    return chart


def _curves(comparison: ClassifierComparison) -> Chart:
    chart = Chart("ROC curves, each before the others in grey. The dot is where the classifier decides.")
    results, least = comparison.results, ROC_FALSE_ALARM_SHARES[0]
    columns = math.ceil(len(results) / math.ceil(len(results) / _PANELS_IN_A_ROW))
    rows = math.ceil(len(results) / columns)
    with drawing(chart, 1.2 + 1.5 * rows) as figure:
        for index, (name, result) in enumerate(results.items()):
            axes = figure.add_subplot(rows, columns, index + 1)
            for other in results.values():
                axes.plot(ROC_FALSE_ALARM_SHARES, other.roc, color="#dddddd", linewidth=0.6)
            axes.plot(ROC_FALSE_ALARM_SHARES, result.roc, color=BLUE)
            point = max(result.false_alarm_share or 0, least), result.attack_recall or 0
            axes.plot(*point, "o", color=ORANGE, clip_on=False)
            axes.set(title=name, xscale="log", xlim=(least, 1), ylim=(0, 1.02))
            axes.minorticks_off()
            axes.set_xticks((0.001, 0.01, 0.1, 1), ("0.1", "1", "10", "100"))
            axes.set_yticks((0, 0.5, 1), ("", "", "") if index % columns else ("0", "50", "100"))
        figure.supxlabel("Normal rows flagged, %", fontsize="medium")
        figure.supylabel("Attacks caught, %", fontsize="medium")
    return chart


def _by_attack(comparison: ClassifierComparison) -> Chart:
    counts, results = comparison.test.attacks, comparison.results
    labels = sorted(counts, key=counts.__getitem__, reverse=True)[:_MAX_ATTACKS]
    unseen = comparison.unseen_attacks if comparison.source == "files" else []
    chart = Chart("Percent caught of the commonest attack types, with their test rows.")
    if unseen:
        chart.caption += " A star marks a type that training never showed."
    recalls = np.array([[each.recall_by_attack[label] for label in labels] for each in results.values()])
    with drawing(chart, 1.8 + 0.24 * len(results)) as figure:
        axes = figure.subplots()
        axes.pcolormesh(recalls, cmap="Blues", vmin=0, vmax=1)
        for (row, column), recall in np.ndenumerate(recalls):
            colour = "white" if recall > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, f"{100 * recall:.0f}", ha="center", va="center", color=colour)
        titles = [
            f"{printable(label)[:_LONGEST_LABEL]}{'*' if label in unseen else ''} ({counts[label]:,})"
            for label in labels
        ]
        axes.set_xticks(np.arange(len(labels)) + 0.5, titles, rotation=45, ha="right")
        axes.set_yticks(np.arange(len(results)) + 0.5, list(results))
        axes.invert_yaxis()
    return chart


ANALYSIS: Analysis[ClassifierComparison, ClassifierComparison] = Analysis(
    name="classifiers",
    title="Other classifiers",
    command="classifiers RUN",
    result_type=ClassifierComparison,
    tables=comparison_tables,
    parts=parts,
    page=page,
    for_anyone=unless_few_members,
)
