"""Formats a run's summary as tables of text."""

from collections.abc import Sequence
from dataclasses import replace

from isletguard.display.table import Table, counted, ether, percent
from isletguard.ledger.chain.gas import Receipt, by_operation
from isletguard.run.summary import ClassifierSummary, EstimatorSummary, Horizon, PoolCover, Quality, Summary

_NAMES = {
    "last_value": "Last value",
    "linear": "Linear, per device",
    "threshold": "Thresholds, per device",
    "classifier": "Classifier alone",
}
# Alerts at random catch up to about half this share of four-hour episodes.
_ALMOST_NOTHING = 0.2


def quality_tables(summary: Summary, *, brief: bool = False) -> list[Table]:
    """Tabulate the forecast and the detection. The list is empty if the summary is without these figures."""
    if not (summary.estimator and summary.classifier):
        return []
    forecast, episodes = forecast_table(summary.estimator), episode_tables(summary)
    detection = detection_table(summary.classifier)
    if not episodes:
        detection = _with_warning(detection, summary.classifier.recall, "attacked steps")
    if brief:
        tables = [forecast, *(episodes or [detection])]
    else:
        tables = [forecast, *episodes, detection, confusion_table(summary.classifier)]
    tested, devices = summary.config.policy.test_devices, summary.config.clients
    if tested == devices:
        return tables
    sample = f"Tested on a random sample of {tested:,} of the {devices:,} devices."
    return [replace(each, note=f"{sample} {each.note}".strip()) for each in tables]


def privacy_tables(summary: Summary) -> list[Table]:
    """Tabulate a run's epsilon and delta. The list is empty if it was not differentially private."""
    if (budget := summary.differential_privacy) is None:
        return []
    note = (
        "Members report no scores in such a run. `isletguard evaluate` judges the detector on other people."
    )
    rows = [("One person, over the whole run", f"{budget.epsilon:g}", f"{budget.delta:g}")]
    return [Table("Differential privacy", ("Unit", "Epsilon", "Delta"), rows, note)]


def forecast_table(estimator: EstimatorSummary) -> Table:
    """Tabulate the RMSE of the estimator and of its baselines, at each horizon."""

    def rmse(horizon: Horizon) -> dict[str, float]:
        baselines = {_NAMES[name]: value for name, value in horizon.baselines.items()}
        return {"BiLSTM, int8": horizon.rmse_mg_dl, "BiLSTM, float": horizon.float_rmse_mg_dl, **baselines}

    horizons = {"5 min": estimator, "30 min": estimator.at_30_min}
    columns = {name: rmse(horizon) for name, horizon in horizons.items() if horizon}
    rows = [(model, *(f"{each[model]:.2f}" for each in columns.values())) for model in columns["5 min"]]
    return Table("Forecast on later data: RMSE in mg/dL", ("Model", *columns), rows)


def episode_tables(summary: Summary) -> list[Table]:
    """Tabulate episodes caught and false alerts. The list is empty if the run scored no episodes."""
    if (episodes := summary.episodes) is None:
        return []
    detectors = {
        "Detector, int8": episodes,
        **{_NAMES[name]: each for name, each in episodes.baselines.items()},
    }
    rows = [
        (name, f"{each.episode_recall:.1%}", f"{each.false_alerts_per_day:.2f}")
        for name, each in detectors.items()
    ]
    note = (
        f"{episodes.count:,} four-hour attacks and {episodes.days:,.0f} attack-free days of the run's own "
        "people. `isletguard evaluate` judges it on others, with all of the monitor's checks."
    )
    if summary.data == "records":
        note += " Injected attacks do not move a recorded patient."
    table = Table("Episodes, on later data", ("Model", "Caught", "False alerts a day"), rows, note)
    return [_with_warning(table, episodes.baselines.get("classifier", episodes).episode_recall, "attacks")]


def _with_warning(table: Table, recall: float, attacks: str) -> Table:
    """Return the table, with a warning in its title if the classifier's recall is too low to be of use."""
    if recall >= _ALMOST_NOTHING:
        return table
    return replace(
        table,
        title=f"{table.title}. Warning: the trained classifier catches almost nothing",
        note=f"It caught {recall:.0%} of the {attacks}, so do not rely on it. Train with more data or more "
        f"rounds, and look for refused or hostile devices. {table.note}",
    )


def classifiers(ours: ClassifierSummary) -> dict[str, Quality]:
    """Return the quality of the run's classifier and of its baselines, by the name that is shown."""
    baselines = {_NAMES[name]: quality for name, quality in ours.baselines.items()}
    return {"Classifier, int8": ours, "Classifier, float": ours.before_export, **baselines}


def detection_table(classifier: ClassifierSummary) -> Table:
    """Tabulate each classifier's accuracy, precision, recall and F1 on single steps."""
    rows = [
        (name, *map(percent, (quality.accuracy, quality.precision, quality.recall, quality.f1)))
        for name, quality in classifiers(classifier).items()
    ]
    recalls = ", ".join(f"{name} {share:.1%}" for name, share in sorted(classifier.recall_by_attack.items()))
    header = ("Model", "Accuracy", "Precision", "Recall", "F1")
    return Table("Attacked steps, on later data", header, rows, f"Recall of steps by attack: {recalls}.")


def confusion_table(classifier: ClassifierSummary) -> Table:
    """Tabulate each classifier's confusion counts."""
    rows = [
        (name, *(f"{count:,}" for _, count in quality.confusion))
        for name, quality in classifiers(classifier).items()
    ]
    return Table("Confusion counts", ("Model", "Caught", "Missed", "False alarms", "Passed"), rows)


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
    header = ("Operation", "Count", "Mean gas", "Most gas", "Ether")
    return Table("Gas", header, rows, gas_per_update_note(summary))


def gas_per_update_note(summary: Summary) -> str:
    """Return a sentence on the run's gas for each update, or on why there is no such figure yet."""
    if summary.gas_per_update is None or not summary.rewards.are_claimed:
        return "Not all notes are claimed, so there is no figure for the gas of each update."
    return (
        f"{summary.gas_per_update:,.0f} gas for each accepted update at "
        f"{counted(summary.config.rounds, 'round')} a tier, deployment aside. Rewards are paid once, so "
        "this falls with more rounds."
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
    header = ("Notes", "Funded", "Paid", "Relayer's fees", "Refunded", "Unclaimed")
    return Table(
        "Rewards, ether",
        header,
        [row],
        f"As of block {summary.ledger.block}. {_pay_statement(summary)} "
        f"{_anonymity_statement(rewards.pools)}",
    )


def _pay_statement(summary: Summary) -> str:
    """Return the sentences that name the reward rule, and say what the wallets made of their pay."""
    wordings = {
        "right": "found the notes that are due",
        "wrong": "found the pay WRONG",
        "unchecked": "could not check the pay",
    }
    verdicts = (
        f" {counted(count, 'wallet')} {wordings[verdict]}." for verdict, count in summary.wallets.items()
    )
    return f"Reward rule: {summary.config.reward}.{''.join(verdicts)}"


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
    header = ("Device", "Patient", "Days", "Samples", "Accepted", "Notes", "Ether", "Refused for")
    note = "Days are those for training. Samples are counted over all accepted updates. Ether is before fees."
    return [Table("Each device", header, rows, note)] if rows else []


def _anonymity_statement(pools: Sequence[PoolCover]) -> str:
    """Return the sentence that says how much anonymity these pools give."""
    if any(pool.devices == 1 for pool in pools):
        return "No anonymity: one device owns a whole pool, so the provider knows who claims from it."
    if any(pool.claimed and not pool.one_window for pool in pools):
        return "No anonymity is promised: some notes were claimed apart from the rest of their pool."
    return (
        "When a whole pool is claimed in one window, the provider's best guess at who made a claim "
        f"is right at most {max(pool.largest_share for pool in pools):.0%} of the time."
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
    header = ("Pool", "Notes", "Devices", "Effective devices", "Claimed", "Best guess is right")
    note = (
        "Cover comes from devices, not notes. Effective devices is the number of equal owners with the same "
        "entropy. The owners are the provider's own count, which the chain cannot confirm."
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
    strategy = "Private training" if config.private else f"Strategy: {config.strategy}"
    note = f"{strategy}, {'with' if config.screening else 'without'} screening."
    if config.poisoned:
        note += f" Hostile devices: {config.poison}."
    if absent:
        note += f" Updates that never came: {absent:,}."
    return Table("Updates", ("Devices", "Count", "Accepted", "Refused", "Notes", "Refused for"), rows, note)


def time_table(summary: Summary) -> Table:
    """Tabulate the seconds that each stage took."""
    rows = [(stage, f"{seconds:,.1f}") for stage, seconds in summary.seconds.items()]
    return Table("By stage", ("Stage", "Seconds"), rows, "Of a resumed run, only the last process's.")


def headline_tables(summary: Summary) -> list[Table]:
    """Return the tables that the terminal shows when a run ends."""
    eventful = summary.config.poisoned or any(each.refused or each.absent for each in summary.rounds)
    conduct = [conduct_table(summary)] if eventful else []
    return [
        *quality_tables(summary, brief=True),
        *privacy_tables(summary),
        *conduct,
        gas_table(summary),
        rewards_table(summary),
    ]
