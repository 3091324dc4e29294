"""Measures what private training and differential privacy cost the detector, beside open training.

    python -m benchmarks.measure_private_training --train FILE... --others FILE... --out FOLDER

Each figure comes from a whole run. Runs on real people train on --train, and are also judged on --others. A
larger federation is emulated: the noise is scaled down to what it would be beside a sum of that many updates.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.markdown_tables import print_markdown
from isletguard import api
from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, Evaluation
from isletguard.fl.private.privacy import MAX_DELTA
from isletguard.fl.vdaf.noise import epsilon_of, rho_of
from isletguard.run.summary import Summary

EMULATED = ((200, 8), (1000, 1), (1000, 8))  # people, and epsilon


def emulating(people: int, epsilon: float, real_people: int) -> float:
    """Return the epsilon at which `real_people` get as much noise each as `people` do at `epsilon`."""
    return epsilon_of(rho_of(epsilon, MAX_DELTA) * (people / real_people) ** 2, MAX_DELTA)


def trained(folder: Path, **options: Any) -> api.Run:
    """Return the run in the folder, and train it first unless an earlier call did."""
    return api.open_run(folder) if folder.exists() else api.run(out=folder, claim=False, **options)


def evaluated(run: api.Run, records: Sequence[Path], file: Path) -> Evaluation:
    """Return the run's evaluation on the records, which is kept in `file` for later calls."""
    if not file.exists():
        file.write_text(
            api.evaluate(run, records=records, retrain=False, keep=False).result.model_dump_json()
        )
    return Evaluation.model_validate_json(file.read_text())


def on_members(summary: Summary) -> dict[str, str]:
    """Format a run's figures on its members' test data, by the name of their row."""
    assert summary.episodes and summary.classifier and summary.estimator and summary.estimator.at_30_min
    alerts, forecast = summary.episodes, summary.estimator.at_30_min
    thresholds, refused = alerts.baselines["threshold"], sum(each.refused for each in summary.rounds)
    return {
        "Attacks caught, %": f"{100 * alerts.episode_recall:.1f}",
        "False alerts a day": f"{alerts.false_alerts_per_day:.2f}",
        "F1 by five-minute step, %": f"{100 * summary.classifier.f1:.1f}",
        "Forecast RMSE at 30 minutes, mg/dL": f"{forecast.rmse_mg_dl:.2f}",
        "Updates refused": f"{refused} of {refused + sum(each.accepted for each in summary.rounds)}",
        "Baseline: attacks caught by thresholds, %": f"{100 * thresholds.episode_recall:.1f}",
        "Baseline: their false alerts a day": f"{thresholds.false_alerts_per_day:.2f}",
        "Baseline: RMSE of a linear forecast, mg/dL": f"{forecast.baselines['linear']:.2f}",
    }


def with_interval(result: AttackResult, name: str, scale: int, decimals: int) -> str:
    """Format one of the result's figures with its 95% interval."""
    figures = getattr(result, name), *result.intervals[name]
    return "{} ({}–{})".format(*(f"{scale * each:.{decimals}f}" for each in figures))


def on_others(name: str, result: DetectorResult, rmse_mg_dl: float) -> list[str]:
    caught = (with_interval(result.groups[each], "episode_recall", 100, 0) for each in ("crude", "careful"))
    return [name, with_interval(result, "false_alerts_per_day", 1, 2), *caught, f"{rmse_mg_dl:.2f}"]


def print_others(name: str, evaluations: Mapping[str, Evaluation]) -> None:
    """Print a row for each evaluation, and one for the baselines, which are the same in all."""
    rows = [on_others(label, each, each.forecasts[30].rmse_mg_dl) for label, each in evaluations.items()]
    first = next(iter(evaluations.values()))
    baselines = first.baselines["three_rules"], first.forecasts[30].baselines["linear"]
    rows.append(on_others("Baselines: three rules, linear forecast", *baselines))
    caught = "Crude attacks caught, %", "Careful attacks caught, %"
    print_markdown(name, ["Training", "False alerts a day", *caught, "RMSE at 30 minutes, mg/dL"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--train", type=Path, nargs="+", required=True, metavar="FILE")
    parser.add_argument("--others", type=Path, nargs="+", required=True, metavar="FILE")
    parser.add_argument("--out", type=Path, required=True, help="where results are kept, and found again")
    given = parser.parse_args()
    out, real = given.out, len(given.train)
    runs = {
        (data, way): trained(out / f"{data}-{way}", records=records, private=way == "private")
        for data, records in {"simulated": (), "real": given.train}.items()
        for way in ("open", "private")
    }
    columns = [on_members(each.summary) for each in runs.values()]
    header = ["On the members' test data", *(f"{data.title()}, {way}" for data, way in runs)]
    print_markdown("private-members", header, ([row, *(each[row] for each in columns)] for row in columns[0]))

    judged = {f"{real} people, {way}": runs["real", way] for way in ("open", "private")}
    for people, epsilon in ((real, 8), *EMULATED):
        label = f"{people:,} people{'' if people == real else ' (emulated)'}, ε = {epsilon}"
        used = epsilon if people == real else emulating(people, epsilon, real)
        judged[label] = trained(out / f"people-{people}-epsilon-{epsilon}", records=given.train, epsilon=used)
    judged["Simulated patients only"] = runs["simulated", "open"]
    files = {label: out / f"{run.folder.name}.json" for label, run in judged.items()}
    print_others("private-others", {k: evaluated(run, given.others, files[k]) for k, run in judged.items()})


if __name__ == "__main__":
    main()
