"""Prints the tables of docs/results/main-paper.md from a reproduction and a run in the paper's setting."""

import argparse
from pathlib import Path

from benchmarks.markdown_tables import print_markdown
from isletguard import api
from isletguard.analyses.reproduce import published
from isletguard.analyses.reproduce.config import Variation
from isletguard.analyses.reproduce.results import Experiments, Reproduction
from isletguard.analyses.reproduce.tables import BACKBONE_NAMES, quality_table, spread, windows_table
from isletguard.display.table import percent
from isletguard.fl.detectors.paper.tampering import FEATURES
from isletguard.run.summary import Summary


def print_quality(experiments: Experiments) -> None:
    """Print the estimator's errors and the classifiers' scores beside Tables VI and VII."""
    forecasts, classifiers = windows_table(experiments), quality_table(experiments)
    print_markdown("paper-forecast", forecasts.header, forecasts.rows)
    exported = [row for row in classifiers.rows if not row[0].endswith("float")]
    print_markdown("paper-classifiers", classifiers.header, exported)
    recalls = (
        spread((100 * each.by_attack[feature].recall for each in experiments.scores), 1)
        for feature in FEATURES
    )
    names = (feature.replace("_", " ").capitalize() for feature in FEATURES)
    print_markdown("paper-features", ("Tampered value", *names), [("Recall, %", *recalls)])


def print_sizes(experiments: Experiments) -> None:
    """Print each classifier's size in bytes, beside Table VII."""
    rows = []
    for backbone in experiments.plan.bodies:
        paper, ours = published.CLASSIFIERS[backbone], experiments.trials[0].by_body[backbone]
        sizes = paper.int8_bytes, ours.int8.size_bytes, paper.float_bytes, ours.float32.size_bytes
        rows.append((BACKBONE_NAMES[backbone], *(f"{size:,}" if size else "–" for size in sizes)))
    header = ("Classifier", "Paper, int8", "Ours, int8", "Paper, float", "Ours, float")
    print_markdown("paper-sizes", header, rows)


def print_devices(experiments: Experiments) -> None:
    """Print RMSE and accuracy after the first and the last round, by the number of devices that train."""
    rounds, rows = (1, experiments.plan.rounds), []
    for count in range(1, experiments.plan.devices + 1):
        curves = [trial.by_devices[count] for trial in experiments.trials]
        rmse = (spread(each.rmse_mg_dl[number - 1] for each in curves) for number in rounds)
        accuracy = (spread(100 * each.accuracy[number - 1] for each in curves) for number in rounds)
        rows.append((count, *rmse, *accuracy))
    header = ("Devices", *(f"{name}, round {number}" for name in ("RMSE", "Accuracy") for number in rounds))
    print_markdown("paper-devices", header, rows)


def print_sensitivity(experiments: Experiments) -> None:
    """Print the first seed's results under each sensor and jitter, the noisiest first."""
    results = [(Variation.of("", experiments.plan.conditions), experiments.scores[0])]
    results += [(each.variation, each.scores) for each in experiments.sensitivity]
    results.sort(key=lambda result: (result[0].sensor_wander_mg_dl, result[0].jitter), reverse=True)
    rows = [
        (
            f"{variation.sensor_wander_mg_dl:g}",
            f"{variation.sensor_noise_mg_dl:g}",
            f"{100 * variation.jitter:g}%",
            *(f"{scores.squared_errors[name].root:.2f}" for name in ("exported", "linear", "last_value")),
            *(percent(scores.confusions[name].accuracy) for name in ("exported", "threshold")),
        )
        for variation, scores in results
    ]
    errors = ("RMSE, BiLSTM", "RMSE, linear", "RMSE, last value")
    header = ("Wander", "Noise", "Jitter", *errors, "Accuracy, BiLSTM", "Accuracy, thresholds")
    print_markdown("paper-sensitivity", header, rows, text_columns=0)


def print_run(summary: Summary) -> None:
    """Print a run's test scores after and before export, beside the baselines'."""
    estimator, classifier = summary.estimator, summary.classifier
    assert estimator and classifier
    models = {
        "BiLSTM, int8": (estimator.rmse_mg_dl, classifier),
        "BiLSTM, float": (estimator.float_rmse_mg_dl, classifier.before_export),
        "Linear forecast and thresholds": (estimator.baselines["linear"], classifier.baselines["threshold"]),
    }
    rows = [
        (name, f"{rmse:.2f}", *map(percent, (each.accuracy, each.precision, each.recall, each.benign_recall)))
        for name, (rmse, each) in models.items()
    ]
    header = ("Model", "RMSE, mg/dL", "Accuracy", "Precision", "Attack recall", "Benign recall")
    print_markdown("paper-run", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reproduction", type=Path, help="the folder that `isletguard reproduce` wrote")
    parser.add_argument("run", type=Path, help="a run of configs/paper.toml")
    given = parser.parse_args()
    file = given.reproduction / "reproduction.json"
    experiments = Reproduction.stored(file.read_bytes(), file).experiments
    if experiments is None:
        parser.error(f"{file} was made with --no-train")
    print_quality(experiments)
    print_sizes(experiments)
    print_devices(experiments)
    print_sensitivity(experiments)
    print_run(api.open_run(given.run).summary)


if __name__ == "__main__":
    main()
