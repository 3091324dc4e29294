"""Lays out a comparison of runs as tables, charts and a page."""

import json
import statistics
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from matplotlib.ticker import EngFormatter
from pydantic import JsonValue

from isletguard.display.chart import BLUE, GREEN, GREY, HALF_IN, ORANGE, PURPLE, RED, SKY, Chart, drawing
from isletguard.display.page import Section, analysis_page
from isletguard.display.table import Table, counted
from isletguard.display.terminal import in_parts, printable
from isletguard.fl.network import Tier
from isletguard.report.comparison import RunComparison, SeedGroup, Spread
from isletguard.report.comparison_figures import Measure

_COLOURS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY)
_LINES = ("-", "--", ":")
_MOST_SETTINGS_BESIDE_FIGURES = 3
_LABEL_LETTERS, _LABEL_LINES = 22, 4
_MAX_DRAWN_GROUPS = len(_COLOURS) * len(_LINES)
_BASELINES = (
    'Columns that end in "threshold" or "last value" are plain baselines on the same test data. RMSE is in '
    "mg/dL. A cell is empty if the run has no such figure, or if the figure would describe fewer than three "
    "real people."
)
_INTRODUCTION = (
    "In each, insulin-pump controllers (devices) were paid on a blockchain for training an attack detector "
    "by federated learning."
)
# What the figures of each topic mean.
_TERMS = {
    "Attacks detected": "An attack is **caught** if it raises an alert while it lasts. A **false alert** is "
    "one on a day without an attack.",
    "Single steps classified": "**Precision** is the share of flagged five-minute steps that were attacked, "
    "**recall** the share of attacked steps that were flagged, and **F1** their harmonic mean.",
    "Error of the glucose forecast": "**RMSE** is the root mean square error of the detector's glucose "
    "forecast.",
    "Model updates and rewards": "An **update** is a device's change to the model in one round of training. "
    "A **note** is a reward of fixed value. A **hostile** device is one that was set up to cheat.",
    "Cost": "Total gas includes the deployment of the contracts, if the run made it.",
}
_DOTS = (
    "Each row holds the runs that differ only in their random seed. A dot is one run, a red line is the "
    "row's mean, and a cross is the baseline of a run."
)
_OTHER_TERMS = (
    "A name after a colon is a baseline on the same test data, and `classifier` is the detector without its "
    "fixed checks. A **hazard** is blood glucose under 54 or over 250 mg/dL."
)


def runs_table(comparison: RunComparison, measures: Sequence[Measure] = ()) -> Table:
    """Tabulate each run's differing settings, and these figures or else the main ones."""
    note, measures = "" if measures else _BASELINES, measures or _main(comparison)
    rows = [
        (
            each.run,
            *map(_setting, each.settings.values()),
            *("" if (value := each.figures[one.key]) is None else f"{value:{one.style}}" for one in measures),
        )
        for each in comparison.runs
    ]
    if note and comparison.unfinished:
        note += f" Left out as unfinished: {', '.join(comparison.unfinished)}."
    return Table(
        "Runs", ("Run", *comparison.runs[0].settings, *(each.label for each in measures)), rows, note
    )


def spread_table(comparison: RunComparison, measures: Sequence[Measure] = ()) -> Table:
    """Tabulate the mean and the standard deviation of each group of seeds."""
    measures = measures or _main(comparison)
    rows = [
        (
            *map(_setting, group.settings.values()),
            f"{len(group.seeds):,}",
            *(_spread(group.figures.get(each.key), each, len(group.seeds)) for each in measures),
        )
        for group in comparison.spread
    ]
    header = (*comparison.spread[0].settings, "Seeds", *(each.label for each in measures))
    return Table(
        "Spread over seeds",
        header,
        rows,
        "Each cell is the mean ± the sample standard deviation of runs that differ only in the seed.",
    )


def compact_table(
    comparison: RunComparison, spread: bool, measures: Sequence[Measure] = (), title: str = ""
) -> Table:
    """Tabulate the runs or their spread. If many settings differ, the runs' names stand in for them."""
    table = spread_table(comparison, measures) if spread else runs_table(comparison, measures)
    table = replace(table, title=title or table.title)
    if not _has_many_settings(comparison):
        return table
    names = map(_name, comparison.spread) if spread else (each.run for each in comparison.runs)
    first = len(comparison.spread[0].settings) if spread else 1 + len(comparison.runs[0].settings)
    rows = [(name, *row[first:]) for name, row in zip(names, table.rows, strict=True)]
    return replace(table, header=("Run", *table.header[first:]), rows=rows)


def _has_many_settings(comparison: RunComparison) -> bool:
    return len(comparison.spread[0].settings) > _MOST_SETTINGS_BESIDE_FIGURES


def _settings_table(comparison: RunComparison) -> Table:
    rows = [(each.run, *map(_setting, each.settings.values())) for each in comparison.runs]
    return Table("Settings that differ", ("Run", *comparison.runs[0].settings), rows)


def terminal_tables(comparison: RunComparison) -> list[Table]:
    """Return the main tables, in parts that fit the terminal."""
    runs, *spread = _main_tables(comparison)
    naming_columns = max(len(comparison.spread[0].settings), 1)
    return [*in_parts(runs, 1), *(part for each in spread for part in in_parts(each, naming_columns))]


def _main_tables(comparison: RunComparison) -> list[Table]:
    """Return the table of runs, and that of the spread if any settings were run with several seeds."""
    return [runs_table(comparison), *([spread_table(comparison)] if _has_seeds(comparison) else [])]


def comparison_page(comparison: RunComparison) -> str:
    """Return the HTML of the page with all tables and charts."""
    topics = {name: list(each) for name, each in groupby(comparison.measures, lambda each: each.topic)}
    main, has_seeds = _main(comparison), _has_seeds(comparison)
    explained = dict.fromkeys(each.topic for each in main)
    terms = " ".join(_TERMS[each] for each in explained)
    others = [text for topic, text in _TERMS.items() if topic in topics and topic not in explained]
    tables = [compact_table(comparison, has_seeds, measures, name) for name, measures in topics.items()]
    settings = [_settings_table(comparison)] if _has_many_settings(comparison) else []
    spread = [compact_table(comparison, spread=True)] if has_seeds else []
    sections = [
        Section("Main figures", [compact_table(comparison, spread=False), terms, *spread, *settings]),
        Section("Charts", [_caption(_DOTS, comparison), *_figure_charts(comparison, main)]),
        Section("Training", [*_learning_charts(comparison)]),
        Section("All figures", [" ".join([*others, _OTHER_TERMS]), *tables]),
    ]
    return analysis_page("Runs compared", _opening(comparison), [each for each in sections if each.parts])


def _opening(comparison: RunComparison) -> str:
    """Return the sentences that say what is compared, and how far the main figures lie apart."""

    def span(key: str, style: str) -> str:
        values = [value for each in comparison.runs if (value := each.figures.get(key)) is not None]
        return " to ".join(dict.fromkeys(f"{end(values):{style}}" for end in (min, max) if values))

    sentences = [f"This page compares {counted(len(comparison.runs), 'run')} of IsletGuard.", _INTRODUCTION]
    if caught := span("episode_recall", ".0%"):
        baseline = span("episode_recall.threshold", ".0%")
        sentences.append(
            f"The detectors caught {caught} of the four-hour attacks, and a simple baseline {baseline}."
        )
    elif recall := span("recall", ".0%"):
        baseline = span("recall.threshold", ".0%")
        sentences.append(
            f"The detectors flagged {recall} of the altered values, and a simple baseline {baseline}."
        )
    sentences.append(
        f"A run used {span('gas', ',.0f')} **gas**, the unit of computation for which the blockchain charges."
    )
    return " ".join(sentences)


def _main(comparison: RunComparison) -> list[Measure]:
    # Reward rules differ only in how they share out the same notes.
    also = "least_honest_notes" if "reward" in comparison.runs[0].settings else None
    return [each for each in comparison.measures if each.is_main or each.key == also]


def _has_seeds(comparison: RunComparison) -> bool:
    return len(comparison.spread) < len(comparison.runs)


def _setting(value: JsonValue) -> str:
    if value is None:
        return "default"
    return value if isinstance(value, str) else json.dumps(value)


def _spread(spread: Spread | None, measure: Measure, seeds: int) -> str:
    if spread is None:
        return ""
    # The mean of small counts needs a decimal.
    style = ".1f" if measure.style == ",.0f" and spread.max < 1000 else measure.style
    text = f"{spread.mean:{style}}" + ("" if spread.sd is None else f" ± {spread.sd:{style}}")
    return text if spread.n == seeds else f"{text} (of {spread.n})"


def _name(group: SeedGroup) -> str:
    return group.runs[0] + " and other seeds" * (len(group.runs) > 1)


def _label(group: SeedGroup) -> str:
    settings = ", ".join(f"{key.rpartition('.')[2]} {_setting(each)}" for key, each in group.settings.items())
    # Settings that were cut short could give two groups one label.
    if not 0 < len(textwrap.wrap(settings, _LABEL_LETTERS)) <= _LABEL_LINES:
        settings = _name(group)
    return textwrap.fill(printable(settings), _LABEL_LETTERS, max_lines=_LABEL_LINES)


def _caption(text: str, comparison: RunComparison) -> str:
    is_cut = len(comparison.spread) > _MAX_DRAWN_GROUPS
    return text + f" Only the first {_MAX_DRAWN_GROUPS} settings are drawn." * is_cut


def _figure_charts(comparison: RunComparison, measures: Sequence[Measure]) -> Iterable[Chart]:
    """Draw each figure, with a dot for each run and a cross for its baseline."""
    groups = comparison.spread[:_MAX_DRAWN_GROUPS]
    figures, labels = {each.run: each.figures for each in comparison.runs}, list(map(_label, groups))
    lines = max(each.count("\n") + 1 for each in labels)

    def points(key: str) -> tuple[list[float], list[int]]:
        found = [(figures[run][key], row) for row, group in enumerate(groups) for run in group.runs]
        return [x for x, _ in found if x is not None], [row for x, row in found if x is not None]

    for measure in (each for each in measures if not each.baseline_of):
        chart = Chart(measure.label)
        with drawing(chart, 0.4 + (0.12 + 0.14 * lines) * len(groups), HALF_IN) as figure:
            axes = figure.subplots()
            for baseline in (each for each in measures if each.baseline_of == measure.key):
                axes.plot(*points(baseline.key), "x", color=GREY, markersize=5)
            axes.plot(*points(measure.key), "o", color=BLUE, markersize=5, alpha=0.7)
            means = [getattr(group.figures.get(measure.key), "mean", np.nan) for group in groups]
            axes.plot(means, range(len(groups)), "|", color=RED, markersize=12)
            axes.locator_params("x", nbins=3)
            if measure.style.endswith("%"):
                axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
            elif axes.get_xlim()[1] >= 10_000:
                axes.xaxis.set_major_formatter(EngFormatter())
            axes.set_yticks(range(len(groups)), labels)
            axes.set_ylim(len(groups) - 0.5, -0.5)
            axes.grid(axis="y", color="#eeeeee")
        yield chart


def _learning_charts(comparison: RunComparison) -> Iterable[str | Chart]:
    """Draw each tier's validation loss by round, after a paragraph on them, if any run has one."""
    groups = comparison.spread[:_MAX_DRAWN_GROUPS]
    curves = {tier: [_losses(comparison, group, tier) for group in groups] for tier in Tier}
    if not any(each for own in curves.values() for each in own):
        return
    yield _caption(
        "The detector has two models. The **estimator** forecasts glucose, and the **classifier** finds "
        "attacks in the errors of those forecasts. The **validation loss** is a model's error on data that "
        "it did not train on. Each line is the mean over the seeds, and its band spans the least and the "
        "greatest.",
        comparison,
    )
    labels = list(map(_label, groups))
    legend_in = 0.18 * max(each.count("\n") + 1 for each in labels) * -(-len(labels) // 2)
    for tier, own in curves.items():
        chart = Chart(f"Validation loss of the {tier}")
        with drawing(chart, 2.4 + legend_in, HALF_IN) as figure:
            axes = figure.subplots()
            for index, losses in enumerate(own):
                line, colour = _LINES[index // len(_COLOURS)], _COLOURS[index % len(_COLOURS)]
                low, mean, high = ([*map(each, losses.values())] for each in (min, statistics.fmean, max))
                axes.plot(list(losses), mean, line, marker=".", color=colour)
                axes.fill_between(list(losses), low, high, color=colour, alpha=0.15, linewidth=0)
            axes.set_xlabel("Round")
            axes.locator_params("x", integer=True, min_n_ticks=1, nbins=5)
            figure.legend(
                list(axes.lines),
                labels,
                loc="outside lower center",
                ncols=2,
                columnspacing=0.8,
                handlelength=1.5,
            )
        yield chart


def _losses(comparison: RunComparison, group: SeedGroup, tier: Tier) -> Mapping[int, list[float]]:
    """Return each round's validation losses, one for each seed that has it."""
    losses: dict[int, list[float]] = {}
    for each in (each for run in group.runs for each in comparison.summaries[run].rounds):
        if each.tier is tier and each.validation_loss is not None:
            losses.setdefault(each.round, []).append(each.validation_loss)
    return dict(sorted(losses.items()))
