"""Formats the results of guards as tables of text."""

from collections.abc import Mapping
from dataclasses import replace

from isletguard.analyses.guard.results import GuardEvaluation, GuardResult, HarmFigures
from isletguard.display.table import Table, counted

_NAMES = {
    "yours": "Your detector, fallback, envelope, low-check",
    "sensor_alarms": "Sensor's own alarms, fallback",
    "perfect_alert": "Perfect alert at onset, fallback",
}
_HARM_COLUMNS = (
    "Hazard caused, % low / high",
    "Silent hazard, %",
    "Minutes added, low / high",
    "Risk added",
)


def guard_tables(evaluation: GuardEvaluation) -> list[Table]:
    """Return the tables of harm averted, of harm by kind of attack, and of days without an attack."""
    results = {
        "No response": evaluation.no_response,
        "Default guard": evaluation,
        **{_NAMES.get(name, name): each for name, each in evaluation.comparisons.items()},
    }
    unguarded = evaluation.no_response.harm
    note = (
        f"Of {counted(unguarded.windows, 'attack')}, {unguarded.caused:,} cause a hazard if nobody responds: "
        "blood glucose passes 54 or 250 mg/dL within eight hours, and does not without the attack. The share "
        "averted is the net fall in those hazards. Slow attacks are drifting, held and replayed readings. "
        "The default guard is this detector with the countermeasures "
        f"{', '.join(evaluation.countermeasures)}. The simulated person responds late, and not always. "
        "Brackets hold 95% confidence intervals. These attacks start at other times than those that measure "
        "detection, and are followed for longer, so the two counts of hazards differ."
    )
    averted = averted_table(results, note)
    if evaluation.has_too_few_hazards:
        rows = [[name, "–", "–", *prompts] for name, _, _, *prompts in averted.rows]
        remark = "The attacks caused too few hazards to give a share. Use more patients or episodes."
        averted = replace(averted, rows=rows, note=f"{remark} {note}")
    return [averted, kind_table(evaluation), harm_table(results), day_table(results)]


def averted_table(results: Mapping[str, GuardResult], note: str = "") -> Table:
    """Tabulate the hazards that each guard averts, and its prompts."""
    rows = [
        [
            name,
            *(_estimate(each, figure, 100, 0) for figure in ("averted", "averted_slow")),
            *(_estimate(each, figure, 1, 2) for figure in ("checks_per_day", "false_alerts_per_day")),
        ]
        for name, each in results.items()
    ]
    header = (
        *("Guard", "Hazards averted, %", "Averted in slow attacks, %"),
        *("Finger-sticks asked a day", "False alerts a day"),
    )
    return Table("Harm averted", header, rows, note)


def kind_table(evaluation: GuardEvaluation) -> Table:
    """Tabulate each kind's harm without a response, and what the default guard leaves of it."""
    rows = [
        [name, *_harm_cells(harm), *_harm_cells(evaluation.attacks[name])[::2]]
        for name, harm in evaluation.no_response.attacks.items()
    ]
    note = (
        "The last two columns are with the default guard, and the others without any response. A hazard is "
        "silent if it lasts half an hour without the sensor's own alarm. The minutes are those under 54 and "
        "over 250 mg/dL, and the risk is Kovatchev's index from 0 to 100. Both are means over all attacks."
    )
    header = ("Attack", *_HARM_COLUMNS, "With the guard: hazard caused, %", "With the guard: minutes added")
    return Table("Harm by kind of attack", header, rows, note)


def harm_table(results: Mapping[str, GuardResult]) -> Table:
    """Tabulate the harm that is left under each guard."""
    rows = [
        [name, *_harm_cells(each.harm), f"{100 * each.harm.hazardous / each.harm.windows:.0f}"]
        + [f"{100 * share:.0f}" for share in (each.low_when_forged_high, each.high_when_forged_low)]
        for name, each in results.items()
    ]
    forged = ("Lows with readings forged to 400, %", "Highs with readings forged to 40, %")
    header = ("Guard", *_HARM_COLUMNS, "Any hazard, %", *forged)
    note = (
        "The last three columns give the share of eight-hour periods with a hazard, whatever its cause. The "
        "last two are a fixed test of each guard, in which the sensor shows that value for four hours."
    )
    return Table("Harm that remains under each guard", header, rows, note)


def day_table(results: Mapping[str, GuardResult]) -> Table:
    """Tabulate what each guard does to days without an attack."""
    rows = [
        [
            name,
            f"{100 * (days := each.ordinary_days).time_in_range:.1f}",
            f"{100 * days.time_low:.2f}",
            f"{days.sticks_per_day:.2f}",
            f"{days.night_prompts_per_week:.1f}",
            f"{100 * days.hazards_from_prompts / days.days:.1f}",
            f"{100 * each.sick_days.time_in_range:.1f}",
        ]
        for name, each in results.items()
    ]
    header = (
        *("Guard", "Time in range, %", "Time under 54 mg/dL, %", "Finger-sticks taken a day"),
        *("Night prompts a week", "Days with a hazard from prompts, %", "Time in range on a sick day, %"),
    )
    note = (
        "The range is 70 to 180 mg/dL. A prompt is an alert or a request for a finger-stick. On a sick day, "
        "insulin sensitivity is suddenly 30% lower."
    )
    return Table("What each guard costs on days without an attack", header, rows, note)


def _estimate(result: GuardResult, name: str, scale: float, decimals: int) -> str:
    if (value := getattr(result, name)) is None:
        return "–"
    if not result.countermeasures:
        return f"{value:.0f}"
    value, low, high = (f"{scale * each:z.{decimals}f}" for each in (value, *result.intervals[name]))
    return f"{value} ({low} to {high})" if low.startswith("-") else f"{value} ({low}–{high})"


def _harm_cells(harm: HarmFigures) -> list[str]:
    low, high, silent = (
        100 * count / harm.windows for count in (harm.caused_low, harm.caused_high, harm.silent)
    )
    minutes = f"{harm.added_low_min:z.0f} / {harm.added_high_min:z.0f}"
    return [f"{low:.0f} / {high:.0f}", f"{silent:.1f}", minutes, f"{harm.added_risk:z.1f}"]
