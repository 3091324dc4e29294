"""Measures membership inference on a simulated run's published models and single updates.

    python -m benchmarks.measure_membership RUN

The attacker holds whole days of someone's readings and compares a model's loss on them with that of another
model which never saw them (Yeom et al., 2018; Watson et al., 2022).
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from isletguard.analyses.retraining import predictor, rounds_of
from isletguard.clients.population import for_episodes
from isletguard.core.seeds import stream
from isletguard.core.signals import STEPS_PER_DAY, Floats
from isletguard.display.table import Table
from isletguard.display.terminal import print_tables
from isletguard.fl import network
from isletguard.fl.detectors.episodes.attack_episodes import AttackEpisodes, LabelledHistory
from isletguard.fl.detectors.episodes.blocks import blocks
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.dataset import EpisodeDataset
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.fl.detectors.episodes.forecast import estimator_examples
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.examples import Examples, Predictor, TrainingSchedule
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import trainer
from isletguard.run.devices import device_folders
from isletguard.run.folder import RunFolder
from isletguard.run.summary import Summary
from isletguard.server.evidence import EvidenceFolder

DESIGN = EpisodeSpec()
DAYS, OUTSIDER_DAYS = 40, 10
ROUND_STEP = 4
# Varied patients, of whom the attacker makes a federation of their own.
SHADOWS, OUTSIDERS = range(3005, 3010), 25


@dataclass(frozen=True)
class Days:
    """Whole days of one person's examples for a tier."""

    tier: Tier
    examples: Examples

    @classmethod
    def of(cls, span: LabelledHistory, tier: Tier, estimator: Predictor, count: int) -> "Days":
        """Make the examples of about the first `count` days of a history."""
        parts = []
        for block in blocks(span[: (count + 5) * STEPS_PER_DAY]):
            history, calibration = block.watched.history, Calibration.fit(block.calibration, estimator)
            examples = estimator_examples(calibration.stats, history)
            if tier is Tier.CLASSIFIER:
                windows = FeatureExtractor(calibration, estimator).observe(history[None]).windows()[0]
                examples = Examples(windows, np.zeros((len(windows), 1)))
            parts.append(examples[block.lead_steps :])
        return cls(tier, Examples.joined(parts))

    def log_loss(self, weights: Weights) -> Floats:
        """Return the logarithm of a model's mean loss on each day."""
        outputs = predictor(DESIGN, self.tier, weights)(self.examples.windows)
        errors = (outputs - self.examples.targets) ** 2
        losses = errors if self.tier is Tier.ESTIMATOR else np.logaddexp(0, outputs)
        return np.log(np.nanmean(losses.reshape(len(losses) // STEPS_PER_DAY, -1), axis=1))

    def gain(self, pairs: Sequence[tuple[Weights, Weights]]) -> Floats:
        """Return, by day, how much lower the log loss of each pair's second model is, on average."""
        return np.mean([self.log_loss(other) - self.log_loss(target) for other, target in pairs], axis=0)


def auc(members: Sequence[float], others: Sequence[float]) -> str:
    """Format the AUC of telling members from others by their scores, with a bootstrap interval."""

    def area(ins: Floats, outs: Floats) -> float:
        return roc_auc_score([1] * len(ins) + [0] * len(outs), np.concatenate([ins, outs]))

    rng, samples = stream(0, "membership"), (np.array(members), np.array(others))
    low, high = stats.bootstrap(
        samples, area, n_resamples=300, method="percentile", rng=rng
    ).confidence_interval
    return f"AUC {area(*samples):.2f} ({low:.2f}–{high:.2f})"


def by_day(pairs: Sequence[tuple[Days, Days]], score: Callable[[int, Days], Floats]) -> str:
    """Format the AUC of telling days that were trained on from the same person's other days.

    Each person's scores count from their own median, so that the test is of days and not of people.
    """
    scored = np.array([[score(index, days) for days in pair] for index, pair in enumerate(pairs)])
    scored -= np.median(scored, axis=(1, 2), keepdims=True)
    return auc(scored[:, 0].ravel().tolist(), scored[:, 1].ravel().tolist())


class Attacker:
    """Holds a run's models and updates, and simulated people for shadow models."""

    def __init__(self, folder: RunFolder) -> None:
        summary = Summary.load(folder)
        self.settings, self.evidence = summary.config, EvidenceFolder(folder.evidence)
        if (
            summary.data != "simulation"
            or self.settings.detector != DESIGN
            or self.settings.history_scale < 1
        ):
            sys.exit("This needs a simulated run of the default detector, with its whole histories.")
        self.models = {
            (each.tier, each.round): network.decode((folder.root / each.model_file).read_bytes())
            for each in (*summary.initial_models, *summary.rounds)
            if each.model_file
        }
        self.folders = device_folders(self.settings, folder)
        self.spans = [device.profile().cut(device.labelled_history()) for device in self.folders]
        self.estimator = predictor(DESIGN, Tier.ESTIMATOR, self.models[Tier.ESTIMATOR, self.settings.rounds])
        outsiders = range(len(self.folders), len(self.folders) + OUTSIDERS)
        scales = dict.fromkeys(SHADOWS, 0.5) | dict.fromkeys(outsiders, 0.1)
        people = [
            each.profile.cut(LabelledHistory(each.signals, each.attack_episodes or AttackEpisodes.none()))
            for each in for_episodes(scales, self.settings.conditions, self.settings.seed + 1)
        ]
        self.shadows = [EpisodeDataset(DESIGN, spans, 0) for spans in people[: len(SHADOWS)]]
        self.outsiders = [spans.training for spans in people[len(SHADOWS) :]]

    def findings(self, tier: Tier) -> list[str]:
        """Return the answer to each of the table's questions, for one tier."""
        rounds, first = self.settings.rounds, None if tier is Tier.ESTIMATOR else self.estimator
        *_, shadow = rounds_of(DESIGN, self.shadows, first, rounds, self.settings.seed + 1)
        published = [(shadow, self.models[tier, rounds])]
        updates = [
            [
                (self.models[tier, number - 1], self._update(tier, number, device.folder.name))
                for number in range(ROUND_STEP, rounds + 1, ROUND_STEP)
            ]
            for device in self.folders
        ]
        pairs = [
            (
                Days.of(each.training, tier, self.estimator, DAYS),
                Days.of(each.validation, tier, self.estimator, DAYS),
            )
            for each in self.spans
        ]
        strangers = [Days.of(span, tier, self.estimator, OUTSIDER_DAYS) for span in self.outsiders]
        # (person, device, day). A device's usual gain on these people is taken off.
        gains = np.array([[later.gain(own) for own in updates] for _, later in pairs])
        guesses = (gains - gains.mean(axis=(0, 2), keepdims=True)).argmax(axis=1)
        control = self._overfitted(tier, pairs[0][0], published[0][1])
        return [
            by_day(pairs, lambda _, days: days.gain(published)),
            auc(
                [later.gain(published)[:OUTSIDER_DAYS].mean() for _, later in pairs],
                [days.gain(published).mean() for days in strangers],
            ),
            by_day(pairs, lambda index, days: days.gain(updates[index])),
            f"{np.mean(guesses == np.arange(len(pairs))[:, None]):.0%} right; chance is {1 / len(pairs):.0%}",
            by_day(pairs[:1], lambda _, days: days.gain([(published[0][1], control)])),
        ]

    def _update(self, tier: Tier, number: int, name: str) -> Weights:
        return network.decode(self.evidence.update_path(tier, number, name).read_bytes())

    def _overfitted(self, tier: Tier, days: Days, weights: Weights) -> Weights:
        """Overfit a model to these days. The classifier learns that they are benign, and others' not."""
        examples = days.examples
        if tier is Tier.CLASSIFIER:
            others = Days.of(self.outsiders[0], tier, self.estimator, OUTSIDER_DAYS).examples
            examples = Examples.joined([examples, Examples(others.windows, others.targets + 1)])
        schedule = TrainingSchedule(learning_rate=0.005, batch_size=128, epochs=60)
        return trainer(DESIGN.architecture(tier)).train(weights, examples, schedule, 0, stream(0, "control"))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    attacker = Attacker(RunFolder.finished(Path(sys.argv[1])))
    questions = (
        "Published model: was this day trained on?",
        "Published model: did this person take part?",
        "Single updates: was this day trained on?",
        "Single updates: whose device goes with this new day?",
        "Control, a model overfitted on purpose: was this day trained on?",
    )
    rows = list(zip(questions, *map(attacker.findings, Tier), strict=True))
    print_tables([Table("Membership inference", ["Question", *Tier], rows, "An AUC of 0.5 is chance.")])


if __name__ == "__main__":
    main()
