"""Lowers a sample count that is clearly more than the training which a device's changes show.

Each step of Adam moves a weight by about the learning rate, whatever the data. Apart from a device's steady
pull, those moves add up like a random walk, so a residual's squared length grows with the number of steps.
The round's median device gives the scale. This bounds the work behind a count, and says nothing of the data.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from isletguard.fl.detectors.base import BaseDetectorSpec
from isletguard.fl.examples import MOMENTUM, TrainingSchedule
from isletguard.fl.messages import FEWEST_EXAMPLES
from isletguard.fl.network import Tier, Weights
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.residuals import MIN_UPDATES, TierHistory

# The loss pulls the weights back, so that after about so many steps the squared length is half a free walk's.
_RELAXATION_STEPS = 400
# Beyond so many steps, or so many times the median device's, it may hardly grow, and no more is expected.
_MAX_STEPS, _MAX_MULTIPLE = 300, 3
# Where the leeways were not measured, a device may also fall short by so many median absolute deviations.
_MAX_DEVIATIONS = 3


@dataclass(frozen=True)
class _Leeway:
    """How far the logarithm of an honest device's squared length may fall short."""

    lasting: float
    in_one_round: float
    rounds: int
    """How many of a device's changes are measured. Late in the estimator, patients differ too much."""


_LEEWAYS = {Tier.ESTIMATOR: _Leeway(0.25, 0.5, 6), Tier.CLASSIFIER: _Leeway(0.12, 0.3, 20)}


def _squared_walk(steps: int) -> float:
    """Return the variance of Adam's summed moves on independent gradients, of which early ones weigh more."""
    weights = np.tril(MOMENTUM ** np.abs(np.subtract.outer(np.arange(steps), np.arange(steps))))
    return float(np.sum((weights / weights.sum(axis=1, keepdims=True)).sum(axis=0) ** 2))


_STEPS = np.unique(np.geomspace(1, _MAX_STEPS, 24).round().astype(int))
# A device's work is the logarithm of the squared length that its steps give.
_WORK = -np.log([1 / _squared_walk(steps) + 1 / _RELAXATION_STEPS for steps in _STEPS])


def trains_as_default(design: BaseDetectorSpec) -> bool:
    """Return whether both tiers are the design's own BiLSTMs, on its own schedules."""
    return all(
        design.schedule(tier) == design.default_schedule(tier)
        and design.architecture(tier) == design.default_architecture(tier)
        and design.architecture(tier).body == "bilstm"
        for tier in Tier
    )


class CountCheck:
    """Judges the counts of one tier, by each device's changes so far.

    The leeways were measured with the default models and schedules, on devices that train in every round.
    """

    def __init__(
        self, tier: Tier, schedule: TrainingSchedule, history: TierHistory, is_default: bool
    ) -> None:
        self._leeway, self._history, self._is_default, self._rounds = _LEEWAYS[tier], history, is_default, 0
        self._samples_per_step = schedule.batch_size / schedule.epochs
        # A device with fewer samples may train as long, so no count is judged or lowered below this.
        self._least = round(FEWEST_EXAMPLES / min(schedule.epochs, 1))
        self._shown: defaultdict[str, list[float]] = defaultdict(list)

    def remember(self, model: Weights, accepted: Sequence[WeightedUpdate]) -> None:
        """Note the work that a finished round's updates showed. Call it before the history hears of them."""
        self._rounds += 1
        for name, shown in self._work_shown(model, accepted).items():
            if self._history.knows(name):
                self._shown[name].append(shown)

    def lowered(self, model: Weights, accepted: Sequence[WeightedUpdate]) -> list[WeightedUpdate]:
        """Return the updates, each with its count or, if that is clearly too high, a lower one.

        A count of k times what is shown becomes 1/k of what is shown, so that trying it does not pay.
        """
        if not (shown_now := self._work_shown(model, accepted)):
            return list(accepted)
        measured = [
            [*self._shown[each.name], shown_now[each.name]][: self._leeway.rounds] for each in accepted
        ]
        shown = np.array([np.mean(each) for each in measured])
        counts = np.maximum([each.samples for each in accepted], self._least)
        shortfalls = self._work(np.minimum(counts, _MAX_MULTIPLE * np.median(counts))) - shown
        widened = max(self._leeway.lasting, _MAX_DEVIATIONS * float(np.median(np.abs(shortfalls))))
        supported = np.interp(shown, _WORK, _STEPS) * self._samples_per_step
        counted = list(accepted)
        for index, each in enumerate(accepted):
            # A first change still holds the device's own pull, and is worth half a measurement.
            rounds = len(measured[index]) if self._history.knows(each.name) else 0.5
            # Its first change is not noted, and one more may have been refused.
            is_regular = len(self._shown[each.name]) + 2 >= self._rounds
            lasting = self._leeway.lasting if self._is_default and is_regular else widened
            if shortfalls[index] > lasting + self._leeway.in_one_round / math.sqrt(rounds):
                samples = max(round(supported[index] ** 2 / each.samples), self._least)
                counted[index] = replace(each, samples=min(samples, each.samples))
        return counted

    def _work_shown(self, model: Weights, updates: Sequence[WeightedUpdate]) -> Mapping[str, float]:
        """Return the work that each update shows, or nothing if there are too few to compare.

        A device's last change is taken out, if enough devices have one.
        """
        shown: dict[str, float] = {}
        returning = [each for each in updates if self._history.knows(each.name)]
        for own, peers in ((1, returning), (0, updates)):
            if len(peers) >= MIN_UPDATES and len(shown) < len(updates) and self._history.shapes:
                lengths = self._log_squared_lengths(model, peers, own)
                counts = np.maximum([each.samples for each in peers], self._least)
                work = lengths - np.median(lengths - self._work(counts))
                shown = dict(zip((each.name for each in peers), work, strict=True)) | shown
        return shown

    def _log_squared_lengths(self, model: Weights, updates: Sequence[WeightedUpdate], own: int) -> np.ndarray:
        residuals = self._history.residuals(model, {each.name: each.weights for each in updates}, own)
        return np.log([sum(part @ part for part in each) + np.finfo(float).tiny for each in residuals])

    def _work(self, samples: np.ndarray) -> np.ndarray:
        return np.interp(samples / self._samples_per_step, _STEPS, _WORK)
