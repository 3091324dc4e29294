"""Scores models on whole days of someone's readings, as an attacker who holds those days can."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import tensorflow as tf

from isletguard.analyses.retraining import predictor
from isletguard.core.signals import STEPS_PER_DAY, Floats
from isletguard.fl.detectors.episodes.attack_episodes import LabelledHistory
from isletguard.fl.detectors.episodes.blocks import blocks
from isletguard.fl.detectors.episodes.calibration import Calibration
from isletguard.fl.detectors.episodes.features import FeatureExtractor
from isletguard.fl.detectors.episodes.forecast import estimator_examples
from isletguard.fl.detectors.episodes.spec import EpisodeSpec
from isletguard.fl.examples import Examples, Predictor
from isletguard.fl.network import Tier, Weights
from isletguard.fl.training import build

DESIGN = EpisodeSpec()


@dataclass(frozen=True)
class Days:
    """Whole days of examples for a tier."""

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

    @classmethod
    def joined(cls, people: Sequence["Days"], count: int) -> "Days":
        """Put the first `count` days of each person one after the other."""
        return cls(
            people[0].tier, Examples.joined([each.examples[: count * STEPS_PER_DAY] for each in people])
        )

    def log_loss(self, weights: Weights) -> Floats:
        """Return the logarithm of a model's mean loss on each day."""
        outputs = predictor(DESIGN, self.tier, weights)(self.examples.windows)
        errors = (outputs - self.examples.targets) ** 2
        losses = errors if self.tier is Tier.ESTIMATOR else np.logaddexp(0, outputs)
        return np.log(np.nanmean(losses.reshape(len(losses) // STEPS_PER_DAY, -1), axis=1))

    def gain(self, pairs: Sequence[tuple[Weights, Weights]]) -> Floats:
        """Return, by day, how much lower the log loss of each pair's second model is, on average."""
        return np.mean([self.log_loss(other) - self.log_loss(target) for other, target in pairs], axis=0)

    def gradients(self, weights: Weights) -> Floats:
        """Return the gradient of `log_loss` for each day, in the order of `network.flatten`."""
        constants = {name: tf.constant(values) for name, values in weights.items()}
        windows, targets = (
            np.split(each.astype(np.float32), len(each) // STEPS_PER_DAY)
            for each in (self.examples.windows, self.examples.targets)
        )
        return np.array([_gradient(self.tier)(constants, *day) for day in zip(windows, targets, strict=True)])


@cache
def _gradient(tier: Tier) -> tf.types.experimental.PolymorphicFunction:
    model = build(DESIGN.architecture(tier))

    def of_day(weights: dict[str, tf.Tensor], windows: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(weights)
            trainable = [weights[each.path] for each in model.trainable_variables]
            outputs, _ = model.stateless_call(trainable, model.non_trainable_variables, windows)
            errors = tf.where(tf.math.is_finite(targets), outputs - targets, 0.0)
            loss = tf.math.log(
                tf.reduce_sum(errors**2 if tier is Tier.ESTIMATOR else tf.nn.softplus(outputs))
            )
        gradients = tape.gradient(loss, [weights[name] for name in sorted(weights)])
        return tf.concat([tf.reshape(each, [-1]) for each in gradients], 0)

    return tf.function(of_day, autograph=False)
