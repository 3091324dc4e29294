"""Defines all that the provider and a device exchange besides weights: counts, sums and public keys.

Each value travels as JSON in a Flower ConfigRecord under BODY, and is checked on arrival.
"""

from enum import StrEnum
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from isletguard.core.signals import Floats
from isletguard.core.values import Value
from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.examples import BatchSize, LearningRate, LocalEpochs
from isletguard.fl.metrics import Confusion, Mean
from isletguard.fl.network import Tier

BODY = "body"
DETECTOR = "detector"
SAMPLES = "num-examples"
# An update made from a handful of examples would give them away, whatever the provider asks for.
FEWEST_EXAMPLES = 1024
MAX_PATIENTS = 1000

# Names appear in files and pages, so they are kept plain.
DeviceName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Hash = Annotated[bytes, Field(min_length=32, max_length=32)]


class Action(StrEnum):
    """Names the Flower message types of a federation."""

    ENROL = "query.enrol"
    TRAIN = "train.round"
    VALIDATE = "evaluate.round"
    SWEEP = "evaluate.sweep"
    TEST = "evaluate.test"
    SETTLE = "query.settle"


class Invitation(Value):
    """Asks a device to enrol in a run."""

    run_id: bytes


class Enrolment(Value):
    """Declares a device's name, its count of samples for each tier, and its stealth meta-address."""

    name: DeviceName
    samples: Annotated[dict[Tier, Annotated[int, Field(gt=0, lt=2**32)]], Field(min_length=len(Tier))]
    meta_address: str
    patients: int = Field(default=1, ge=1, le=MAX_PATIENTS)
    """How many people a site's figures cover. It gives the site no weight."""
    signature: bytes | None = Field(default=None, max_length=256)
    """By the key of a node on its own host."""


class Recorded(Value):
    """Says where the chain records a model's hash.

    The model's weights travel in the same message, under the name of the tier.
    """

    round: NonNegativeInt
    root: Hash


class Inclusion(Value):
    """Proves that a device's update went into a round, and with what count of samples."""

    samples: PositiveInt
    salt: Hash
    siblings: tuple[Hash, ...]


class TrainingConfig(Value):
    """Says how a strategy wants a device to train in one round. None keeps what the design has."""

    learning_rate: LearningRate | None = None
    local_epochs: LocalEpochs | None = None
    batch_size: BatchSize | None = None
    weight_decay: float | None = Field(default=None, ge=0, le=1000)
    proximal_mu: float | None = Field(default=None, ge=0, le=1000)
    clipping_norm: float | None = Field(default=None, gt=0)  # the longest change to send
    reports_loss: bool = False


class Instruction(Value):
    """Tells a device which models to work on, and what became of its last update.

    With the estimator alone, it concerns the first tier; with both models, the second.
    """

    run_id: bytes
    models: dict[Tier, Recorded]
    rounds: PositiveInt
    most_samples: PositiveInt | None = None  # the most that the provider will count
    # How many to train on, where the roster gives the weights and every device does the same work.
    examples: int | None = Field(default=None, ge=FEWEST_EXAMPLES, le=2**20)
    inclusion: Inclusion | None = None
    refusal: str | None = None
    training: TrainingConfig | None = None
    skips: bool = False  # whether the run leaves devices out of rounds by design

    @property
    def tier(self) -> Tier:
        return Tier.CLASSIFIER if Tier.CLASSIFIER in self.models else Tier.ESTIMATOR


class Update(Value):
    """Gives the count of samples behind the weights that a device returns."""

    samples: PositiveInt
    train_loss: float | None = Field(default=None, ge=0)  # of the model that was sent, if it was asked for


class Validation(Value):
    """Holds a model's mean loss and, for the classifier, its confusion counts at even odds."""

    loss: Mean = Mean()
    confusion: Confusion = Confusion()

    @classmethod
    def of(cls, tier: Tier, outputs: Floats, targets: Floats) -> Self:
        """Score a tier's outputs: by squared error for the estimator, else by cross-entropy."""
        if tier is Tier.ESTIMATOR:
            return cls(loss=Mean.of((outputs - targets) ** 2))
        logits, malicious = outputs[:, 0], targets[:, 0] == 1
        losses = np.logaddexp(0, np.where(malicious, -logits, logits))
        return cls(loss=Mean.of(losses), confusion=Confusion.of(malicious, logits > 0))

    def __add__(self, other: "Validation") -> "Validation":
        return Validation(loss=self.loss + other.loss, confusion=self.confusion + other.confusion)


# Any sum of counts that private training proves to be in range stays under this.
_Count = Annotated[float, Field(ge=0, lt=2**53)]
_Row = Annotated[list[_Count], Field(min_length=len(THRESHOLDS), max_length=len(THRESHOLDS))]


class Sweep(Value):
    """Holds four rows of validation counts, with a column for each threshold.

    The design decides what the rows mean.
    """

    counts: tuple[_Row, _Row, _Row, _Row]
