"""Formats an evaluation as tables of text."""

from collections.abc import Mapping

from isletguard.analyses.evaluate.results import AttackResult, DetectorResult, Evaluation, ForecastQuality
from isletguard.display.table import Table

NAMES = {
    "detector": "This detector",
    "yours": "Yours",
    "classifier": "Its classifier alone",
    "paper": "Paper's design",
    "thresholds": "Thresholds",
    "three_rules": "Three plain rules",
    "behaviour_rules": "Behaviour rules",
    "cusum": "CUSUM",
    "alone": "Each device alone",
    "pooled": "Pooled training",
    "random": "Random alarm",
}
_DETECTION_COLUMNS = ("Caught, %", "Before hazard, %", "Delay, min")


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


def evaluation_tables(evaluation: Evaluation) -> list[Table]:
    """Return the tables by detector and by attack, and any of harder settings and forecasts."""
    header = ("Detector", *_DETECTION_COLUMNS, "False alerts a day")
    setting = (
        f"People: {evaluation.people}. Episodes: {evaluation.episodes:,}, of which "
        f"{evaluation.hazardous_episodes:,} hazardous. Attack-free days: {evaluation.attack_free_days:,.0f}, "
        f"with {evaluation.time_in_range:.0%} of readings in range and a last-value error of "
        f"{evaluation.last_value_rmse_mg_dl:.1f} mg/dL. Caught is a mean over kinds, delay the median of "
        "those caught. Baselines with a threshold are set to raise no more false alerts than this detector, "
        "and those that train are classifiers alone."
    )
    if evaluation.intervals:
        setting += " 95% intervals are in brackets."
    else:
        setting += " Intervals are left out, since with so few people their ends are single people's figures."
    if evaluation.source == "records":
        setting += " Injected attacks do not move a recorded patient, so no hazard follows from them."
    if evaluation.checks_per_day is not None:
        setting += f" Finger-sticks asked for a day: {_figure(evaluation, 'checks_per_day', decimals=2)}."
    if evaluation.controller != "proportional":
        setting += f" The controller is {evaluation.controller}, which the detector did not train on."
    if evaluation.controller == "oref0":
        setting += " It is slower, so its default sample is smaller than the standard one."
    by_kind = [
        [name, f"{each.episodes:,}", *_detection_cells(each)] for name, each in evaluation.attacks.items()
    ]
    by_kind += [
        [f"All {name}", f"{each.episodes:,}", *_detection_cells(each)]
        for name, each in evaluation.groups.items()
    ]
    tables = [
        Table(
            "Episodes", header, [_detector_row(*each) for each in by_detector(evaluation).items()], setting
        ),
        Table("By kind of attack", ("Attack", "Episodes", *_DETECTION_COLUMNS), by_kind),
    ]
    harder = {
        "Attacks at half size": evaluation.half_size,
        "No command, reservoir or timing": evaluation.without_device_signals,
    }
    rows, note = [_detector_row(name, result) for name, result in harder.items() if result], ""
    if left_out := evaluation.left_out:
        rows.append(_detector_row(f"Trained without {left_out.kind}", left_out.result))
        if left_out.kind in evaluation.attacks:
            unmet, met = (
                _figure(each.attacks[left_out.kind], "episode_recall", 100)
                for each in (left_out.result, evaluation.classifier_alone or evaluation)
            )
            note = f"Caught of {left_out.kind} itself: {unmet}% when left out of training, {met}% otherwise."
    if rows:
        tables.append(Table("Harder settings", ("Setting", *header[1:]), rows, note))
    return [*tables, forecast_table(evaluation.forecasts)] if evaluation.forecasts else tables


def forecast_table(
    forecasts: Mapping[int, ForecastQuality], title: str = "Forecasts: RMSE in mg/dL"
) -> Table:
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
    header = ("Ahead", "This detector", "Linear", "Last value", "Clarke zones A to E, %")
    return Table(
        title, header, rows, "Linear is a ridge regression on five steps, fitted on the calibration days."
    )
