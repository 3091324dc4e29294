"""Trains the detectors that an evaluation compares with, on the run's own devices and for as many rounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from isletguard.analyses.evaluate.cases import Case
from isletguard.analyses.evaluate.judging import Scored
from isletguard.analyses.evaluate.scoring import classifier_scores
from isletguard.analyses.retraining import trained
from isletguard.clients.population import TRAINING_BLOCKS
from isletguard.clients.profile import DeviceProfile
from isletguard.fl.detectors.dataset import LocalDataset, Models
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.paper.dataset import PaperDataset
from isletguard.fl.detectors.paper.spec import PaperSpec
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Predictor

Scoring = Callable[[Case], Scored]


@dataclass(frozen=True)
class TrainedBaselines:
    """Trains one baseline in each method, and returns the function that scores a case with it."""

    design: DetectorSpec
    devices: Sequence[tuple[DeviceProfile, LabelledHistory]]
    rounds: int
    seed: int

    def paper(self) -> Scoring:
        """Train the paper's design on its eq. 22, with as many steps as the paper's largest device had."""
        design, datasets = PaperSpec(), []
        for profile, labelled_history in self.devices:
            spans = profile.cut(labelled_history.history)
            spans = replace(spans, training=spans.training[: max(TRAINING_BLOCKS)])
            datasets.append(PaperDataset(design, spans, profile.therapy, self.seed))
        return _scoring(design, *trained(design, datasets, self.rounds, self.seed))

    def alone(self, device: int) -> Scoring:
        """Train the run's design on one device's data alone."""
        return self._train(replace(self, devices=self.devices[device : device + 1]).datasets())

    def pooled(self) -> Scoring:
        """Train the run's design on all devices' data together, without a federation."""
        return self._train(self.datasets(), pooled=True)

    def without(self, kind: str, estimator: Predictor) -> Scoring:
        """Train a federation that never meets this attack.

        The first tier meets no attack, so the run's own `estimator` is kept.
        """
        return self._train(self.datasets(left_out=kind), estimator)

    def datasets(self, left_out: str | None = None) -> list[LocalDataset]:
        """Return the devices' data, with that attack neither on their loops nor written into records."""
        datasets = []
        for profile, each in self.devices:
            if left_out:
                each = LabelledHistory(
                    each.history, each.attack_episodes[each.attack_episodes.kinds != left_out]
                )
            datasets.append(self.design.dataset(profile.cut(each), profile.therapy, self.seed, left_out))
        return datasets

    def _train(
        self, datasets: Sequence[LocalDataset], estimator: Predictor | None = None, pooled: bool = False
    ) -> Scoring:
        tiers = trained(self.design, datasets, self.rounds, self.seed, estimator=estimator, pooled=pooled)
        return _scoring(self.design, *tiers)


def _scoring(design: DetectorSpec, estimator: Predictor, classifier: Predictor) -> Scoring:
    """Score with the classifier alone, which reads no threshold. The evaluation sets its own."""
    return partial(classifier_scores, design, Models(estimator, classifier, threshold=0))
