"""Implements a device in a federation. It trains on its own data, and only models that the chain records."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING

from isletguard.clients.site import SiteDataset
from isletguard.core.errors import DistrustError
from isletguard.core.seeds import stream
from isletguard.fl import network
from isletguard.fl.detectors.dataset import LocalDataset, Models, draw
from isletguard.fl.detectors.manifest import Detector, file_name
from isletguard.fl.detectors.registry import DetectorSpec
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.messages import FEWEST_EXAMPLES, Enrolment, Instruction, Sweep, TrainingConfig, Validation
from isletguard.fl.metrics import Scores
from isletguard.fl.network import Tier, Weights
from isletguard.ledger.crypto import merkle

# Reading a run's settings imports this module, and should wait for neither TensorFlow nor web3.
if TYPE_CHECKING:
    from isletguard.fl.training import Trainer
    from isletguard.ledger.registry import Registry
    from isletguard.ledger.rewards.commitments import PayStatement
    from isletguard.ledger.rewards.pay_book import PayBook
    from isletguard.ledger.rewards.wallet import Wallet

# Devices in one process may share an embedded chain, which serves one caller at a time.
_CHAIN_LOCK = Lock()
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """Holds an instruction from the provider, and the weights that came with it."""

    instruction: Instruction
    weights: Mapping[Tier, Weights]
    examples: int | None = None
    """How many to train on, where all devices do equal work."""


@dataclass
class Device:
    """Answers the provider's requests, after checking each model that it is sent against the chain."""

    name: str
    design: DetectorSpec
    dataset: LocalDataset
    wallet: "Wallet"
    registry: "Registry"
    seed: int
    pay_book: "PayBook"
    _estimators: dict[bytes, Predictor] = field(default_factory=dict)
    _warnings: set[str] = field(default_factory=set)

    def enrol(self) -> Enrolment:
        """Return the device's name, its counts of samples and its stealth meta-address."""
        samples = {tier: self.dataset.size(tier) for tier in Tier}
        patients = len(self.dataset.patients) if isinstance(self.dataset, SiteDataset) else 1
        address = str(self.wallet.meta_address)
        return Enrolment(name=self.name, samples=samples, meta_address=address, patients=patients)

    def samples(self, tier: Tier) -> int:
        """Return the count of samples that goes with an update."""
        return self.dataset.size(tier)

    def train(self, task: Task) -> Weights:
        """Train the global model for one round on local data, and return the new weights."""
        self._check_models(task)
        tier = task.instruction.tier
        done = task.instruction.models[tier].round
        rng = stream(self.seed, "training", self.name, tier, done + 1)
        if task.examples:
            examples = draw(self.dataset, self._first_tier(task), task.examples, rng)
        else:
            examples = self.dataset.training(self._first_tier(task), rng)
        examples = self.transform_examples(tier, examples)
        # Work that is not counted would only make the update stand out.
        if len(examples) > (limit := max(task.instruction.most_samples or len(examples), FEWEST_EXAMPLES)):
            examples = examples[rng.permutation(len(examples))[:limit]]
        config, model = task.instruction.training or TrainingConfig(), task.weights[tier]
        schedule = self.design.schedule(tier)
        fewest_epochs = min(FEWEST_EXAMPLES / len(examples), 1)
        schedule = schedule.changed(
            epochs=max(config.local_epochs or schedule.epochs, fewest_epochs),
            learning_rate=config.learning_rate,
            batch_size=config.batch_size,
            weight_decay=config.weight_decay,
            proximal_mu=config.proximal_mu,
        )
        progress = 0 if config.learning_rate else done / task.instruction.rounds
        update = self._trainer(tier).train(model, examples, schedule, progress, rng)
        return network.clipped(update, model, config.clipping_norm) if config.clipping_norm else update

    def train_loss(self, task: Task) -> float | None:
        """Return the loss of the model that was sent on the training data, if the strategy asks for it."""
        if not (task.instruction.training and task.instruction.training.reports_loss):
            return None
        tier = task.instruction.tier
        examples = self.dataset.training(self._first_tier(task), stream(self.seed, "loss", self.name, tier))
        return Validation.of(tier, self._predictor(task, tier)(examples.windows), examples.targets).loss.value

    def transform_examples(self, tier: Tier, examples: Examples) -> Examples:
        """Return the examples to train on. An honest device leaves them as they are."""
        return examples

    def validate(self, task: Task, update_sha256: bytes | None) -> Validation:
        """Score a round's model, after checking that the update sent for it is under the round's root."""
        self._check_models(task)
        if refusal := task.instruction.refusal:
            self.warn_once(f"its update was refused: {refusal[:200]!r}")
        elif update_sha256:
            self._check_inclusion(task.instruction, update_sha256)
        return self.score(task)

    def score(self, task: Task) -> Validation:
        """Score a model on the validation span. The caller must have checked the model."""
        tier = task.instruction.tier
        examples = self.dataset.validation(self._first_tier(task))
        return Validation.of(tier, self._predictor(task, tier)(examples.windows), examples.targets)

    def sweep(self, task: Task) -> Sweep:
        """Count outcomes on the validation span at each threshold, for the provider to choose one."""
        self._check_models(task)
        return Sweep(counts=self.dataset.sweep(*(self._predictor(task, tier) for tier in Tier)).tolist())

    def test(self, task: Task, detector: Detector, *, own_export: bool = False) -> Scores:
        """Score the finished models, and the provider's export of them or its own, on the test span."""
        self.check_detector(task, detector)
        if own_export:
            from isletguard.fl.export import export_tiers

            files = export_tiers(self.design, task.weights)
            detector = replace(detector, files={file_name(tier): each for tier, each in files.items()})
        estimator, classifier = (self._predictor(task, tier) for tier in Tier)
        return self.dataset.test(
            Models(estimator, classifier, detector.manifest.threshold), detector.models()
        )

    def settle(self, statement: "PayStatement") -> None:
        """Keep the statement of this device's pay for its wallet, if the chain commits to it."""
        with _CHAIN_LOCK:
            recorded = all(
                map(self.registry.holds, statement.records(self.name, str(self.wallet.meta_address)))
            )
        if not recorded:
            raise DistrustError("the chain does not commit to its statement of pay, for its name and keys")
        self.pay_book.keep(statement)

    def check_detector(self, task: Task, detector: Detector) -> None:
        """Refuse final models or an export of them that the chain does not record."""
        self._check_models(task)
        self._check(task, "detector", 0, detector.sha256)

    def check_helper(self, run_id: bytes, helper: str) -> None:
        """Refuse a run whose records the chain takes without this helper's signature."""
        with _CHAIN_LOCK:
            bound = self.registry.helper_of(run_id)
        if bound != helper:
            raise DistrustError(f"the chain does not bind the run to the helper {helper}")

    def _trainer(self, tier: Tier) -> "Trainer":
        # A process that only enrols, or refuses, need not wait for TensorFlow.
        from isletguard.fl.training import trainer

        return trainer(self.design.architecture(tier))

    def _predictor(self, task: Task, tier: Tier) -> Predictor:
        predictor = partial(self._trainer(tier).predict, task.weights[tier])
        if tier is Tier.CLASSIFIER:
            return predictor
        # The same estimator stays the same object, so that a dataset can keep what it computed with it.
        key = network.digest(task.weights[tier])
        self._estimators = {key: self._estimators.get(key, predictor)}
        return self._estimators[key]

    def _first_tier(self, task: Task) -> Predictor | None:
        return self._predictor(task, Tier.ESTIMATOR) if task.instruction.tier is Tier.CLASSIFIER else None

    def _check_models(self, task: Task) -> None:
        for tier, weights in task.weights.items():
            recorded = task.instruction.models[tier]
            digest = network.digest(weights)
            self._check(task, tier, recorded.round, digest, recorded.root)

    def _check(
        self, task: Task, tier: str, round_number: int, sha256: bytes, root: bytes = merkle.EMPTY_ROOT
    ) -> None:
        """Refuse a model that the chain does not record for this round of the run."""
        from isletguard.ledger.registry import Record

        record = Record(task.instruction.run_id, tier, round_number, sha256, root)
        with _CHAIN_LOCK:
            recorded = self.registry.holds(record)
        if not recorded:
            raise DistrustError(
                f"the chain does not record the {record.tier} that was sent for round {record.round} "
                f"(SHA-256 {record.model_sha256.hex()})"
            )

    def _check_inclusion(self, instruction: Instruction, update_sha256: bytes) -> None:
        proof, recorded = instruction.inclusion, instruction.models[instruction.tier]
        leaf = proof and merkle.commitment(update_sha256, proof.samples, proof.salt)
        if not (proof and leaf and merkle.verify(recorded.root, leaf, proof.siblings)):
            raise DistrustError(
                f"its update is not under the root of {instruction.tier} round {recorded.round}"
            )
        samples = self.samples(instruction.tier)
        uncounted = 0 if instruction.examples else max(samples - proof.samples, 0)
        self.pay_book.count(instruction.run_id, instruction.tier, recorded.round, proof.samples, uncounted)
        if uncounted:
            self.warn_once(
                f"{proof.samples} of its {samples} samples were counted", f"count {instruction.tier}"
            )

    def warn_once(self, warning: str, subject: str | None = None) -> None:
        """Log a warning, but only once for each subject, which by default is its text."""
        if (subject := subject or warning) not in self._warnings:
            _log.warning("%s: %s", self.name, warning)
        self._warnings.add(subject)
