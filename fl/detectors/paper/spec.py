"""Specifies the paper's detector: its two models, how they are trained, and how it is run."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from isletguard.core.dosing import Therapy
from isletguard.core.signals import Floats, Signals
from isletguard.fl.detectors.base import BaseDetectorSpec, DataRequirements, ScoredStream
from isletguard.fl.detectors.dataset import LocalDataset, Models, Spans
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.online import OnlineDetector
from isletguard.fl.detectors.paper.online import OnlinePaperDetector
from isletguard.fl.detectors.paper.scoring import PaperScorer, ScoredPaperStream
from isletguard.fl.detectors.paper.tampering import FEATURES
from isletguard.fl.examples import TrainingSchedule
from isletguard.fl.network import Architecture, Backbone, Tier


class PaperSpec(BaseDetectorSpec):
    """Describes the design of Rahmadika et al., whose tiers each read `window` steps."""

    design: Literal["paper"] = "paper"
    window: int = Field(default=5, ge=3, le=16)
    body: Backbone = "bilstm"  # of the classifier; the paper compares three

    requirements: ClassVar[DataRequirements] = DataRequirements(
        attacks="samples",
        conditions="laboratory",
        simulated_examples=dict.fromkeys(Tier, 2748),
        records_refusal="the paper's design checks reservoir and timing, which real records lack",
    )

    def default_architecture(self, tier: Tier) -> Architecture:
        if tier is Tier.ESTIMATOR:
            return Architecture(tier, self.window, features=5, outputs=1, units=16)
        return Architecture(tier, self.window, len(FEATURES), outputs=1, units=16, body=self.body)

    def default_schedule(self, tier: Tier) -> TrainingSchedule:
        return TrainingSchedule(learning_rate=0.02, batch_size=64, epochs=2, weight_decay=0.02)

    def dataset(
        self, spans: Spans[LabelledHistory], therapy: Therapy | None, seed: int, left_out: str | None = None
    ) -> LocalDataset:
        # Training needs scikit-learn and SciPy, which a monitor does without.
        from isletguard.fl.detectors.paper.dataset import PaperDataset

        histories = Spans(spans.training.history, spans.validation.history, spans.test.history)
        return PaperDataset(self, histories, therapy, seed)

    def choose_threshold(self, sweep: Floats) -> int:
        """Return the index of the best F1, from rows of attacks caught, attacks missed and false alarms."""
        caught, missed, false_alarms, _ = sweep
        return int(np.argmax(2 * caught / np.maximum(2 * caught + missed + false_alarms, 1)))

    def online(self, models: Models, baseline: Signals, past: Signals) -> OnlineDetector:
        scorer = PaperScorer(self.window, baseline, models.estimator, models.classifier)
        return OnlinePaperDetector(scorer, models.threshold)

    def score(self, models: Models, baseline: Signals, past: Signals, signals: Signals) -> ScoredStream:
        scorer = PaperScorer(self.window, baseline, models.estimator, models.classifier)
        return ScoredPaperStream(scorer, models.threshold, signals)
