"""Solves the Stackelberg game between devices and adversaries (Rahmadika et al., eq. 2 to 7).

The devices lead: they choose U, the number of weight updates in an interval. The adversaries follow with P,
the number of times that they identify the weights. The paper leaves three things open, which we read so:

- It says that P falls as U grows, but not how. Adversaries who predict ϑ states in an interval get through
  ϑ / U of them before the next update, so P is at most that. With P = 0 they gain nothing.
- It maximises L and H, yet describes a cost that is at least 1 and least at U = Λ. The largest H over H at U
  has both properties, so that is the convergence cost.
- It gives no parameter. The defaults are an illustration, and all devices are alike, as are all adversaries.
"""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator
from scipy.stats import poisson

from isletguard.core.values import Value


class Game(Value):
    """Holds the game's parameters. The comments give the paper's symbols."""

    change_rate: float = Field(default=5.0, ge=0.01, le=1000)  # Λ
    prediction_rate: float = Field(default=12.0, ge=0, le=1000)  # ϑ
    honest: int = Field(default=5, ge=1, le=10**6)  # |N|
    adversaries: int = Field(default=1, ge=0)  # |M|
    states: int = Field(default=20, ge=2, le=10**6)  # k
    transitions: int = Field(default=40, ge=1)  # φ
    weight_change: float = Field(default=1.0, ge=1e-6, le=10**6)  # ΔW of a device
    traced_change: float = Field(default=1.0, ge=0, le=10**6)  # ΔW of an adversary

    @property
    def possible_transitions(self) -> int:
        return self.states * (self.states + 1) // 2

    @model_validator(mode="after")
    def _keeps_the_constraints(self) -> Self:
        if self.adversaries > self.honest:
            raise ValueError(f"{self.adversaries} adversaries outnumber the {self.honest} honest devices")
        if self.transitions >= self.possible_transitions:
            raise ValueError(f"{self.states} states need fewer than {self.possible_transitions} transitions")
        return self


class Move(Value):
    """Holds one choice of the devices, with the adversaries' best reply."""

    updates: int
    identified: int
    honest_gain: float  # eq. 3, summed over the devices
    adversary_gain: float  # eq. 4, summed over the adversaries
    log10_cost: float  # far from Λ the cost itself outgrows a float

    @property
    def advantage(self) -> float:
        """Return the devices' gain less the adversaries' (eq. 2)."""
        return self.honest_gain - self.adversary_gain


class Solution(Value):
    """Holds every move that was tried, and the best update rate by each of two criteria."""

    game: Game
    moves: tuple[Move, ...]
    best_updates: int  # P1, eq. 5
    cheapest_updates: int  # P2, eq. 7, which leaves the adversaries out


def solve(game: Game) -> Solution:
    """Find the best number of updates by trying each in turn.

    Past both Λ and ϑ the devices only lose by updating more, so the search can end there.
    """
    rate = game.change_rate
    updates = np.arange(1, math.ceil(max(3 * rate, game.prediction_rate + 1, 10)) + 1)
    # A Poisson probability rises up to ⌊Λ⌋ and falls after it. A whole Λ ties with Λ − 1.
    likeliest = max(1, math.floor(rate))
    identified = np.minimum(game.prediction_rate // updates, likeliest).astype(int)
    density = game.transitions / game.possible_transitions
    honest = game.honest * poisson.pmf(updates, rate) * game.weight_change * density
    adversary = np.where(
        identified > 0, game.adversaries * poisson.pmf(identified, rate) * game.traced_change, 0.0
    )
    costs = np.maximum(poisson.logpmf(likeliest, rate) - poisson.logpmf(updates, rate), 0) / math.log(10)
    moves = tuple(
        Move(updates=u, identified=p, honest_gain=h, adversary_gain=a, log10_cost=cost)
        for u, p, h, a, cost in zip(
            updates.tolist(), identified.tolist(), honest, adversary, costs, strict=True
        )
    )
    # Of equal moves, the more frequent updates leave an adversary less time.
    greatest = max(move.advantage for move in moves)
    best = max(move.updates for move in moves if math.isclose(move.advantage, greatest))
    return Solution(game=game, moves=moves, best_updates=best, cheapest_updates=likeliest)
