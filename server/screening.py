"""Which of a round's well-formed updates stand out from the rest, and are refused.

Honest devices agree on a direction only while there is much to learn, so a tier's first round is a test
whose failure lasts. Later each pulls steadily towards its own data, and is compared with its own past.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import chain

import numpy as np

from isletguard.core.signals import Floats
from isletguard.core.values import Value
from isletguard.fl.network import Tier, Weights
from isletguard.server.aggregation import Contribution

# With fewer updates there is no majority to stand out from.
_FEWEST = 3
# Of the change's length, as multiples of the median.
_LEAST_SIZE, _MAX_SIZE = 0.05, 3.0
# Under this median cosine a round has no common direction.
_CLEAR_COSINE = 0.1
_LEAST_AGREEMENT = 1 / 3  # the cosine in a tier's first round, as a share of the median
# Poor agreement bars a device if its cosine is under the first, and its harm is over the second.
_BARRING = {
    Tier.ESTIMATOR: ((-0.2, 1.0), (-0.1, 1.5), (1.0, 2.0)),
    Tier.CLASSIFIER: ((-0.1, 0.0), (1.0, 1.6)),
}
# Of the cosine with a device's own last change: the least median that counts, and the most shortfall.
_STEADY_COURSE, _MAX_TURN = 0.05, 0.5
_SPREADS = 4  # nor does a shortfall count within this many median deviations
# As multiples of the median update's loss or the global model's, whichever is higher.
_MAX_LOSS = {Tier.ESTIMATOR: 5.0, Tier.CLASSIFIER: 2.0}


class RejectionReason(StrEnum):
    MALFORMED = "malformed"
    UNTRAINED = "untrained"
    SIZE = "size"
    DIRECTION = "direction"
    LOSS = "loss"
    CONTRARY = "contrary"  # which bars the device from the rest of the run
    BARRED = "barred"


class Rejection(Value):
    ground: RejectionReason
    reason: str


Outliers = Iterator[tuple[int, RejectionReason, str]]  # an update's place, and why it is refused


class UpdateScreen:
    """It follows a run, and must be told of each finished round."""

    def __init__(
        self, validation_loss: Callable[[Tier, Mapping[Tier, Weights]], Callable[[Weights], float]]
    ) -> None:
        """`reference` gives, for the models so far, the loss of an update on the provider's own data."""
        self._validation_loss = validation_loss
        self._barred: set[str] = set()
        self._courses: dict[tuple[Tier, str], Floats] = {}  # the direction of each last accepted change

    def remember(
        self, tier: Tier, model: Weights, accepted: Sequence[Contribution], refused: Mapping[str, Rejection]
    ) -> None:
        """`model` is the one that the round began with."""
        self._barred |= {name for name, each in refused.items() if each.ground is RejectionReason.CONTRARY}
        for each in accepted:
            change = _flat(each.weights) - _flat(model)
            self._courses[tier, each.name] = (change / np.linalg.norm(change)).astype(np.float32)

    def refusals(
        self, tier: Tier, round_: int, models: Mapping[Tier, Weights], updates: Sequence[Contribution]
    ) -> dict[str, Rejection]:
        refusals, start = {}, _flat(models[tier])
        for each in updates:
            if each.name in self._barred:
                reason = "its change in a tier's first round went against the others'"
                refusals[each.name] = Rejection(ground=RejectionReason.BARRED, reason=reason)
            elif np.array_equal(_flat(each.weights), start):
                refusals[each.name] = Rejection(
                    ground=RejectionReason.UNTRAINED, reason="it is the model that was sent"
                )
        peers = [each for each in updates if each.name not in refusals]
        if len(peers) < _FEWEST:
            return refusals

        changes = np.array([_flat(each.weights) for each in peers]) - start
        lengths, counts = np.linalg.norm(changes, axis=1), np.array([each.samples for each in peers])
        directions, work = changes / lengths[:, None], counts / np.median(counts)
        courses = [self._courses.get((tier, each.name)) for each in peers]
        loss = self._validation_loss(tier, models)
        harms = np.array([loss(each.weights) for each in peers]) / loss(models[tier])
        for index, ground, reason in chain(
            _against_the_others(tier, directions, work, harms) if round_ == 1 else (),
            _against_themselves(directions, courses),
            _of_odd_size(lengths, work),
            _harmful(harms, _MAX_LOSS[tier]),
        ):
            refusals.setdefault(peers[index].name, Rejection(ground=ground, reason=reason))
        return refusals


def _against_the_others(tier: Tier, directions: Floats, work: Floats, harms: Floats) -> Outliers:
    """Each is judged by the cosine that it reaches with enough others to make a majority.

    An unusual patient can agree poorly, above all on forecasts, so a bar takes a second sign.
    """
    cosines = np.sort(directions @ directions.T, axis=1)[:, -1 - len(directions) // 2]
    if (usual := np.median(cosines)) >= _CLEAR_COSINE:
        # Fewer examples give a less sure direction.
        for index in np.flatnonzero(cosines < _LEAST_AGREEMENT * usual * np.sqrt(np.minimum(work, 1))):
            reason = f"its cosine with the other changes is {cosines[index]:.2f}, and theirs {usual:.2f}"
            if any(cosines[index] < cosine and harms[index] > harm for cosine, harm in _BARRING[tier]):
                yield int(index), RejectionReason.CONTRARY, reason
            elif tier is Tier.CLASSIFIER:
                yield int(index), RejectionReason.DIRECTION, reason


def _against_themselves(directions: Floats, courses: Sequence[Floats | None]) -> Outliers:
    cosines = {index: directions[index] @ each for index, each in enumerate(courses) if each is not None}
    if len(cosines) >= _FEWEST and (usual := float(np.median(list(cosines.values())))) >= _STEADY_COURSE:
        spread = float(np.median([abs(each - usual) for each in cosines.values()]))
        for index, cosine in cosines.items():
            if usual - cosine > max(min(1.5 * usual, _MAX_TURN), _SPREADS * spread):
                reason = f"its cosine with its own last change is {cosine:.2f}, and the others' {usual:.2f}"
                yield index, RejectionReason.DIRECTION, reason


def _of_odd_size(lengths: Floats, work: Floats) -> Outliers:
    """More examples take a model further."""
    for index, (size, share) in enumerate(zip(lengths / np.median(lengths), work, strict=True)):
        if not _LEAST_SIZE * min(share, 1) <= size <= _MAX_SIZE * max(share, 1) ** 0.5:
            ground = RejectionReason.SIZE if size > 1 else RejectionReason.UNTRAINED
            yield index, ground, f"its change is {size:.2g} times the median in length"


def _harmful(harms: Floats, limit: float) -> Outliers:
    """`harms` are the losses as multiples of the global model's."""
    for index in np.flatnonzero(harms > limit * max(float(np.median(harms)), 1)):
        yield (
            int(index),
            RejectionReason.LOSS,
            f"it multiplies the loss on the provider's data by {harms[index]:.2g}",
        )


def _flat(weights: Weights) -> Floats:
    return np.concatenate([weights[name].ravel() for name in sorted(weights)], dtype=np.float64)
