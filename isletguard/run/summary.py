"""The format of summary.json, which is for anyone: it holds no figure of fewer than three real people."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from isletguard.core.errors import InputError
from isletguard.core.files import write_atomic
from isletguard.core.values import Value
from isletguard.fl.metrics import Confusion
from isletguard.fl.network import Tier
from isletguard.fl.private.privacy import PrivacyBudget
from isletguard.run.folder import RunFolder
from isletguard.run.settings import Settings

FEWEST_PEOPLE = 3
"""A figure of one person is that person's, and a figure of two tells each of them the other's."""
_QUALITY = ("estimator", "classifier", "episodes")
_VALIDATION = ("validation_loss", "validation_f1", "validation_confusion")


def are_too_few(real_people: int) -> bool:
    """Return whether figures of this many real people must stay out of files that are meant for anyone."""
    return 0 < real_people < FEWEST_PEOPLE


class ModelSummary(Value):
    """A published model: its file, its hashes, and the transaction that records it."""

    tier: Tier
    round: int
    model_file: str | None
    """None, as the CID is, for a round of private training whose model only the members opened."""
    model_sha256: str
    model_cid: str | None
    tx: str


class RoundSummary(ModelSummary):
    """A round's model, its numbers of updates, and the devices' pooled validation scores."""

    accepted: int
    refused: int
    absent: int = 0
    unasked: int = 0
    validation_loss: float | None
    validation_f1: float | None
    validation_confusion: Confusion | None = None


class ExportedDetector(Value):
    """The published detector, with its alert threshold and the size of each tier's file."""

    folder: str
    sha256: str
    cid: str
    tx: str
    threshold: float | None
    bytes: dict[Tier, int]


class Horizon(Value):
    """The glucose forecast's error at one horizon: exported, before export, and of each baseline."""

    rmse_mg_dl: float
    float_rmse_mg_dl: float
    baselines: dict[str, float]


class EstimatorSummary(Horizon):
    """The estimator's test error for the next reading and, if it forecasts that far, at 30 minutes."""

    at_30_min: Horizon | None


class Alerts(Value):
    """The share of attack episodes that raised an alert, and the rate of false alerts."""

    episode_recall: float
    false_alerts_per_day: float


class Episodes(Alerts):
    """The exported detector's alerts on the test episodes, beside the baselines'."""

    count: int
    days: float
    baselines: dict[str, Alerts]


class Quality(Value):
    """A classifier's scores by step, with the counts that they come from."""

    accuracy: float
    precision: float
    recall: float
    f1: float
    benign_recall: float
    confusion: Confusion

    @classmethod
    def of(cls, confusion: Confusion, **more: object) -> Self:
        """Compute the scores from the counts. `more` gives a subclass's further fields."""
        names = ("accuracy", "precision", "recall", "f1", "benign_recall")
        return cls.model_validate(
            {name: getattr(confusion, name) for name in names} | {"confusion": confusion} | more
        )


class ClassifierSummary(Quality):
    """The exported classifier's test scores, beside those before export and the baselines'."""

    recall_by_attack: dict[str, float]
    before_export: Quality
    baselines: dict[str, Quality]


class TransactionSummary(Value):
    """One of the run's transactions, and what it cost."""

    operation: str
    hash: str
    gas_used: int
    gas_price_wei: str
    block: int
    ring_size: int | None
    claims: int | None = None
    """How many notes a `claim` transaction paid."""

    @model_validator(mode="before")
    @classmethod
    def _count_unbatched(cls, fields: Any) -> Any:
        """Summaries of 0.2.0 do not count claims, as each transaction paid one."""
        is_claim = isinstance(fields, dict) and fields.get("operation") == "claim"
        return {"claims": 1} | fields if is_claim else fields


class PoolCover(Value):
    """A reward pool's state, and how well it hides which device made a claim."""

    notes: int
    devices: int
    largest_share: float
    effective_devices: float
    one_window: bool
    """Whether all its notes were claimed in one window, without which the shares promise nothing."""
    claimed: int
    refunded: bool
    deadline: int


class RewardTotals(Value):
    """Where the run's reward money is. Amounts are decimal strings, since JSON's numbers lose digits."""

    funded_wei: str
    paid_wei: str
    fees_wei: str
    refunded_wei: str
    unclaimed_wei: str
    pools: tuple[PoolCover, ...]

    @property
    def are_claimed(self) -> bool:
        """Whether every note is claimed."""
        return all(pool.claimed == pool.notes for pool in self.pools)


class Participation(Value):
    """The updates and notes of a group of devices, taken together."""

    devices: int
    accepted: int
    refused: dict[str, int]  # by the rule that was broken
    notes: int


class DeviceSummary(Value):
    """A simulated device's data, the fate of its updates, and its notes."""

    name: str
    hostile: bool
    patient: str | None
    training_days: float | None
    samples: int  # as counted, over all accepted updates
    accepted: int
    refused: dict[str, int]
    notes: int


class ChainSummary(Value):
    """The chain, the provider's account and the contracts that the run used."""

    chain_id: int
    embedded: bool
    provider: str
    contracts: dict[str, str]
    deployed_by_run: bool
    block: int
    """The block of the last transaction listed. Transactions and rewards are as of this block."""


class Summary(Value):
    """The results of a finished run."""

    format: Literal["isletguard-summary/1"] = "isletguard-summary/1"
    run_id: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    config: Settings
    data: Literal["simulation", "records"]
    people: int = 0
    """The fewest real people whom any of the quality figures covers."""
    helper: str | None = None
    """The address that countersigned the records of a private run."""
    differential_privacy: PrivacyBudget | None = None
    """What the run guarantees each person, if it added noise. It then has no quality figures."""
    seconds: dict[str, float]
    initial_models: tuple[ModelSummary, ...]
    rounds: tuple[RoundSummary, ...]
    detector: ExportedDetector
    estimator: EstimatorSummary | None
    """None, as all quality figures are, in the public summary of a run of too few real people."""
    classifier: ClassifierSummary | None
    episodes: Episodes | None
    conduct: dict[Literal["honest", "hostile"], Participation] = Field(default_factory=dict)
    devices: tuple[DeviceSummary, ...] = ()
    """Empty where real people take part."""
    wallets: dict[Literal["right", "wrong", "unchecked"], int] = Field(default_factory=dict)
    """How many of the wallets in the run's own process judged their pay so."""
    ledger: ChainSummary
    transactions: tuple[TransactionSummary, ...]
    gas_per_update: float | None
    """None until every note is claimed. It falls with more rounds, since rewards are paid once."""
    rewards: RewardTotals

    @model_validator(mode="before")
    @classmethod
    def _count_people(cls, fields: Any) -> Any:
        """Summaries of 0.2.0 do not count people, as each device with records held one."""
        if isinstance(fields, dict) and fields.get("data") == "records" and "people" not in fields:
            config = fields.get("config")
            return fields | {"people": config.get("clients") if isinstance(config, dict) else None}
        return fields

    @property
    def withholds_models(self) -> bool:
        """Whether the models may not be public, since they show which real people took part."""
        return self.data == "records" and not self.config.allows_publication

    def with_paths_of(self, folder: RunFolder) -> Self:
        """Return a copy that names the models where they now lie in the folder."""

        def moved(models: tuple[ModelSummary, ...]) -> tuple[ModelSummary, ...]:
            return tuple(
                each.model_copy(update={"model_file": folder.relative(folder.store / each.model_cid)})
                if each.model_cid
                else each
                for each in models
            )

        detector = self.detector.model_copy(update={"folder": folder.relative(folder.detector)})
        models = {"initial_models": moved(self.initial_models), "rounds": moved(self.rounds)}
        return self.model_copy(update=models | {"detector": detector})

    def for_anyone(self) -> Self:
        """Return the summary, without its quality figures if they are those of too few real people."""
        return self._with_figures_of(None) if are_too_few(self.people) else self

    def save(self, folder: RunFolder) -> None:
        """Write summary.json, and a second one for the provider if the first must go without figures."""
        if are_too_few(self.people) and self.estimator:
            write_atomic(folder.confidential.summary, self.model_dump_json(indent=1).encode())
        write_atomic(folder.summary, self.for_anyone().model_dump_json(indent=1).encode(), public=True)

    @classmethod
    def load(cls, folder: RunFolder) -> Self:
        """Read summary.json, and complete it with the figures that the provider keeps, if they are there."""
        summary = cls._read(folder)
        if summary.estimator is None and os.access(folder.confidential.summary, os.R_OK):
            return summary._with_figures_of(cls._read(folder.confidential))
        return summary

    def _with_figures_of(self, other: "Summary | None") -> Self:
        """Return a copy with the quality figures of another summary of the run, or with none."""

        def figures(source: Value | None, names: tuple[str, ...]) -> dict[str, Any]:
            return {name: source and getattr(source, name) for name in names}

        scored = {(each.tier, each.round): each for each in other.rounds} if other else {}
        rounds = tuple(
            each.model_copy(update=figures(scored.get((each.tier, each.round)), _VALIDATION))
            for each in self.rounds
        )
        detector = self.detector.model_copy(update=figures(other and other.detector, ("threshold",)))
        return self.model_copy(update=figures(other, _QUALITY) | {"rounds": rounds, "detector": detector})

    @classmethod
    def _read(cls, folder: RunFolder) -> Self:
        try:
            return cls.stored(folder.summary.read_bytes(), folder.summary)
        except OSError as error:
            raise InputError(f"cannot read {folder.summary}: {error.strerror}") from error
