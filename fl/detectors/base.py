"""Defines what a detector design supplies, so that training, the monitor and the analyses can use any."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal, Protocol

import numpy as np

from isletguard.core.dosing import Therapy
from isletguard.core.plugins import Plugin, part_setting
from isletguard.core.signals import Floats, Integers, Signals
from isletguard.core.values import OMITTED_IF_EMPTY, Value
from isletguard.fl.detectors.dataset import LocalDataset, Models, Spans
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.online import OnlineDetector
from isletguard.fl.examples import BatchSize, LearningRate, LocalEpochs, Predictor, TrainingSchedule
from isletguard.fl.network import Architecture, Tier

_OwnEstimator = Annotated[Plugin, part_setting("estimator", "estimator")]
_OwnClassifier = Annotated[Plugin, part_setting("classifier", "classifier")]


@dataclass(frozen=True)
class DataRequirements:
    """Describes the data that a design learns from, in plain values, since `fl` cannot see the simulator."""

    # "episodes": each device holds months of history, with attacks played out in its loop.
    # "samples": each holds attack-free days, of which the design alters single samples itself.
    attacks: Literal["episodes", "samples"]
    conditions: Literal["everyday", "laboratory"]  # the simulation's defaults
    # The examples that every member draws in a round of private training, with a full simulated history.
    simulated_examples: Mapping[Tier, int] = field(default_factory=lambda: dict.fromkeys(Tier, 4096))
    # The same for a real record, whatever its length.
    recorded_examples: Mapping[Tier, int] = field(default_factory=lambda: dict.fromkeys(Tier, 4096))
    # With more devices than this, each history shrinks in proportion. None never shrinks them.
    max_full_histories: int | None = None
    # The share of a full history that the provider's validation patient needs. None is as much as a device.
    reference_scale: float | None = None
    # Why the design cannot train on real records, or None if it can.
    records_refusal: str | None = None
    # The design's settings that have other defaults on real records.
    record_defaults: Mapping[str, float] = field(default_factory=dict)


class ScoredStream(Protocol):
    """Holds a detector's scores on one person's recording, as its online detector gives them step by step."""

    @property
    def scores(self) -> Floats:
        """The score at each step, which is NaN while the detector warms up."""

    @property
    def doubts(self) -> Floats:
        """How much the sensor is doubted at each step. Above zero, a finger-stick would settle it."""

    def branch(self, onsets: Integers, branches: Signals) -> tuple[Floats, Floats]:
        """Return each row's scores and doubts, as if it had followed the recording up to its onset."""


class BaseDetectorSpec(Value):
    """Describes a two-tier detector. Its fields are its settings, which a run's manifest stores.

    A design is a subclass with an entry in `registry.DESIGNS`. As the type of a pydantic field, use
    `registry.DetectorSpec`, which resolves to the subclass that `design` names.
    """

    design: str
    # None keeps what the design has for each tier.
    local_epochs: Annotated[LocalEpochs | None, OMITTED_IF_EMPTY] = None
    learning_rate: Annotated[LearningRate | None, OMITTED_IF_EMPTY] = None
    batch_size: Annotated[BatchSize | None, OMITTED_IF_EMPTY] = None
    estimator: Annotated[_OwnEstimator | None, OMITTED_IF_EMPTY] = None
    classifier: Annotated[_OwnClassifier | None, OMITTED_IF_EMPTY] = None

    requirements: ClassVar[DataRequirements]
    # Whether the first tier has the inputs and horizons of `episodes.forecast`, so that an analysis can
    # calibrate it and compute the default design's features from it.
    has_default_estimator: ClassVar[bool] = False

    def architecture(self, tier: Tier) -> Architecture:
        """Return the shape of a tier's model, with the user's own model if there is one."""
        own = self.estimator if tier is Tier.ESTIMATOR else self.classifier
        return replace(self.default_architecture(tier), own=own)

    def schedule(self, tier: Tier) -> TrainingSchedule:
        """Return how a device trains a tier's model in one round."""
        return self.default_schedule(tier).changed(
            epochs=self.local_epochs, learning_rate=self.learning_rate, batch_size=self.batch_size
        )

    @abstractmethod
    def default_architecture(self, tier: Tier) -> Architecture:
        """Return the shape of the design's own model for a tier."""

    @abstractmethod
    def default_schedule(self, tier: Tier) -> TrainingSchedule:
        """Return the schedule that applies where the settings name none."""

    @abstractmethod
    def dataset(
        self, spans: Spans[LabelledHistory], therapy: Therapy | None, seed: int, left_out: str | None = None
    ) -> LocalDataset:
        """Build one device's examples from its history and, if they are known, its pump's settings.

        `left_out` is a kind of attack on the loop that the design must not imitate in examples of its own.
        """

    @abstractmethod
    def choose_threshold(self, sweep: Floats) -> int:
        """Return the index in THRESHOLDS to alert at, from the devices' summed `LocalDataset.sweep`."""

    def choose_check_threshold(self, sweep: Floats) -> float | None:
        """Return the threshold for asking for a finger-stick, or None if the design asks only with alerts."""
        return None

    @abstractmethod
    def online(self, models: Models, baseline: Signals, past: Signals) -> OnlineDetector:
        """Return the detector that a monitor steps, calibrated on a person's attack-free `baseline`.

        `past` came before the steps to come, so that a replay of it can be recognised.
        """

    @abstractmethod
    def score(self, models: Models, baseline: Signals, past: Signals, signals: Signals) -> ScoredStream:
        """Score all of `signals` at once, as the online detector with this `baseline` and `past` would."""

    def test_windows(
        self,
        spans: Spans[LabelledHistory],
        therapy: Therapy | None,
        estimator: Predictor,
        rng_for: Callable[[str], np.random.Generator],
    ) -> Iterator[tuple[Floats, np.ndarray]]:
        """Yield batches of the classifier's windows from the test span, with each one's attack or "".

        `rng_for` gives the random generator for a named purpose.
        """
        # A dataset hands out the windows of its validation span only, so the test span is passed as that.
        shifted = Spans(spans.training, spans.test, spans.test)
        dataset = self.dataset(shifted, therapy, int(rng_for("tampering").integers(2**63)))
        examples = dataset.validation(estimator)
        yield examples.windows, np.where(examples.targets[:, 0] == 1, "attack", "")
