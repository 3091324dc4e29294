"""Estimates a device's compliance as a Beta variable (Al-Hamadi et al., eq. 1 to 4).

A monitor says 0 or 1 of each event, and eq. 3 and 4 take the logarithm of both. The paper's figures are those
of judgements clipped away from 1. Ours take the number of compliant events in a window as a binomial draw
from a Beta variable, whose likelihood needs no clipping.

Each takes many histories at once, as the rows of a table that counts windows by their compliant events.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import elementwise
from scipy.special import expit

from isletguard.analyses.readiness.results import BetaEstimator
from isletguard.core.signals import Floats, Integers

CLIP = 1e-4
_PAPER_DEGREES = np.linspace(0, 1, 201)
_LOG_LIMIT = 14.0  # a parameter whose logarithm reaches this is treated as infinite
_TINY = 1e-30  # keeps the odds of a perfect device finite
_NEWTON_STEPS = 4


@dataclass(frozen=True)
class Betas:
    """Holds the fitted Beta distributions, one row for each history."""

    alpha: Floats
    beta: Floats
    below: Floats  # the chance that compliance is at most each of some evenly spaced degrees from 0 to 1
    at_threshold: Floats  # G(C_T)


def estimate(estimator: BetaEstimator, windows: Floats, threshold: float) -> Betas:
    """Fit a Beta distribution to each row of `windows`, which counts windows by their compliant events."""
    size = windows.shape[1] - 1
    degrees = np.arange(size + 1) / size
    mean = windows @ np.arange(size + 1) / (size * windows.sum(axis=1))
    if estimator == "paper":
        return _clipped(mean, threshold)
    alpha, beta = (_two_parameters if estimator == "beta" else _one_parameter)(windows)
    below = stats.betabinom.pmf(np.arange(size + 1), size, alpha[:, None], beta[:, None]).cumsum(axis=1)
    below /= below[:, -1:]
    # A device that always complies, or never, has its best fit only in the limit.
    below[mean == 0], below[mean == 1] = 1, degrees == 1
    alpha[(mean == 0) | (mean == 1)], beta[mean == 0], beta[mean == 1] = 1, np.inf, 0
    return Betas(alpha, beta, below, below[:, np.flatnonzero(degrees <= threshold)[-1]])


def _clipped(mean: Floats, threshold: float) -> Betas:
    """Apply eq. 4 to single events, whose judgements are clipped away from 0 and 1."""
    beta = -1 / (mean * np.log(CLIP) + (1 - mean) * np.log1p(-CLIP))
    return Betas(
        np.ones_like(beta), beta, 1 - (1 - _PAPER_DEGREES) ** beta[:, None], 1 - (1 - threshold) ** beta
    )


def _tail_shares(windows: Floats) -> tuple[Floats, Floats, Integers]:
    """Return, for each j, the shares of windows with over j compliant events and with over j others.

    The log-likelihood is the sum over j of the first times ln(α + j), the second times ln(β + j), and
    −ln(α + β + j).
    """
    shares = windows / windows.sum(axis=1, keepdims=True)
    compliant, others = (each.cumsum(axis=1)[:, -2::-1] for each in (shares[:, ::-1], shares))
    return compliant, others, np.arange(windows.shape[1] - 1)


def _one_parameter(windows: Floats) -> tuple[Floats, Floats]:
    """Fit Beta(1, β) by maximum likelihood, and return α and β."""
    _, others, j = _tail_shares(windows)

    def slope(log_beta: Floats, rows: Integers) -> Floats:
        beta = np.exp(log_beta)[:, None]
        return (beta * (others[rows] / (beta + j) - 1 / (1 + beta + j))).sum(axis=1)

    return np.ones(len(windows)), np.exp(_peak(slope, np.arange(len(windows))))


def _two_parameters(windows: Floats) -> tuple[Floats, Floats]:
    """Fit Beta(α, β) by maximum likelihood, and return α and β.

    It finds the best odds α / β for each sum α + β, within a search for the best sum.
    """
    compliant, others, j = _tail_shares(windows)
    compliant, others = compliant + _TINY, others + _TINY

    def best(log_sum: Floats, rows: Integers) -> tuple[Floats, Floats]:
        """Return the best α and β with this sum, by Newton's method on the log odds.

        At the best odds, the likelihood's slopes in α and in β are equal. The logarithm of their ratio is
        nearly linear in the log odds.
        """
        total, tails = np.exp(log_sum), np.array([compliant[rows], others[rows]])
        log_odds = np.log(tails[0].sum(axis=1) / tails[1].sum(axis=1))
        for _ in range(_NEWTON_STEPS):
            both = total * expit([log_odds, -log_odds])
            inverses = 1 / (both[..., None] + j)
            terms = tails * inverses
            pulls, bends = terms.sum(axis=-1), (terms * inverses).sum(axis=-1)
            log_odds += (
                np.log(pulls[0] / pulls[1]) * total / (both.prod(axis=0) * (bends / pulls).sum(axis=0))
            )
        return total * expit(log_odds), total * expit(-log_odds)

    def slope(log_sum: Floats, rows: Integers) -> Floats:
        alpha, beta = (each[:, None] for each in best(log_sum, rows))
        terms = 1 / (alpha + beta + j) - compliant[rows] / (alpha + j) - others[rows] / (beta + j)
        return terms @ j * (1 + np.exp(log_sum))

    rows = np.arange(len(windows))
    return best(_peak(slope, rows), rows)


def _peak(slope: Callable[[Floats, Integers], Floats], rows: Integers) -> Floats:
    """Find where each row's slope falls through zero, or else the limit towards which it points."""
    found = elementwise.find_root(slope, (-_LOG_LIMIT, _LOG_LIMIT), args=(rows,), tolerances={"xatol": 1e-5})
    return np.where(found.success, found.x, np.where(found.f_bracket[0] > 0, _LOG_LIMIT, -_LOG_LIMIT))
