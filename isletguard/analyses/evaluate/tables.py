"""Formats an evaluation as tables of text."""

from collections.abc import Mapping

from isletguard.analyses.attack_labels import group_label
from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, Evaluation, ForecastQuality
from isletguard.display.table import Table, counted

NAMES = {
    "detector": "This detector",
    "yours": "Your detector",
    "classifier": "Its classifier alone",
    "paper": "The paper's design",
    "thresholds": "Thresholds",
    "three_rules": "Three plain rules",
    "behaviour_rules": "Behaviour rules",
    "cusum": "CUSUM",
    "alone": "Each device alone",
    "pooled": "Pooled training",
    "random": "Random alarm",
}
_DETECTION_COLUMNS = ("Attacks caught, %", "Alerted before the hazard, %", "Median delay, min")


def _figure(result: AttackResult, name: str, scale: float = 1, decimals: int = 0) -> str:
    if (value := getattr(result, name)) is None:
        return "–"
    value, *ends = (f"{scale * each:.{decimals}f}" for each in (value, *result.intervals.get(name, ())))
    return f"{value} ({'–'.join(ends)})" if ends else value


def _detection_cells(result: AttackResult) -> list[str]:
    shares = [_figure(result, name, 100) for name in ("episode_recall", "before_hazard")]
    return [*shares, _figure(result, "median_delay_min")]


def _detector_row(name: str, result: DetectorResult) -> list[str]:
    return [name, *_detection_cells(result), _figure(result, "false_alerts_per_day", decimals=2)]


def by_detector(evaluation: Evaluation) -> dict[str, DetectorResult]:
    """Return our result and the baselines', under the names and in the order in which they are shown."""
    results: dict[str, DetectorResult] = {"detector": evaluation, **evaluation.baselines}
    if evaluation.classifier_alone:
        results["classifier"] = evaluation.classifier_alone
    return {shown: results[name] for name, shown in NAMES.items() if name in results}


def _setting(evaluation: Evaluation) -> str:
    """Return the sentences that say what the detectors were tested on, and how to read their figures."""
    people = "1 person" if evaluation.people == 1 else f"{evaluation.people:,} people"
    sentences = [
        f"The test covers {people} and {counted(evaluation.episodes, 'attack episode')}, of which "
        f"{evaluation.hazardous_episodes:,} reached a hazard. The {evaluation.attack_free_days:,.0f} "
        f"attack-free days had {evaluation.time_in_range:.0%} of readings in range (70 to 180 mg/dL), and "
        f"successive readings differed by {evaluation.last_value_rmse_mg_dl:.1f} mg/dL (root mean square). "
        "The share caught is a mean over the kinds of attack. Each baseline that has a threshold is set to "
        "raise no more false alerts than this detector.",
        "Brackets hold 95% confidence intervals."
        if evaluation.intervals
        else "Intervals are left out, since with so few people their ends are single people's figures.",
    ]
    if evaluation.source == "records":
        sentences.append("A recorded patient does not respond to an injected attack, so no hazard follows.")
    if evaluation.checks_per_day is not None:
        checks = _figure(evaluation, "checks_per_day", decimals=2)
        sentences.append(f"The monitor asked for {checks} finger-sticks a day.")
    if evaluation.controller != "proportional":
        sentences.append(f"The controller is {evaluation.controller}, which the detector did not train on.")
    if evaluation.controller == "oref0":
        sentences.append("That controller is slower, so its default sample is smaller than the standard one.")
    return " ".join(sentences)


def evaluation_tables(evaluation: Evaluation) -> list[Table]:
    """Return the tables by detector and by attack, and any of harder settings and forecasts."""
    header = ("Detector", *_DETECTION_COLUMNS, "False alerts a day")
    by_kind = [
        [name, f"{each.episodes:,}", *_detection_cells(each)] for name, each in evaluation.attacks.items()
    ]
    by_kind += [
        [group_label(name), f"{each.episodes:,}", *_detection_cells(each)]
        for name, each in evaluation.groups.items()
    ]
    tables = [
        Table(
            "Attacks detected, beside the baselines",
            header,
            [_detector_row(*each) for each in by_detector(evaluation).items()],
            _setting(evaluation),
        ),
        Table("Detection by kind of attack", ("Attack", "Episodes", *_DETECTION_COLUMNS), by_kind),
    ]
    harder = {
        "Attacks at half size": evaluation.half_size,
        "Without command, reservoir and timing signals": evaluation.without_device_signals,
    }
    rows, note = [_detector_row(name, result) for name, result in harder.items() if result], ""
    if left_out := evaluation.left_out:
        rows.append(_detector_row(f"Trained without {left_out.kind}", left_out.result))
        if left_out.kind in evaluation.attacks:
            unmet, met = (
                _figure(each.attacks[left_out.kind], "episode_recall", 100)
                for each in (left_out.result, evaluation.classifier_alone or evaluation)
            )
            note = (
                f"Of the {left_out.kind} attacks themselves, a classifier that never met them in training "
                f"caught {unmet}%, and one that did caught {met}%."
            )
    if rows:
        tables.append(Table("Detection in harder settings", ("Setting", *header[1:]), rows, note))
    return [*tables, forecast_table(evaluation.forecasts)] if evaluation.forecasts else tables


def forecast_table(forecasts: Mapping[int, ForecastQuality]) -> Table:
    """Tabulate the forecast's RMSE beside its baselines', with its Clarke zones, by horizon."""
    rows = [
        [
            f"{minutes} min",
            *(
                f"{rmse:.2f}"
                for rmse in (each.rmse_mg_dl, each.baselines["linear"], each.baselines["last_value"])
            ),
            " / ".join(f"{100 * share:.1f}" for share in each.clarke_zones.values()),
        ]
        for minutes, each in forecasts.items()
    ]
    header = ("Horizon", "This detector", "Linear model", "Last value", "Clarke zones A to E, %")
    note = (
        "The linear model is a ridge regression on the last five steps, fitted to each person's first days."
    )
    return Table("Error of the glucose forecast (RMSE, mg/dL)", header, rows, note)
