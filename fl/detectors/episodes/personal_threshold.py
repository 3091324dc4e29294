"""Sets a person's thresholds from the alerts that lower ones would have raised on their baseline."""

import math

import numpy as np

from isletguard.core.signals import Floats
from isletguard.fl.detectors.alerts import alert_steps

# The run's threshold counts as much as this many days of the person's own.
_RUN_WEIGHT_DAYS = 10.0
# A baseline that passes the run's threshold has a longer tail, so this share of its excess is added.
_HEADROOM = 0.25


def alert_peaks(scores: Floats, count: int) -> Floats:
    """Return the scores at which a falling threshold raises its first `count` alerts, highest first.

    If there are fewer, the lowest score stands for the rest. At least one score must be known.
    """
    levels = np.unique(scores[~np.isnan(scores)])[::-1]
    peaks: list[float] = []
    for level in levels:
        peaks += [level] * (len(alert_steps(scores >= level)) - len(peaks))
        if len(peaks) >= count:
            break
    return np.array([*peaks, *[levels[-1]] * count][:count], float)


def personal_threshold(scores: Floats, days: float, run_threshold: float, alerts_per_day: float) -> float:
    """Return the threshold at which a person should get `alerts_per_day`, given a baseline's scores.

    A week holds too few alerts to count at that rate. So an exponential tail is fitted to the highest peaks,
    one for each day, and its estimate is shrunk towards the run's threshold.

    The result is never below the peak that the baseline reached as often as that rate allows, or once. Days
    like the baseline pass its k-th highest peak about k times in as many days, whatever their distribution.
    """
    allowed = _allowed(days, alerts_per_day)
    count = max(round(days), allowed)
    peaks = alert_peaks(scores, count + 1)
    mean_excess = np.mean(peaks[:-1] - peaks[-1])
    estimate = peaks[-1] + mean_excess * math.log(count / days / alerts_per_day)
    weight = days / (days + _RUN_WEIGHT_DAYS)
    floor = peaks[allowed - 1] + _HEADROOM * max(peaks[allowed - 1] - run_threshold, 0)
    return float(max(weight * estimate + (1 - weight) * run_threshold, floor))


def personal_limit(values: Floats, days: float, limit: float, alerts_per_day: float) -> float:
    """Return a check's limit, raised if the baseline passed it more often than that rate allows, or once."""
    return float(alert_peaks(np.fmax(values, limit), _allowed(days, alerts_per_day) + 1)[-1])


def _allowed(days: float, alerts_per_day: float) -> int:
    return max(round(days * alerts_per_day), 1)
