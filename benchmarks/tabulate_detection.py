"""Prints the tables of docs/results/detection.md from the output of four `isletguard evaluate --json`.

    python -m benchmarks.tabulate_detection STANDARD OREF0 RECORDS_BY_SIMULATED RECORDS_BY_REAL

It also draws that page's Clarke error grid, from the last of them.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path

from benchmarks.markdown_tables import RESULTS, print_markdown
from isletguard.analyses.evaluate.charts import clarke_grid
from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, Evaluation

BASELINES = {
    "pooled": "Pooled training",
    "alone": "Each device alone",
    "cusum": "CUSUM",
    "thresholds": "Thresholds",
    "paper": "The paper's design",
    "behaviour_rules": "Behaviour rules",
    "random": "Random alarm",
}
GROUPS = {"sensor": "All sensor attacks", "concealed": "All concealed pump attacks"}
_SHARES = ("Caught, %", "Before the hazard, %")
_FALSE_ALERTS = "False alerts a day"


def estimate(result: AttackResult, name: str, scale: float = 1, decimals: int = 0) -> str:
    """Format a figure of the result with its 95% interval."""
    if (value := getattr(result, name)) is None:
        return "–"
    value, low, high = (f"{scale * each:.{decimals}f}" for each in (value, *result.intervals[name]))
    return f"{value} ({low}–{high})"


def caught(result: AttackResult) -> str:
    return estimate(result, "episode_recall", 100)


def shares(result: AttackResult) -> list[str]:
    return [caught(result), estimate(result, "before_hazard", 100)]


def false_alerts(result: DetectorResult) -> str:
    return estimate(result, "false_alerts_per_day", decimals=2)


def print_detectors(name: str, first_column: str, results: Mapping[str, DetectorResult | None]) -> None:
    rows = [[label, *shares(each), false_alerts(each)] for label, each in results.items() if each]
    print_markdown(name, (first_column, *_SHARES, _FALSE_ALERTS), rows)


def print_samples(evaluations: Mapping[str, Evaluation]) -> None:
    rows = [
        [
            name,
            each.people,
            f"{each.episodes:,}",
            "–" if each.source == "records" else f"{each.hazardous_episodes:,}",
            f"{each.attack_free_days:.0f}",
            f"{100 * each.time_in_range:.0f}",
        ]
        for name, each in evaluations.items()
    ]
    header = ("Test set", "People", "Episodes", "With a hazard", "Attack-free days", "Time in range, %")
    print_markdown("detection-samples", header, rows)


def print_simulated(standard: Evaluation, oref0: Evaluation) -> None:
    assert standard.left_out and standard.classifier_alone, "the standard evaluation must retrain"
    ours = {"**The detector**": standard, "Its classifier alone": standard.classifier_alone}
    baselines = {label: standard.baselines[name] for name, label in BASELINES.items()}
    print_detectors("detection-baselines", "Detector", ours | baselines)

    kinds = {f"`{name}`": each for name, each in standard.attacks.items()}
    kinds |= {label: standard.groups[name] for name, label in GROUPS.items()}
    rows = [
        [name, *shares(each), "–" if each.median_delay_min is None else f"{each.median_delay_min:.0f}"]
        for name, each in kinds.items()
    ]
    print_markdown("detection-attacks", ("Attack", *_SHARES, "Delay, min"), rows)

    points = standard.trade_offs["detector"]
    print_markdown(
        "detection-trade-off",
        (_FALSE_ALERTS, *(f"{each.false_alerts_per_day:.2f}" for each in points)),
        [("Caught, %", *(f"{100 * each.episode_recall:.0f}" for each in points))],
    )
    harder = {
        "Attacks at half size": standard.half_size,
        "Without command, reservoir and timing signals": standard.without_device_signals,
    }
    print_detectors("detection-harder", "Setting", harder)
    kind = standard.left_out.kind
    trained = {"with": standard.classifier_alone, "without": standard.left_out.result}
    rows = [[f"Trained {name} `{kind}`", caught(each.attacks[kind])] for name, each in trained.items()]
    print_markdown("detection-left-out", ("Classifier alone", f"`{kind}` caught, %"), rows)

    under_oref0 = {
        "**The detector**": oref0,
        "Its classifier alone": oref0.classifier_alone,
        "CUSUM": oref0.baselines["cusum"],
    }
    print_detectors("detection-oref0", "Detector under oref0", under_oref0)


def print_records(simulated: Evaluation, real: Evaluation) -> None:
    rules = real.baselines["three_rules"]
    results = [
        ("**Trained on the simulator**", simulated),
        ("Its classifier alone", simulated.classifier_alone),
        ("**Trained on records**", real),
        ("Its classifier alone", real.classifier_alone),
        *((BASELINES[name], real.baselines[name]) for name in ("cusum", "random")),
        ("Three rules", rules),
    ]
    rows = [
        [name, caught(each.groups["crude"]), caught(each.groups["careful"]), false_alerts(each)]
        for name, each in results
        if each
    ]
    header = ("Detector", "Crude forgeries caught, %", "Careful forgeries caught, %", _FALSE_ALERTS)
    print_markdown("records-detectors", header, rows)
    columns = (simulated, real)
    rows = [
        [f"`{kind}` caught, %", *(caught(each.attacks[kind]) for each in columns)]
        for kind in sorted(real.attacks)
    ]
    rows.append(["Finger-sticks asked a day", *(estimate(each, "checks_per_day", 1, 2) for each in columns)])
    print_markdown("records-forgeries", ("", "Trained on the simulator", "Trained on records"), rows)


def print_forecasts(evaluations: Mapping[tuple[str, str], Evaluation]) -> None:
    rows = [
        [*names, minutes]
        + [
            f"{rmse:.2f}"
            for rmse in (each.rmse_mg_dl, each.baselines["linear"], each.baselines["last_value"])
        ]
        + [f"{100 * (each.clarke_zones['A'] + each.clarke_zones['B']):.1f}"]
        for names, evaluation in evaluations.items()
        for minutes, each in evaluation.forecasts.items()
    ]
    header = ("Tested on", "Trained on", "Minutes ahead", "Detector", "Ridge regression", "Last value")
    print_markdown("forecasts", (*header, "Clarke zones A and B, %"), rows, text_columns=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluations", type=Path, nargs=4)
    standard, oref0, simulated, real = (
        Evaluation.model_validate_json(path.read_bytes()) for path in parser.parse_args().evaluations
    )
    print_samples({"Simulated": standard, "Simulated under oref0": oref0, "Real records": real})
    print_simulated(standard, oref0)
    print_records(simulated, real)
    print_forecasts(
        {
            ("Simulator", "Simulator"): standard,
            ("Records", "Simulator"): simulated,
            ("Records", "Records"): real,
        }
    )
    (RESULTS / "clarke.svg").write_bytes(clarke_grid(real.forecasts).svg)


if __name__ == "__main__":
    main()
