"""Measures what the drift test finds in an artificial pancreas's stream, and what retraining on it gains."""

from collections.abc import Sequence

import numpy as np

from isletguard.analyses.drift import retraining
from isletguard.analyses.drift.baselines import DETECTORS, signal_rows
from isletguard.analyses.drift.config import PHASES, DriftConfig
from isletguard.analyses.drift.explaining import explain
from isletguard.analyses.drift.monitoring import monitored, recalibrated
from isletguard.analyses.drift.pair import FeatureRows
from isletguard.analyses.drift.results import (
    DriftExperiment,
    Monitoring,
    PolicyResult,
    RateSeries,
    SignalCounts,
)
from isletguard.analyses.drift.retraining import Labelling
from isletguard.analyses.drift.streams import Streams
from isletguard.analyses.evaluate.forecasting import no_change
from isletguard.core.signals import Flags, Floats
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.examples import Predictor
from isletguard.monitor.drift import NORMAL


def prepare(streams: Streams, estimator: Predictor | None = None) -> tuple[FeatureRows, FeatureRows]:
    """Return the features of the training recording and of the monitored one.

    Without an estimator, the calibration's linear forecasts serve.
    """
    estimator = estimator or no_change
    calibration = Calibration.fit(streams.baseline, estimator)
    return FeatureRows.of(streams.training, calibration, estimator), FeatureRows.of(
        streams.watched, calibration, estimator
    )


def compare_detectors(config: DriftConfig, disagreements: Sequence[bool]) -> dict[str, SignalCounts]:
    """Count each drift detector's signals and delays on the same disagreements."""
    return {
        name: SignalCounts.of(signal_rows(new(), disagreements), config.changes)
        for name, new in DETECTORS.items()
    }


def run_experiment(
    config: DriftConfig,
    streams: Streams,
    estimator: Predictor | None = None,
    monitor: Monitoring | None = None,
) -> DriftExperiment:
    """Classify the stream under each retraining policy, and compare the drift detectors on it."""
    training, watched = prepare(streams, estimator)
    untouched = Labelling.of(training, watched, config.seed)
    signalled, drifts, labelled = retraining.on_signal(training, watched, untouched, config.seed)
    scheduled, starts = retraining.weekly(training, watched, untouched, config.seed)

    def outcome(predicted: np.ndarray | str, retrainings: int = 0, labelled_rows: int = 0) -> PolicyResult:
        accuracy = _rate_series(config, watched.labels == predicted)
        return PolicyResult(accuracy=accuracy, retrainings=retrainings, labelled_rows=labelled_rows)

    return DriftExperiment(
        plan=config,
        forecaster="run" if estimator else "linear",
        drifts=[drift.row for drift in drifts],
        signals=[
            explain(drift, signalled.first, signalled.second, np.arange(config.rows)) for drift in drifts
        ],
        disagreement={
            "on_signal": _rate_series(config, signalled.disagreements),
            "never": _rate_series(config, untouched.disagreements),
        },
        policies={
            "on_signal": outcome(signalled.first, len(drifts), labelled),
            "never": outcome(untouched.first),
            "weekly": outcome(scheduled, len(starts), max(starts, default=0)),
            "always_normal": outcome(NORMAL),
        },
        detectors=compare_detectors(config, untouched.disagreements.tolist()),
        monitor=monitor,
    )


def try_monitor(config: DriftConfig, streams: Streams, detector: Detector) -> Monitoring:
    """Run a detector's monitor on the stream, with and without a new baseline after each signal."""
    signals = streams.watched.signals
    disagreed, drifts = monitored(detector, streams.baseline, signals)
    return Monitoring(
        drifts=drifts,
        tally=SignalCounts.of(drifts, config.changes),
        disagreement=_rate_series(config, disagreed),
        recalibrated=_rate_series(config, recalibrated(detector, signals, disagreed, drifts)),
    )


def _rate_series(config: DriftConfig, rows: Flags | Floats) -> RateSeries:
    """Average a value of each row by phase and by day."""
    by_phase, by_day = (
        np.nanmean(rows.reshape(parts, -1), axis=1).tolist() for parts in (len(PHASES), config.days)
    )
    return RateSeries(by_phase=dict(zip(PHASES, by_phase, strict=True)), by_day=by_day)
