"""Formats a run's summary as tables of text."""

import math
from collections.abc import Sequence
from dataclasses import replace

from isletguard.display.table import Table, counted, ether, percent
from isletguard.ledger.chain.gas import Receipt, by_operation
from isletguard.report.detector_warning import ADVICE, detector_warning
from isletguard.run.summary import ClassifierSummary, EstimatorSummary, Horizon, PoolCover, Quality, Summary

_NAMES = {
    "last_value": "Baseline: last value",
    "linear": "Baseline: linear model",
    "threshold": "Baseline: thresholds",
    "classifier": "Its classifier alone",
}


def quality_tables(summary: Summary) -> list[Table]:
    """Return the table of the forecast and the main one of detection, if the summary has these figures."""
    if not (summary.estimator and summary.classifier):
        return []
    (detection,) = episode_tables(summary) or [detection_table(summary.classifier)]
    if warning := detector_warning(summary):
        detection = replace(
            detection,
            title=f"{detection.title}. Warning: {warning.clause}",
            note=f"{warning.sentence} Do not rely on it. {ADVICE} {detection.note}",
        )
    tables = [forecast_table(summary.estimator), detection]
    tested, devices = summary.config.policy.test_devices, summary.config.clients
    if tested == devices:
        return tables
    sample = f"The test used a random sample of {tested:,} of the {devices:,} devices."
    return [replace(each, note=f"{each.note} {sample}".strip()) for each in tables]


def privacy_tables(summary: Summary) -> list[Table]:
    """Tabulate a run's epsilon and delta. The list is empty if it was not differentially private."""
    if (budget := summary.differential_privacy) is None:
        return []
    note = (
        "Devices report no scores in such a run, so it has no figures of quality. `isletguard evaluate` "
        "tests the detector on other people."
    )
    rows = [("Each person, over the whole run", f"{budget.epsilon:g}", f"{budget.delta:g}")]
    return [Table("Differential privacy", ("Protects", "Epsilon", "Delta"), rows, note)]


def forecast_table(estimator: EstimatorSummary) -> Table:
    """Tabulate the RMSE of the estimator and of its baselines, at each horizon."""

    def rmse(horizon: Horizon) -> dict[str, float]:
        baselines = {_NAMES[name]: value for name, value in horizon.baselines.items()}
        ours = {
            "Estimator, exported": horizon.rmse_mg_dl,
            "Estimator, before export": horizon.float_rmse_mg_dl,
        }
        return ours | baselines

    horizons = {"5 min ahead": estimator, "30 min ahead": estimator.at_30_min}
    columns = {name: rmse(horizon) for name, horizon in horizons.items() if horizon}
    rows = [(model, *(f"{each[model]:.2f}" for each in columns.values())) for model in rmse(estimator)]
    return Table("Error of the glucose forecast (RMSE, mg/dL)", ("Model", *columns), rows)


def episode_tables(summary: Summary) -> list[Table]:
    """Tabulate episodes caught and false alerts. The list is empty if the run scored no episodes."""
    if (episodes := summary.episodes) is None:
        return []
    detectors = {
        "Trained detector": episodes,
        **{_NAMES[name]: each for name, each in episodes.baselines.items()},
    }
    rows = [
        (name, f"{each.episode_recall:.1%}", f"{each.false_alerts_per_day:.2f}")
        for name, each in detectors.items()
    ]
    note = (
        f"The test data hold {episodes.count:,} four-hour attacks and {episodes.days:,.0f} attack-free days. "
        "They are later days of the people who trained the detector. `isletguard evaluate` tests it on other "
        "people."
    )
    if summary.data == "records":
        note += " The attacks were written into recorded readings, so the patients did not respond to them."
    header = ("Detector", "Attacks caught", "False alerts a day")
    return [Table("Attacks detected in the test data", header, rows, note)]


def classifiers(ours: ClassifierSummary) -> dict[str, Quality]:
    """Return the quality of the run's classifier and of its baselines, by the name that is shown."""
    baselines = {_NAMES[name]: quality for name, quality in ours.baselines.items()}
    return {"Detector, exported": ours, "Detector, before export": ours.before_export, **baselines}


def detection_table(classifier: ClassifierSummary) -> Table:
    """Tabulate each classifier's accuracy, precision, recall and F1 on single steps."""
    rows = [
        (name, *map(percent, (quality.accuracy, quality.precision, quality.recall, quality.f1)))
        for name, quality in classifiers(classifier).items()
    ]
    header = ("Detector", "Accuracy", "Precision", "Recall", "F1")
    note = "Each five-minute step is classified as attacked or normal. An attacked step counts as positive."
    return Table("Single steps classified in the test data", header, rows, note)


def confusion_table(classifier: ClassifierSummary) -> Table:
    """Tabulate each classifier's confusion counts."""
    rows = [
        (name, *(f"{count:,}" for _, count in quality.confusion))
        for name, quality in classifiers(classifier).items()
    ]
    header = ("Detector", "True positives", "False negatives", "False positives", "True negatives")
    return Table("Numbers of steps, by outcome", header, rows)


def receipts(summary: Summary) -> list[Receipt]:
    """Return the summary's transactions as receipts."""
    return [
        Receipt(each.operation, each.hash, each.gas_used, int(each.gas_price_wei), each.block, each.ring_size)
        for each in summary.transactions
    ]


def gas_table(summary: Summary) -> Table:
    """Tabulate the run's gas and ether by operation."""
    rows = [
        (row.operation, f"{row.count:,}", f"{row.mean_gas:,.0f}", f"{row.max_gas:,}", ether(row.total_wei))
        for row in by_operation(receipts(summary))
    ]
    header = ("Operation", "Transactions", "Mean gas", "Max gas", "Total ether")
    return Table("Gas used on the ledger", header, rows, gas_per_update_note(summary))


def gas_per_update_note(summary: Summary) -> str:
    """Return a sentence on the run's gas for each update, or on why there is no such figure yet."""
    if summary.gas_per_update is None or not summary.rewards.are_claimed:
        return "Not all notes are claimed, so there is no figure for the gas of each update."
    return (
        f"Without the deployment, the run used {summary.gas_per_update:,.0f} gas for each accepted update at "
        f"{counted(summary.config.rounds, 'round')} a tier. Rewards are paid only once, so this figure falls "
        "with more rounds."
    )


def rewards_table(summary: Summary) -> Table:
    """Tabulate the ether that was funded, paid, refunded and left unclaimed."""
    rewards = summary.rewards
    amounts = (
        rewards.funded_wei,
        rewards.paid_wei,
        rewards.fees_wei,
        rewards.refunded_wei,
        rewards.unclaimed_wei,
    )
    row = (str(sum(pool.notes for pool in rewards.pools)), *map(ether, amounts))
    header = ("Notes", "Funded", "Paid to devices", "Relayer's fees", "Refunded", "Unclaimed")
    return Table(
        "Rewards, in ether",
        header,
        [row],
        f"The amounts are as of block {summary.ledger.block}. The reward rule is {summary.config.reward}. "
        + " ".join([*wallet_verdicts(summary), _anonymity_statement(rewards.pools)]),
    )


def wallet_verdicts(summary: Summary) -> list[str]:
    """Return the sentences that say what the devices' wallets made of their pay."""
    wordings = {
        "right": "confirmed that the pay is correct",
        "wrong": "found the pay WRONG",
        "unchecked": "could not check the pay",
    }
    return [f"{counted(count, 'wallet')} {wordings[verdict]}." for verdict, count in summary.wallets.items()]


def device_tables(summary: Summary) -> list[Table]:
    """Tabulate each simulated device's data, updates and earnings. A run of real people has no such table."""
    rows = [
        (
            each.name + " (hostile)" * each.hostile,
            each.patient or "",
            "" if each.training_days is None else f"{each.training_days:,.0f}",
            *(f"{count:,}" for count in (each.samples, each.accepted, each.notes)),
            ether(each.notes * summary.config.rewards.note_wei),
            ", ".join(f"{reason} {count:,}" for reason, count in each.refused.items()),
        )
        for each in summary.devices
    ]
    header = (
        *("Device", "Simulated patient", "Days of training data", "Samples counted", "Updates accepted"),
        *("Notes earned", "Ether before fees", "Reasons for refusal"),
    )
    note = "Samples are summed over a device's accepted updates."
    if summary.config.private:
        note += " Private training counts each update by the device's fixed weight, whatever its data."
    return [Table("What each device contributed and earned", header, rows, note)] if rows else []


def guess_bound(pools: Sequence[PoolCover]) -> str:
    """Format the largest share that one device has of a pool, rounded up so that it stays a bound."""
    return f"{math.ceil(round(100 * max(pool.largest_share for pool in pools), 6))}%"


def _anonymity_statement(pools: Sequence[PoolCover]) -> str:
    """Return the sentence that says how much anonymity these pools give."""
    if any(pool.devices == 1 for pool in pools):
        return "No anonymity is possible: one device owns a whole pool, so the provider knows who claims it."
    if any(pool.claimed and not pool.one_window for pool in pools):
        return "No anonymity is promised: some notes were claimed apart from the rest of their pool."
    return (
        "When a whole pool is claimed in one window, the provider's best guess at who made a claim "
        f"is right at most {guess_bound(pools)} of the time."
    )


def anonymity_table(summary: Summary) -> Table:
    """Tabulate each reward pool's owners, and the provider's chance of guessing a claimant."""
    rows = [
        (
            str(index),
            str(pool.notes),
            str(pool.devices),
            f"{pool.effective_devices:.2f}",
            str(pool.claimed),
            _best_guess(pool),
        )
        for index, pool in enumerate(summary.rewards.pools)
    ]
    header = (
        "Pool",
        "Notes",
        "Owning devices",
        "Effective devices",
        "Notes claimed",
        "Chance of a right guess",
    )
    note = (
        "The number of effective devices is that of equal owners who would give the same entropy. The owners "
        "are counted by the provider, and the ledger cannot confirm that count."
    )
    return Table("Anonymity of each pool", header, rows, note)


def _best_guess(pool: PoolCover) -> str:
    if pool.one_window:
        return f"{pool.largest_share:.0%}"
    if pool.claimed:
        return "up to 100%: claimed in parts"
    return "refunded" if pool.refunded else f"{pool.largest_share:.0%}, if claimed in one window"


def conduct_table(summary: Summary) -> Table:
    """Tabulate the accepted and refused updates and the notes of each group of devices."""
    rows = [
        (
            name.capitalize(),
            *(
                f"{count:,}"
                for count in (each.devices, each.accepted, sum(each.refused.values()), each.notes)
            ),
            ", ".join(f"{reason} {count:,}" for reason, count in each.refused.items()),
        )
        for name, each in summary.conduct.items()
        if each.devices
    ]
    config, absent = summary.config, sum(each.absent for each in summary.rounds)
    strategy = "private training" if config.private else f"the strategy {config.strategy}"
    note = f"The run used {strategy}, {'with' if config.screening else 'without'} screening of updates."
    if config.poisoned:
        note += f" Hostile devices followed the poisoning attack {config.poison}."
    if absent:
        note += f" {counted(absent, 'update')} never arrived."
    header = ("Group", "Devices", "Accepted", "Refused", "Notes earned", "Reasons for refusal")
    return Table("Model updates", header, rows, note)


def time_table(summary: Summary) -> Table:
    """Tabulate the seconds that each stage took."""
    rows = [(stage, f"{seconds:,.1f}") for stage, seconds in summary.seconds.items()]
    note = "If the run was stopped and resumed, only the time since it was last resumed is counted."
    return Table("Time of each stage", ("Stage", "Seconds"), rows, note)


def headline_tables(summary: Summary) -> list[Table]:
    """Return the tables that the terminal shows when a run ends."""
    eventful = summary.config.poisoned or any(each.refused or each.absent for each in summary.rounds)
    conduct = [conduct_table(summary)] if eventful else []
    return [
        *quality_tables(summary),
        *privacy_tables(summary),
        *conduct,
        gas_table(summary),
        rewards_table(summary),
    ]
