"""The format of summary.json. It names no device, and holds no single device's count or score."""

from typing import Literal, Self

from pydantic import ValidationError

from fl.metrics import Confusion
from fl.network import Tier
from fl.values import InputError, Value
from isletguard.folder import RunFolder
from isletguard.settings import Settings


class Model(Value):
    tier: Tier
    round: int
    model_file: str
    model_sha256: str
    model_cid: str
    tx: str


class Round(Model):
    accepted: int
    refused: int
    validation_loss: float
    validation_f1: float | None


class ExportedDetector(Value):
    folder: str
    sha256: str
    cid: str
    tx: str
    threshold: float
    bytes: dict[Tier, int]


class Estimator(Value):
    rmse_mg_dl: float
    float_rmse_mg_dl: float
    baselines: dict[str, float]


class Quality(Value):
    accuracy: float
    precision: float
    recall: float
    f1: float
    benign_recall: float
    confusion: Confusion

    @classmethod
    def of(cls, confusion: Confusion, **more: object) -> Self:
        names = ("accuracy", "precision", "recall", "f1", "benign_recall")
        return cls.model_validate(
            {name: getattr(confusion, name) for name in names} | {"confusion": confusion} | more
        )


class Classifier(Quality):
    recall_by_attack: dict[str, float]
    before_export: Quality
    baselines: dict[str, Quality]


class Transaction(Value):
    operation: str
    hash: str
    gas_used: int
    gas_price_wei: str
    block: int
    ring_size: int | None


class PoolCover(Value):
    notes: int
    devices: int
    largest_share: float
    effective_devices: float


class RewardTotals(Value):
    funded_wei: str
    paid_wei: str
    fees_wei: str
    unclaimed_wei: str
    pools: tuple[PoolCover, ...]


class Summary(Value):
    format: Literal["isletguard-summary/1"] = "isletguard-summary/1"
    run_id: str
    config: Settings
    seconds: dict[str, float]
    initial_models: tuple[Model, ...]
    rounds: tuple[Round, ...]
    detector: ExportedDetector
    estimator: Estimator
    classifier: Classifier
    transactions: tuple[Transaction, ...]
    gas_per_update: float
    rewards: RewardTotals

    @classmethod
    def load(cls, folder: RunFolder) -> Self:
        try:
            return cls.model_validate_json(folder.summary.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {folder.summary}: {error.strerror}") from error
        except ValidationError as error:
            raise InputError(f"{folder.summary} is damaged, or from a later version of IsletGuard") from error
