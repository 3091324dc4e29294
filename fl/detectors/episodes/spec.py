"""Specifies the default detector: its two models, how they are trained, its threshold, and how it is run."""

from collections.abc import Callable, Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from isletguard.core.dosing import Therapy
from isletguard.core.signals import Floats, Signals
from isletguard.fl.detectors.base import BaseDetectorSpec, DataRequirements, ScoredStream
from isletguard.fl.detectors.dataset import THRESHOLDS, LocalDataset, Models, Spans, lowest_within
from isletguard.fl.detectors.episodes import features, forecast
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.episodes.online import OnlineEpisodeDetector
from isletguard.fl.detectors.episodes.scoring import PersonalScorer, ScoredEpisodeStream
from isletguard.fl.detectors.episodes.trigger import DOUBTS_PER_DAY, stored_trigger
from isletguard.fl.detectors.online import OnlineDetector
from isletguard.fl.examples import Predictor, TrainingSchedule
from isletguard.fl.network import Architecture, Tier

_MAX_CHECK_SHIFT = 1.5  # in logits


class EpisodeSpec(BaseDetectorSpec):
    """Describes the default design, which catches lasting attacks within a budget of false alerts."""

    design: Literal["episodes"] = "episodes"
    false_alerts_per_day: float = Field(default=0.2, gt=0, le=2)
    # People who took no part in training get more false alerts than those who did, so validation may
    # use only this share of the budget.
    margin: float = Field(default=0.5, gt=0, le=1)
    # How often the trigger may doubt an honest sensor. A doubt asks for one finger-stick or more.
    doubts_per_day: float = Field(default=DOUBTS_PER_DAY, ge=0.05, le=0.8)

    requirements: ClassVar[DataRequirements] = DataRequirements(
        attacks="episodes",
        conditions="everyday",
        simulated_examples={Tier.ESTIMATOR: 7000, Tier.CLASSIFIER: 11_200},
        recorded_examples={Tier.ESTIMATOR: 4400, Tier.CLASSIFIER: 3200},
        max_full_histories=10,
        reference_scale=0.25,
        record_defaults={"false_alerts_per_day": 0.5, "margin": 0.8},
    )
    has_default_estimator: ClassVar[bool] = True

    @property
    def aimed_alerts_per_day(self) -> float:
        """The rate of false alerts that the run's threshold, and then each person's, is set for."""
        return self.margin * self.false_alerts_per_day

    def default_architecture(self, tier: Tier) -> Architecture:
        if tier is Tier.ESTIMATOR:
            return Architecture(tier, forecast.WINDOW, forecast.FEATURES, len(forecast.HORIZONS), units=16)
        return Architecture(tier, len(features.LAGS), features.FEATURES, outputs=1, units=24, hidden=24)

    def default_schedule(self, tier: Tier) -> TrainingSchedule:
        if tier is Tier.ESTIMATOR:
            return TrainingSchedule(learning_rate=0.01, batch_size=128, weight_decay=0.05)
        return TrainingSchedule(learning_rate=0.02, batch_size=128, weight_decay=0.1)

    def dataset(
        self, spans: Spans[LabelledHistory], therapy: Therapy | None, seed: int, left_out: str | None = None
    ) -> LocalDataset:
        # Training needs scikit-learn and SciPy, which a monitor does without.
        from isletguard.fl.detectors.episodes.dataset import EpisodeDataset
        from isletguard.fl.detectors.episodes.injection import injections_without

        return EpisodeDataset(self, spans, seed, injections_without(left_out))

    def choose_threshold(self, sweep: Floats) -> int:
        """Return the index of the lowest threshold that, like all above it, meets the false-alert budget.

        `sweep` has a row of steps watched, two of false alerts, which must both meet the budget, and one of
        doubts about the sensor.
        """
        steps, *alerts, _ = sweep
        return lowest_within(np.max(alerts, axis=0), steps, self.aimed_alerts_per_day)

    def choose_check_threshold(self, sweep: Floats) -> float:
        """Return the trigger's lowest threshold that meets `doubts_per_day`, but keep near the stored one.

        The bound limits what false counts can do, and needs nothing of any one device.
        """
        chosen = THRESHOLDS[lowest_within(sweep[-1], sweep[0], self.doubts_per_day)]
        stored = stored_trigger().threshold
        return round(float(np.clip(chosen, stored - _MAX_CHECK_SHIFT, stored + _MAX_CHECK_SHIFT)), 6)

    def online(self, models: Models, baseline: Signals, past: Signals) -> OnlineDetector:
        return OnlineEpisodeDetector(self._scorer(models, baseline), models.threshold, past)

    def score(self, models: Models, baseline: Signals, past: Signals, signals: Signals) -> ScoredStream:
        return ScoredEpisodeStream(self._scorer(models, baseline), past, signals)

    def _scorer(self, models: Models, baseline: Signals) -> PersonalScorer:
        return PersonalScorer(baseline, models, self.aimed_alerts_per_day, self.doubts_per_day)

    def test_windows(
        self,
        spans: Spans[LabelledHistory],
        therapy: Therapy | None,
        estimator: Predictor,
        rng_for: Callable[[str], np.random.Generator],
    ) -> Iterator[tuple[Floats, np.ndarray]]:
        from isletguard.fl.detectors.episodes.dataset import labelled_test_windows

        return labelled_test_windows(spans, estimator, rng_for("injections"))
