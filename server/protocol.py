"""The interface between a federation and the protocol by which it learns from its devices."""

from collections.abc import Mapping
from typing import Protocol

from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier, Weights
from isletguard.server.outcome import Publication, RoundResult


class RoundProtocol(Protocol):
    """All that the provider asks of the devices after enrolment, and all that it records on the chain.

    A resumed run may repeat any call. It must then get the same result, since the first may be on the chain.
    """

    def begin(self, tier: Tier) -> Publication:
        """Record a tier's initial model."""

    def run_round(self, tier: Tier, number: int) -> RoundResult:
        """Have the devices train, record the new model, and have them validate it."""

    def finish(self, done: RoundResult) -> None:
        """Take note that a round's result is stored.

        This is called for every round in order, also for those that ended before the run was resumed.
        """

    def final_models(self) -> Mapping[Tier, Weights]:
        """Return each tier's model after its last round."""

    def thresholds(self) -> tuple[float, float | None]:
        """Return the thresholds for alerts and for finger-sticks, chosen on the devices' validation data."""

    def publish_detector(self, detector: Detector) -> Publication:
        """Store the exported detector, and record its hash."""

    def test(self, detector: Detector) -> Scores:
        """Return the sum of the devices' scores of the exported detector on their test data."""
