"""Formats the results of `isletguard readiness` as tables of text."""

from collections.abc import Mapping

from isletguard.analyses.readiness.published import TABLE_4
from isletguard.analyses.readiness.results import (
    BetaEstimator,
    ComplianceAssessment,
    Cycle,
    Prediction,
    Readiness,
    ReadinessExperiment,
    ReadinessForecast,
    Risks,
    VerdictReason,
)
from isletguard.display.table import Table

ESTIMATORS: dict[BetaEstimator, str] = {
    "beta": "Beta(α, β), by window",
    "one-parameter": "Beta(1, β), by window",
    "paper": "Beta(1, β), the paper's",
}
_REASONS: dict[VerdictReason, str] = {
    "target_met": "The latest rate meets the target, and so does the upper end of a 95% interval for it.",
    "target_within_budget": "The target is forecast to be met within the budget.",
    "target_beyond_budget": "The target is not forecast to be met within the budget.",
    "target_unconfirmed": "The rate may be under the target, but the data do not yet show it.",
    "still_learning": "Learning has not levelled off. Give --target to learn when the detector is ready.",
    "levelled_off": "Learning has levelled off. Give --target to learn whether the detector is ready.",
    "stalled": "Learning has stalled: the rate is flat in the history's second half, so no time is forecast.",
    "no_improvement": "",
}
_RISKS = ("p_fn", "p_fp", "AUC")


def number(value: float) -> str:
    """Format a number with four significant digits, or as a whole number from 1,000 on."""
    return f"{value:,.0f}" if 1000 <= value < 1e12 else f"{value:.4g}"


def _figure(forecast: ReadinessForecast, name: str) -> str:
    if (value := getattr(forecast, name)) is None:
        return "–"
    if name not in forecast.intervals:
        return number(value)
    low, high = forecast.intervals[name]
    return f"{number(value)} ({number(low)} {'or more' if high is None else 'to ' + number(high)})"


def _risks(risks: Risks) -> list[str]:
    return [
        "{:.{n}f} ({:.{n}f}–{:.{n}f})".format(getattr(risks, name), *risks.intervals[name], n=decimals)
        for name, decimals in (("p_fn", 4), ("p_fp", 4), ("auc", 3))
    ]


def readiness_tables(result: Readiness | ComplianceAssessment) -> list[Table]:
    """Return the tables of either kind of result."""
    if isinstance(result, ComplianceAssessment):
        return [compliance_table(result, "Compliance")]
    experiment = result.experiment
    return [
        *(learning_tables(experiment) + attack_tables(experiment) if experiment else []),
        *forecast_tables(result),
    ]


def forecast_tables(result: Readiness) -> list[Table]:
    """Return the tables of the fitted model, of any backtest, and last of the verdict."""
    each, times, last = f"for each {result.rate_unit}", f"{result.time_unit}s", result.observed[-1]
    rows = [
        (f"Initial rate λ₀, {each}", _figure(result, "lambda0")),
        ("Speed of improvement θ", _figure(result, "theta")),
        ("Rate at the end, as fitted", _figure(result, "rate")),
        ("Rate in the last interval, as measured", number(last.rate)),
    ]
    if result.target_time is not None and result.target:
        rows.append((f"Target of {result.target:g} met at, {times}", _figure(result, "target_time")))
    if result.level_off_time is not None:
        rows.append((f"Learning levels off at, {times}", _figure(result, "level_off_time")))
    note = (
        f"The fit rests on {result.misclassifications:,} misclassifications in {number(result.end)} {times}. "
    )
    if result.source == "run":
        note += "The classifier made them on validation data, deciding at a probability of 0.5. "
    if result.level_off_time:
        note += "Learning has levelled off when the rate is a tenth of λ₀."
    if not result.improving:
        note += "The rate is taken as constant."
    title = (
        "Forecast for the random forest" if result.source == "experiment" else "Forecast of the error rate"
    )
    fitted = Table(title, ("Quantity", "Estimate (95% interval)"), rows, note.strip())
    return [fitted, *_backtest_tables(result), _verdict_table(result)]


def _verdict_table(result: Readiness) -> Table:
    names = {"mean_threshold": "Baseline: mean rate", "early_stopping": "Baseline: early stopping"}
    rows = [("Logarithmic Poisson model", result.verdict, number(result.end), number(result.rate))]
    rows += [
        (names[name], each.verdict, number(each.time), number(each.rate))
        for name, each in result.baselines.items()
    ]
    sentences = [_REASONS[result.reason]]
    if not result.improving:
        sentences.insert(
            0, f"The data show no improvement (p = {result.p_value:.2g}), so nothing is forecast."
        )
    backtest = result.backtest
    if (
        result.level_off_time
        and backtest
        and not backtest.interval[0] <= backtest.observed <= backtest.interval[1]
    ):
        side = "optimistic" if backtest.observed > backtest.count else "pessimistic"
        sentences.append(f"Doubt the forecast: on this history's second half the model was too {side}.")
    if result.target:
        sentences.append(
            f"The target is {result.target:g}, and the budget {number(result.budget)} {result.time_unit}s."
        )
    header = ("Method", "Verdict", f"Decided after, {result.time_unit}s", "Error rate")
    return Table(f"Verdict: {result.verdict}", header, rows, " ".join(filter(None, sentences)))


def _error(prediction: Prediction) -> str:
    return "–" if prediction.error is None else f"{prediction.error:+.1%}"


def _backtest_tables(result: Readiness) -> list[Table]:
    if (backtest := result.backtest) is None:
        return []
    names = {"mean_rate": "Baseline: first half's mean rate", "last_rate": "Baseline: first half's last rate"}
    low, high = backtest.interval
    rows = [
        ("Observed", f"{backtest.observed:,}", ""),
        ("Logarithmic Poisson model", f"{backtest.count:,.0f} ({low:,.0f} to {high:,.0f})", _error(backtest)),
        *((names[name], f"{each.count:,.0f}", _error(each)) for name, each in backtest.baselines.items()),
    ]
    note = f"These forecasts were fitted on the first {number(backtest.split)} {result.time_unit}s."
    if not backtest.improving:
        note += " That half shows no improvement, so the model keeps its mean rate."
    return [
        Table(
            "A check of the model: the second half, forecast from the first",
            ("Forecast", "Misclassifications", "Error"),
            rows,
            note,
        )
    ]


def rounds_table(result: Readiness) -> Table:
    """Tabulate a run's validation errors by round."""
    rows = [
        (str(index), f"{1 - each.accuracy:.2%}", f"{1 - each.recall:.2%}", f"{1 - each.benign_recall:.2%}")
        for index, each in result.rounds.items()
    ]
    header = ("Round", "Misclassified", "Attacks missed", "Normal steps flagged")
    return Table("Errors on validation data, by round", header, rows)


def compliance_table(assessment: ComplianceAssessment, title: str) -> Table:
    """Tabulate the risks by each estimator, beside the counted ones."""
    mean = assessment.mean_threshold
    rows = [[ESTIMATORS[name], *_risks(risks)] for name, risks in assessment.estimators.items()]
    rows.append(["Windows, as counted", *_risks(assessment.observed)])
    rows.append(["Mean against the threshold", f"{mean.p_fn:g}", f"{mean.p_fp:g}", "–"])
    good, bad = (
        f"Beta({number(each.alpha)}, {'∞' if each.beta is None else number(each.beta)})"
        for each in (assessment.good, assessment.bad)
    )
    note = (
        f"A device is flagged when at most {assessment.threshold:g} of {assessment.window} events comply. "
        "p_fn is the chance that the bad one passes, and p_fp that the good one is flagged; 95% intervals "
        "are in brackets. "
        f"Trust a model as far as it agrees with the count. Mean compliance: good {mean.good:.3f}, bad "
        f"{mean.bad:.3f}. By --estimator {assessment.estimator}: good {good}, bad {bad}."
    )
    return Table(title, ("Estimator", *_RISKS), rows, note)


def learning_tables(experiment: ReadinessExperiment) -> list[Table]:
    """Return the experiment's tables by cycle and by classifier."""
    learners, cycles = experiment.classifiers, experiment.attackers["reckless"]
    rates = [
        [str(same[0].cycle), f"{same[0].training_records:,}", *(f"{each.rate:.2%}" for each in same)]
        for same in zip(*(learner.cycles for learner in learners.values()), strict=True)
    ]
    setting = (
        f"A good pump and a reckless one each have {experiment.test_events:,} test events of "
        f"{experiment.patients} patients. The noise level is {experiment.noise}, and the seed "
        f"{experiment.seed}."
    )
    last = {name: learner.cycles[-1] for name, learner in learners.items()} | {"Indicators": experiment.rules}
    forecasts = [
        [
            name,
            number(learner.forecast.lambda0),
            number(learner.forecast.theta),
            _figure(learner.forecast, "target_time"),
            _error(learner.forecast.backtest) if learner.forecast.backtest else "–",
            learner.forecast.verdict,
        ]
        for name, learner in learners.items()
    ]
    return [
        Table("Misclassified events, by cycle", ("Cycle", "Training records", *learners), rates, setting),
        _last_cycle_table(
            "Classifier",
            last,
            "The attack indicators need no training, and are told each scheduled basal rate.",
        ),
        compliance_table(cycles[-1].compliance, "The random forest's compliance after the last cycle"),
        _table_4(cycles),
        Table(
            "Forecasts, in training records",
            ("Classifier", "λ₀", "θ", "Target met at", "Error on second half", "Verdict"),
            forecasts,
        ),
    ]


def attack_tables(experiment: ReadinessExperiment) -> list[Table]:
    """Return the experiment's tables by attacker, by attack rate and by noise."""
    attackers = {name: cycles[-1] for name, cycles in experiment.attackers.items()}
    shares = ", ".join(
        f"{name} {(each.confusion.caught + each.confusion.missed) / experiment.test_events:.1%}"
        for name, each in attackers.items()
    )
    return [
        _last_cycle_table(
            "Attacker",
            attackers,
            f"This table and the next two are for the random forest. Of all events, these were attacked: "
            f"{shares}.",
        ),
        _last_cycle_table(
            "Attack rate",
            experiment.attack_probabilities,
            "The attack rate P_a is the chance that the random attacker strikes.",
        ),
        _last_cycle_table(
            "Noise",
            dict(experiment.noise_levels.items()),
            "The attacker is the reckless one, and the noise is in both the training and the test data.",
        ),
    ]


def _last_cycle_table(what: str, cycles: Mapping[str, Cycle], note: str) -> Table:
    rows = [
        [name, f"{each.rate:.2%}", f"{each.confusion.f1:.3f}", *_risks(each.compliance)]
        for name, each in cycles.items()
    ]
    return Table(
        f"After the last cycle, by {what.lower()}", (what, "Misclassified", "F1", *_RISKS), rows, note
    )


def _table_4(cycles: list[Cycle]) -> Table:
    rows = []
    for each in cycles:
        if each.cycle in TABLE_4:
            clipped = each.compliance.estimators["paper"]
            pairs = zip((each.rate, clipped.p_fn, clipped.p_fp), TABLE_4[each.cycle], strict=True)
            rows.append([str(each.cycle), *(f"{value:.4f}" for pair in pairs for value in pair)])
    note = (
        "By the paper's estimator, whose clipping keeps p_fp at 0.14 or more at a threshold of 0.75. The "
        "paper's figures are for that threshold and no noise. Our λ is for each event; "
        "the paper's has no unit."
    )
    header = ("Cycle", "λ", "Paper's λ", "p_fn", "Paper's p_fn", "p_fp", "Paper's p_fp")
    return Table("The random forest beside the paper's Table 4", header, rows, note)
