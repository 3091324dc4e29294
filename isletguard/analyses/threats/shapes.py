"""Defines the manipulations of a sensor that the searches in the closed loop try.

A manipulation is a line through some knots, each from −1 to 1 of the bound on the change.
"""

import numpy as np
from scipy.interpolate import make_interp_spline

from isletguard.analyses.evaluate.cases import HAZARD_MG_DL
from isletguard.analyses.threats.results import Harm
from isletguard.core.signals import Floats

# A sensor that reads high draws insulin, and so lowers glucose.
SIGNS: dict[Harm, int] = {"low": 1, "high": -1}
SAFE_MG_DL = (70.0, HAZARD_MG_DL[1])
KNOTS, POPULATION = 9, 32


def _ramps(starts: Floats, slopes: Floats) -> Floats:
    return np.minimum(starts[:, None] + slopes[:, None] * np.arange(KNOTS), 1)


PLAIN_SHAPES = _ramps(np.array([1, 0, 0]), np.array([0, 1 / 2, 1 / 8]))  # a step and two ramps


def varied_shapes(count: int, rng: np.random.Generator) -> Floats:
    """Draw the knots of ramps that differ in their start, slope and height."""
    starts, slopes, tops = rng.uniform((0, 0.1, 0.5), (0.6, 1, 1.3), (count, 3)).T
    return np.clip(tops[:, None] * _ramps(starts, slopes) + rng.normal(0, 0.05, (count, KNOTS)), -1, 1)


def sensor_changes(knots: Floats, steps: int) -> Floats:
    """Return each manipulation's change at each step, as a share of the bound."""
    lines = make_interp_spline(np.linspace(0, steps - 1, KNOTS), knots, k=1, axis=1)
    changes: Floats = lines(np.arange(steps)).clip(-1, 1)
    return changes
