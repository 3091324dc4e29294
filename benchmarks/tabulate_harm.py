"""Prints the tables of docs/results/harm.md.

    python -m benchmarks.tabulate_harm STANDARD OREF0 VARIANTS

The first two files are the output of `isletguard evaluate --json`, and the last is that of `measure_guard`.
"""

import argparse
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from benchmarks.markdown_tables import print_markdown
from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.evaluate.standard_cases import LEFT_OUT
from isletguard.analyses.guard.harm import SLOW_KINDS
from isletguard.analyses.guard.results import GuardResult, HarmFigures
from isletguard.analyses.guard.tables import averted_table, day_table
from isletguard.display.table import Table

Results = Mapping[str, GuardResult]
NAMES = {
    "no_response": "No response",
    "default": "Default guard",
    "monitor": "Monitor with fallback",
    "sensor_alarms": "Sensor's alarms with fallback",
    "perfect_alert": "Perfect alert with fallback",
    "fallback": "Detector with fallback",
    "thresholds": "Thresholds with fallback",
    "envelope": "Envelope without a detector",
    "no_trigger": "Default without `finger-sticks`",
    "random_sticks": "`random-sticks` in its place",
    "bedtime_sticks": "`bedtime-sticks` in its place",
    "no_high_check": "Default without `high-check`",
    "high_alert": "Default with `high-alert`",
    "delivery_count": "Default with `delivery-count`",
    "meal_notice": "The same with `meal-notice`",
    "answers_less": "People who respond less",
    "half_size": "Attacks at half size",
    "left_out": f"Trained without `{LEFT_OUT}`",
}
MAIN = ("default", "monitor", "sensor_alarms", "perfect_alert")
PARTS = (
    *("fallback", "thresholds", "envelope", "no_trigger", "random_sticks", "bedtime_sticks"),
    *("no_high_check", "high_alert", "delivery_count", "meal_notice"),
)
HARDER = ("answers_less", "half_size", "left_out")


def stored_guards(path: Path) -> dict[str, GuardResult]:
    """Return the guards of a simulated evaluation, by their keys in NAMES."""
    guard = Evaluation.model_validate_json(path.read_bytes()).guard
    assert guard, f"{path} was evaluated without guards"
    return {"no_response": guard.no_response, "default": guard, **guard.comparisons}


def print_guards(name: str, make: Callable[[Results], Table], results: Results, keys: Sequence[str]) -> None:
    table = make({NAMES[key]: results[key] for key in keys})
    print_markdown(name, table.header, table.rows)


def remaining_harm_table(results: Results) -> Table:
    """Tabulate the harm that attacks do under each guard."""
    rows = [
        [
            name,
            *(f"{count:,}" for count in (each.harm.caused, each.harm.silent, each.harm.hazardous)),
            _minutes(each.harm),
            f"{100 * each.low_when_forged_high:.0f}",
            f"{100 * each.high_when_forged_low:.0f}",
        ]
        for name, each in results.items()
    ]
    header = ("Guard", "Caused hazards", "Silent hazards", "Hazards of any cause", "Minutes added")
    return Table("", (*header, "Lows if forged to 400, %", "Highs if forged to 40, %"), rows)


def _minutes(harm: HarmFigures) -> str:
    return f"{harm.added_low_min + harm.added_high_min:z.0f}"


def print_kinds(results: Results) -> None:
    columns = [results[key].attacks for key in ("no_response", "default", "monitor")]
    rows = [[f"`{kind}`", *(each[kind].caused for each in columns)] for kind in columns[0]]
    rows.append(["All slow attacks", *(sum(each[kind].caused for kind in SLOW_KINDS) for each in columns)])
    print_markdown(
        "harm-attacks", ("Attack", *(NAMES[key] for key in ("no_response", "default", "monitor"))), rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("standard", "oref0", "variants"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    results, oref0 = stored_guards(given.standard), stored_guards(given.oref0)
    for key, variant in map(json.loads, given.variants.read_text().splitlines()):
        results[key] = GuardResult.model_validate(variant)
    print_guards("harm-averted", averted_table, results, MAIN)
    print_kinds(results)
    print_guards("harm-remaining", remaining_harm_table, results, ("no_response", *MAIN, "envelope"))
    print_guards("harm-days", day_table, results, ("no_response", *MAIN[:-1]))
    print_guards("harm-parts", averted_table, results, PARTS)
    print_guards("harm-harder", averted_table, results, HARDER)
    print_guards("harm-oref0", averted_table, oref0, ("default", "sensor_alarms", "perfect_alert"))
    print_guards("harm-oref0-remaining", remaining_harm_table, oref0, ("no_response", "default"))
    print_guards("harm-oref0-days", day_table, oref0, ("no_response", "default"))


if __name__ == "__main__":
    main()
