"""Defines the results of `isletguard drift`. Rows count from zero, and shares run from 0 to 1."""

from collections.abc import Mapping, Sequence
from typing import Literal, Self

from isletguard.analyses.drift.config import DriftConfig
from isletguard.core.values import Value

RetrainingPolicy = Literal["on_signal", "never", "weekly", "always_normal"]


class Disagreement(Value):
    """Counts the rows in one cell off the diagonal of the paper's contingency table."""

    first: str
    second: str
    rows: int


class DriftSignal(Value):
    """Describes one signal: when it came, when the rise began, and how large the rise is."""

    row: int
    onset_row: int
    usual: float  # disagreement before the onset
    recent: float  # from the onset to the signal
    commonest: Disagreement  # from the onset to the signal


class SignalCounts(Value):
    """Counts a detector's signals, and gives its delay after each change.

    A change is found by the first signal in its phase. Every signal before the first change is false.
    """

    signals: int
    false_signals: int
    delay_rows: dict[str, int | None]  # by the name of the change; None if it was missed

    @classmethod
    def of(cls, rows: Sequence[int], changes: Mapping[str, range]) -> Self:
        """Count the signals at these rows against the rows of each change's phase."""
        false = [row for row in rows if all(row < span.start for span in changes.values())]
        delays = {
            name: next((row - span.start for row in rows if row in span), None)
            for name, span in changes.items()
        }
        return cls(signals=len(rows), false_signals=len(false), delay_rows=delays)


class RateSeries(Value):
    """Holds a share of the stream's rows, by phase and by day."""

    by_phase: dict[str, float]
    by_day: list[float]


class PolicyResult(Value):
    """Holds the accuracy that a retraining policy gave, and what it cost."""

    accuracy: RateSeries  # of the first classifier, at naming the kind of attack
    retrainings: int
    labelled_rows: int  # of the stream, whose true labels the retraining needed


class Monitoring(Value):
    """Holds what a run's monitor found in the same person without attacks, as the physiology changed."""

    drifts: list[int]
    tally: SignalCounts
    disagreement: RateSeries
    recalibrated: RateSeries  # the same, with a new baseline after each signal


class DriftExperiment(Value):
    """Holds the results of the experiment on a simulated stream."""

    format: Literal["isletguard-drift/1"] = "isletguard-drift/1"
    plan: DriftConfig
    forecaster: Literal["linear", "run"]  # whose errors the classifiers read
    drifts: list[int]  # the rows of the signals, with retraining on each
    signals: list[DriftSignal]
    disagreement: dict[RetrainingPolicy, RateSeries]
    policies: dict[RetrainingPolicy, PolicyResult]
    detectors: dict[str, SignalCounts]  # on the classifiers that are never retrained
    monitor: Monitoring | None


class Stretch(Value):
    """Holds the share of disagreement in some consecutive rows."""

    last_row: int
    disagreement: float


class PredictionDrift(Value):
    """Holds the drift that was found in a user's two columns of predictions."""

    format: Literal["isletguard-drift-predictions/1"] = "isletguard-drift-predictions/1"
    rows: int
    skipped_rows: int  # those that lack a label
    disagreement: float
    drifts: list[int]
    lines: list[int]  # the file's line number for each signal
    signals: list[DriftSignal]
    commonest: list[Disagreement]
    course: list[Stretch]
    warnings: list[str]
