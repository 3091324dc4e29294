"""Formats the results of `isletguard drift` as tables of text."""

from collections.abc import Mapping

from isletguard.analyses.drift.config import KNOWN_ATTACKS
from isletguard.analyses.drift.results import (
    DriftExperiment,
    DriftSignal,
    Monitoring,
    PredictionDrift,
    RateSeries,
    SignalCounts,
)
from isletguard.core.signals import STEPS_PER_DAY
from isletguard.display.table import Table

NAMES = {
    "steady": "Steady",
    "new_attack": "New attack",
    "new_physiology": "New physiology",
    "on_signal": "Retrained on the signal",
    "never": "Never retrained",
    "weekly": "Retrained every week",
    "always_normal": "Always says normal",
    "isletguard": "IsletGuard",
    "page_hinkley": "Plain Page-Hinkley",
    "adwin": "ADWIN",
    "ddm": "DDM",
}
_SIGNAL = (
    *("Row", "Estimated onset, row", "Disagreement before", "Disagreement since"),
    *("First classifier mostly said", "Second mostly said"),
)
_MAX_SIGNALS = 100
_ENOUGH_DAYS = 10


def drift_tables(result: DriftExperiment | PredictionDrift) -> list[Table]:
    """Return the tables of either kind of result."""
    return prediction_tables(result) if isinstance(result, PredictionDrift) else experiment_tables(result)


def experiment_tables(found: DriftExperiment) -> list[Table]:
    """Return the tables of the stream, its signals, the policies, the detectors and any monitor."""
    tables = [_stream(found), _signals(found), _accuracy(found), _detectors(found.detectors)]
    return [*tables, _monitor(found.monitor)] if found.monitor else tables


def _stream(found: DriftExperiment) -> Table:
    config = found.plan
    changes = (
        f"the attacks are {', '.join(KNOWN_ATTACKS)}",
        f"every other attack is {config.new_attack}" if config.new_attack else "no change",
        f"insulin works {config.sensitivity:g} times as well" if config.sensitivity != 1 else "no change",
    )
    shares = found.disagreement["never"].by_phase
    rows = [
        (
            NAMES[phase],
            f"{index * config.phase_days}",
            f"{index * config.attack_row:,}",
            change,
            f"{share:.1%}",
        )
        for index, ((phase, share), change) in enumerate(zip(shares.items(), changes, strict=True))
    ]
    forecasts = "the run's glucose forecasts" if found.forecaster == "run" else "linear forecasts"
    note = (
        f"The simulated patient {config.patient} (seed {config.seed}) meets {config.attacks_per_day} "
        f"four-hour attacks a day, and a row is five minutes. Two classifiers read the errors of "
        f"{forecasts}. For this table they are never retrained."
    )
    header = ("Phase", "From day", "From row", "What happens", "Disagreement")
    return Table("The three phases of the simulated stream", header, rows, note)


def _signal(signal: DriftSignal) -> tuple[str, ...]:
    shares, cell = (f"{signal.usual:.1%}", f"{signal.recent:.1%}"), signal.commonest
    return f"{signal.row:,}", f"{signal.onset_row:,}", *shares, cell.first, cell.second


def _signals(found: DriftExperiment) -> Table:
    rows = [(_days(each.row + 1), *_signal(each)) for each in found.signals]
    note = "The test sees no true label." if rows else "The test found no lasting rise in disagreement."
    if found.plan.phase_days < _ENOUGH_DAYS:
        note += f" Phases under {_ENOUGH_DAYS} days leave it little time to learn what is usual."
    return Table("Drift signals, with retraining on each", ("Day", *_SIGNAL), rows, note)


def _shares(series: RateSeries) -> list[str]:
    return [f"{share:.1%}" for share in series.by_phase.values()]


def _days(rows: int) -> str:
    return f"{rows / STEPS_PER_DAY:.1f}"


def _accuracy(found: DriftExperiment) -> Table:
    rows = [
        (NAMES[policy], *_shares(each.accuracy), str(each.retrainings), _days(each.labelled_rows))
        for policy, each in found.policies.items()
    ]
    phases = map(NAMES.__getitem__, found.policies["never"].accuracy.by_phase)
    note = (
        "Retraining needs true labels. Retraining on a signal uses those since the drift's onset, and weekly "
        "retraining uses all so far."
    )
    header = ("First classifier", *phases, "Retrainings", "Days of labels needed")
    return Table("Accuracy at naming the kind of attack", header, rows, note)


def _delay(rows: int | None) -> str:
    return "missed" if rows is None else f"{_days(rows + 1)} days"


def _detectors(counts: Mapping[str, SignalCounts]) -> Table:
    rows = [
        (NAMES[name], str(each.signals), str(each.false_signals), *map(_delay, each.delay_rows.values()))
        for name, each in counts.items()
    ]
    delays = (f"{NAMES[change]}: delay" for change in counts["isletguard"].delay_rows)
    note = (
        "A false signal is one before the first change. The delay is that of a phase's first signal, "
        "which means little where many are false."
    )
    return Table(
        "Drift tests compared, without retraining",
        ("Drift test", "Signals", "False signals", *delays),
        rows,
        note,
    )


def _monitor(monitor: Monitoring) -> Table:
    baselines = {"Calibrated once": monitor.disagreement, "Recalibrated on each signal": monitor.recalibrated}
    rows = [(name, *_shares(series)) for name, series in baselines.items()]
    days = ", ".join(_days(row + 1) for row in monitor.drifts)
    note = "The patient is the same, but meets no attack. The monitor that was calibrated once " + (
        f"signalled drift on day {days} (false signals: {monitor.tally.false_signals})."
        if days
        else "never signalled drift."
    )
    header = ("Monitor", "Steady", "Still steady", NAMES["new_physiology"])
    return Table("Disagreement between the run's detector and a plain rule", header, rows, note)


def prediction_tables(found: PredictionDrift) -> list[Table]:
    """Return the tables of a user's predictions: totals, signals and commonest disagreements."""
    whole = (
        f"{found.rows:,}",
        f"{found.skipped_rows:,}",
        f"{found.disagreement:.1%}",
        f"{len(found.drifts):,}",
    )
    header = ("Rows", "Skipped", "Disagreement", "Drift signals")
    tables = [Table("Predictions", header, [whole], " ".join(found.warnings))]
    if found.signals:
        shown = zip(found.lines[:_MAX_SIGNALS], found.signals, strict=False)
        note = "Rows count from 0, below the header; lines are the file's."
        if len(found.signals) > _MAX_SIGNALS:
            note += f" These are the first {_MAX_SIGNALS}; --json gives all."
        rows = [(f"{line:,}", *_signal(signal)) for line, signal in shown]
        tables.append(Table("Drift signals", ("Line", *_SIGNAL), rows, note))
    if found.commonest:
        cells = [(each.first, each.second, f"{each.rows:,}") for each in found.commonest]
        tables.append(Table("Commonest disagreements", ("First", "Second", "Rows"), cells))
    return tables
