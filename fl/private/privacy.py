"""Calibrates the noise of a differentially private run. See docs/reference/differential-privacy.md.

Two runs are neighbours if one person's data is replaced by any other. A run releases one sum of updates in
each round of each tier and one sum of votes, and nothing else that comes from people's data.
"""

import math
from typing import Annotated, Self

from pydantic import Field, PositiveInt

from isletguard.core.values import Value
from isletguard.fl.detectors.dataset import THRESHOLDS
from isletguard.fl.network import Tier
from isletguard.fl.vdaf.noise import epsilon_of, rho_of
from isletguard.fl.vdaf.statement import LENGTH, MAX_LENGTH

MAX_DELTA = 1e-5
MAX_PUBLIC_EPSILON = 10
"""A larger epsilon promises too little for a model to be published without its people's consent."""
Epsilon = Annotated[float, Field(ge=0.01, le=1e6)]
Delta = Annotated[float, Field(ge=1e-12, le=MAX_DELTA)]

# One person can turn an update round, and move a vote from one end to the other.
UPDATE_SENSITIVITY, MAX_VOTE = 2 * MAX_LENGTH, len(THRESHOLDS) - 1
_VOTE_SHARE = 0.05  # of the run's zero-concentrated privacy
_USELESS_RATIO = 20


class PrivacyBudget(Value):
    """The (epsilon, delta) of differential privacy that a whole run gives each person."""

    epsilon: Epsilon
    delta: Delta = MAX_DELTA


class Noise(Value):
    """The scales of the discrete Gaussian noise that each aggregator adds, and the budget that they keep."""

    budget: PrivacyBudget
    update_scale: int = Field(ge=1, le=2**40)
    vote_scale: int = Field(ge=1, le=2**40)
    total_weight: PositiveInt
    """The members' weights together, which is the number of people or groups that train apart."""

    @classmethod
    def calibrated(cls, budget: PrivacyBudget, rounds: int, total_weight: int) -> Self:
        """Return the least noise with which a run of this many rounds a tier keeps the budget."""
        rho = rho_of(budget.epsilon, budget.delta)
        of_round = (1 - _VOTE_SHARE) * rho / (len(Tier) * rounds)
        return cls(
            budget=budget,
            update_scale=math.ceil(UPDATE_SENSITIVITY / math.sqrt(2 * of_round)),
            vote_scale=math.ceil(MAX_VOTE / math.sqrt(2 * _VOTE_SHARE * rho)),
            total_weight=total_weight,
        )

    def epsilon(self, rounds: int) -> float:
        """Return the accountant's epsilon for a run with one aggregator's noise alone."""
        of_round = (UPDATE_SENSITIVITY / self.update_scale) ** 2 / 2
        of_vote = (MAX_VOTE / self.vote_scale) ** 2 / 2
        return epsilon_of(len(Tier) * rounds * of_round + of_vote, self.budget.delta)

    def ratio(self, dimension: int) -> float:
        """Return the length of both aggregators' noise, over that of a sum of updates that all agree."""
        return self.update_scale * math.sqrt(2 * dimension) / (self.total_weight * LENGTH)

    def damping(self, dimension: int) -> float:
        """Return the factor that keeps a step, with its noise, as short as a step without."""
        return 1 / math.hypot(1, self.ratio(dimension))

    def useful_weight(self, dimension: int) -> int:
        """Return the total weight below which the noise leaves a model of this size nothing to learn."""
        return math.ceil(self.total_weight * self.ratio(dimension) / _USELESS_RATIO)
