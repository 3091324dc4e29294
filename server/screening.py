"""Finds the outliers among a round's well-formed updates, which the provider then refuses.

A change is an update minus the global model. Honest devices' changes agree on a direction only while there is
much to learn, so a tier's first round is a test whose failure lasts. Later each device pulls steadily towards
its own data, and is compared with its own previous change. `residuals.py` tells training from free-riding,
and `counts.py` checks the counts.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import chain

import numpy as np

from isletguard.core.signals import Floats
from isletguard.core.values import Value
from isletguard.fl.examples import TrainingSchedule
from isletguard.fl.network import Tier, Weights, flatten
from isletguard.server.aggregation import WeightedUpdate
from isletguard.server.counts import CountCheck
from isletguard.server.residuals import MIN_UPDATES, TierHistory

# The limits on the length of a change, as multiples of the median length.
_MIN_SIZE, _MAX_SIZE = 0.05, 3.0
# Under this median cosine between changes, a round has no common direction.
_CLEAR_COSINE = 0.1
# In a tier's first round, a change agrees poorly if its cosine is under this share of the median.
_MIN_AGREEMENT = 1 / 3
# Pairs of (cosine, loss ratio). A device that agrees poorly is barred if, for any pair, its cosine is under
# the first and its loss ratio is over the second.
_BARRING = {
    Tier.ESTIMATOR: ((-0.2, 1.0), (-0.1, 1.5), (1.0, 2.0)),
    Tier.CLASSIFIER: ((-0.1, 0.0), (1.0, 1.6)),
}
# Each change also has a cosine with its device's previous one. These are judged only if their median reaches
# _MIN_SELF_COSINE. One is refused if it falls short of the median by more than 1.5 times the median or
# _MAX_SHORTFALL, whichever is less, and also by more than _MAX_DEVIATIONS median absolute deviations.
_MIN_SELF_COSINE, _MAX_SHORTFALL, _MAX_DEVIATIONS = 0.05, 0.5, 4
# The limit on the loss, as a multiple of the median update's or the global model's, whichever is higher.
_MAX_LOSS = {Tier.ESTIMATOR: 5.0, Tier.CLASSIFIER: 2.0}
# Patterns are judged if their median agreement is so many standard deviations of noise. One is then refused
# if its agreement is under this share of the median.
_CLEAR_PATTERN, _MIN_PATTERN = 5, 1 / 4


class RejectionReason(StrEnum):
    """The rule that an update broke. docs/reference/federation.md describes each."""

    MALFORMED = "malformed"
    UNTRAINED = "untrained"
    SIZE = "size"
    DIRECTION = "direction"
    LOSS = "loss"
    FREE_RIDING = "free-riding"
    CONTRARY = "contrary"  # which bars the device from the rest of the run
    BARRED = "barred"
    # Only private training has these three.
    REFERENCE = "reference"
    LATE = "late"
    QUORUM = "quorum"


class Rejection(Value):
    """Why an update was refused: the rule, and a sentence for the device and the auditor."""

    ground: RejectionReason
    reason: str


ValidationLoss = Callable[[Tier, Mapping[Tier, Weights]], Callable[[Weights], float]]
"""Gives, for a tier and the models so far, the loss of weights on the provider's data."""
Outliers = Iterator[tuple[int, RejectionReason, str]]  # an update's index, and why it is refused


class UpdateScreen:
    """Screens the updates of one run. It must be told of each finished round, through `remember`."""

    def __init__(
        self,
        validation_loss: ValidationLoss,
        schedule: Callable[[Tier], TrainingSchedule],
        *,
        is_default: bool = False,
    ) -> None:
        """`is_default` says that the models and their schedules are the design's own."""
        self._is_default = is_default
        self._validation_loss, self._schedule = validation_loss, schedule
        self._tier: tuple[Tier, TierHistory, CountCheck] | None = None
        self._barred: set[str] = set()
        self._previous_directions: dict[tuple[Tier, str], Floats] = {}  # of accepted changes

    def remember(
        self, tier: Tier, model: Weights, accepted: Sequence[WeightedUpdate], refused: Mapping[str, Rejection]
    ) -> None:
        """Note a finished round's barred devices and accepted changes. `model` is what it began with."""
        self._barred |= {name for name, each in refused.items() if each.ground is RejectionReason.CONTRARY}
        history, counts = self._of_tier(tier, model)
        counts.remember(model, accepted)
        history.remember(model, {each.name: each.weights for each in accepted})
        for each in accepted:
            change = flatten(each.weights) - flatten(model)
            self._previous_directions[tier, each.name] = (change / np.linalg.norm(change)).astype(np.float32)

    def refusals(
        self, tier: Tier, round_: int, models: Mapping[Tier, Weights], updates: Sequence[WeightedUpdate]
    ) -> dict[str, Rejection]:
        """Return the updates to refuse, by device, each with the first rule that it broke."""
        refusals, start = {}, flatten(models[tier])
        for each in updates:
            if each.name in self._barred:
                reason = "its change in a tier's first round went against the others'"
                refusals[each.name] = Rejection(ground=RejectionReason.BARRED, reason=reason)
            elif np.array_equal(flatten(each.weights), start):
                refusals[each.name] = Rejection(
                    ground=RejectionReason.UNTRAINED, reason="it is the model that was sent"
                )
        # Made-up changes go first, or honest ones would be compared with them.
        history, _ = self._of_tier(tier, models[tier])
        refusals |= _made_up(history, models[tier], [each for each in updates if each.name not in refusals])
        peers = [each for each in updates if each.name not in refusals]
        if len(peers) < MIN_UPDATES:
            return refusals

        changes = np.array([flatten(each.weights) for each in peers]) - start
        lengths, counts = np.linalg.norm(changes, axis=1), np.array([each.samples for each in peers])
        directions, relative_samples = changes / lengths[:, None], counts / np.median(counts)
        previous = [self._previous_directions.get((tier, each.name)) for each in peers]
        loss = self._validation_loss(tier, models)
        loss_ratios = np.array([loss(each.weights) for each in peers]) / loss(models[tier])
        for index, ground, reason in chain(
            _against_the_others(tier, directions, relative_samples, loss_ratios) if round_ == 1 else (),
            _against_themselves(directions, previous),
            _of_odd_size(lengths, relative_samples),
            _harmful(loss_ratios, _MAX_LOSS[tier]),
        ):
            refusals.setdefault(peers[index].name, Rejection(ground=ground, reason=reason))
        return refusals

    def counted(self, tier: Tier, model: Weights, accepted: Sequence[WeightedUpdate]) -> list[WeightedUpdate]:
        """Return a round's accepted updates, with each count lowered that its device's changes belie."""
        return self._of_tier(tier, model)[1].lowered(model, accepted)

    def _of_tier(self, tier: Tier, model: Weights) -> tuple[TierHistory, CountCheck]:
        """Return what is kept of this tier's rounds. That of an earlier tier is dropped."""
        if self._tier is None or self._tier[0] is not tier:
            history = TierHistory(model)
            self._tier = tier, history, CountCheck(tier, self._schedule(tier), history, self._is_default)
        return self._tier[1:]


def _made_up(history: TierHistory, model: Weights, updates: Sequence[WeightedUpdate]) -> dict[str, Rejection]:
    """Return the refusals of the changes that show no training beyond what their devices knew already."""
    refusals: dict[str, Rejection] = {}
    if len(updates) < MIN_UPDATES or not history.shapes:
        return refusals
    residuals = history.residuals(model, {each.name: each.weights for each in updates})
    for agreements, of_noise in history.agreements(residuals):
        if (median := np.median(agreements)) >= _CLEAR_PATTERN * of_noise:
            for index in np.flatnonzero(agreements < _MIN_PATTERN * median).tolist():
                reason = (
                    "what is new in its change lacks the pattern of training: it agrees with the others' at "
                    f"{agreements[index]:.2f}, and they at {median:.2f}"
                )
                refusals.setdefault(
                    updates[index].name, Rejection(ground=RejectionReason.FREE_RIDING, reason=reason)
                )
    return refusals


def _against_the_others(
    tier: Tier, directions: Floats, relative_samples: Floats, loss_ratios: Floats
) -> Outliers:
    """Yield the changes that disagree with the others', in a tier's first round.

    Each is judged by the cosine that it reaches with enough others to make a majority. An unusual patient can
    agree poorly, above all on forecasts, so barring a device takes a second sign.
    """
    cosines = np.sort(directions @ directions.T, axis=1)[:, -1 - len(directions) // 2]
    if (median := np.median(cosines)) >= _CLEAR_COSINE:
        # Fewer examples give a less sure direction.
        for index in np.flatnonzero(
            cosines < _MIN_AGREEMENT * median * np.sqrt(np.minimum(relative_samples, 1))
        ):
            reason = f"its cosine with the other changes is {cosines[index]:.2f}, and theirs {median:.2f}"
            if any(
                cosines[index] < cosine and loss_ratios[index] > ratio for cosine, ratio in _BARRING[tier]
            ):
                yield int(index), RejectionReason.CONTRARY, reason
            elif tier is Tier.CLASSIFIER:
                yield int(index), RejectionReason.DIRECTION, reason


def _against_themselves(directions: Floats, previous: Sequence[Floats | None]) -> Outliers:
    """Yield the changes that turn against their device's previous one, while the others' do not."""
    cosines = {index: directions[index] @ each for index, each in enumerate(previous) if each is not None}
    if (
        len(cosines) >= MIN_UPDATES
        and (median := float(np.median(list(cosines.values())))) >= _MIN_SELF_COSINE
    ):
        spread = float(np.median([abs(each - median) for each in cosines.values()]))
        for index, cosine in cosines.items():
            if median - cosine > max(min(1.5 * median, _MAX_SHORTFALL), _MAX_DEVIATIONS * spread):
                reason = f"its cosine with its own last change is {cosine:.2f}, and the others' {median:.2f}"
                yield index, RejectionReason.DIRECTION, reason


def _of_odd_size(lengths: Floats, relative_samples: Floats) -> Outliers:
    """Yield the changes that are too short or too long, given that more examples take a model further."""
    for index, (size, share) in enumerate(zip(lengths / np.median(lengths), relative_samples, strict=True)):
        if not _MIN_SIZE * min(share, 1) <= size <= _MAX_SIZE * max(share, 1) ** 0.5:
            ground = RejectionReason.SIZE if size > 1 else RejectionReason.UNTRAINED
            yield index, ground, f"its change is {size:.2g} times the median in length"


def _harmful(loss_ratios: Floats, limit: float) -> Outliers:
    """Yield the updates whose loss is too high. `loss_ratios` are multiples of the global model's loss."""
    for index in np.flatnonzero(loss_ratios > limit * max(float(np.median(loss_ratios)), 1)):
        yield (
            int(index),
            RejectionReason.LOSS,
            f"it multiplies the loss on the provider's data by {loss_ratios[index]:.2g}",
        )
