"""Defines the results of a comparison of classifiers. An attack is the positive class."""

from typing import Literal

from isletguard.analyses.classifiers.published import SIZES
from isletguard.core.values import Value
from isletguard.fl.metrics import Confusion

# Where each ROC curve is read: from 0.1% to 100%, evenly on a logarithmic scale.
ROC_FALSE_ALARM_SHARES = tuple(10 ** (step / 15 - 3) for step in range(46))


class ClassifierResult(Value):
    """Holds one classifier's figures on the test rows.

    A figure is None where the test rows lack the class that it needs, or nothing was flagged.
    """

    confusion: Confusion
    accuracy: float
    precision: float | None
    attack_recall: float | None
    false_alarm_share: float | None
    f1: float | None
    auc: float | None
    roc: tuple[float, ...]  # the recall at each of ROC_FALSE_ALARM_SHARES
    recall_by_attack: dict[str, float]
    training_cpu_s: float | None  # None for a model that came trained
    test_cpu_s: float
    converged: bool


class SplitSize(Value):
    """Counts the rows and the attacks of the training or the test data."""

    rows: int
    attacks: dict[str, int]  # rows by label

    @property
    def attacked(self) -> int:
        return sum(self.attacks.values())


class ClassifierComparison(Value):
    """Holds every classifier's result, and describes the data that they were compared on."""

    format: Literal["isletguard-classifiers/1"] = "isletguard-classifiers/1"
    source: Literal["files", "run"]
    seed: int
    training: SplitSize
    test: SplitSize
    features: int
    left_out: tuple[str, ...]
    test_rows_in_training: int
    majority_accuracy: float  # of always answering with the training rows' commoner class
    results: dict[str, ClassifierResult]

    @property
    def repeats_the_paper(self) -> bool:
        """Tell whether the data have the sizes of the paper's, KDDTrain+ and KDDTest+."""
        sizes = tuple((part.rows, part.attacked) for part in (self.training, self.test))
        return (self.features, *sizes) == SIZES

    @property
    def unseen_attacks(self) -> list[str]:
        """Return the attack labels that occur in the test rows alone."""
        return [label for label in self.test.attacks if label not in self.training.attacks]

    def recall(self, name: str, labels: list[str]) -> float | None:
        """Return one model's recall over all test rows with these labels."""
        recalls, counts = self.results[name].recall_by_attack, self.test.attacks
        total = sum(counts[label] for label in labels)
        return sum(recalls[label] * counts[label] for label in labels) / total if total else None
