"""Draws and lays out a comparison of classifiers, and defines its `Analysis`."""

import math

import numpy as np
from matplotlib.ticker import PercentFormatter

from isletguard.analyses.analysis import Analysis, unless_few_members
from isletguard.analyses.classifiers import published
from isletguard.analyses.classifiers.names import OF_THE_PAPER
from isletguard.analyses.classifiers.results import ROC_FALSE_ALARM_SHARES, ClassifierComparison
from isletguard.analyses.classifiers.tables import comparison_tables
from isletguard.display.chart import BLUE, GREY, HALF_IN, ORANGE, SKY, Chart, drawing, legend_below
from isletguard.display.page import Details, Part, Section, analysis_page
from isletguard.display.terminal import printable

_PANELS_IN_A_ROW = 6
_MAX_ATTACKS = 20
_LONGEST_LABEL = 24
_TERMS = (
    "Standard classifiers were trained on the same rows, and tested on other rows. **Accuracy** is the "
    "share of rows classified correctly. **Precision** is the share of flagged rows that are attacks, "
    "**recall** the share of attacks that are flagged, and **F1** their harmonic mean. An **ROC curve** "
    "plots recall against the share of normal rows flagged, over all thresholds. The **AUC** is the area "
    "under it: 1 is perfect, and 0.5 is chance."
)
_NAMES = (
    "In the names, `svm` is a support vector machine, `knn` nearest neighbours, `sgd` stochastic gradient "
    "descent, `mlp` a multilayer perceptron and `bilstm` a recurrent network. The `hybrid` joins a random "
    "forest with the distance from normal rows."
)


def parts(comparison: ClassifierComparison) -> list[Part]:
    """Return the main table and charts with their explanation, and the others folded away."""
    quality, counts, *others = comparison_tables(comparison)
    details: list[Part] = [counts]
    if all(each.roc for each in comparison.results.values()):
        details.append(_curves(comparison))
    if len(comparison.test.attacks) > 1:
        details.append(_by_attack(comparison))
    charts = _accuracy(comparison), _times(comparison)
    return [_TERMS, _NAMES, quality, *others, *charts, Details("More on each classifier", details)]


def page(comparison: ClassifierComparison) -> str:
    """Return the comparison as an HTML page of its own."""
    introduction = (
        "This page compares the classifiers of Ahmad and Shah, Mitigating Malicious Insider Attacks in the "
        "Internet of Things, with that paper's settings. IsletGuard adds a hybrid of its own."
    )
    return analysis_page("Classifiers compared", introduction, [Section("Results", parts(comparison))])


def _ranked(comparison: ClassifierComparison) -> list[str]:
    return sorted(comparison.results, key=lambda name: comparison.results[name].accuracy)


def _accuracy(comparison: ClassifierComparison) -> Chart:
    chart = Chart(
        "Accuracy of each classifier",
        "Light bars are the classifiers of Ahmad and Shah. The dashed line is the accuracy of always "
        "answering with the majority class.",
    )
    names = _ranked(comparison)
    with drawing(chart, 1 + 0.22 * len(names), HALF_IN) as figure:
        axes, colours = figure.subplots(), [SKY if name in OF_THE_PAPER else BLUE for name in names]
        axes.barh(names, [comparison.results[name].accuracy for name in names], color=colours)
        axes.axvline(comparison.majority_accuracy, color=GREY, linestyle="--", label="Majority class")
        if comparison.repeats_the_paper and (listed := [name for name in names if name in OF_THE_PAPER]):
            theirs = [published.CONFUSIONS[name].accuracy for name in listed]
            axes.plot(theirs, listed, "|", color="black", markersize=9, label="The paper's accuracy")
        axes.set(xlim=(0, 1), xticks=(0, 0.5, 1), xlabel="Accuracy")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        legend_below(figure)
    return chart


def _times(comparison: ClassifierComparison) -> Chart:
    chart, names = (
        Chart("Computing time of each classifier", "The scale is logarithmic."),
        _ranked(comparison),
    )
    results = [comparison.results[name] for name in names]
    with drawing(chart, 1 + 0.22 * len(names), HALF_IN) as figure:
        axes = figure.subplots()
        axes.plot([e.training_cpu_s or np.nan for e in results], names, "o", color=ORANGE, label="Training")
        axes.plot([e.test_cpu_s or np.nan for e in results], names, "x", color=GREY, label="Test")
        axes.set(xscale="log", xlabel="CPU seconds", ylim=(-0.7, len(names) - 0.3))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(axis="y", color="#eeeeee")
        legend_below(figure)
    return chart


def _curves(comparison: ClassifierComparison) -> Chart:
    chart = Chart("ROC curves", "The other classifiers' curves are grey. The dot marks the threshold in use.")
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
    chart = Chart(
        "Recall by type of attack",
        "Each cell is a percentage. The commonest types are shown, with their numbers of test rows in "
        "brackets.",
    )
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
