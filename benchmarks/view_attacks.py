"""Guesses which device goes with a day of readings, from what a party of a federation sees.

The days are equally many of each device's owner, in the order of the devices. None was trained on.
"""

import json
import secrets
from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np
from scipy import stats

from benchmarks.held_days import Days
from benchmarks.private_views import PartyViews
from isletguard.core.signals import Floats, Integers
from isletguard.fl.network import Weights
from isletguard.fl.private.rounds import moved
from isletguard.fl.vdaf.field import FIELD64, Vec
from isletguard.fl.vdaf.pine import Pine
from isletguard.fl.vdaf.statement import LENGTH, UpdateStatement
from isletguard.run.devices import device_name

ROUND_STEP, DRAWS = 4, 400
HOLDINGS: dict[str, Callable[[Vec, Vec], Vec]] = {
    "Provider": lambda provider, _: provider,
    "Helper": lambda _, helper: helper,
    "Both together (control)": FIELD64.add,
}
"""What each party holds of an update, given the two shares."""

RoundUpdates = tuple[Weights, Sequence[Weights | None]]
"""The model that a round began with, and each device's update of it, if it sent one."""


def confusion(scores: Floats) -> Floats:
    """Give each day to the device that scores it highest, and return each owner's shares by device.

    `scores` is by device and day. A device's usual score on these days is taken off.
    """
    guesses = (scores - scores.mean(axis=1, keepdims=True)).argmax(axis=0)
    return np.eye(len(scores))[guesses].reshape(len(scores), -1, len(scores)).mean(axis=1)


def share_right(scores: Floats) -> str:
    """Format the share of days named rightly, and the exact permutation test of the devices' labels.

    The test moves all of a person's days together, since they are not independent.
    """
    table, owners = confusion(scores), range(len(scores))
    rights = np.array([table[owners, order].mean() for order in permutations(owners)])
    return f"{rights[0]:.0%} (p = {np.mean(rights >= rights[0] - 1e-9):.2f})"


def update_scores(days: Days, rounds: Sequence[RoundUpdates]) -> Floats:
    """Return how much each device's updates lower each day's log loss, on average."""
    gains = []
    for start, updates in rounds:
        before = days.log_loss(start)
        gains.append([before - days.log_loss(each) if each else before * np.nan for each in updates])
    return np.nanmean(gains, axis=0)


class ViewAttacks:
    """Attacks one tier of a recorded private run."""

    def __init__(self, views: PartyViews, days: Days) -> None:
        self._views, self._days, self._tier = views, days, days.tier
        self._terms, self._last = views.terms.tiers[days.tier], views.terms.rounds
        self._rounds = range(ROUND_STEP, self._last + 1, ROUND_STEP)
        self._names = [device_name(index) for index in range(len(views.shares[days.tier, 1]))]

    def on_shares(self, holder: str) -> str:
        """Read what a party received as if it were the updates, and attack those.

        The attacker is also given each round's model, which no aggregator has.
        """
        rounds: list[RoundUpdates] = []
        for number in self._rounds:
            start, sent = self._model(number - 1), self._views.shares[self._tier, number]
            steps = {name: self._step(HOLDINGS[holder](*shares), number) for name, shares in sent.items()}
            rounds.append(
                (start, [moved(start, FIELD64.of(steps[n])) if n in sent else None for n in self._names])
            )
        return share_right(update_scores(self._days, rounds))

    def on_fresh_shares(self) -> list[str]:
        """Share the same updates anew DRAWS times, and return each party's mean result with its interval.

        A gain is taken to first order here, so that a draw costs only a product of matrices.
        """
        gradients = [self._days.gradients(self._model(number - 1)) for number in self._rounds]
        vdaf, rights = Pine(UpdateStatement(self._terms.dimension)), []
        for _ in range(DRAWS):
            gains = np.full((len(gradients), len(HOLDINGS), len(self._names), len(gradients[0])), np.nan)
            for of_round, number, gradient in zip(gains, self._rounds, gradients, strict=True):
                for name, sent in self._views.shares[self._tier, number].items():
                    shares = _split(vdaf, FIELD64.add(*sent))
                    steps = [self._step(held(*shares), number) for held in HOLDINGS.values()]
                    of_round[:, self._names.index(name)] = -np.array(steps, np.float32) @ gradient.T
            rights.append([100 * confusion(each).diagonal().mean() for each in np.nanmean(gains, axis=0)])
        margins = stats.sem(rights) * stats.t.ppf(0.975, DRAWS - 1)
        return [
            f"{np.mean(each):.1f}% ± {margin:.1f} (SD {np.std(each):.0f})"
            for each, margin in zip(np.transpose(rights), margins, strict=True)
        ]

    def across_absences(self) -> str:
        """Give a day to the device in whose absence the model did worst on it, as a member can."""
        scores = []
        for name in self._names:
            missed = self._views.absences[name]
            before, end, after = (
                self._days.log_loss(self._model(number))
                for number in (min(missed) - 1, max(missed), min(max(missed) + 1, self._last))
            )
            scores.append(stats.zscore(end - (before + after) / 2))
        return share_right(np.array(scores))

    def _model(self, number: int) -> Weights:
        return self._views.models[self._tier, number]

    def _step(self, held: Vec, number: int) -> Integers:
        """Scale a vector to the length of one round's step, in the unit of a model's shares."""
        vector, length = FIELD64.signed(held).astype(float), LENGTH * self._terms.multipliers[number - 1]
        return (vector * (length / np.linalg.norm(vector))).astype(np.int64)


def _split(vdaf: Pine, update: Vec) -> list[Vec]:
    """Share an update as a device does. The proofs are left out, since they take most of the time."""
    shares, _ = vdaf._share(b"", update, secrets.token_bytes(vdaf.rand_size))
    return shares


def differing_answers(views: PartyViews) -> int:
    """Count the requests whose answers differ in a verdict, a size or anything else in clear."""

    def visible(body: str, size: int) -> tuple[str, int]:
        return json.dumps(json.loads(body) | {"signature": None}), size

    return sum(len({visible(*each) for each in given.values()}) > 1 for given in views.answers.values())


def leavers_days(scores: Sequence[Floats]) -> str:
    """Format how many of the days that score highest are those of the device that left, over the runs.

    `scores` has a run for each device, and the attacker picks as many days as one person has.
    """
    shares = []
    for leaver, each in enumerate(scores):
        count = len(each) // len(scores)
        shares.append(np.mean(np.argsort(each)[-count:] // count == leaver))
    return f"{np.mean(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})"
