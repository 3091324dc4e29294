"""Draws the charts of the formal analysis, and of the search in the closed loop."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from isletguard.analyses.evaluate.cases import HAZARD_MG_DL
from isletguard.analyses.threats.results import Bound, FoundAttack, LoopThreats, Panel, Threats
from isletguard.analyses.threats.tables import MODELS, limit, resilience
from isletguard.core.signals import STEP_MIN
from isletguard.display.chart import (
    BLUE,
    GREEN,
    GREY,
    HALF_IN,
    ORANGE,
    RED,
    SKY,
    Chart,
    drawing,
    legend_below,
)
from isletguard.display.terminal import printable

_MAX_SENSORS, _MAX_WRITTEN_LABELS, _MAX_LETTERS = 20, 10, 28


def _short(names: Sequence[str]) -> list[str]:
    """Shorten the names, and escape what XML cannot hold."""
    return [
        printable(name if len(name) <= _MAX_LETTERS else name[: _MAX_LETTERS - 1] + "…") for name in names
    ]


def hulls_chart(result: Threats) -> Chart:
    """Draw the largest attack among the hulls of its two labels."""
    attack = result.attacks[-1]
    chart = Chart(
        "The largest of the attacks",
        f"It moves row {attack.row} from {attack.source} to {attack.target}. The forged reading lies in the "
        "target's hull for every pair of sensors. Dots are rows of the two labels, and the lower panels are "
        "close-ups.",
    )
    with drawing(chart, 5.6) as figure:
        columns = figure.subplots(2, len(result.panels), squeeze=False).T
        for (whole, close), panel in zip(columns, result.panels, strict=True):
            handles = _draw_panel(whole, panel, attack)
            _draw_panel(close, panel, attack)
            ends = np.array([panel.true, panel.forged])
            reach = np.maximum(
                1.5 * np.ptp(ends, axis=0), np.ptp([whole.get_xlim(), whole.get_ylim()], axis=1) / 40
            )
            across, up = np.transpose([ends.mean(axis=0) - reach, ends.mean(axis=0) + reach])
            close.set(xlim=across, ylim=up)
        names = [*(f"Hull of {name}" for name in _short([attack.source, attack.target])), "True", "Forged"]
        figure.legend(handles, names, loc="outside upper center", ncols=len(names))
    return chart


def _draw_panel(axes: Axes, panel: Panel, attack: FoundAttack) -> list[Line2D]:
    """Draw one pair of sensors, and return the lines that the legend names."""
    handles = []
    for name, colour in ((attack.source, BLUE), (attack.target, ORANGE)):
        axes.plot(*np.transpose(panel.rows[name]), ".", color=colour, ms=2.5, alpha=0.5)
        rings = [axes.plot(*np.transpose(ring), color=colour, lw=1.2)[0] for ring in panel.outlines[name]]
        handles.append(rings[0])
    axes.plot(*np.transpose([panel.true, panel.forged]), color="black", lw=1)
    handles += axes.plot(*panel.true, "o", color="white", mec="black", ms=7)
    handles += axes.plot(*panel.forged, "x", color=RED, ms=7, mew=2)
    across, up = _short(panel.sensors)
    axes.set(xlabel=across, ylabel=up)
    axes.locator_params(nbins=5)
    return handles


def resiliency_chart(result: Threats) -> Chart:
    """Draw the proved resiliency of each pair of labels as a heat map."""
    chart = Chart("k-resiliency by pair of labels", "Darker is safer. Only what is proved adds to the shade.")
    names = [label.name for label in result.labels]
    pairs = {
        (names.index(each.source), names.index(each.target)): each
        for each in result.resiliency
        if each.target
    }
    views = {
        "The rows examined": {at: each.of_rows for at, each in pairs.items() if each.of_rows},
        "Any reading": {at: each.of_any_reading for at, each in pairs.items() if each.of_any_reading},
    }
    shown = {title: bounds for title, bounds in views.items() if bounds}
    with drawing(chart, min(1.8 + 0.35 * len(names), 7)) as figure:
        for axes, title in zip(figure.subplots(1, 2, sharey=True), views, strict=True):
            axes.set_visible(title in shown)
            _bounds(axes, views[title], _short(names), result.attacker.max_sensors)
            axes.set(title=title, xlabel="Target")
        figure.axes[0].set_ylabel("Decision")
    return chart


def _bounds(axes: Axes, bounds: dict[tuple[int, int], Bound], names: Sequence[str], max_sensors: int) -> None:
    safe = np.full((len(names), len(names)), np.nan)
    for (source, target), bound in bounds.items():
        safe[source, target] = bound.safe_sensors
        if len(names) <= _MAX_WRITTEN_LABELS:
            colour = "white" if bound.safe_sensors > max_sensors / 2 else "black"
            words = resilience(bound).replace("no ", "no\n").replace("undecided ", "undecided\n")
            axes.text(target, source, words, ha="center", va="center", color=colour)
    axes.imshow(safe, "Blues", vmin=-0.2 * max_sensors, vmax=max_sensors, aspect="auto", interpolation="none")
    axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), names)


def grid_chart(result: Threats) -> Chart:
    """Draw the goals reached against the number of sensors, for each limit on change."""
    chart = Chart(
        "Goals reached by the attacker's means", "Dotted lines add the undecided goals, if there are any."
    )
    with drawing(chart, 2.8) as figure:
        axes = figure.subplots()
        changes = sorted({cell.max_change for cell in result.grid})
        for change, colour in zip(changes, (SKY, GREEN, ORANGE, RED), strict=False):
            cells = [cell for cell in result.grid if cell.max_change == change]
            sensors = [str(cell.max_sensors) for cell in cells]
            axes.plot(sensors, [cell.attacks + cell.undecided for cell in cells], ":", color=colour)
            axes.plot(sensors, [cell.attacks for cell in cells], "o-", color=colour, label=limit(change))
        axes.set(xlabel="Most sensors altered", ylabel="Goals reached")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(title="Most change", loc="outside right center", reverse=True)
    return chart


def sensors_chart(result: Threats) -> Chart:
    """Draw how often each sensor is needed, and the goals left as each is protected."""
    chart = Chart(
        "Sensors to protect",
        "The left panel shows how often attacks use and need each sensor. The right one shows the goals that "
        "remain as the sensors are protected in turn.",
    )
    uses = [each for each in result.sensor_use if each.used][:_MAX_SENSORS]
    with drawing(chart, 1.2 + 0.28 * max(len(uses), len(result.protection) + 1)) as figure:
        by_sensor, by_step = figure.subplots(1, 2)
        by_sensor.barh(range(len(uses)), [each.used for each in uses], color=SKY, label="In smallest attacks")
        by_sensor.barh(range(len(uses)), [each.needed for each in uses], 0.45, color=BLUE, label="Needed")
        by_sensor.set_yticks(range(len(uses)), _short([each.name for each in uses]))
        left = [len(result.attacks), *(each.attacks for each in result.protection)]
        undecided = [result.grid[-1].undecided, *(each.undecided for each in result.protection)]
        by_step.barh(range(len(left)), left, color=RED, label="Still reached")
        by_step.barh(range(len(left)), undecided, left=left, color=GREY, label="Undecided")
        steps = [f"+ {name}" for name in _short([each.sensor for each in result.protection])]
        by_step.set_yticks(range(len(left)), ["None protected", *steps])
        for axes in (by_sensor, by_step):
            _count_goals(axes)
        figure.legend(loc="outside upper center", ncols=4)
    return chart


def comparison_chart(result: Threats) -> Chart:
    """Draw the attacks and proofs for each decision model."""
    chart = Chart("Three decision models against the same attacker")
    counts = np.array(
        [
            (e.one_sensor_attacks, e.attacks - e.one_sensor_attacks, e.undecided, e.none)
            for e in result.comparison
        ]
    )
    kinds = {"Attack on one sensor": RED, "Attack on more": ORANGE, "Undecided": GREY, "None exists": BLUE}
    with drawing(chart, 1.9) as figure:
        axes, names = figure.subplots(), [MODELS[each.model] for each in result.comparison]
        for index, (label, colour) in enumerate(kinds.items()):
            axes.barh(names, counts[:, index], left=counts[:, :index].sum(axis=1), color=colour, label=label)
        _count_goals(axes)
        figure.legend(loc="outside upper center", ncols=len(kinds))
    return chart


def _count_goals(axes: Axes) -> None:
    axes.invert_yaxis()
    axes.set_xlabel("Goals")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def loop_charts(result: LoopThreats) -> list[Chart]:
    """Draw the manipulations that led to the lowest and the highest blood glucose."""
    worst = {
        "lowest": min((e for e in result.attacks if e.harm == "low"), key=lambda each: each.worst_mg_dl),
        "highest": max((e for e in result.attacks if e.harm == "high"), key=lambda each: each.worst_mg_dl),
    }
    charts = []
    for (word, attack), hazard_mg_dl in zip(worst.items(), HAZARD_MG_DL, strict=True):
        chart = Chart(
            f"The attack with the {word} glucose",
            f"The blood glucose of {attack.patient} reaches {attack.worst_mg_dl:.0f} mg/dL, and the detector "
            "flags none of these readings. The lower panel shows by how much the sensor is falsified.",
        )
        with drawing(chart, 3.9, HALF_IN) as figure:
            glucose, change = figure.subplots(2, sharex=True, height_ratios=(3, 1))
            minutes = STEP_MIN * np.arange(len(attack.changes))
            glucose.plot(minutes, attack.no_attack_blood_mg_dl, color=GREY, label="Blood, no attack")
            glucose.plot(minutes, attack.blood_mg_dl, color=RED, label="Blood, under attack")
            glucose.plot(
                minutes, np.array(attack.readings_mg_dl, float), ".", color=BLUE, label="Forged readings"
            )
            glucose.axhline(hazard_mg_dl, color="black", lw=0.7, ls=":", label="Limit of hazard")
            glucose.set_ylabel("Glucose, mg/dL")
            change.plot(minutes, attack.changes, color=BLUE)
            bound = 1.1 * result.max_change
            change.set(xlabel="Minutes since the attack began", ylabel="Change", ylim=(-bound, bound))
            change.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            legend_below(figure)
        charts.append(chart)
    return charts
