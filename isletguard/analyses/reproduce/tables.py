"""Formats a reproduction's results beside the paper's, as tables of text."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from statistics import mean, stdev

from isletguard.analyses.reproduce import published
from isletguard.analyses.reproduce.config import Variation
from isletguard.analyses.reproduce.game import Solution
from isletguard.analyses.reproduce.results import Experiments, Footprint, Reproduction
from isletguard.display.table import Table, percent
from isletguard.fl.detectors.paper.tampering import FEATURES
from isletguard.fl.metrics import Confusion, Scores
from isletguard.fl.network import Backbone

BACKBONE_NAMES: dict[Backbone, str] = {"mlp": "MLP", "cnn": "CNN", "bilstm": "BiLSTM"}
_FORECAST_BASELINES = {"linear": "Linear, per device", "last_value": "Last value"}
_MEASURES: dict[str, Callable[[Confusion], float]] = {
    "Accuracy": attrgetter("accuracy"),
    "Precision": attrgetter("precision"),
    "Attack recall": attrgetter("recall"),
    "Benign recall": attrgetter("benign_recall"),
    "F1": attrgetter("f1"),
}
_NOT_GIVEN = "–"


def spread(values: Iterable[float], decimals: int = 2) -> str:
    """Format the mean, with the standard deviation if there is more than one value."""
    values = list(values)
    deviation = f" ± {stdev(values):.{decimals}f}" if len(values) > 1 else ""
    return f"{mean(values):.{decimals}f}{deviation}"


def _percents(shares: Iterable[float]) -> str:
    return spread(100 * share for share in shares)


def _rmse_mg_dl(scores: Sequence[Scores], name: str) -> list[float]:
    return [each.squared_errors[name].root for each in scores]


def setting(experiments: Experiments) -> str:
    """Describe the data, the sensor and the seeds behind the figures."""
    config, conditions = experiments.plan, experiments.plan.conditions
    return (
        f"{config.devices} devices with {config.data_scale:.0%} of Table V's data; "
        f"{config.rounds} rounds a tier. "
        f"The sensor reads every 5 minutes, with a wander of {conditions.sensor_wander_mg_dl:g} and a noise "
        f"of {conditions.sensor_noise_mg_dl:g} mg/dL, which gives a last-value error of "
        f"{mean(_rmse_mg_dl(experiments.scores, 'last_value')):.2f} mg/dL. Message delays jitter by "
        f"{100 * conditions.jitter:g}%. Tampered values stay in the stream. Figures are the mean ± standard "
        f"deviation over the seeds: {', '.join(map(str, config.seeds))}."
    )


def targets_table(experiments: Experiments) -> Table:
    """Tabulate whether the paper's RMSE and accuracy were reached."""
    rmse = _rmse_mg_dl(experiments.scores, "exported")
    accuracy = [each.confusions["exported"].accuracy for each in experiments.scores]
    max_mg_dl, least = published.TARGET_RMSE_MG_DL, published.TARGET_ACCURACY
    rows = [
        ("RMSE, mg/dL", str(max_mg_dl), spread(rmse), _verdict(mean(rmse) <= max_mg_dl)),
        ("Accuracy, %", f"{100 * least:.2f}", _percents(accuracy), _verdict(mean(accuracy) >= least)),
    ]
    return Table(
        "The paper's targets", ("Measure", "Paper", "Ours, int8", "Target"), rows, setting(experiments)
    )


def _verdict(reached: bool) -> str:
    return "reached" if reached else "missed"


def windows_table(experiments: Experiments) -> Table:
    """Tabulate the RMSE by window, beside Table VI."""
    rows = [
        (
            f"BiLSTM, {window} steps",
            str(published.RMSE_BY_WINDOW.get(window, _NOT_GIVEN)),
            spread(trial.by_window[window].int8_mg_dl for trial in experiments.trials),
            spread(trial.by_window[window].float32_mg_dl for trial in experiments.trials),
        )
        for window in experiments.plan.windows
    ]
    rows += [
        (label, _NOT_GIVEN, _NOT_GIVEN, spread(_rmse_mg_dl(experiments.scores, name)))
        for name, label in _FORECAST_BASELINES.items()
    ]
    header = ("Forecast", "Paper", "Ours, int8", "Ours, float")
    return Table(
        "Table VI: RMSE by window, mg/dL", header, rows, "One step ahead, on later, untampered data."
    )


def quality_table(experiments: Experiments) -> Table:
    """Tabulate each classifier's quality, beside Table VII."""

    def ours(label: str, scores: Sequence[Scores], name: str) -> tuple[str, ...]:
        confusions = [each.confusions[name] for each in scores]
        return label, *(_percents(map(measure, confusions)) for measure in _MEASURES.values())

    rows = []
    for backbone in experiments.plan.bodies:
        label, paper = BACKBONE_NAMES[backbone], published.CLASSIFIERS[backbone]
        accuracy, precision, recall, f1 = (
            f"{100 * share:.2f}" for share in (paper.accuracy, paper.precision, paper.recall, paper.f1)
        )
        scores = [trial.by_body[backbone].scores for trial in experiments.trials]
        rows += [
            (f"{label}, paper", accuracy, precision, recall, _NOT_GIVEN, f1),
            ours(f"{label}, int8", scores, "exported"),
            ours(f"{label}, float", scores, "float"),
        ]
    rows.append(ours("Thresholds, per device", experiments.scores, "threshold"))
    note = (
        "Malicious is our positive class. The paper says the same of its own, but with Table V's counts its "
        "BiLSTM's figures agree only if benign is positive; its recall of attacks is then about 99.1%."
    )
    return Table("Table VII: classifiers, %", ("Model", *_MEASURES), rows, note)


def features_table(experiments: Experiments) -> Table:
    """Tabulate each classifier's recall by the feature that was tampered with."""

    def recalls(backbone: Backbone, feature: str) -> str:
        return _percents(
            each.by_body[backbone].scores.by_attack[feature].recall for each in experiments.trials
        )

    backbones = experiments.plan.bodies
    rows = [(feature, *(recalls(backbone, feature) for backbone in backbones)) for feature in FEATURES]
    return Table(
        "Attack recall by tampered feature, int8, %",
        ("Feature", *map(BACKBONE_NAMES.__getitem__, backbones)),
        rows,
    )


def footprint_table(experiments: Experiments) -> Table:
    """Tabulate each classifier's size and latency, beside Table VII."""

    def row(label: str, ours: Sequence[Footprint], size: int | None, latency_ms: float | None) -> list[str]:
        return [
            label,
            f"{size:,}" if size else _NOT_GIVEN,
            f"{max(each.size_bytes for each in ours):,}",
            f"{latency_ms:.4f}" if latency_ms else _NOT_GIVEN,
            spread((each.latency_ms for each in ours), 4),
        ]

    rows = []
    for backbone in experiments.plan.bodies:
        label, paper = BACKBONE_NAMES[backbone], published.CLASSIFIERS[backbone]
        ours = [trial.by_body[backbone] for trial in experiments.trials]
        rows += [
            row(f"{label}, int8", [each.int8 for each in ours], paper.int8_bytes, paper.int8_latency_ms),
            row(
                f"{label}, float", [each.float32 for each in ours], paper.float_bytes, paper.float_latency_ms
            ),
        ]
    header = ("Classifier", "Bytes, paper", "Bytes, ours", "Latency, paper, ms", "Latency, ours, ms")
    note = "The paper's devices are Raspberry Pis and ours ran on this machine, so latencies do not compare."
    return Table("Table VII: size and latency", header, rows, note)


def devices_table(experiments: Experiments) -> Table:
    """Tabulate RMSE and accuracy after some rounds, by number of devices."""
    rounds = sorted({1, min(5, experiments.plan.rounds), experiments.plan.rounds})
    rows = []
    for count in range(1, experiments.plan.devices + 1):
        curves = [trial.by_devices[count] for trial in experiments.trials]
        rmse = (spread(each.rmse_mg_dl[number - 1] for each in curves) for number in rounds)
        accuracy = (_percents(each.accuracy[number - 1] for each in curves) for number in rounds)
        rows.append((str(count), *rmse, *accuracy))
    header = ("Devices", *(f"{name} {number}" for name in ("RMSE", "Accuracy") for number in rounds))
    note = (
        "After the round that each column names: float models on all devices' validation data, in mg/dL "
        "and %. The paper's text gives only a trend: with more devices, both improve in fewer rounds."
    )
    return Table("Figures 7 and 8: by number of devices", header, rows, note)


def sensitivity_table(experiments: Experiments) -> Table:
    """Tabulate the results under each variation of sensor and jitter."""

    def row(variation: Variation, scores: Scores) -> tuple[str, ...]:
        rmse = {name: scores.squared_errors[name].root for name in ("exported", *_FORECAST_BASELINES)}
        ours, thresholds = (scores.confusions[name].accuracy for name in ("exported", "threshold"))
        reached = {
            "RMSE": rmse["exported"] <= published.TARGET_RMSE_MG_DL,
            "accuracy": ours >= published.TARGET_ACCURACY,
        }
        return (
            variation.name,
            f"{variation.sensor_wander_mg_dl:g}, {variation.sensor_noise_mg_dl:g}",
            f"{100 * variation.jitter:g}%",
            *(f"{value:.2f}" for value in rmse.values()),
            percent(ours),
            percent(thresholds),
            ", ".join(name for name, met in reached.items() if met) or "neither",
        )

    rows = [row(Variation.of("As above", experiments.plan.conditions), experiments.scores[0])]
    rows += [row(each.variation, each.scores) for each in experiments.sensitivity]
    header = (
        "Conditions",
        "Sensor",
        "Jitter",
        "RMSE",
        "Linear",
        "Last value",
        "Accuracy",
        "Thresholds",
        "Reaches",
    )
    note = (
        "Not our result: the paper states neither sensor nor jitter, and this shows how much they decide. "
        f"Both tiers are trained anew for each row, with seed {experiments.plan.seeds[0]} alone, and scored "
        "in int8. Sensor is wander and noise; it and the three forecast errors are in mg/dL."
    )
    if not any(row[-1].endswith("accuracy") for row in rows):
        easiest = experiments.sensitivity[-1].scores.by_attack
        weakest = min(easiest, key=lambda feature: easiest[feature].recall)
        note += (
            f" No row reaches the accuracy. In the last, the weakest feature is {weakest}, "
            f"with a recall of {percent(easiest[weakest].recall)}."
        )
    return Table("Sensitivity study: other sensors and jitter", header, rows, note)


def game_table(solution: Solution) -> Table:
    """Tabulate the best update rate by each of the game's two criteria."""
    game = solution.game
    choices = {
        "Best against the adversaries (eq. 5)": solution.moves[solution.best_updates - 1],
        "Least convergence cost (eq. 7)": solution.moves[solution.cheapest_updates - 1],
    }
    rows = [
        (
            name,
            str(move.updates),
            str(move.identified),
            *(f"{value:.4g}" for value in (move.honest_gain, move.adversary_gain, move.advantage)),
        )
        for name, move in choices.items()
    ]
    note = (
        f"Λ = {game.change_rate:g}, ϑ = {game.prediction_rate:g}, |N| = {game.honest}, "
        f"|M| = {game.adversaries}, k = {game.states}, φ = {game.transitions}, ΔW = {game.weight_change:g} "
        f"for a device and {game.traced_change:g} for an adversary; the paper gives no values. U and P count "
        "in one interval. We read the paper so: adversaries identify the weights at most ϑ / U times, and "
        "the cost is the largest H over H at U."
    )
    header = ("Choice", "Updates U", "Identified P", "ΣH", "ΣA", "L")
    return Table("Stackelberg game: the best update rate", header, rows, note)


def reproduction_tables(reproduction: Reproduction) -> list[Table]:
    """Return the tables of the experiments, if they were run, and of the game."""
    tables = []
    if experiments := reproduction.experiments:
        parts = (targets_table, windows_table, quality_table, features_table, footprint_table, devices_table)
        tables = [table(experiments) for table in parts]
        if experiments.sensitivity:
            tables.append(sensitivity_table(experiments))
    return [*tables, game_table(reproduction.game)]
